package sim

import (
	"cmp"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// agentTimeout is how long a Mesos master waits for a silent agent, by default.
const agentTimeout = 75

// link is a node's Mesos agent's connection to the master.
type link struct {
	// cuts counts the faults that break it, and withheld those that stop its offers.
	// outage changes whenever it breaks anew.
	cuts, withheld, outage int
	// reportedDown is set once the master has given up on the node's tasks.
	reportedDown, gone bool
	reason             string
	unsent             []scheduler.Update
}

// schedule sets a fault going at its time, and ends it after its length. A node's
// faults wait for it to join.
func (s *Sim) schedule(f configs.Fault) {
	n := s.byName[f.Node]
	if n != nil {
		f.At = max(f.At, n.group.Joins)
	}
	s.at(f.At, func() {
		undo := s.inflict(f, n)
		if undo != nil && (f.For > 0 || n == nil) {
			s.at(s.now+f.For, undo)
		}
	})
}

func (s *Sim) inflict(f configs.Fault, n *node) (undo func()) {
	switch f.Kind {
	case configs.NodeCrash:
		return s.switchOff(n, "the node crashed", agentTimeout)
	case configs.Maintenance:
		return both(s.switchOff(n, "the node went down for maintenance", 0), func() { s.announceMaintenance(n) })
	case configs.NodeLeave:
		n.link.gone = true
		return both(func() { n.link.gone = false }, s.switchOff(n, "the node left the cluster", 0))
	case configs.NodeDeactivate:
		return s.withhold(n)
	case configs.NodeResize:
		return s.resize(n, f.Resources())
	case configs.Partition:
		return both(s.cut(n, "the node cannot be reached", agentTimeout), s.loseAgent(n))
	case configs.AgentCrash:
		return s.stopAgent(n)
	case configs.SamplesLost:
		return s.mute(n)
	case configs.SamplesLate:
		return raise(&n.meter.late)
	case configs.CapsFail:
		return raise(&n.caps.failing)
	case configs.BootFails:
		return raise(&n.sleep.broken)
	case configs.CapsSlow:
		return raise(&n.caps.slow)
	case configs.DriverReload:
		s.reloadDriver(n)
	case configs.ForeignLoad:
		return s.load(n, f.Watts)
	case configs.MasterFailover:
		return s.disconnect("the master failed over")
	case configs.SchedulerCrash:
		return s.crashScheduler()
	}
	return nil
}

func raise(count *int) (undo func()) {
	*count++
	return func() { *count-- }
}

func both(first, second func()) func() {
	return func() {
		first()
		second()
	}
}

func (s *Sim) withhold(n *node) (undo func()) {
	n.link.withheld++
	s.rescind(s.master.allocator.DeactivateAgent(n.agent))
	return func() {
		if n.link.withheld--; n.link.withheld == 0 {
			s.master.allocator.ActivateAgent(n.agent)
		}
	}
}

// cut breaks a node's link to the master, which gives up on it after a time.
func (s *Sim) cut(n *node, reason string, noticed units.Seconds) (undo func()) {
	l := &n.link
	if l.cuts++; l.cuts == 1 {
		l.outage++
	}
	outage, offerAgain := l.outage, s.withhold(n)
	s.at(s.now+noticed, func() {
		if l.cuts > 0 && l.outage == outage {
			l.reportedDown, l.reason = true, reason
			s.reconcile(n)
		}
	})
	return func() {
		offerAgain()
		if l.cuts--; l.cuts > 0 {
			return
		}
		if l.reportedDown && n.ours {
			s.post(scheduler.NodeUp{NodeInfo: n.info})
		}
		l.reportedDown = false
		s.reconcile(n)
	}
}

// reportDown tells the scheduler that a node and its tasks are lost, though they
// may be running still.
func (s *Sim) reportDown(n *node) {
	s.post(scheduler.NodeDown{Node: n.info.Name, Gone: n.link.gone, Reason: n.link.reason})
	for _, u := range n.link.unsent {
		s.post(scheduler.Update{Attempt: u.Attempt, State: scheduler.Lost, Message: n.link.reason})
	}
	for i := range n.tasks {
		if t := &n.tasks[i]; t.ours() {
			s.post(scheduler.Update{Attempt: t.attempt, State: scheduler.Lost, Message: n.link.reason})
		}
	}
}

func (s *Sim) switchOff(n *node, reason string, noticed units.Seconds) (undo func()) {
	reconnect := both(s.cut(n, reason, noticed), s.loseAgent(n))
	s.remove(n, func(*task) bool { return true }, scheduler.Lost, reason)
	s.setCap(n, 0)
	n.off++
	return func() {
		s.catchUp(n)
		if n.off--; n.ours {
			// However short the outage, a new power agent is told from the old one.
			s.post(scheduler.Silent{Node: n.info.Name, Reason: "the power agent has restarted"})
		}
		reconnect()
	}
}

// announceMaintenance makes a node's next window known to the master.
func (s *Sim) announceMaintenance(n *node) {
	var next *allocator.Window
	for _, f := range s.config.Faults {
		if f.Kind == configs.Maintenance && f.Node == n.info.Name && f.At > s.now && (next == nil || f.At < next.Start) {
			if next = (&allocator.Window{Start: f.At}); f.For > 0 {
				next.End = f.At + f.For
			}
		}
	}
	s.rescind(s.master.allocator.SetMaintenance(n.agent, next))
}

func (s *Sim) resize(n *node, to scheduler.Resources) (undo func()) {
	from := n.info.Total
	n.info.Total = scheduler.Resources{
		CPU: cmp.Or(to.CPU, from.CPU), RAM: cmp.Or(to.RAM, from.RAM), GPUs: cmp.Or(to.GPUs, from.GPUs), Watts: cmp.Or(to.Watts, from.Watts),
	}
	s.rescind(s.master.allocator.Rescind(n.agent))
	s.master.allocator.SetTotal(n.agent, n.info.Total)
	if n.ours && !n.link.reportedDown {
		s.post(scheduler.NodeUp{NodeInfo: n.info})
	}
	return func() { s.resize(n, from) }
}

// load draws power on a node behind the master's back.
func (s *Sim) load(n *node, watts units.Watts) (undo func()) {
	if n.off > 0 {
		return nil
	}
	s.catchUp(n)
	began := s.now
	n.tasks = append(n.tasks, task{draw: watts, left: units.Never, startedAt: began})
	s.settle(n)
	return func() {
		s.remove(n, func(t *task) bool { return t.owner == nil && t.startedAt == began && t.draw == watts }, scheduler.Killed, "")
	}
}

// disconnect parts the scheduler from the master.
func (s *Sim) disconnect(reason string) (undo func()) {
	m := &s.master
	m.outages++
	m.allocator.DeactivateFramework(m.us.id)
	s.post(scheduler.Disconnected{Reason: reason})
	return func() {
		if m.outages--; m.outages > 0 {
			return
		}
		m.allocator.ActivateFramework(m.us.id)
		for _, n := range m.agents {
			if n.ours && !n.link.reportedDown {
				s.post(scheduler.NodeUp{NodeInfo: n.info})
			}
		}
		s.post(scheduler.Connected{})
		for _, n := range m.agents {
			s.reconcile(n)
		}
	}
}

// crashScheduler stops the scheduler, and with it the renewal of leases.
func (s *Sim) crashScheduler() (undo func()) {
	s.crashes++
	reconnect := s.disconnect("the scheduler crashed")
	for _, n := range s.master.agents {
		reconnect = both(s.stopRenewing(n), reconnect)
	}
	return func() {
		if s.crashes--; s.crashes == 0 {
			s.options.OnRestart()
			for _, n := range s.master.agents {
				s.introduce(n)
			}
		}
		reconnect()
	}
}
