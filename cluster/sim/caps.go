package sim

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// callTimeout is how long the scheduler takes to give up on an agent.
	callTimeout = 2
	// slowestCap is the longest that a slow cap takes.
	slowestCap = 8
)

// capState is a node's power agent as far as capping goes.
type capState struct {
	// seq is that of the newest order carried out.
	seq uint64
	// percent is set for a reactive capper's cap, which keeps no budget.
	percent bool
	// dropped is set while its boards have lost their limits.
	dropped bool
	// These count the faults that put the agent out of reach, stop it, fail its writes,
	// slow them, and keep its lease from being renewed.
	unreachable, stopped, failing, slow, unrenewed int
	lapsesAt                                       units.Seconds
}

// Cap carries out cap orders, each after the cluster's cap delay.
func (s *Sim) Cap(orders []scheduler.CapOrder) {
	for _, order := range orders {
		n := s.byName[order.Node]
		delay := s.config.CapDelay
		if n.caps.slow > 0 {
			delay += units.Seconds(s.random.Float64()) * slowestCap
		}
		s.at(s.now+delay, func() { s.writeCap(n, order) })
	}
}

func (s *Sim) writeCap(n *node, order scheduler.CapOrder) {
	result := scheduler.CapResult{Node: order.Node, Seq: order.Seq}
	switch {
	case n.caps.unreachable > 0:
		result.Err = "the power agent does not answer"
		s.at(s.now+callTimeout, func() { s.post(result) })
		return
	case !n.group.CanCap:
		result.Err = "the node cannot be capped"
	case order.Seq < n.caps.seq:
		result.Err = "a newer order has been carried out"
	case n.caps.failing > 0:
		// A write that fails may have taken effect all the same.
		if result.Err = "the write failed"; s.random.IntN(2) == 0 {
			s.obey(n, order)
		}
	default:
		s.obey(n, order)
		result.Watts = n.cap
	}
	s.post(result)
}

func (s *Sim) obey(n *node, order scheduler.CapOrder) {
	n.caps.seq, n.caps.percent = order.Seq, order.Percent > 0
	watts := order.Watts
	if order.Percent > 0 {
		watts = n.group.MaxWatts * units.Watts(order.Percent/100)
	}
	if watts > 0 {
		watts = max(watts, n.group.MinWatts)
	}
	s.setCap(n, watts)
}

func (s *Sim) setCap(n *node, watts units.Watts) {
	s.catchUp(n)
	n.cap = watts
	s.settle(n)
}

// loseAgent puts a power agent out of the scheduler's reach.
func (s *Sim) loseAgent(n *node) (undo func()) {
	n.caps.unreachable++
	return both(both(func() { n.caps.unreachable-- }, s.stopRenewing(n)), s.mute(n))
}

// stopAgent is loseAgent for one that does not run, and so lifts no cap either.
func (s *Sim) stopAgent(n *node) (undo func()) {
	n.caps.stopped++
	return both(func() {
		n.caps.stopped--
		s.expire(n)
	}, s.loseAgent(n))
}

// stopRenewing lets a node's lease lapse, unless that is undone in time.
func (s *Sim) stopRenewing(n *node) (undo func()) {
	k := &n.caps
	if k.unrenewed++; k.unrenewed == 1 {
		k.lapsesAt = onTick(s.now + s.options.Lease)
		s.at(k.lapsesAt, func() { s.expire(n) })
	}
	return func() { k.unrenewed-- }
}

// expire lifts a cap whose lease has lapsed, unless it keeps a budget for tasks that live.
func (s *Sim) expire(n *node) {
	k := &n.caps
	if n.cap == 0 || k.unrenewed == 0 || s.now < k.lapsesAt || k.stopped > 0 {
		return
	}
	if k.percent || !slices.ContainsFunc(n.tasks, func(t task) bool { return t.ours() }) {
		s.setCap(n, 0)
	}
}

// mute stops a node's samples. The scheduler notices after missing a few.
func (s *Sim) mute(n *node) (undo func()) {
	const missed = 2
	n.meter.mute++
	s.at(s.now+missed*s.config.SampleInterval, func() {
		if n.meter.mute > 0 && n.ours {
			s.post(scheduler.Silent{Node: n.info.Name, Reason: "the power agent does not answer"})
		}
	})
	return func() {
		if n.meter.mute--; n.meter.mute == 0 && n.ours {
			s.post(n.metered())
			s.catchUp(n)
			s.watch(n)
		}
	}
}
