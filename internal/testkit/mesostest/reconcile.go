package mesostest

import (
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
)

// kill passes a kill on. It is lost if the agent is out of reach, and answered
// like a reconciliation if the leader does not know the task.
func (m *Master) kill(f *framework, id mesos.TaskID, agent *mesos.AgentID) {
	switch t := f.tasks[id.Value]; {
	case t == nil:
		m.reconcile(f, []api.Call_Reconcile_Task{{TaskID: id, AgentID: agent}})
	case t.node.linked() && (agent == nil || agent.Value == t.node.id):
		t.kill(nil)
	}
}

func (m *Master) reconcile(f *framework, asked []api.Call_Reconcile_Task) {
	const latest = "Reconciliation: Latest task state"
	if len(asked) == 0 {
		for _, t := range inLaunchOrder(f.tasks) {
			t.tell(t.reported, mesos.REASON_RECONCILIATION, latest)
		}
	}
	awaited := slices.ContainsFunc(m.nodes, func(n *TestNode) bool { return n.registration == recovered })
	for _, ask := range asked {
		if t := f.tasks[ask.TaskID.Value]; t != nil {
			t.tell(t.reported, mesos.REASON_RECONCILIATION, latest)
			continue
		}
		state, message := mesos.TASK_UNKNOWN, "Task is unknown"
		switch n := m.nodeByID[ask.AgentID.GetValue()]; {
		case ask.AgentID == nil && awaited, n != nil && n.registration == recovered:
			continue
		case n == nil:
		case n.registration.registered():
			state, message = mesos.TASK_GONE, "Task is unknown to the agent"
		case n.registration == unreachable:
			state, message = mesos.TASK_UNREACHABLE, "Task is unreachable"
		case n.registration == markedGone:
			state, message = mesos.TASK_GONE_BY_OPERATOR, "Task is gone"
		}
		f.tell(ask.TaskID, ask.AgentID, state, mesos.REASON_RECONCILIATION, "Reconciliation: "+message)
	}
}
