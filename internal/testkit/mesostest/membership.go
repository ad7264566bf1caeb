package mesostest

import (
	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/internal/allocator"
)

// registration is what the leader takes an agent to be.
type registration int

const (
	// newcomer has never registered.
	newcomer registration = iota
	connected
	// disconnected is registered, and its process is known to have exited.
	disconnected
	// recovered registered with an earlier leader and not yet with this one.
	recovered
	unreachable
	markedGone
	// departed has shut down.
	departed
)

func (s registration) registered() bool { return s == connected || s == disconnected }

func (s registration) known() bool { return s.registered() || s == recovered }

// linked reports whether messages pass between the agent and the leader.
func (n *TestNode) linked() bool { return n.registration == connected && !n.dead && !n.partitioned }

// connect is the agent's attempt to reach the leader.
func (n *TestNode) connect() {
	m := n.master
	if m.term == nil || n.dead || n.partitioned || n.finished {
		return
	}
	if n.registration == markedGone || n.registration == departed {
		n.halt(mesos.TASK_KILLED)
		return
	}
	n.timeout.stop()
	was := n.registration
	if n.registration = connected; !was.registered() {
		n.register()
	}
	m.term.allocator.SetTotal(n.handle, n.total.sum())
	if was == newcomer || was == connected {
		n.reportProvided()
	} else {
		// An agent that registers again tells of its provider afterwards, so its first
		// offer lacks those watts.
		n.setProvided(0)
		m.after(m.options.Election, n.reportProvided)
	}
	if m.term.allocator.ActivateAgent(n.handle); n.deactivated {
		m.rescind(m.term.allocator.DeactivateAgent(n.handle))
	}
	for _, t := range inLaunchOrder(n.tasks) {
		n.resume(t, was)
	}
}

func (n *TestNode) register() {
	t := n.master.term
	n.handle, n.offered, n.allocated = t.allocator.AddAgent(n.Host(), n.total.sum()), resourceSet{}, resourceSet{}
	t.nodes = append(t.nodes, n)
	n.reserve(n.total)
	n.announceMaintenance()
}

// resume squares the leader's view of a task with that of its returning agent.
func (n *TestNode) resume(t *task, was registration) {
	f := n.master.term.framework(t.owner)
	switch {
	case f.removed:
		t.discard(mesos.TASK_KILLED)
	case !t.delivered && was == connected:
		t.deliver()
	case !t.delivered:
		if was == disconnected {
			t.tell(mesos.TASK_DROPPED, mesos.REASON_AGENT_DISCONNECTED, "Task was not delivered to the agent")
		}
		t.discard(mesos.TASK_DROPPED)
	default:
		if t.frameworkRole == nil {
			t.learn(n.master.term.frameworkRole(f, t.role))
		}
		if was == unreachable {
			t.tell(t.reported, mesos.REASON_AGENT_REREGISTERED, "Unreachable agent re-reregistered")
		}
		if t.forward(); was == recovered {
			// Mesos sends a new leader each pending update twice.
			t.forward()
		}
	}
}

// disconnect is the leader noticing that the agent's process has exited.
func (n *TestNode) disconnect() {
	n.registration = disconnected
	n.master.rescind(n.master.term.allocator.DeactivateAgent(n.handle))
	for _, t := range inLaunchOrder(n.tasks) {
		if t.charged && !t.owner.GetCheckpoint() {
			t.tell(mesos.TASK_LOST, mesos.REASON_AGENT_DISCONNECTED, "Agent "+n.Host()+" disconnected")
		}
	}
	n.awaitReturn()
}

func (n *TestNode) awaitReturn() {
	n.timeout = n.master.after(n.master.options.AgentTimeout, n.becomeUnreachable)
}

// endRecovery ends a new leader's wait for an agent. After a stall this may run before
// the timer that brings a healthy agent back.
func (n *TestNode) endRecovery() {
	if !n.master.replaying {
		n.connect()
	}
	if n.registration == recovered {
		n.becomeUnreachable()
	}
}

func (n *TestNode) becomeUnreachable() {
	n.leave(unreachable, mesos.TASK_UNREACHABLE, mesos.REASON_AGENT_REMOVED, "health check timed out")
}

// leave takes the agent out of the leader's cluster, and tells the frameworks
// what that makes of their tasks.
func (n *TestNode) leave(now registration, state mesos.TaskState, reason mesos.TaskStatus_Reason, message string) {
	m, was := n.master, n.registration
	n.timeout.stop()
	n.registration = now
	for _, t := range inLaunchOrder(n.tasks) {
		if was == unreachable || was.registered() && t.charged {
			t.tell(state, reason, message)
		}
		if was.registered() {
			t.forget()
		}
	}
	if was.registered() {
		m.rescind(m.term.allocator.RemoveAgent(n.handle))
		n.rescindInverse()
	}
	if was.known() {
		for _, f := range m.term.frameworks {
			f.stream.send(&api.Event{Type: api.Event_FAILURE, Failure: &api.Event_Failure{AgentID: n.info.ID}})
		}
	}
}

func (n *TestNode) rescindInverse() {
	n.master.rescindInverse(func(o allocator.InverseOffer) bool { return o.Agent == n.handle })
}

func (n *TestNode) is(machine mesos.MachineID) bool {
	return machine.GetHostname() == n.Host() && machine.GetIP() == loopback
}

// unavailability returns the agent's window in the maintenance schedule, or nil.
func (n *TestNode) unavailability() *mesos.Unavailability {
	for _, window := range n.master.schedule.Windows {
		for _, machine := range window.MachineIDs {
			if n.is(machine) {
				return &window.Unavailability
			}
		}
	}
	return nil
}

func (n *TestNode) announceMaintenance() {
	var window *allocator.Window
	if n.unavailability() != nil {
		// Offers take their times from the schedule.
		window = new(allocator.Window)
	}
	n.master.rescind(n.master.term.allocator.SetMaintenance(n.handle, window))
	n.rescindInverse()
}
