package scheduler

import (
	"cmp"

	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Attempt is one try at running a task, as its records tell it.
type Attempt struct {
	AttemptID
	// Spec is shared with the task's submission. Spec.Submit is its arrival.
	Spec *workload.Task
	// Node is empty for a task that ended while it waited.
	Node string
	// State is final unless the run was still going on, detached or crashed.
	State State
	// Launch, Start and End are [units.Never] where they have not happened.
	Launch, Start, End units.Seconds
	// Watts is what the attempt was admitted with, and Predicted the estimate at
	// its launch, without any margin. Each is 0 where there was none.
	Watts, Predicted units.Watts
	// Joules is the attempt's energy above idle, or nil if that is unknown.
	Joules  *units.Joules
	Message string
	// Slowdown is set for someone else's job that a cap has held down.
	Slowdown *Slowdown
	// Cause is why the core ended it, or told it to end, if it did.
	Cause Cause
	// Rank is its place among the parts of its job, from 0.
	Rank int32
	// Settled is set once every part of its job has ended, and Again if the job then
	// went back to the queue.
	Settled, Again bool
	// OutcomeUnknown is [Update.OutcomeUnknown].
	OutcomeUnknown bool
}

func newAttempt(id AttemptID, spec *workload.Task, rank int) Attempt {
	return Attempt{AttemptID: id, Spec: spec, State: Launched, Launch: units.Never, Start: units.Never, End: units.Never, Rank: int32(rank)}
}

// Label returns the task's id as users see it, such as "dgemm-12".
func (a *Attempt) Label() string { return a.Task.Label(a.Spec.Name) }

// Job returns the id of the first task of the attempt's job.
func (a *Attempt) Job() TaskID { return a.Task - TaskID(a.Rank) }

// Apply takes in one of the attempt's records.
func (a *Attempt) Apply(r *Record) {
	switch {
	case r.Kind == KindEnergy:
		a.Joules = cmp.Or(r.Joules, a.Joules)
	case a.State.Final():
	case r.Kind == KindLaunch:
		a.Node, a.Launch, a.Watts, a.Predicted = r.Node, cmp.Or(r.Happened, r.At), r.Watts, r.Predicted
	case r.Kind == KindSlowed:
		a.Slowdown = r.Slowdown
	case r.Kind == KindKill:
		a.Cause, a.Message = r.endCause(), r.Reason
	case r.Kind == KindState:
		a.enter(r)
	}
}

func (a *Attempt) enter(r *Record) {
	// Another machine's clock may put an event before its cause.
	at := cmp.Or(r.Happened, r.At)
	for _, earlier := range [...]units.Seconds{a.Launch, a.Start} {
		if earlier != units.Never {
			at = max(at, earlier)
		}
	}
	if a.State = r.State; a.State == Running {
		a.Start = min(a.Start, at)
	}
	if !a.State.Final() {
		return
	}
	if a.State == Finished {
		if a.Message = ""; !a.started() { // An order to kill it came too late.
			a.Start = a.Launch // It ran, but only its end was seen.
		}
	} else if a.Launch == units.Never {
		a.Cause = r.endCause()
	}
	a.End, a.OutcomeUnknown, a.Message, a.Joules = at, r.OutcomeUnknown, cmp.Or(r.Reason, a.Message), r.Joules
}

func (a *Attempt) started() bool { return a.Start != units.Never }

// blame gathers how the parts of a job ended. A try uses up one of the job's retries if
// a part failed, unless the cluster lost another: the rest seldom survive that. It also
// does if it may have succeeded unseen, which it cannot have once a part was cut short.
type blame struct{ failed, lost, unseen, cutShort bool }

func (b *blame) add(a *Attempt) {
	switch {
	case a.State == Lost && !a.OutcomeUnknown:
		b.lost = true
	case a.Cause != Fits:
		b.failed = b.failed || a.Cause == TimedOut && a.State != Finished
		b.cutShort = b.cutShort || a.Cause == PartEnded && a.State == Killed
	case a.started() && a.OutcomeUnknown:
		b.unseen = true
	case a.started() && (a.State == Failed || a.State == Killed):
		b.failed = true
	}
}

func (b blame) usesRetry() bool { return !b.lost && (b.failed || b.unseen && !b.cutShort) }

// endCause returns the cause of a kill, a stop or the end of a task that waited. In
// journals of the first release, only the reason tells.
func (r *Record) endCause() Cause {
	switch {
	case r.Cause != Fits:
		return r.Cause
	case r.Reason == "interrupted":
		return Interrupted
	case r.Reason == "killed on request" || r.Reason == "stopped by the user":
		return Cancelled
	}
	return Aborted
}
