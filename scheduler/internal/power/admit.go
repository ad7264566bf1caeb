package power

import (
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/units"
)

// StaggerTime is the least time between two launches of a name that has phases, on
// nodes without caps, once less than tight of a budget's watts are left.
const StaggerTime, tight = 1, 0.25

// Demand is a task that asks for watts on a node.
type Demand struct {
	Figure   *estimate.Figure
	Name     *estimate.Name
	Priority int
	// Length is how long it would run without caps, or [units.Never] if that is unknown.
	Length units.Seconds
}

// Verdict is a budget's answer to a demand.
type Verdict int

// The verdicts.
const (
	Fits Verdict = iota
	OverBudget
	// Staggered demands wait a moment so as not to peak with their namesakes.
	Staggered
)

// Tab is what the parts of one job that have been placed so far cost each budget.
type Tab []Charge

// Charge is a job's cost to one budget.
type Charge struct {
	Budget *Budget
	Watts  units.Watts
}

// Of returns the cost to one budget.
func (t Tab) Of(b *Budget) units.Watts {
	if i := slices.IndexFunc(t, func(c Charge) bool { return c.Budget == b }); i >= 0 {
		return t[i].Watts
	}
	return 0
}

// Add returns the tab with a cost to one more node's budgets.
func (t Tab) Add(n *Node, cost func(*Budget) units.Watts) Tab {
	for _, b := range n.budgets {
		i := slices.IndexFunc(t, func(c Charge) bool { return c.Budget == b })
		if i < 0 {
			i, t = len(t), append(t, Charge{Budget: b})
		}
		t[i].Watts += cost(b)
	}
	return t
}

// Check says whether a node's budgets have room for a demand beside a tab: now, and
// after every cut that it may meet.
func (g *Ledger) Check(n *Node, d Demand, tab Tab) Verdict {
	verdict, end := Fits, g.End(n, d.Length)
	for _, b := range n.budgets {
		if tab.Of(b)+g.Cost(b, n, d.Figure) > b.RoomUntil(end)-b.KeptFrom(d.Priority)+epsilon {
			return OverBudget
		}
		if g.Staggers(n, d.Figure) && b.room() < tight*(b.allowed()-b.Idle()) {
			if k := g.cohorts[d.Name]; k != nil && g.clock.Now() < k.latest+StaggerTime {
				verdict = Staggered
			}
		}
	}
	return verdict
}

// Staggers reports whether a task's start on a node may hold up its namesakes.
func (g *Ledger) Staggers(n *Node, f *estimate.Figure) bool {
	return f.Phased && n.Governed() && !g.Capped(n)
}

// End returns when a task of some length would end at the latest, however caps slow it,
// and after any boot.
func (g *Ledger) End(n *Node, length units.Seconds) units.Seconds {
	start, worst := g.clock.Now(), 1.0
	if !n.Awake() {
		start += n.off.Delay
	}
	if g.Capped(n) {
		for _, b := range n.budgets {
			worst = max(worst, b.slowdown(b.span.watts()))
		}
		if g.MaxSlowdown >= 1 {
			worst = min(worst, g.MaxSlowdown)
		}
	}
	return min(start+length*units.Seconds(worst), units.Never)
}

// Cost is how much a task raises the floor of one of a node's budgets.
func (g *Ledger) Cost(b *Budget, n *Node, f *estimate.Figure) units.Watts {
	return g.cost(n, g.reserve(b, n, f, 0), f.LeastShare)
}

// cost is for a task that reserves some watts, and under a cap needs a share of them.
func (g *Ledger) cost(n *Node, reserve units.Watts, share float32) units.Watts {
	needs := n.entry.needs + reserve*units.Watts(share)
	if !n.Awake() {
		return max(max(n.off.Boot, n.Idle+g.costIfEmpty(n, n.entry.tops+reserve, needs))-n.entry.floor.watts(), 0)
	}
	if g.Capped(n) {
		return max(n.lowestCap(needs)-n.entry.floor.watts(), 0)
	}
	return reserve
}

// reserve is what a budget sets aside for a task on a node. With nothing running but
// the other parts of its job the margin is waived, so that a tight budget still makes progress.
func (g *Ledger) reserve(b *Budget, n *Node, f *estimate.Figure, parts int) units.Watts {
	if b.loads <= int64(parts) {
		return g.leastReserve(n, f)
	}
	return units.Watts(f.Reserve)
}

// leastReserve is nothing for a mere guess, if a cap will hold the task while it is measured.
func (g *Ledger) leastReserve(n *Node, f *estimate.Figure) units.Watts {
	if f.Unproven && g.Capped(n) {
		return 0
	}
	return units.Watts(f.Least)
}

