package sim

import (
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

// neighbour is another framework. It fills every offer until its tasks run out.
type neighbour struct {
	*configs.Neighbour
	left  int
	truth workload.Truth
}

func (s *Sim) addNeighbour(config *configs.Neighbour) {
	join := func() {
		n := &neighbour{config, config.Count, workload.Truth{Duration: config.Duration, Sensitivity: 1}}
		f := s.addFramework(allocator.Framework{Role: config.Role, GPUs: config.GPUs > 0}, n)
		if config.Stop > 0 {
			s.at(config.Stop, func() { s.removeNeighbour(f) })
		}
	}
	if config.Start == 0 {
		join()
	} else {
		s.at(config.Start, join)
	}
}

func (s *Sim) removeNeighbour(f *framework) {
	for _, n := range s.master.agents {
		s.remove(n, func(t *task) bool { return t.owner == f }, scheduler.Killed, "")
	}
	s.master.allocator.RemoveFramework(f.id)
}

func (s *Sim) neighbourOffered(f *framework, n *node, o *allocator.Offer) {
	nb, need := f.neighbour, f.neighbour.Resources()
	var used allocator.Amount
	s.catchUp(n)
	for ; nb.left > 0 && subtract(o.Amount, used).Sum().Holds(need); nb.left-- {
		amount := subtract(o.Amount, used).Take(need)
		used = add(used, amount)
		s.start(n, task{owner: f, amount: amount, draw: *nb.Draw}, &nb.truth)
	}
	if used != (allocator.Amount{}) {
		s.settle(n)
	}
	// The offer is from this very round, so it is valid.
	_ = s.master.allocator.Accept(s.now, []scheduler.OfferID{o.ID}, used, aYear)
	if nb.left == 0 {
		s.master.allocator.Suppress(f.id)
	}
}
