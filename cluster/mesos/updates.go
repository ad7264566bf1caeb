package mesos

import (
	"cmp"
	"fmt"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// attempt is a launch that has not ended.
type attempt struct {
	task *workload.Task
	ends units.Seconds
	// agent is the id of its Mesos agent, or "" if that is not known.
	agent string
	// sub is the one that launched it, or nil if it was adopted.
	sub *subscription
	// state is what the core was last told.
	state scheduler.State
	// begun is set once its executor is known to have taken it.
	begun bool
	// lag is the least time by which an update's arrival has followed its timestamp,
	// once one has come. It stands for the difference between the two clocks.
	lag *time.Duration
	reconciliation
}

func (d *Driver) track(launch scheduler.Launch) *attempt {
	a := &attempt{task: launch.Task, ends: launch.Ends}
	if n := d.nodes.byName[launch.Node]; n != nil {
		a.agent = n.Agent
	}
	d.live[launch.Attempt] = a
	return a
}

func (d *Driver) agentOf(id scheduler.AttemptID) string {
	if a := d.live[id]; a != nil {
		return a.agent
	}
	return ""
}

// states maps every state that this version of the API has.
var states = map[api.TaskState]scheduler.State{
	api.TASK_STAGING:          scheduler.Launched,
	api.TASK_STARTING:         scheduler.Launched,
	api.TASK_KILLING:          scheduler.Launched,
	api.TASK_RUNNING:          scheduler.Running,
	api.TASK_FINISHED:         scheduler.Finished,
	api.TASK_FAILED:           scheduler.Failed,
	api.TASK_ERROR:            scheduler.Failed,
	api.TASK_KILLED:           scheduler.Killed,
	api.TASK_LOST:             scheduler.Lost,
	api.TASK_DROPPED:          scheduler.Lost,
	api.TASK_UNREACHABLE:      scheduler.Lost,
	api.TASK_GONE:             scheduler.Lost,
	api.TASK_GONE_BY_OPERATOR: scheduler.Lost,
	api.TASK_UNKNOWN:          scheduler.Lost,
}

// stateOf reports false for a state from a later version of Mesos. That counts
// as no change; if it was an end, the master forgets the task once the update is
// acknowledged, and reconciliation finds it lost.
func stateOf(status *api.TaskStatus) (scheduler.State, bool) {
	state, known := states[status.GetState()]
	if state == scheduler.Killed && status.GetReason() == api.REASON_AGENT_DRAINING {
		return scheduler.Lost, true
	}
	return cmp.Or(state, scheduler.Launched), known
}

func (d *Driver) updated(status *api.TaskStatus) {
	id, ours := d.run.Attempt(status.TaskID.Value)
	if !ours {
		if len(status.UUID) > 0 {
			d.sub.Send(calls.Acknowledge(status.GetAgentID().GetValue(), status.TaskID.Value, status.UUID))
		}
		d.nodeReconciled(status)
		return
	}
	state, known := stateOf(status)
	if !known {
		d.warnOnce("state "+status.GetState().String(), "Mesos reports task state %v, which this version of Rheostat does not know", status.GetState())
	}
	a := d.live[id]
	if a != nil && !state.Final() && status.GetState() != api.TASK_STAGING {
		a.begun = true
	}
	if a != nil && !d.isNews(id, a, status, state, known) {
		return
	}
	update := scheduler.Update{Attempt: id, State: state, Message: status.GetMessage(), Receipt: d.receipts.issue(id, status)}
	switch {
	case a != nil && a.outcomeLost(status):
		update.State, update.OutcomeUnknown = scheduler.Lost, true
		update.Message += ": its outcome is unknown, as when it ends while its Mesos agent is down"
	case state == scheduler.Lost:
		update.Message = fmt.Sprintf("%s (%v)", status.GetMessage(), status.GetState())
	case a != nil && state == scheduler.Failed && status.GetSource() == api.SOURCE_AGENT:
		if remedy := d.launchRemedy(a.task, update.Message); remedy != "" {
			update.Message += " (" + remedy + ")"
		}
	}
	if a != nil {
		a.agent = cmp.Or(status.GetAgentID().GetValue(), a.agent)
		update.At = d.timeOf(a, status)
		a.state = update.State
		if state.Final() {
			delete(d.live, id)
			d.fetchOutput(update, a, status)
		}
	}
	d.run.Post(update)
}

// timeOf returns when an update happened if it waited for us through a stall, an
// outage or a resume, and otherwise 0: the agent's clock is trusted only where ours
// would be further off.
func (d *Driver) timeOf(a *attempt, status *api.TaskStatus) units.Seconds {
	const plainlyOld = 2 * time.Second
	stamp := time.UnixMicro(int64(status.GetTimestamp() * 1e6))
	if len(status.UUID) == 0 || status.Timestamp == nil {
		return 0
	}
	age := time.Since(stamp)
	if a.sub == d.sub || stamp.After(d.sub.since) {
		if a.lag == nil || age < *a.lag {
			a.lag = &age
		}
		if age-*a.lag < plainlyOld {
			return 0
		}
		return max(d.run.At(stamp.Add(*a.lag)), 0)
	}
	if age < plainlyOld {
		return 0
	}
	// It cannot be from before the outage, whatever that clock says.
	if a.sub != nil && stamp.Before(d.heard) {
		stamp = d.heard
	}
	return max(d.run.At(stamp), 0)
}

// outcomeLost reports whether an update only says that an attempt's executor has gone
// without a word. Mesos calls that a failure, whatever became of the task. It is one
// if we saw the attempt from its launch, and it never began.
func (a *attempt) outcomeLost(status *api.TaskStatus) bool {
	return status.GetState() == api.TASK_FAILED && status.GetReason() == api.REASON_EXECUTOR_TERMINATED && (a.begun || a.sub == nil)
}
