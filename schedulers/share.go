package schedulers

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// A node that draws less than its cap keeps this much above its draw, so that
	// it can be seen to want more.
	headroomShare = 0.02
	headroomWatts = 2
	// idleNoise is the part of an empty node's draw that is kept in hand.
	idleNoise = 0.02
)

// share divides a budget by water-filling. Empty nodes count at their draw and
// light nodes at a little over theirs. The rest get equal watts for each busy
// core, higher priorities first: speed grows ever more slowly with power, so
// that is where a watt buys the most. Every cap is computed in one step.
type share struct {
	stakes map[*scheduler.Node]*stake
	// all are this call's stakes, and pots the same by budget, smallest first.
	all  []*stake
	pots []*pot
	call int
}

// stake is a node's part in the division.
type stake struct {
	node *scheduler.Node
	scheduler.Power
	call int
	// demand is the cap above which the node is not expected to gain.
	demand units.Watts
	// overhead is how far below its cap the node stays even when held down by it,
	// as when the agent keeps watts back for DRAM.
	overhead units.Watts
	vessel
	leeway
	pots []*pot
}

// pot is a budget's busy nodes, and the watts that are left for them.
type pot struct {
	watts  units.Watts
	stakes []*stake
	// spare is what the caps leave of watts.
	spare units.Watts
}

func newShare(CapperOptions) scheduler.Capper {
	return &share{stakes: map[*scheduler.Node]*stake{}}
}

func (*share) Reactive() bool  { return false }
func (*share) SparesPriority() {}

func (s *share) Cap(v scheduler.PowerView) {
	s.gather(v)
	for _, st := range s.all {
		st.low, st.high = st.Floor, max(min(st.demand, st.Meter.Max), st.Floor)
	}
	for _, p := range s.pots {
		p.meetDemands()
	}
	// What nobody asked for is spread too, in case a task is about to rise.
	for _, st := range s.all {
		st.low, st.high = st.high, max(st.Meter.Max, st.high)
	}
	for _, p := range s.pots {
		pour(p.stakes, p.watts)
	}
	s.settle()
	for _, st := range s.all {
		if st.high < st.Cap || st.Cap == 0 {
			v.Cap(st.node, st.high, "to keep within the budget")
		}
	}
	for _, st := range s.all {
		if st.high > st.Cap && st.Cap != 0 {
			v.Cap(st.node, st.high, "the budget has watts to spare")
		}
	}
}

// gather reads the budgets and their nodes.
func (s *share) gather(v scheduler.PowerView) {
	s.call++
	s.all, s.pots = s.all[:0], s.pots[:0]
	for _, l := range v.Limits() {
		p := &pot{watts: l.Watts - l.Fixed, stakes: make([]*stake, 0, len(l.Nodes))}
		for _, n := range l.Nodes {
			st := s.stakes[n]
			if st == nil {
				st = &stake{node: n}
				s.stakes[n] = st
			}
			if st.call != s.call {
				st.call, st.Power, st.pots = s.call, v.Power(n), st.pots[:0]
				if st.Busy {
					st.assess()
					s.all = append(s.all, st)
				} else if v.Quiet() {
					v.Cap(n, 0, "nothing is running on it")
				}
			}
			if st.Busy {
				p.stakes, st.pots = append(p.stakes, st), append(st.pots, p)
			} else {
				p.watts -= st.Floor * (1 + idleNoise)
			}
		}
		s.pots = append(s.pots, p)
	}
	slices.SortStableFunc(s.pots, func(a, b *pot) int { return cmp.Compare(len(a.stakes), len(b.stakes)) })
}

// assess works out what a busy node would use. A reading under a cap says only
// that it wants more.
func (st *stake) assess() {
	st.demand = st.Watts*(1+headroomShare) + headroomWatts + st.overhead
	if st.Starting {
		st.demand = max(st.demand, st.Wanted+st.overhead)
	}
	if st.Throttled {
		if st.demand = st.Meter.Max; st.Settled {
			st.overhead = max(st.Cap-st.Watts, 0)
		}
	}
	load := st.Load
	if load == 0 {
		load = 1 // another framework's work, of unknown size
	}
	st.base, st.width = st.Meter.Idle, (st.Meter.Max-st.Meter.Idle)*units.Watts(load)
}

// meetDemands serves each priority in turn, keeping back the floors of the rest.
func (p *pot) meetDemands() {
	slices.SortStableFunc(p.stakes, func(a, b *stake) int { return cmp.Compare(b.Priority, a.Priority) })
	left := p.watts
	for _, st := range p.stakes {
		left -= st.low
	}
	for rest := p.stakes; len(rest) > 0; {
		size := slices.IndexFunc(rest, func(st *stake) bool { return st.Priority != rest[0].Priority })
		if size < 0 {
			size = len(rest)
		}
		for _, st := range rest[:size] {
			left += st.low
		}
		left -= pour(rest[:size], left)
		rest = rest[size:]
	}
}
