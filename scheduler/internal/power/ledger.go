// Package power keeps the one account of watts that admission and capping share.
//
// Each node has an entry, which says what it counts for, and each budget has the sum
// of its nodes' entries. Whatever changes a node works out its entry again and applies
// the difference, so the cost of an event does not grow with the cluster, and a query
// never has anything to bring up to date.
package power

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/units"
)

// epsilon absorbs the error of rounding.
const epsilon = 1e-3

// Options say how budgets are kept.
type Options struct {
	// Margin scales the allowance for error on nodes that are not capped.
	Margin float64
	// MaxSlowdown, if above 1, queues a task that caps would slow by more.
	MaxSlowdown float64
	// Governs is set where others start the work, and nodes are open unless they are closed.
	Governs bool
}

// Capping is what the capper does. The zero value is for none.
type Capping struct {
	// Proactive caps keep the budgets. Reactive ones ignore them, and then nothing does.
	Proactive, Reactive bool
	// Always is set if caps are wanted without a budget too.
	Always bool
	// ByPriority is set if higher priorities get their watts first.
	ByPriority bool
}

// Journal is told of all that the ledger decides.
type Journal interface {
	LimitSet(b *Budget, reason string)
	CapOrdered(n *Node, o Order, reason string)
	CapAnswered(n *Node, seq uint64, watts units.Watts, err string)
	Warn(format string, args ...any)
}

// Ledger is the account of all nodes and budgets.
type Ledger struct {
	Options
	capping Capping
	clock   *alarm.Clock
	journal Journal

	nodes   []*Node
	budgets []*Budget
	cohorts map[*estimate.Name]*cohort
	// widest is the largest span of any node, or without limit if one's is unknown.
	widest units.Watts
	// largest is the highest maximum of any.
	largest units.Watts

	// changed are the nodes that the capper has yet to see, and shown those that it is seeing.
	changed, shown []*Node
	// due is set when the capper has something new to look at.
	due    bool
	recall alarm.Alarm
	seq    uint64
	// released is set once no more caps will be ordered.
	released bool
	// rise is scratch space.
	rise Tab
}

// New returns a ledger with no nodes and no budgets.
func New(clock *alarm.Clock, journal Journal, options Options, capping Capping) *Ledger {
	g := &Ledger{Options: options, capping: capping, clock: clock, journal: journal, cohorts: map[*estimate.Name]*cohort{}}
	g.recall.Ring = func() { g.due = true }
	return g
}

// Budgets returns every budget. The caller does not change the slice.
func (g *Ledger) Budgets() []*Budget { return g.budgets }

// Keeps reports whether some budget is being kept, now or for a limit that is to come.
func (g *Ledger) Keeps() bool {
	return slices.ContainsFunc(g.budgets, func(b *Budget) bool { return b.kept })
}

// update works out a node's entry again, and applies the difference to its budgets.
func (g *Ledger) update(n *Node) {
	if len(n.budgets) > 0 {
		was := n.entry
		n.entry = g.weigh(n)
		for _, b := range n.budgets {
			b.post(&was, -1)
			if b.post(&n.entry, +1); n.entry.movable != was.movable {
				b.membership++
			}
		}
		g.postGaps(n, g.exposed(n))
	}
	g.mark(n)
	g.clock.Set(&n.alarm, n.nextChange(g.clock.Now()))
}

// touch is update for a change that the capper should look at.
func (g *Ledger) touch(n *Node) {
	g.update(n)
	g.due = true
}

func (g *Ledger) mark(n *Node) {
	if !n.changed {
		n.changed, g.changed = true, append(g.changed, n)
	}
}

// assign puts a node under the budgets that are kept and pick it.
func (g *Ledger) assign(n *Node) {
	g.postGaps(n, false)
	for _, b := range n.budgets {
		b.post(&n.entry, -1)
		b.membership++
	}
	n.budgets, n.entry = nil, entry{}
	for _, b := range g.budgets {
		if b.kept && !n.Gone && n.matches(b.Where) {
			n.budgets = append(n.budgets, b)
			b.membership++
		}
	}
	g.touch(n)
}

func (g *Ledger) assignAll() {
	for _, b := range g.budgets {
		b.kept = (b.watts > 0 || b.schedule.pending()) && !g.capping.Reactive
	}
	for _, n := range g.nodes {
		g.assign(n)
	}
	g.due = true
}

// Govern has the capper look at what has changed, if anything has, and follows up
// on caps and on budgets that cannot be kept.
func (g *Ledger) Govern(capper func()) {
	if !g.due {
		return
	}
	g.due = false
	for _, b := range g.budgets {
		g.reviewSlowdown(b)
	}
	g.shown, g.changed = g.changed, g.shown[:0]
	for _, n := range g.shown {
		n.changed = false
	}
	if !g.released && g.capping != (Capping{}) {
		capper()
	}
	for _, n := range g.shown {
		g.followUp(n)
		g.watchSlowdown(n)
	}
	for _, b := range g.budgets {
		g.watchShortfall(b)
	}
}

// Changed returns, during [Ledger.Govern], the nodes that have changed since the last time.
func (g *Ledger) Changed() []*Node { return g.shown }

// Recall has the capper called again by a time, even if nothing changes.
func (g *Ledger) Recall(at units.Seconds) { g.clock.SetBy(&g.recall, at) }
