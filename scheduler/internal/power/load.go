package power

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/units"
)

// Probation is how long a task runs before its own record counts for more than that
// of its name.
const Probation = 120

// Load is one task's draw on one node. The caller fills in the exported fields
// before it is admitted.
type Load struct {
	Figure estimate.Figure
	Trace  estimate.Trace
	Name   *estimate.Name
	// Length is how long it is expected to run, or 0.
	Length   units.Seconds
	Priority int
	// GPUShare is the part of its node's GPUs that it holds.
	GPUShare float32

	node             *Node
	admittedAt       units.Seconds
	launched, proven bool
	exposure
}

// Level is what a load draws now, or may until it has been measured uncapped.
func (l *Load) Level() units.Watts {
	if !l.Trace.Measured() || l.Trace.Capped {
		return max(units.Watts(l.Figure.Reserve), l.Trace.Level)
	}
	return l.Trace.Level
}

// top is the most that a load is expected to draw.
func (l *Load) top() units.Watts {
	if l.proven && !l.Figure.Phased {
		return max(l.Trace.Peak, units.Watts(l.Figure.Declared))
	}
	return max(l.Trace.Peak, units.Watts(l.Figure.Top))
}

// Admit stages a load on a node. It counts toward the floor from now on, but draws
// nothing before [Ledger.Start]. width is the number of loads that are admitted with it,
// and placed how many of those have been already.
func (g *Ledger) Admit(n *Node, l *Load, width, placed int) {
	reserve, room := units.Watts(l.Figure.Reserve), unlimited
	for _, b := range n.budgets {
		reserve, room = min(reserve, g.reserve(b, n, &l.Figure, placed)), min(room, b.room()/units.Watts(width-placed))
		b.admitted = true
	}
	if g.cost(n, units.Watts(l.Figure.Reserve), l.Figure.LeastShare) > room {
		if !g.Capped(n) {
			// What margin there is goes to it, so that it runs alone until it is measured.
			reserve = max(reserve, room-epsilon)
		}
		l.Figure.Reserve = min(l.Figure.Reserve, float32(reserve))
	}
	g.add(n, l)
}

// Adopt counts a load that is running already, whatever the budgets say.
func (g *Ledger) Adopt(n *Node, l *Load) {
	l.launched, n.changedAt = true, g.clock.Now()
	g.add(n, l)
}

func (g *Ledger) add(n *Node, l *Load) {
	l.node, l.admittedAt, n.loads = n, g.clock.Now(), append(n.loads, l)
	if g.exposed(n) && n.Governed() {
		g.joinCohort(l)
	}
	g.touch(n)
}

// Start reports whether staged loads may all start now, and if so counts them as
// started. Where caps keep the budget, their nodes' must be confirmed first.
func (g *Ledger) Start(loads []*Load) bool {
	for _, l := range loads {
		// Under max_slowdown the cap must also have risen far enough.
		if n := l.node; g.Capped(n) && n.Bound() && (n.Cap.ceiling == 0 || n.Cap.confirmed.Watts < n.floor()-capStep) {
			return false
		}
	}
	// They are weighed as one, or the allowance for the first would keep out the last.
	g.rise = g.rise[:0]
	for _, l := range loads {
		n := l.node
		l.launched = true
		g.rise = g.rise.Add(n, func(*Budget) units.Watts { return (g.weigh(n).worst - n.entry.worst).watts() })
		l.launched = false
	}
	if slices.ContainsFunc(g.rise, func(c Charge) bool { return !c.Budget.mayRise(c.Watts) }) {
		return false
	}
	for _, l := range loads {
		l.launched = true
		g.update(l.node)
		l.node.changedAt = g.clock.Now()
	}
	g.due = true
	return true
}

// mayRise reports whether all of a node's budgets can bear its drawing so much more.
func (n *Node) mayRise(rise units.Watts) bool {
	return !slices.ContainsFunc(n.budgets, func(b *Budget) bool { return !b.mayRise(rise) })
}

func (b *Budget) mayRise(rise units.Watts) bool {
	// Noise above the caps does not hold up a start that the caps already cover.
	over := b.worst.watts() + b.overhead() + rise - b.allowed() - epsilon
	return over <= 0 || rise <= 0 && over <= b.excess.watts()
}

// Stir notes that a load began or ceased to draw at some time.
func (g *Ledger) Stir(l *Load, at units.Seconds) { l.node.changedAt = max(l.node.changedAt, at) }

// Prove notes that a load's probation is over.
func (g *Ledger) Prove(l *Load) {
	l.proven = true
	g.update(l.node)
	g.Recall(g.clock.Now() + 1) // Many end theirs within a second of each other.
}

// Remove takes out a load that is staged, or that ended at some time. If it is a
// stray, it was given up for lost and may be running still.
func (g *Ledger) Remove(l *Load, at units.Seconds, stray bool) {
	n := l.node
	g.postGap(l, false)
	g.leaveCohort(l)
	n.loads = slices.DeleteFunc(n.loads, func(m *Load) bool { return m == l })
	if !l.launched {
		g.touch(n)
		return
	}
	if n.endedAt, n.changedAt = at, max(n.changedAt, at); stray {
		n.strayUntil = g.straysUntil()
	}
	g.forgetLapsed(n)
	g.update(n) // Caps wait for the reading that shows it.
}

// Relief returns by how much the floor of its budgets falls when a load ends. On a
// capped node that is its part of what falls once all have.
func (g *Ledger) Relief(l *Load) units.Watts {
	if n := l.node; g.Capped(n) {
		return max(n.floor()-n.Idle, 0) / units.Watts(len(n.loads))
	}
	return l.Level()
}
