package sim

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// sleep is a node's power switch.
type sleep struct {
	state scheduler.NodeState
	// offerAgain ends the withholding of its offers.
	offerAgain func()
	// broken counts the faults that keep it from booting.
	broken int
}

// drawn returns a node's watts in a state other than awake.
func (n *node) drawn() units.Watts {
	switch p := n.info.Sleep; n.sleep.state {
	case scheduler.ShuttingDown:
		return p.ShutdownWatts
	case scheduler.Booting:
		return p.BootWatts
	default:
		return p.Watts
	}
}

func (s *Sim) turn(order scheduler.Switch) {
	n := s.byName[order.Node]
	p := n.info.Sleep
	switch state := n.sleep.state; {
	case !order.On && (len(n.tasks) > 0 || n.off > 0):
		s.post(scheduler.Switched{Node: order.Node, Err: "it is in use, or out of reach"})
	case !order.On && state == scheduler.Awake:
		n.sleep.offerAgain = s.withhold(n)
		s.enter(n, scheduler.ShuttingDown)
		s.at(s.now+p.Shutdown, func() {
			s.enter(n, scheduler.Asleep)
			s.post(scheduler.Switched{Node: order.Node, State: scheduler.Asleep})
		})
	case order.On && state == scheduler.Awake:
		s.catchUp(n)
		s.watch(n)
		s.post(scheduler.Switched{Node: order.Node})
	case order.On && state == scheduler.ShuttingDown:
		s.at(s.now+p.Shutdown, func() { s.turn(order) })
	case order.On && state == scheduler.Asleep && n.sleep.broken == 0:
		s.enter(n, scheduler.Booting)
		s.at(s.now+p.Boot, func() {
			s.enter(n, scheduler.Awake)
			n.sleep.offerAgain()
			s.post(scheduler.Switched{Node: order.Node})
		})
	}
}

func (s *Sim) enter(n *node, state scheduler.NodeState) {
	s.catchUp(n)
	n.sleep.state, n.cap = state, 0
	s.settle(n)
	// Its agent starts afresh, and has no sample of the time before.
	m := &n.meter
	m.sampledTo, m.joules, m.other, m.throttled = s.now, 0, 0, false
}
