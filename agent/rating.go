package agent

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// quietLoad is the load below which a machine counts as idle.
	quietLoad = 0.05
	// highestIdle is the largest share of its maximum that a quiet machine is
	// believed to draw, which it nears with its sleep states off.
	highestIdle = 0.45
	// idleSlack is how much lower than the lowest a reading must be to replace it.
	// Each change of the advertised watts rescinds the node's offers.
	idleSlack = 0.05
)

// hardwareRating is a node's power by the limits that it was found with, and by its
// packages' TDP where that is lower. Both are 0 if they are not known.
type hardwareRating struct{ maximum, nominal units.Watts }

// rating derives a node's idle, maximum and advertised watts.
type rating struct {
	source scheduler.Source
	rated  hardwareRating
	// calibration was read from a file that was last changed at calibrated.
	calibration Calibration
	calibrated  time.Time

	// lowest is the least that two samples in a row have stayed under, and last
	// the latest sample's watts. quiet is set once the machine has been seen idle.
	lowest, last units.Watts
	quiet        bool
	domains      []string

	node  Node
	curve curve
}

func (r *rating) observe(s Sample, zones []rapl.Energy, load float64) {
	for _, kind := range []rapl.Kind{rapl.Package, rapl.DRAM} {
		measured := slices.ContainsFunc(zones, func(z rapl.Energy) bool { return z.Kind == kind })
		if measured && !slices.Contains(r.domains, string(kind)) {
			r.domains = append(slices.Clip(r.domains), string(kind))
		}
	}
	if s.Gap != "" || s.Throttled {
		return
	}
	if sustained := max(s.Watts, r.last); r.last > 0 && (r.lowest == 0 || sustained < r.lowest*(1-idleSlack)) {
		r.lowest = sustained
	}
	r.last = s.Watts
	r.quiet = r.quiet || load < quietLoad
}

// figure is an amount and its origin. The zero figure is one that is not known.
type figure struct {
	watts units.Watts
	from  Origin
}

func best(figures ...figure) (units.Watts, Origin) {
	for _, f := range figures {
		if f.watts > 0 {
			return tenths(f.watts), f.from
		}
	}
	return 0, FromNowhere
}

func tenths(w units.Watts) units.Watts { return units.Watts(math.Round(float64(w)*10) / 10) }

func (r *rating) derive(s Settings) {
	n := Node{Meter: scheduler.Meter{Source: r.source, Domains: r.domains}}
	if r.source == scheduler.SourceModel {
		r.curve = curveFor(s.Metering)
		from := FromEstimate
		if len(s.Curve) > 0 {
			from = FromSettings
		}
		n.Max, n.MaxFrom = best(figure{s.MaxWatts, FromSettings}, figure{r.curve.at(1), from})
		n.Idle, n.IdleFrom = best(figure{s.IdleWatts, FromSettings}, figure{r.curve.at(0), from})
	} else {
		n.Max, n.MaxFrom = best(figure{s.MaxWatts, FromSettings}, figure{r.calibration.Max, FromCalibration}, figure{r.rated.maximum, FromLimits})
		// A generous limit says nothing about idle.
		fullLoad := cmp.Or(s.MaxWatts, r.calibration.Max, r.rated.nominal)
		n.Idle, n.IdleFrom = best(figure{s.IdleWatts, FromSettings}, figure{r.calibration.Idle, FromCalibration}, r.seenIdle(fullLoad))
	}
	n.Watts, n.WattsFrom = best(figure{s.Watts, FromSettings}, figure{n.Max - n.Idle, n.MaxFrom})
	r.node = n
}

// seenIdle returns the lowest reading if that can pass for idle, and otherwise the
// typical share of the maximum.
func (r *rating) seenIdle(maximum units.Watts) figure {
	lowest := cmp.Or(r.lowest, r.last)
	typical := cmp.Or(maximum, lowest) * typicalShape.at(0)
	believable := r.quiet && (maximum == 0 || lowest <= maximum*highestIdle)
	if lowest > 0 && (believable || lowest <= typical) {
		return figure{lowest, FromLowest}
	}
	return figure{typical, FromEstimate}
}
