package power

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// cutLead is how long before a scheduled cut a governor's caps move.
	cutLead = 1
	// idleNoise is the part of a closed node's draw that is kept in hand.
	idleNoise = 0.02
)

// Open reports whether others may start work on the node unannounced.
func (n *Node) Open() bool { return n.open }

// SetOpen says whether they may. An open node counts at its cap or, without one, at its maximum.
func (g *Ledger) SetOpen(n *Node, open bool) {
	if n.open != open {
		n.open = open
		g.touch(n)
	}
}

// Highest returns the most that a node can draw. One that has not said is taken to be
// like the largest that has.
func (g *Ledger) Highest(n *Node) units.Watts { return cmp.Or(n.Max, g.largest) }

// Covered reports whether the caps are confirmed that let work start on an open node.
func (g *Ledger) Covered(n *Node) bool {
	switch {
	case !n.Bound():
		return true
	case !n.Awake():
		return n.MayDraw(g.Highest(n))
	}
	return (n.Cap.ceiling > 0 || !g.holds(n)) && n.mayRise(0)
}

// holds reports whether a cap can be relied on for work that has yet to start. One doubt,
// such as a restart casts on every cap, is settled within moments.
func (g *Ledger) holds(n *Node) bool {
	return g.Capped(n) && n.Awake() && !n.Silent && n.Cap.failures < 2
}

// Enforced returns the limit that caps are to keep now.
func (b *Budget) Enforced() units.Watts {
	if b.ledger.Governs {
		return b.LowestUntil(b.ledger.clock.Now() + cutLead).Watts
	}
	return b.watts
}

// Spare is the watts that each budget has for opening nodes.
type Spare struct {
	ledger *Ledger
	until  units.Seconds
	watts  map[*Budget]units.Watts
	// coming is what the end of all work would add, and borrowed the part of that which is taken already.
	coming, borrowed map[*Budget]units.Watts
}

// Spare returns what the budgets would have left, at their lowest until some time, if
// every node were closed and its work held as low as it may be.
func (g *Ledger) Spare(until units.Seconds) Spare {
	s := Spare{g, until, map[*Budget]units.Watts{}, map[*Budget]units.Watts{}, map[*Budget]units.Watts{}}
	for _, b := range g.budgets {
		s.watts[b] = b.LowestUntil(until).allowed() - b.overhead()
	}
	for _, n := range g.nodes {
		closed := s.closed(n)
		for _, b := range n.budgets {
			s.watts[b], s.coming[b] = s.watts[b]-closed, s.coming[b]+n.freed(closed)
		}
	}
	return s
}

func (s Spare) closed(n *Node) units.Watts {
	if !n.Awake() {
		return n.off.Watts
	}
	if !n.Governed() {
		return 0
	}
	open := n.open
	n.open = false
	e := s.ledger.weigh(n)
	if n.open = open; e.active || e.loads > 0 {
		return e.floor.watts()
	}
	return e.floor.watts() * (1 + idleNoise)
}

// freed is what the end of its work gives back, of what a closed node counts for.
func (n *Node) freed(closed units.Watts) units.Watts {
	if len(n.loads) == 0 {
		return 0
	}
	return max(closed-n.Idle*(1+idleNoise), 0)
}

// Borrow is [Spare.Take] for watts that are not there yet, if the end of some work would bring them.
func (s Spare) Borrow(n *Node, watts units.Watts) {
	if slices.ContainsFunc(n.budgets, func(b *Budget) bool { return watts > s.watts[b]+s.coming[b] }) {
		return
	}
	for _, b := range n.budgets {
		s.watts[b], s.borrowed[b] = s.watts[b]-watts, s.borrowed[b]+watts
	}
}

// Repay covers what has been borrowed by the end of a closed node's work, and reports whether any was.
func (s Spare) Repay(n *Node) (repaid bool) {
	for _, b := range n.budgets {
		if watts := min(s.borrowed[b], -s.watts[b]); watts > 0 && len(n.loads) > 0 {
			watts = min(watts, n.freed(s.closed(n)))
			s.watts[b], s.borrowed[b], repaid = s.watts[b]+watts, s.borrowed[b]-watts, true
		}
	}
	return repaid
}

// Cost returns what opening a node adds: enough for a job that fills it to keep within
// max_slowdown or, if slowly is set, to run at all.
func (s Spare) Cost(n *Node, slowly bool) units.Watts {
	watts := s.ledger.Highest(n)
	if s.ledger.holds(n) {
		if watts = n.lowestCap(n.Span * units.Watts(estimate.CubeShare(s.ledger.MaxSlowdown))); slowly {
			watts = n.lowestCap(0)
		}
	}
	return max(watts-s.closed(n), 0)
}

// Has reports whether all of a node's budgets have so much.
func (s Spare) Has(n *Node, watts units.Watts) bool {
	return !slices.ContainsFunc(n.budgets, func(b *Budget) bool { return watts > s.watts[b]+epsilon })
}

// Ample reports whether a node's budgets could bear all their nodes at full load.
func (s Spare) Ample(n *Node) bool {
	return !slices.ContainsFunc(n.budgets, func(b *Budget) bool { return (b.idle + b.span).watts() > b.LowestUntil(s.until).allowed() })
}

// Take charges a node's budgets.
func (s Spare) Take(n *Node, watts units.Watts) {
	for _, b := range n.budgets {
		s.watts[b] -= watts
	}
}

// Slowdown returns at most how many times as long a node's loads take at its last reading.
func (n *Node) Slowdown() float64 {
	wanted := min(n.entry.wanted.watts(), n.Span)
	// A guess by its cores is no bound on what a task wants.
	if slices.ContainsFunc(n.loads, func(l *Load) bool { return l.Figure.Unproven }) {
		wanted = n.Span
	}
	return slowdownAt(max(n.Last.Watts-n.Idle, 1) / max(wanted, 1))
}
