package client

import (
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Submission is a job to run.
type Submission struct {
	// ID names the job, and makes the submission safe to repeat. It has up to 128
	// letters, digits and any of "._:-", and starts with a letter or digit.
	ID string `json:"id"`
	// Priority is added to that of each task.
	Priority int `json:"priority,omitempty"`
	// Tasks have their Submit time counted from the submission. An Inst of 0 means 1.
	Tasks []workload.Task `json:"tasks"`
}

// Job is how a submission stands.
type Job struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	// Priority is the highest among its tasks.
	Priority  int              `json:"priority"`
	Submitted time.Time        `json:"submitted"`
	Ended     time.Time        `json:"ended,omitzero"`
	Counts    scheduler.Counts `json:"counts"`
	Energy
	// Name and User are those of a job that a governor found on its cluster. If a
	// cap held it down, Slowdown is that of its worst node, and Slowed at most how many
	// times as long it has taken, by a model.
	Name     string              `json:"name,omitempty"`
	User     string              `json:"user,omitempty"`
	Slowdown *scheduler.Slowdown `json:"slowdown,omitempty"`
	Slowed   float64             `json:"slowed,omitempty"`
	// Tasks has the latest attempt of each task that has had one or has ended, in
	// order of id. It is left out of a [Status].
	Tasks []Task `json:"tasks,omitempty"`
	// Waits says why tasks wait. A [Status] has only the first of each job's.
	Waits []Wait `json:"waits,omitempty"`
}

// Energy is what a job has drawn above idle so far, on all its nodes and in all its
// attempts.
type Energy struct {
	// Joules is nil while none of it is known.
	Joules *units.Joules `json:"joules,omitempty"`
	// Partial is set if Joules leaves out an attempt whose energy is not known, and
	// Modelled if some of it is an estimate.
	Partial  bool `json:"joules_partial,omitempty"`
	Modelled bool `json:"joules_modelled,omitempty"`
	Bill
}

// Bill is the grams of CO₂ and the money of some joules. Each is nil unless the server has
// a series that covers them, and for a job that has tried a task again.
type Bill struct {
	CO2      *float64 `json:"co2_g,omitempty"`
	Cost     *float64 `json:"cost,omitempty"`
	Currency string   `json:"currency,omitempty"`
}

// State is where a job is in its life.
type State string

// The states of a job. The last three are final.
const (
	Waiting State = "waiting"
	Running State = "running"
	// Finished is a job whose every task finished.
	Finished State = "finished"
	// Killed is one whose other tasks were all ended on request, and Failed any other.
	Killed State = "killed"
	Failed State = "failed"
)

// Done reports whether the job is over.
func (j Job) Done() bool { return j.State != Waiting && j.State != Running }

// Task is the latest attempt at one instance.
type Task struct {
	// ID is as in tasks.csv, such as "dgemm-12".
	ID      string          `json:"id"`
	Attempt int             `json:"attempt"`
	State   scheduler.State `json:"state"`
	// Again is set when the attempt is over and the task waits for another.
	Again   bool      `json:"again,omitempty"`
	Node    string    `json:"node,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Joules is the attempt's energy above idle so far, if that is known. The final
	// figure comes a moment after its end, and [Client.Wait] waits for it. Source is its
	// node's; "model" makes the figure an estimate.
	Joules  *units.Joules    `json:"joules,omitempty"`
	Source  scheduler.Source `json:"source,omitempty"`
	Message string           `json:"message,omitempty"`
	Bill
	// Slowdown is set by a governor, if a cap has held the task down.
	Slowdown *scheduler.Slowdown `json:"slowdown,omitempty"`
}

// Output is the last 8 MiB of each stream of a task's latest attempt. Node is empty if
// it has not been launched.
type Output struct {
	Task    string `json:"task"`
	Attempt int    `json:"attempt"`
	Node    string `json:"node,omitempty"`
	Stdout  string `json:"stdout"`
	Stderr  string `json:"stderr"`
}

// Wait is why Count like tasks wait, from the one with the id First on.
type Wait struct {
	First string `json:"first"`
	Count int    `json:"count"`
	// Nodes, if more than 1, is how many of those tasks start together.
	Nodes  int    `json:"nodes,omitempty"`
	Reason string `json:"reason"`
}

// Status is how the server stands.
type Status struct {
	// Run is the id of the server's run, and Dir its directory on the server's machine.
	Run string `json:"run"`
	Dir string `json:"dir"`
	Settings
	// Watts is the latest power of the Measured nodes, out of all Nodes. Modelled is
	// set if any of it is an estimate.
	Watts    units.Watts `json:"watts,omitempty"`
	Modelled bool        `json:"modelled"`
	Measured int         `json:"measured"`
	Nodes    int         `json:"nodes"`
	// Off has the nodes that are not awake, by their state.
	Off map[scheduler.NodeState][]string `json:"off,omitempty"`
	// Overruns are the budgets that those readings exceed.
	Overruns []Overrun `json:"over_budget,omitempty"`
	// Counts is of all the tasks that the server has ever been given.
	Counts scheduler.Counts `json:"counts"`
	// Open is the number of jobs that are not done. Jobs lists the oldest thousand of
	// those and the newest twenty of the rest, in order of submission.
	Open int   `json:"open_jobs"`
	Jobs []Job `json:"jobs"`
	// Governs is set by a governor. Its Jobs have the newest thousand that are done, and
	// the most energy comes first.
	Governs *Governs `json:"governs,omitempty"`
	// Problem says why nothing is being launched, if the fault is the server's.
	Problem string `json:"problem,omitempty"`
}

// Governs is what only a governor has to tell.
type Governs struct {
	DryRun bool `json:"dry_run,omitempty"`
	// Closed are the nodes that it keeps new jobs off.
	Closed []string `json:"closed_nodes"`
	// Users are in order of energy, the most first.
	Users []User `json:"users"`
}

// User is the sum of someone's jobs. Its energy is that of the Measured ones,
// which have ended and have joules from all their nodes.
type User struct {
	Name     string `json:"name"`
	Jobs     int    `json:"jobs"`
	Measured int    `json:"measured_jobs"`
	Energy
}

// Overrun is a budget whose nodes draw more than it allows.
type Overrun struct {
	// Group is empty for the whole cluster.
	Group  string      `json:"group,omitempty"`
	Watts  units.Watts `json:"watts"`
	Budget units.Watts `json:"budget_watts"`
}

// Settings are what can be changed while the server runs. In a change, what is
// empty stays as it is.
type Settings struct {
	// Reset, in a change, puts what is empty back to the run file's and the flags'.
	Reset  bool   `json:"reset,omitempty"`
	Policy string `json:"policy,omitempty"`
	Capper string `json:"capper,omitempty"`
	// Budget is the cluster's limit, and Groups the limits of the run file's budget
	// groups, by name. A limit of 0 means none.
	Budget *units.Watts           `json:"budget_watts,omitempty"`
	Groups map[string]units.Watts `json:"group_watts,omitempty"`
}

// Kill is the answer to a request to kill.
type Kill struct {
	// Tasks is how many were told to end. Those that had ended do not count.
	Tasks int `json:"tasks"`
}

// Error is a request that the server refused.
type Error struct {
	// Status is the HTTP status: 400 for bad input, 401 for a wrong token, 404 for an
	// unknown job or task, 409 for an id that names another job, 410 once the server
	// has lost its cluster, 413 and 429 for too much, and 503 for "try again".
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }
