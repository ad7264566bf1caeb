package ctl

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/units"
)

// State is a job's, in Slurm's words.
type State string

// The states that callers tell apart.
const (
	Pending     State = "PENDING"
	Configuring State = "CONFIGURING"
	Running     State = "RUNNING"
	Completing  State = "COMPLETING"
	Completed   State = "COMPLETED"
	Failed      State = "FAILED"
	OutOfMemory State = "OUT_OF_MEMORY"
	Cancelled   State = "CANCELLED"
	Timeout     State = "TIMEOUT"
	Deadline    State = "DEADLINE"
	NodeFail    State = "NODE_FAIL"
	BootFail    State = "BOOT_FAIL"
	Preempted   State = "PREEMPTED"
	Revoked     State = "REVOKED"
)

// Final reports whether a job in this state is over.
func (s State) Final() bool {
	switch s {
	case Completed, Failed, OutOfMemory, Cancelled, Timeout, Deadline, NodeFail, BootFail, Preempted, Revoked:
		return true
	}
	return false
}

// Begun reports whether a job in this state has been running and is not yet over.
func (s State) Begun() bool {
	switch s {
	case Running, Completing, "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING", "STAGE_OUT":
		return true
	}
	return false
}

// Job is what squeue or sacct says of one.
type Job struct {
	// ID is the raw one, of which each task of an array has its own.
	ID    string
	State State
	User  string
	// NodeList is for [Hosts].
	NodeList           string
	Submit, Start, End time.Time
	// Limit is 0 for none.
	Limit units.Seconds
	// Holds is the sum over its nodes.
	Holds units.Resources
	// Name is its user's text, as it is.
	Name string
	// These are not asked of sacct. A job that waits may have several partitions, joined by commas.
	Reason, Partition string
	Restarts          int
}

var (
	queueFields   = []string{"JobID", "State", "UserName", "NodeList", "SubmitTime", "StartTime", "EndTime", "TimeLimit", "tres-alloc", "Name", "Reason", "RestartCnt", "Partition"}
	historyFields = []string{"JobIDRaw", "State", "User", "NodeList", "Submit", "Start", "End", "Timelimit", "AllocTRES", "JobName"}
)

// Jobs returns those that the controller remembers, ended ones included. filters are squeue's.
func Jobs(ctx context.Context, filters ...string) ([]Job, error) {
	separator := newSeparator()
	// Other users could read the separator off a command line.
	text, err := query(ctx, "squeue", append([]string{"--all", "--noheader", "--states=all", "--noconvert"}, filters...), "SQUEUE_FORMAT2="+format(queueFields, separator))
	if err != nil {
		return nil, err
	}
	return ParseJobs(text, separator)
}

// ParseJobs reads the answer to [Jobs].
func ParseJobs(text, separator string) ([]Job, error) {
	jobs := make([]Job, 0, strings.Count(text, "\n"))
	err := eachRow(text, separator, len(queueFields), func(f []string) {
		j := parseJob(f)
		j.Reason, j.Restarts, j.Partition = f[10], number(f[11]), f[12]
		jobs = append(jobs, j)
	})
	return jobs, err
}

func parseJob(f []string) Job {
	state, _, _ := strings.Cut(f[1], " ") // "CANCELLED by 1000"
	return Job{ID: f[0], State: State(state), User: f[2], NodeList: f[3], Submit: moment(f[4]), Start: moment(f[5]), End: moment(f[6]), Limit: limit(f[7]), Holds: tres(f[8]), Name: f[9]}
}

// Steps returns the user's running steps. Only their ID, State and Name are known.
func Steps(ctx context.Context) (steps []Job, err error) {
	separator := newSeparator()
	text, err := Run(ctx, "squeue", "--all", "--noheader", "--me", "--steps", "--format", "%i"+separator+"%j"+separator)
	if err != nil {
		return nil, err
	}
	err = eachRow(text, separator, 2, func(f []string) { steps = append(steps, Job{ID: f[0], State: Running, Name: f[1]}) })
	return steps, err
}

// History returns the jobs that the accounts have had since some time. filters are sacct's.
func History(ctx context.Context, since time.Time, filters ...string) (jobs []Job, err error) {
	filters = append(filters, fmt.Sprintf("--starttime=now-%d", max(int(time.Since(since).Seconds()), 0)+1))
	err = accounts(ctx, historyFields, filters, func(f []string) { jobs = append(jobs, parseJob(f)) })
	return jobs, err
}

func accounts(ctx context.Context, fields, filters []string, visit func([]string)) error {
	separator := newSeparator()
	text, err := query(ctx, "sacct", append([]string{"--allocations", "--noheader", "--noconvert", "--parsable", "--delimiter=" + separator, "--format=" + strings.Join(fields, ",")}, filters...))
	if err != nil {
		return err
	}
	return eachRow(text, separator, len(fields), visit)
}

// Cancel ends jobs or steps by id. One that has ended already is no error.
func Cancel(ctx context.Context, ids []string) error {
	for some := range slices.Chunk(ids, 5000) {
		if _, err := Run(ctx, "scancel", append([]string{"--quiet"}, some...)...); err != nil {
			return err
		}
	}
	return nil
}
