package slurm

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// stage is how far a job has come on its way to Slurm.
type stage int

const (
	queued stage = iota
	sending
	// sent is a job that nothing more will be sent for, whether or not Slurm took it.
	sent
)

// job is one Slurm job or step: an attempt on each of its nodes.
type job struct {
	// id is Slurm's, once it has been listed.
	key, id string
	parts   []part
	stage   stage
	// refusal is the error of its submission, and srun the client of a step.
	refusal error
	srun    *os.Process
	// withdrawn is why we want it ended, if we do.
	withdrawn verdict
	started   bool
	// expected is set if it had been sent when the present listing was asked for. missed
	// counts the listings that have lacked it since it was known to have begun.
	expected bool
	missed   int
	// pendingSince is when Slurm was first seen to hold it back.
	pendingSince time.Time
}

type part struct {
	scheduler.Launch
	dir attemptDir
}

// verdict is how a job ended.
type verdict struct {
	state   scheduler.State
	message string
	// unknown is set if it may have done its work.
	unknown bool
}

// verdictOf goes by the state, since a job that timed out, was cancelled or lost its node
// may well have the exit code 0.
func verdictOf(state ctl.State) verdict {
	switch state {
	case ctl.Completed:
		return verdict{state: scheduler.Finished}
	case ctl.Failed:
		return verdict{state: scheduler.Failed}
	case ctl.OutOfMemory:
		return verdict{state: scheduler.Failed, message: "it ran out of memory"}
	case ctl.Timeout, ctl.Deadline:
		return verdict{state: scheduler.Killed, message: "it ran past Slurm's time limit"}
	case ctl.Cancelled:
		return verdict{state: scheduler.Killed, message: "it was cancelled in Slurm"}
	case ctl.Preempted:
		return verdict{state: scheduler.Lost, message: "Slurm preempted it"}
	case ctl.NodeFail, ctl.BootFail:
		return verdict{state: scheduler.Lost, message: "its node failed"}
	}
	return verdict{state: scheduler.Lost, message: "Slurm no longer knows how it ended", unknown: true}
}

// forestall keeps the parts that have not begun from doing so, and reports whether that is all.
func (j *job) forestall() (all bool) {
	all = true
	for _, p := range j.parts {
		all = p.dir.forestall() && all
	}
	if all && j.srun != nil {
		_ = j.srun.Kill() // It may have ended.
	}
	return all
}

// begin returns the news that a job runs, once.
func (c *Cluster) begin(j *job) (events []scheduler.Event) {
	if j.started {
		return nil
	}
	j.started = true
	for _, p := range j.parts {
		events = append(events, scheduler.Update{Attempt: p.Attempt, State: scheduler.Running, At: c.at(p.dir.began())})
	}
	return events
}

// end forgets a job, and returns the ends of its parts. The one that failed first comes
// first, since the core takes that for the cause.
func (c *Cluster) end(j *job, v verdict) (events []scheduler.Event) {
	delete(c.jobs, j.key)
	if slices.ContainsFunc(j.parts, func(p part) bool { return !p.dir.began().IsZero() }) {
		events = c.begin(j)
	}
	ends := make([]scheduler.Update, len(j.parts))
	for i, p := range j.parts {
		u := scheduler.Update{Attempt: p.Attempt, State: v.state, Message: v.message, OutcomeUnknown: v.unknown}
		byItself := v.state == scheduler.Finished || v.state == scheduler.Failed && v.message == "" || v.unknown
		switch status, at := p.dir.exited(); {
		case !at.IsZero() && status == 0:
			u = scheduler.Update{Attempt: p.Attempt, State: scheduler.Finished, At: c.at(at)}
		case !at.IsZero() && byItself:
			u = scheduler.Update{Attempt: p.Attempt, State: scheduler.Failed, At: c.at(at), Message: fmt.Sprint("exit status ", status, p.dir.lastWords("stderr"))}
		case byItself && p.dir.began().IsZero():
			u.State, u.Message = scheduler.Failed, "it never began on its node, which must share the run directory"+j.parts[0].dir.lastWords(slurmLog)
		case u.State == scheduler.Failed:
			u.Message = cmp.Or(u.Message, "it was ended by a signal"+j.parts[0].dir.lastWords(slurmLog))
		}
		ends[i] = u
	}
	slices.SortStableFunc(ends, func(a, b scheduler.Update) int {
		return cmp.Compare(cmp.Or(a.At, units.Never), cmp.Or(b.At, units.Never))
	})
	for _, u := range ends {
		events = append(events, u)
	}
	return events
}
