package power

import (
	"math"

	"github.com/rheostat-sched/rheostat/units"
)

// sums are what add up over a budget's nodes.
type sums struct {
	// worst is the most that they could be drawing now. floor is the least that they
	// could be held to, staged loads included.
	worst, floor micro
	// slowdownFloor is the part of floor, above the lowest caps, that max_slowdown asks for.
	slowdownFloor micro
	// excess is what they are seen to draw above their caps.
	excess micro
	// fixed is what those count for whose caps cannot be moved now.
	fixed micro
	// drawn is what they draw, the silent ones at their worst.
	drawn micro
	// idle and span are their ranges, and wanted what their work would take of the span.
	idle, span, wanted micro
	nodes, loads       int64
}

func (s *sums) add(o *sums, sign micro) {
	s.worst += sign * o.worst
	s.floor += sign * o.floor
	s.slowdownFloor += sign * o.slowdownFloor
	s.excess += sign * o.excess
	s.fixed += sign * o.fixed
	s.drawn += sign * o.drawn
	s.idle += sign * o.idle
	s.span += sign * o.span
	s.wanted += sign * o.wanted
	s.nodes += int64(sign) * o.nodes
	s.loads += int64(sign) * o.loads
}

// entry is what a node counts for.
type entry struct {
	sums
	// tops is the most that its loads are expected to draw between them, and needs the part
	// of that which keeps them within max_slowdown.
	tops, needs units.Watts
	// active is set if it may be running something, and starting if it has a load
	// that no reading has covered.
	active, starting, movable bool
	// priority is the highest of its loads', and prioritised what a capper that goes
	// by priority would give it above its floor.
	priority    int
	prioritised micro
}

// weigh works out a node's entry from scratch.
func (g *Ledger) weigh(n *Node) entry {
	var e entry
	var launched, staged units.Watts
	measured, now, capped := max(n.Last.Watts, n.Idle), g.clock.Now(), g.Capped(n)
	// Others' work counts at its draw for as long as no cap could lower that.
	e.active = n.open || n.mayRunStrays(now) || n.Last.Throttled || measured > max(n.Idle+max(2, 0.03*n.Span), nearCap*n.MinCap)
	for i, l := range n.loads {
		top := l.Level()
		if l.launched {
			launched, top, e.active = launched+top, max(l.top(), top), true
		} else {
			staged += top
		}
		e.tops, e.needs = e.tops+top, e.needs+top*units.Watts(l.Figure.LeastShare)
		if i == 0 || l.Priority > e.priority {
			e.priority = l.Priority
		}
		e.starting = e.starting || !l.Trace.Measured()
	}

	if e.needs > 0 {
		e.needs += n.Stranded()
	}

	var worst, floor units.Watts
	switch stuck := n.Cap.stuck(now); {
	case !n.Awake():
		worst, floor = g.weighOff(n, &e, staged)
	case n.Silent && n.Metered && n.most() > 0:
		worst, floor = n.most(), n.most()
	case capped:
		if worst = measured; e.active {
			worst = n.most()
		}
		if floor, e.movable = worst, !stuck && !n.Silent; !stuck && (e.active || len(n.loads) > 0) {
			floor = n.lowestCap(e.needs)
			e.slowdownFloor = toMicro(floor - n.lowestCap(0))
		}
	case n.open || g.Governs && n.Silent && len(n.loads) > 0:
		worst = max(g.Highest(n), measured)
		floor = worst
	default:
		// A reading from before a load ended still has that load in it.
		if worst = n.Idle + n.Last.Other + launched; n.Last.Start >= n.endedAt {
			worst = max(worst, measured)
		}
		if floor = worst + staged; n.Max > 0 {
			worst, floor = min(worst, max(n.Max, measured)), min(floor, max(n.Max, measured))
		}
	}

	e.worst, e.floor, e.drawn = toMicro(worst), toMicro(floor), toMicro(n.Last.Watts)
	e.idle, e.span, e.wanted = toMicro(n.Idle), toMicro(n.Span), toMicro(n.Last.Other+e.tops)
	e.nodes, e.loads = 1, int64(len(n.loads))
	if !e.movable {
		e.fixed = e.floor
	}
	if n.Silent || !n.Awake() {
		e.drawn = e.worst
	}
	if capped && e.active {
		e.excess = toMicro(n.excess)
	}
	if capped && g.capping.ByPriority && len(n.loads) > 0 && !n.Silent && n.Awake() {
		wants := n.Last.Watts
		if n.Last.Throttled || e.starting {
			wants = min(n.Idle+e.tops, n.Max)
		}
		e.prioritised = toMicro(max(wants-floor, 0))
	}
	return e
}

func (n *Node) mayRunStrays(now units.Seconds) bool { return n.Down || now < n.strayUntil }

// most is the most that a node could draw under the caps that may be in force.
func (n *Node) most() units.Watts {
	if n.Cap.ceiling > 0 {
		return n.Cap.ceiling
	}
	return n.Max
}

// lowestCap is the lowest cap for a node whose loads need so many watts.
func (n *Node) lowestCap(needs units.Watts) units.Watts {
	return min(max(n.MinCap, n.Idle+needs), n.Max)
}

// slowdownAt is the inverse of [estimate.CubeShare].
func slowdownAt(share units.Watts) float64 { return max(1/math.Cbrt(float64(share)), 1) }

// Account is what a capper is told of a node's entry.
type Account struct {
	// Busy is set if a budget counts the node at its cap, and Movable if that cap can
	// be moved now.
	Busy, Movable bool
	// Floor is the lowest cap that a busy node may get, or what an empty one draws.
	Floor units.Watts
	// Wanted is the most that it is expected to draw without a cap.
	Wanted   units.Watts
	Starting bool
	Priority int
}

// Account returns the node's. It is empty for one that is not governed.
func (n *Node) Account() Account {
	e := &n.entry
	return Account{e.active || e.loads > 0, e.movable, n.floor(), n.Idle + e.wanted.watts(), e.starting, e.priority}
}

// floor is the lowest cap that a node may get now. max_slowdown keeps tasks from
// starting, but gives way to the budget for those that have.
func (n *Node) floor() units.Watts {
	var waived units.Watts
	for _, b := range n.budgets {
		waived = max(waived, b.waived)
	}
	return n.entry.floor.watts() - waived*n.entry.slowdownFloor.watts()
}
