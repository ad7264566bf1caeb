// Package logs writes and reads the run directory.
package logs

import (
	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Run is a run directory in memory. The times of attempts and rows are rounded
// to a microsecond, and their watts and joules to a thousandth, as in the files.
type Run struct {
	Dir  string
	Meta Meta
	// Submissions are in order of task id.
	Submissions []Submission
	// Attempts are in order of launch.
	Attempts []Attempt
	// Power has each measured node's rows, in order of time and without overlap.
	// Every key is the name of one of Meta.Nodes.
	Power map[string][]Row
	// Caps has the caps that each node confirmed, in order of time.
	Caps map[string][]Cap
	// Records is the journal less what the fields above stand for: budgets, waits, gaps,
	// lost nodes, switches, warnings, and caps that failed or were ordered in percent.
	Records []scheduler.Record
	// Grid has the series of carbon and price that the run was given, as they last stood.
	Grid grid.Signals
	// Window is set if this is only part of the run.
	Window  *Window
	Summary Summary
}

// Submission is one row of the workload, whose tasks have consecutive ids.
type Submission struct {
	First scheduler.TaskID
	Spec  *workload.Task
	// Foreign is set for someone else's job.
	Foreign bool
}

// Cap is a node's confirmation of the order numbered Seq. Watts of 0 are a release.
type Cap struct {
	At    units.Seconds
	Watts units.Watts
	Seq   uint64
}

// Attempt is one try at running a task: a row of tasks.csv.
type Attempt = scheduler.Attempt

// Row is a node's mean power over an interval: a row of power.csv.
type Row struct {
	Start, End units.Seconds
	Watts      units.Watts
	// Cap is the cap in force at the end of the interval, or 0 for none.
	Cap    units.Watts
	Source scheduler.Source
	// State is set for a node that is not awake.
	State scheduler.NodeState
}
