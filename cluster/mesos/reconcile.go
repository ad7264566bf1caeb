package mesos

import (
	"errors"
	"slices"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/rheostat-sched/rheostat/scheduler"
)

const tasksPerReconcile = 1000

// reconciliation is how far the driver has got in asking the master about an attempt.
type reconciliation struct {
	// due is when to ask, or zero if nothing is in doubt. The master does not
	// answer for an agent that it is still waiting for, so asking backs off.
	due   time.Time
	pause backoff
	// reported is set when the master has said that the attempt is over, and
	// askedAgain when it has been asked since.
	reported, askedAgain bool
}

// reconcile asks about the attempts that are due. On a new subscription, and now and
// then, that is all of them, along with any others that the master has.
//
// The questions wait until the master has taken every launch queued before
// them, so "no such task" never means "not yet".
func (d *Driver) reconcile() {
	now := time.Now()
	var questions []sched.Call_Reconcile_Task
	all := !now.Before(d.sub.reconcileAt)
	if all {
		d.sub.reconcileAt = now.Add(d.timing.reconcile)
		d.sub.SendAfter(calls.Reconcile())
		for _, n := range d.nodes.all {
			if n.missing {
				questions = append(questions, d.nodeQuery(n))
			}
		}
	}
	for id, a := range d.live {
		if !all && (a.due.IsZero() || now.Before(a.due)) {
			continue
		}
		if all || a.pause.next == 0 {
			a.pause = d.newBackoff()
		}
		a.due, a.askedAgain = now.Add(2*a.pause.step()), a.reported
		questions = append(questions, sched.Call_Reconcile_Task{TaskID: api.TaskID{Value: d.run.Key(id)}, AgentID: agentID(a.agent)})
	}
	d.sub.SendAfter(reconcileCalls(questions...)...)
}

func reconcileCalls(questions ...sched.Call_Reconcile_Task) (batches []*sched.Call) {
	for tasks := range slices.Chunk(questions, tasksPerReconcile) {
		batches = append(batches, &sched.Call{Type: sched.Call_RECONCILE, Reconcile: &sched.Call_Reconcile{Tasks: tasks}})
	}
	return batches
}

// isNews reports whether an update about a live attempt is news for the core.
//
// The master's word that an attempt is over counts only when it is given twice
// and no acknowledgement is owed. That leaves time for the agent's own update,
// which has the true state, time and exit status, and which may be held up
// behind an earlier one.
func (d *Driver) isNews(id scheduler.AttemptID, a *attempt, status *api.TaskStatus, state scheduler.State, known bool) bool {
	reconciled := status.GetReason() == api.REASON_RECONCILIATION && len(status.UUID) == 0
	if reconciled && state.Final() {
		if a.askedAgain && d.receipts.current[id] == 0 {
			if a.sub == d.sub && a.state == "" && status.GetState() == api.TASK_GONE {
				// The launch's offers may count as ours still, until the subscription ends.
				d.sub.End(errors.New("it took a launch and has no trace of it"))
			}
			return true
		}
		if !a.reported {
			a.reported, a.due = true, time.Now().Add(2*d.timing.tick)
		}
		return false
	}
	a.reconciliation = reconciliation{}
	if !known {
		a.due = time.Now().Add(d.timing.answer)
	}
	return !reconciled || state != a.state
}

// nodeQuery asks about a task that never was. The answer tells whether the
// agent is unreachable or gone, which nothing else in the scheduler API does.
func (d *Driver) nodeQuery(n *node) sched.Call_Reconcile_Task {
	return sched.Call_Reconcile_Task{TaskID: api.TaskID{Value: d.run.ID + ".node"}, AgentID: agentID(n.Agent)}
}

func (d *Driver) nodeReconciled(status *api.TaskStatus) {
	n := d.nodes.byAgent[status.GetAgentID().GetValue()]
	if n == nil || !n.missing {
		return
	}
	var reason string
	switch {
	case status.GetState() == api.TASK_GONE_BY_OPERATOR:
		reason = "an operator has declared it gone"
	case status.GetState() == api.TASK_UNKNOWN && n.failed.After(d.sub.since):
		// A master that has merely lost its records would not have told of the failure.
		reason = "its agent has been shut down"
	default:
		return
	}
	n.missing, n.info = false, scheduler.NodeInfo{}
	d.run.Post(scheduler.NodeDown{Node: n.Name, Gone: true, Reason: reason})
}
