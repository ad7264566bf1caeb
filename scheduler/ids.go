package scheduler

import "strconv"

// TaskID numbers tasks from 1 in the order of submission, so it depends only on the
// tasks and their order. A job on several nodes has one for each, in order of rank.
type TaskID int64

// Label returns the id as users see it, such as "dgemm-12".
func (id TaskID) Label(name string) string {
	return name + "-" + strconv.FormatInt(int64(id), 10)
}

// AttemptID names one try at running a task. It is launched at most once.
type AttemptID struct {
	Task TaskID `json:"task,omitempty"`
	// Try counts from 1.
	Try int `json:"attempt,omitempty"`
}

// OfferID names an offer. A cluster never uses one twice.
type OfferID uint64

// Receipt stands for an update that the cluster repeats until it is
// acknowledged. Zero means that no acknowledgement is owed.
type Receipt uint64

// State is where an attempt is in its life.
type State string

// The states of an attempt. All but the first two are final.
const (
	Launched State = "launched"
	Running  State = "running"
	Finished State = "finished"
	Failed   State = "failed"
	Killed   State = "killed"
	// Lost is the cluster's fault, not the task's: the launch was dropped, or
	// the node died or cannot be reached.
	Lost State = "lost"
	// Unscheduled is the end of a task that was waiting and will not be launched,
	// though nobody cancelled it.
	Unscheduled State = "unscheduled"
)

// Final reports whether an attempt in this state is over.
func (s State) Final() bool { return s != Launched && s != Running }
