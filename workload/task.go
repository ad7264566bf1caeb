// Package workload describes the tasks that users ask for, and reads the files
// that list them.
package workload

import (
	"time"

	"github.com/rheostat-sched/rheostat/units"
)

// Task is one row of a workload: Inst identical instances of a command. It
// holds only what a real scheduler can know; see [Truth] for the rest.
type Task struct {
	// Name is the kind of task. Rows may share it; watts are learned per name.
	Name  string `json:"name"`
	Cmd   string `json:"cmd,omitempty"`
	Image string `json:"image,omitempty"`
	// Dir is the directory in which Cmd runs. A relative one starts at SubmitDir.
	Dir string `json:"dir,omitempty"`
	// SubmitDir is where the task was submitted from, and runs if its node has that
	// directory. It is no part of a workload's files or of its hash.
	SubmitDir string `json:"submit_dir,omitempty"`
	// Inst is the number of instances, at least 1.
	Inst int `json:"inst"`
	// Nodes is the number of distinct nodes that the job takes at once, each with
	// the resources below. 0 means 1.
	Nodes int `json:"nodes,omitempty"`

	// CPU, RAM, GPUs and Watts are what one instance asks for. Watts are those
	// it adds to a node above idle, and 0 where none are declared.
	CPU   float64     `json:"cpu"`
	RAM   units.MiB   `json:"ram"`
	GPUs  float64     `json:"gpus,omitempty"`
	Watts units.Watts `json:"watts,omitempty"`
	// ClassToWatts replaces Watts on nodes of the classes that it lists.
	ClassToWatts map[string]units.Watts `json:"class_to_watts,omitempty"`
	// WattsSource says where those figures came from, such as "rapl", "model" or
	// "sim". It is a label for readers, and changes nothing in a run.
	WattsSource string `json:"watts_source,omitempty"`

	// Host keeps the task to nodes whose host name starts with it.
	Host string `json:"host,omitempty"`
	// Class keeps the task to nodes of this class.
	Class string            `json:"class,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
	Job   string            `json:"job,omitempty"`
	// User is set for a job that a governor found on its cluster.
	User string `json:"user,omitempty"`
	// Priority is higher for tasks that go first.
	Priority int `json:"priority,omitempty"`
	// Retries is the number of further attempts after a failure.
	Retries int `json:"retries,omitempty"`

	// Estimate is the user's guess at the run time, Timeout the run time at
	// which the task is killed; 0 means none.
	Estimate units.Seconds `json:"estimate,omitempty"`
	Timeout  units.Seconds `json:"timeout,omitempty"`
	// MaxDelay is the longest that the task may be held for a better hour. Nil leaves that to the run.
	MaxDelay *units.Seconds `json:"max_delay,omitempty"`
	// Submit is when the task arrives, from the start of the run.
	Submit units.Seconds `json:"submit,omitempty"`
}

// Width returns the number of nodes that one instance takes.
func (t *Task) Width() int { return max(t.Nodes, 1) }

// Tasks returns the number of task ids that the row takes: one for each node of
// each instance, an instance's being consecutive.
func (t *Task) Tasks() int { return t.Inst * t.Width() }

// Truth is how a task really behaves. Only the simulator is given it.
type Truth struct {
	// Duration is the uncapped run time on a node of speed 1. With Phases it is
	// their sum.
	Duration units.Seconds
	// Phases is the draw over time. Without any, the task draws its declared
	// watts for the node's class throughout.
	Phases []Phase
	// Sensitivity is how much a cap slows the task, from 0 to 1.
	Sensitivity float64
	// Response, if any, stands in its place. It is in order of share, and ends at 1.
	Response []ResponsePoint
	// Traced is set if Duration is on record from a real machine. Then only a cap
	// slows the task, and not wanting more than its node's maximum.
	Traced bool
	// Busy has the task draw its cores' share of the range of whichever node it is on.
	Busy bool
}

// Phase is a stretch of a task's life at one draw above idle.
type Phase struct {
	Duration units.Seconds
	Draw     units.Watts
}

// Workload is a list of tasks.
type Workload struct {
	// Tasks may share their maps, which must not be changed.
	Tasks []Task
	// Truths has an entry for each of Tasks when the workload is read for the
	// simulator.
	Truths []Truth
	// Start is the date from which a dated trace's arrivals count, and otherwise zero.
	Start time.Time
	// Hash identifies the content, however the file spelled it.
	Hash string
	// Notes are warnings for the user, such as the rows of a trace left out.
	Notes []string
}