// LeastCost is what a task takes of a budget above idle when nothing else runs.
func (g *Ledger) LeastCost(n *Node, f *estimate.Figure) units.Watts {
	reserve := g.leastReserve(n, f)
	return g.costIfEmpty(n, reserve, reserve*units.Watts(f.LeastShare))
}

// LaterCost is what a task would take of a budget once its node is empty and awake.
func (g *Ledger) LaterCost(b *Budget, n *Node, f *estimate.Figure) units.Watts {
	reserve := g.reserve(b, n, f, 0)
	cost := g.costIfEmpty(n, reserve, reserve*units.Watts(f.LeastShare))
	if !n.Awake() && len(n.loads) == 0 {
		cost += n.Idle - n.entry.floor.watts()
	}
	return cost
}

func (g *Ledger) costIfEmpty(n *Node, reserve, needs units.Watts) units.Watts {
	if g.Capped(n) {
		return n.lowestCap(needs) - n.Idle
	}
	return reserve
}

// Barred reports whether a budget would refuse a demand now, beside a tab of least costs,
// even if nothing else ran. No task is made to depend on other nodes' sleep.
func (g *Ledger) Barred(n *Node, d Demand, tab Tab) bool {
	cost, end := g.LeastCost(n, d.Figure), g.End(n, d.Length)
	return slices.ContainsFunc(n.budgets, func(b *Budget) bool { return tab.Of(b)+cost > b.LowestUntil(end).allowed()-b.Idle()+epsilon })
}

// Beyond is [Ledger.Barred] with every budget at its highest.
func (g *Ledger) Beyond(n *Node, f *estimate.Figure, tab Tab) bool {
	cost := g.LeastCost(n, f)
	return slices.ContainsFunc(n.budgets, func(b *Budget) bool { return tab.Of(b)+cost > b.highest()-b.Idle()+epsilon })
}

// Outranked reports whether watts kept for higher priorities keep every task of a
// priority, or a lower one, off a node.
func (g *Ledger) Outranked(n *Node, priority int) bool {
	return slices.ContainsFunc(n.budgets, func(b *Budget) bool { return g.cost(n, 0, 0) > b.room()-b.KeptFrom(priority)+epsilon })
}

// KeepsFrom reports whether any watts are kept for priorities above one.
func (g *Ledger) KeepsFrom(priority int) bool {
	return slices.ContainsFunc(g.budgets, func(b *Budget) bool { return b.KeptFrom(priority) > 0 })
}

// MostReserve bounds the [estimate.Figure.Indexed] reserve of any demand that [Ledger.Check] would pass, so that
// an index can skip the others. It is negative if none would.
func (g *Ledger) MostReserve(n *Node) units.Watts {
	most := units.Watts(math.MaxFloat32)
	for _, b := range n.budgets {
		room := b.room() + 2*epsilon
		switch {
		case g.cost(n, 0, 0) > room:
			return -1
		case b.loads == 0 || n.Span > 0 && g.cost(n, n.Span, 1) <= room:
		case g.Capped(n):
			most = min(most, (room+n.entry.floor.watts()-n.Idle-n.entry.needs)/estimate.CubeShare(g.MaxSlowdown))
		case !n.Awake():
			// What is kept for its boot covers that much of a task.
			most = min(most, room+n.entry.floor.watts()-n.Idle-n.entry.tops)
		default:
			most = min(most, room)
		}
	}
	return most
}

// Squeeze returns how many times as long a task that draws so much may take on a node,
// because the budget of a group that it is in is tighter than the cluster's.
func (g *Ledger) Squeeze(n *Node, watts units.Watts) float64 {
	if !g.Capped(n) {
		return 1
	}
	group, whole := 1.0, 1.0
	for _, b := range n.budgets {
		if slowdown := b.slowdown(b.wanted.watts() + watts); len(b.Where) > 0 {
			group = max(group, slowdown)
		} else {
			whole = max(whole, slowdown)
		}
	}
	return max(group/whole, 1)
}

// Freed reports whether a budget has gained room, since the last call, that may admit
// a task which it refused. No waiting task has a lower priority, or more nodes, than given.
func (g *Ledger) Freed(priority, width int) (freed bool) {
	for _, b := range g.budgets {
		if !b.kept {
			continue
		}
		room, kept := b.room(), b.KeptFrom(priority)
		if room > b.seenRoom+1 || b.loads == 0 && room > b.seenRoom || kept < b.seenKept-1 {
			cut := b.allowed() - b.LowestUntil(units.Never).allowed()
			freed = freed || b.seenRoom-b.seenKept-cut < g.widest*units.Watts(width)
			b.seenRoom, b.seenKept = room, kept
		}
		b.seenRoom, b.seenKept = min(b.seenRoom, room), max(b.seenKept, kept)
	}
	return freed
}
