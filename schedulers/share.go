package schedulers

import (
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/plumbing/minheap"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// share divides a budget max-min fairly. Empty nodes count at their draw and light
// nodes at a little over theirs. The rest get equal watts for each busy core, higher
// priorities first: speed grows ever more slowly with power, so that is where a watt
// buys the most. Tasks whose response to caps is known get theirs by that instead, see
// [marginal]. What nobody asks for is spread too, in case a task is about to rise.
//
// It moves watts a step at a time from the richest [claimant] to the poorest, which it
// keeps in heaps. So a call costs what has changed, however large the cluster.
type share struct {
	// budgets are those in force, and byName all that have been.
	budgets []*budget
	byName  map[string]*budget
	nodes   map[*scheduler.Node]*member
	gangs   map[scheduler.TaskID]*claimant
	// changed are the claimants to assess in this call, and moved the nodes whose caps
	// are not yet ordered.
	changed []*claimant
	moved   []*member
	// claimants counts them, and call the calls.
	claimants, call int
	quiet           bool
	// ceiling, if set, returns the highest cap that a node is to get, or 0.
	ceiling func(scheduler.Response) units.Watts
}

// budget is the watts that one limit has for the nodes whose caps can move.
type budget struct {
	watts, used units.Watts
	// donors has its claimants that could do with less, richest on top. receivers has
	// those that could use more and were last refused by it, poorest on top.
	donors, receivers minheap.Heap[*claimant]
}

func (b *budget) spare() units.Watts { return b.watts - b.used }

func newShare(CapperOptions) scheduler.Capper {
	return &share{byName: map[string]*budget{}, nodes: map[*scheduler.Node]*member{}, gangs: map[scheduler.TaskID]*claimant{}}
}

func (*share) Reactive() bool  { return false }
func (*share) SparesPriority() {}

func (s *share) Cap(v scheduler.PowerView) {
	s.call++
	s.budgets = s.budgets[:0]
	for _, l := range v.Limits() {
		b := s.budget(l.Name)
		b.watts, s.budgets = l.Watts-l.Fixed, append(s.budgets, b)
	}
	changed := v.Changed()
	if v.Quiet() && !s.quiet {
		changed = slices.Values(v.Nodes())
	}
	s.quiet = v.Quiet()
	for n := range changed {
		if m := s.read(v, n); s.quiet && !m.Busy && len(m.budgets) > 0 {
			v.Cap(n, 0, "nothing is running on it")
		}
	}
	for _, c := range s.changed {
		s.assess(c)
	}
	s.changed = s.changed[:0]
	s.balance()
	s.order(v)
}

func (s *share) budget(name string) *budget {
	b := s.byName[name]
	if b == nil {
		b = &budget{}
		b.donors.Before = func(c, d *claimant) bool { return d.last.needier(c.last) }
		b.receivers.Before = func(c, d *claimant) bool { return c.next.needier(d.next) }
		s.byName[name] = b
	}
	return b
}

// balance brings every budget back within its watts, and then serves the poorest for as
// long as there are watts to spare or someone richer to take them from.
func (s *share) balance() {
	for _, b := range s.budgets {
		s.repay(b)
	}
	for progress := true; progress; {
		progress = false
		for _, b := range s.budgets {
			for c := b.receivers.Top(); c != nil && s.raise(c, b); c = b.receivers.Top() {
				progress = true
			}
		}
	}
}

func (s *share) repay(b *budget) {
	for c := b.donors.Top(); c != nil && b.spare() < -1e-6; c = b.donors.Top() {
		s.move(c, c.down(s.step()))
	}
}

// raise gives a claimant one more step, and reports false if the budget in whose heap
// it is cannot do that.
func (s *share) raise(c *claimant, home *budget) bool {
	to := c.up(s.step())
	for i := range c.portions {
		p := &c.portions[i]
		most := c.level + p.spare()/p.width
		if donor := p.donors.Top(); to > most && (donor == nil || c.refusedIn == s.call || !donor.yields(c, to, s.step())) {
			p.receivers.Put(&c.receiver)
			return p.budget != home
		}
	}
	s.move(c, to)
	for _, p := range c.portions {
		s.repay(p.budget)
	}
	if c.level < to {
		c.refusedIn = s.call // The richer ones had too little, and it became the richest itself.
	}
	return true
}

// step is how much of a node's range of watts moves at once. Caps may be unequal by two
// steps, which costs speed only in the second order, so among more claimants the step is
// larger, and one task's watts move among a few nodes rather than all.
func (s *share) step() units.Watts {
	const perRoot, most = 0.001, 0.05
	return units.Watts(min(max(perRoot*math.Sqrt(float64(s.claimants)), leastStep), most))
}

// order proposes the caps that have moved, cuts first. A raise that has to wait for its
// cuts to be confirmed is proposed again in the next call.
func (s *share) order(v scheduler.PowerView) {
	for _, m := range s.moved {
		if m.claimant != nil && (m.watts < m.Cap || m.Cap == 0) {
			v.Cap(m.node, m.watts, "to keep within the budget")
		}
	}
	s.moved = slices.DeleteFunc(s.moved, func(m *member) bool {
		if m.moved = m.claimant != nil && m.Cap != 0 && m.watts > m.Cap; m.moved {
			v.Cap(m.node, m.watts, "the budget has watts to spare")
			m.moved = v.Power(m.node).Cap < m.watts-resolution
		}
		return !m.moved
	})
}
