package replay

import (
	"cmp"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

type period struct{ from, to units.Seconds }

func (p period) overlap(from, to units.Seconds) units.Seconds {
	return max(0, min(p.to, to)-max(p.from, from))
}

func nodesOf(run *logs.Run, ranOn map[string][]*attempt) (nodes []logs.Node) {
	from, to, _ := run.Span()
	for _, node := range run.Meta.Nodes {
		if node.Meter != nil {
			node.Meter = refit(*node.Meter, run.Power[node.Name], period{from, to}, ranOn[node.Name])
		}
		if node.Meter != nil && node.Total.CPU > 0 {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// refit divides a node's energy between a constant base and its attempts. It
// gives a draw to those with no joules, and returns the meter with that base as its idle.
func refit(meter scheduler.Meter, rows []logs.Row, span period, attempts []*attempt) *scheduler.Meter {
	var energy, known units.Joules
	var measured units.Seconds
	for _, row := range rows {
		if row.State != scheduler.Awake {
			row.Watts = meter.Idle // The replay decides afresh when it sleeps.
		}
		length := span.overlap(row.Start, row.End)
		energy, measured = energy+row.Watts.Over(length), measured+length
	}
	var blankCoreSeconds float64
	for _, a := range attempts {
		if a.Joules != nil {
			known += *a.Joules
		} else {
			blankCoreSeconds += a.Spec.CPU * float64(a.ranFor())
		}
	}
	room := max(meter.Max-meter.Idle, meter.Watts)
	if measured > 0 {
		// Gaps are taken to have had the node's mean power.
		length := span.to - span.from
		excess := max(0, (energy.Per(measured)-meter.Idle).Over(length)-known)
		if blankCoreSeconds == 0 {
			meter.Idle = round(meter.Idle+excess.Per(length), 1e3)
		}
		for _, a := range attempts {
			if a.Joules == nil && blankCoreSeconds > 0 {
				a.Draw = units.Watts(float64(excess) * a.Spec.CPU / blankCoreSeconds)
			}
		}
	}
	meter.Max = round(meter.Idle+room, 1e3)
	return &meter
}

// peakDraw returns the most that attempts drew at once.
func peakDraw(attempts []*attempt) units.Watts {
	type change struct {
		at    units.Seconds
		watts units.Watts
	}
	changes := make([]change, 0, 2*len(attempts))
	for _, a := range attempts {
		changes = append(changes, change{a.Launch, a.Draw}, change{a.End, -a.Draw})
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.watts, b.watts)) })
	var now, peak units.Watts
	for _, c := range changes {
		now += c.watts
		peak = max(peak, now)
	}
	return peak
}

// round rounds to one of so many parts of a unit.
func round[T ~float64](amount T, parts float64) T {
	return T(math.Round(float64(amount)*parts) / parts)
}
