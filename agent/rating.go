package agent

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/device"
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

// hardwareRating is the power of a node's processors and DRAM by the limits that it was
// found with, and by its packages' TDP where that is lower. Both are 0 if they are not known.
type hardwareRating struct {
	maximum, nominal units.Watts
	// boards has the limit that each was found with, by zone.
	boards map[string]units.Watts
}

// rating derives a node's idle, maximum and advertised watts, as sums over its parts.
type rating struct {
	source scheduler.Source
	rated  hardwareRating
	// calibration was read from a file that was last changed at calibrated.
	calibration Calibration
	calibrated  time.Time

	// host is the processors and DRAM. Where they have no meter of their own it is the rest.
	host, rest extremes
	boards     map[string]extremes
	// quiet is set once the machine has been seen idle.
	quiet   bool
	domains []string

	node Node
	// most is the derived maximum of a node that has more than processors.
	most  units.Watts
	curve curve
}

// extremes is what has been seen of a part.
type extremes struct {
	// lowest is the least that two samples in a row have stayed under, and last
	// the latest sample's watts. No sample has been above highest.
	lowest, last, highest units.Watts
}

func (e extremes) with(watts units.Watts) extremes {
	if sustained := max(watts, e.last); e.last > 0 && (e.lowest == 0 || sustained < e.lowest*(1-idleSlack)) {
		e.lowest = sustained
	}
	if e.last = watts; watts > e.highest {
		e.highest = watts * (1 + idleSlack)
	}
	return e
}

func (e extremes) least() units.Watts { return cmp.Or(e.lowest, e.last) }

func (r *rating) observe(reading device.Reading, throttled bool, load float64) {
	if reading.Gap != nil {
		return
	}
	var host, rest units.Watts
	kinds := slices.Clone(r.domains)
	for _, e := range reading.Domains {
		if !e.Counted() && e.Kind != device.WholeNode {
			continue
		}
		switch kinds = append(kinds, e.Kind); e.Kind {
		case device.GPU:
			// A board's reading is a mean already, so that one is enough.
			watts := e.Joules.Per(reading.Length())
			r.boards[e.Name] = r.boards[e.Name].with(watts).with(watts)
		case device.Rest:
			rest = e.Joules.Per(reading.Length())
		case string(rapl.Package), string(rapl.DRAM):
			host += e.Joules.Per(reading.Length())
		}
	}
	r.domains = slices.DeleteFunc([]string{string(rapl.Package), string(rapl.DRAM), device.GPU, device.WholeNode},
		func(kind string) bool { return !slices.Contains(kinds, kind) })
	if !r.measures(string(rapl.Package)) {
		host, rest = rest, 0
	}
	if r.rest = r.rest.with(rest); !throttled {
		r.host, r.quiet = r.host.with(host), r.quiet || load < quietLoad
	}
}

func (r *rating) measures(domain string) bool { return slices.Contains(r.domains, domain) }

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
		r.deriveMeasured(&n, s)
	}
	n.Watts, n.WattsFrom = best(figure{s.Watts, FromSettings}, figure{n.Max - n.Idle, n.MaxFrom})
	n.GPUWatts = min(tenths(n.GPUWatts), n.Watts)
	r.node = n
}

func (r *rating) deriveMeasured(n *Node, s Settings) {
	beyond, whole := len(r.boards) > 0 || r.measures(device.WholeNode), r.measures(device.WholeNode)
	c, rest := r.calibration, r.rest
	if c.WholeNode && whole {
		rest = extremes{highest: max(rest.highest-rest.least(), 0)}
	} else if c.WholeNode || beyond && !r.measures(string(rapl.Package)) {
		c = Calibration{}
	}
	var most, idle figure
	most.watts, most.from = best(figure{c.Max, FromCalibration}, figure{r.rated.maximum, FromLimits})
	// A generous limit says nothing about idle.
	fullLoad := cmp.Or(c.Max, r.rated.nominal)
	if !beyond {
		fullLoad = cmp.Or(s.MaxWatts, fullLoad)
	}
	idle.watts, idle.from = best(figure{c.Idle, FromCalibration}, r.seenIdle(fullLoad))
	// The boards draw most of the watts, so a guess at the processors' will do.
	if most.watts == 0 && len(r.boards) > 0 && r.host.highest > 0 {
		most = figure{max(r.host.highest, typicalFullLoad()), FromEstimate}
	}
	for _, zone := range slices.Sorted(maps.Keys(r.boards)) {
		limit, least := figure{r.rated.boards[zone], FromLimits}, r.boardIdle(zone)
		if limit.watts == 0 {
			limit = figure{r.boards[zone].highest, FromEstimate}
		}
		most, idle, n.GPUWatts = most.plus(limit), idle.plus(least), n.GPUWatts+max(limit.watts-least.watts, 0)
	}
	if idle.watts += rest.least(); most.watts > 0 {
		most.watts += rest.highest
	}
	if beyond {
		r.most = most.watts
	}
	n.Max, n.MaxFrom = best(figure{s.MaxWatts, FromSettings}, most)
	n.Idle, n.IdleFrom = best(figure{s.IdleWatts, FromSettings}, idle)
	if beyond && (s.MaxWatts > 0 && s.MaxWatts < n.GPUWatts+rest.least() || s.IdleWatts > 0 && s.IdleWatts < idle.watts/2) {
		n.Warnings = []string{fmt.Sprintf("idle_watts or max_watts is too low for a total that covers %s; raise or remove them", n.Scope())}
	}
}

// plus takes the origin that is least trusted.
func (f figure) plus(g figure) figure {
	order := []Origin{FromNowhere, FromCalibration, FromLimits, FromLowest, FromEstimate}
	return figure{f.watts + g.watts, order[max(slices.Index(order, f.from), slices.Index(order, g.from))]}
}

// seenIdle returns the host's lowest reading if that can pass for idle, and otherwise the
// typical share of the maximum.
func (r *rating) seenIdle(maximum units.Watts) figure {
	lowest := r.host.least()
	typical := cmp.Or(maximum, lowest) * typicalShape.at(0)
	believable := r.quiet && (maximum == 0 || lowest <= maximum*highestIdle)
	if lowest > 0 && (believable || lowest <= typical) {
		return figure{lowest, FromLowest}
	}
	return figure{typical, FromEstimate}
}

// boardIdle is seenIdle for a board. An H100 idles at a tenth of its limit, and some
// desktop boards at nearly a quarter.
func (r *rating) boardIdle(zone string) figure {
	const typical, highest = 0.1, 0.25
	if lowest, limit := r.boards[zone].least(), r.rated.boards[zone]; limit == 0 || lowest <= limit*highest {
		return figure{lowest, FromLowest}
	}
	return figure{r.rated.boards[zone] * typical, FromEstimate}
}
