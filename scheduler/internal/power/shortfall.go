package power

import (
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// shortGrace is how long a shortfall lasts before it is reported or tasks are killed.
const shortGrace = 2

// shortfall is a budget's state while even its floor is over the limit.
type shortfall struct {
	short, reported bool
	shortSince      units.Seconds
	// admitted is set once a load has been admitted under this limit. Only then is a
	// shortfall the fault of the allowance for risk.
	admitted bool
	// slowed is set once it has been said that the budget overrules max_slowdown.
	slowed bool
}

// missing returns by how much the budget is over even with every cap at its lowest.
func (b *Budget) missing() units.Watts {
	if b.watts == 0 {
		return 0
	}
	return min(b.floor-b.slowdownFloor+b.excess, b.drawn).watts() - b.watts
}

// watchShortfall reports a budget that cannot be kept.
func (g *Ledger) watchShortfall(b *Budget) {
	now := g.clock.Now()
	if b.short && b.admitted {
		b.debt, b.debtAt = b.debtNow(now)+now-max(b.shortSince, b.debtAt), now
	}
	if b.missing() <= epsilon {
		b.short, b.reported = false, false
		return
	}
	if !b.short {
		b.short, b.shortSince = true, now
	}
	if due := b.shortSince + shortGrace; now < due {
		g.Recall(due)
	} else if !b.reported {
		b.reported = true
		g.journal.Warn("%s is %s short, and no cap can make that up; nothing more is launched under it for now", b, b.missing())
	}
}

// Shortfall returns the watts that only the end of some tasks would win back, and the
// nodes on which that would be seen. It is 0 for a shortfall that is new, and while the
// readings do not yet show what the last task to end has freed.
func (b *Budget) Shortfall() (watts units.Watts, nodes []*Node) {
	if !b.reported {
		return 0, nil
	}
	for _, n := range b.ledger.nodes {
		if n.Silent || n.Down || !slices.Contains(n.budgets, b) {
			continue
		}
		if n.endedAt > n.Last.Start {
			return 0, nil
		}
		nodes = append(nodes, n)
	}
	return b.missing(), nodes
}

// reviewSlowdown works out how far a budget overrules max_slowdown.
func (g *Ledger) reviewSlowdown(b *Budget) {
	var waived units.Watts
	if room := b.room(); room < 0 && b.slowdownFloor > 0 {
		waived = min(-room/b.slowdownFloor.watts(), 1)
	}
	if waived == b.waived {
		return
	}
	b.waived = waived
	for _, n := range g.nodes {
		if n.entry.slowdownFloor > 0 {
			g.mark(n)
		}
	}
}

// watchSlowdown warns, once for a budget, that it has overruled max_slowdown by more than a tenth.
func (g *Ledger) watchSlowdown(n *Node) {
	for _, b := range n.budgets {
		if b.waived <= 0.1 || b.slowed || !n.Last.Throttled {
			continue
		}
		var expected units.Watts
		for _, l := range n.loads {
			expected += units.Watts(l.Figure.Watts * l.Figure.LeastShare)
		}
		if b.slowed = n.Last.Watts < nearCap*(n.Idle+expected); b.slowed {
			g.journal.Warn("%s comes before max_slowdown, so tasks that are running may be slowed by more", b)
		}
	}
}
