// Package platform is all that the engine knows of what it runs on. The
// implementations, and their registry, are in package platforms.
package platform

import (
	"context"
	"time"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Platform is a cluster with its power meters and its clock, real or simulated.
// Only Notify, EnergyDue and Abort may be called from another goroutine.
type Platform interface {
	Outlook() Outlook
	// Survey describes the nodes and their meters, and changes nothing. It refuses
	// a run that they rule out.
	Survey(ctx context.Context) ([]scheduler.Event, error)
	// Start joins the cluster, and takes over the attempts of an earlier process.
	Start(ctx context.Context, dir string, adopt []scheduler.Launch) error
	Now() units.Seconds
	// Wait returns the events up to the next that happens, or none by until at the
	// latest. They are valid until the next call.
	Wait(until units.Seconds) []scheduler.Event
	// Notify makes Wait return soon.
	Notify()
	Activity() Activity
	Do(orders *scheduler.Orders)
	// EnergyDue reports whether the energy of an attempt that has ended is expected
	// within moments. If not, any that there is comes with the next Wait.
	EnergyDue(attempt scheduler.AttemptID, node string) bool
	// Leave is the last use of the cluster, and does nothing a second time. Events
	// may be waited for once more.
	Leave(ctx context.Context, detach, releaseCaps bool) error
	// Abort does what cannot be left to a resume, for a process that is about to exit.
	Abort()
}

// Inspector looks into attempts, from any goroutine. Every [Platform] that is not
// simulated is one.
type Inspector interface {
	// EnergySoFar returns what a running attempt has drawn above idle, if that is known.
	EnergySoFar(attempt scheduler.AttemptID, node string) (units.Joules, bool)
	// JobEnergySoFar is the same for a job that is governed.
	JobEnergySoFar(job, node string) (units.Joules, bool)
	// ReadOutput returns the end of an attempt's "stdout" or "stderr", given the run directory.
	ReadOutput(ctx context.Context, dir string, attempt scheduler.AttemptID, node, name string) ([]byte, error)
}

// Kind is an entry in the registry of platforms.
type Kind struct {
	// Name is what run.json calls it.
	Name string
	Traits
	// Forms are the values of the master setting that pick it, as a message shows them.
	Forms []string
	// Accepts reports whether a value has one of those forms. Nil takes them literally.
	Accepts func(master string) bool
	// Check, if set, refuses tasks that this kind can never run.
	Check func([]workload.Task) error
	// Diagnose, if set, tells 'rheostat doctor' of the cluster, and returns the nodes
	// whose power agents are to be tried.
	Diagnose func(context.Context, Run, Findings) ([]scheduler.NodeInfo, error)
	// Open checks the settings, and reaches nothing.
	Open func(Run) (Platform, error)
	// Govern, if set, is Open for a run that has a [Run.Governor].
	Govern func(Run) (Platform, error)
}

// Traits are the ways in which kinds of platform differ to the rest of the program.
type Traits struct {
	// Simulated is set where time is virtual. Such a run needs a cluster file and the
	// tasks' true behaviour, holds nothing, and is neither served nor resumed.
	Simulated bool
	// ThisMachine is set where the only node is the one that the scheduler runs on.
	ThisMachine bool
	// Inventory is set where the cluster makes no offers.
	Inventory bool
	// AgentsOptional is set where those who run tasks can seldom install power agents.
	AgentsOptional bool
	// Pinned are the keys of the settings by which a run finds what it holds, and
	// which a resume therefore cannot change.
	Pinned []string
}

// NeedsAgents reports whether a run keeps off the nodes whose power it cannot read.
func (t Traits) NeedsAgents(settings configs.Run) bool {
	capper := settings.Capper.Name
	return !settings.Agents.AllowUnmeasured && (!t.AgentsOptional || settings.Budget.Set() || capper != "" && capper != "none")
}

// Outlook is what a platform knows of one run before it starts.
type Outlook struct {
	// Patience is how long a task that fits no node waits for one to join or grow.
	Patience units.Seconds
	// NodesExpected is set if nodes are known to join or change after the survey.
	NodesExpected bool
	// GPUNodesWithheld is set if surveyed nodes that have GPUs will not be offered.
	GPUNodesWithheld bool
	// Restarts is set if [Run.Restart] may be called.
	Restarts bool
}

// Activity says what can still happen without the scheduler's doing.
type Activity int

const (
	// Active means that anything may. A real cluster always is.
	Active Activity = iota
	// Idle means that only the scheduler could change anything.
	Idle
	// Halted means that the last Wait had no end: nothing will ever happen again.
	Halted
)

// Run is what a platform is told of the run that it serves.
type Run struct {
	ID       string
	Settings configs.Run
	// Nodes picks the run's nodes.
	Nodes func(scheduler.NodeInfo) bool
	// GPUs is set if a task needs one, and Caps if the run has a capper.
	GPUs, Caps bool
	// Resumed is nil for a new run.
	Resumed *Resumed
	// Governor is nil unless the run governs the jobs that others give the cluster.
	Governor Governor
	// Scenario is for a simulated platform. A diagnosis gets its workload too.
	Scenario Scenario

	// Notice tells the user something.
	Notice func(message string)
	// Power is given each row for the power log, during Survey, Wait or Leave.
	Power func(scheduler.Sample)
	// Budgeted reports, during Do, whether any budget is in force.
	Budgeted func() bool
	// Restart restores the core from the journal, as after a crash.
	Restart func()
}

// Governor keeps the accounts of others' jobs, by the cluster's ids. Its methods may be
// called from any goroutine.
type Governor interface {
	// Running returns the jobs that the journal has as running, and Started when the latest
	// with an id started, or the zero time. They are for use from [Platform.Start] on.
	Running() []string
	Started(job string) time.Time
	// Spent is told what the power agents say of jobs.
	Spent(JobEnergy)
	// NoteWith gives it the way to tell the cluster of a job's joules.
	NoteWith(func(job string, joules units.Joules))
}

// JobEnergy is what a job had drawn on one node, above idle, when its processes there ended.
type JobEnergy struct {
	Job, Node string
	At        units.Seconds
	// Joules is nil if that is unknown.
	Joules *units.Joules
}

// Resumed is what earlier processes left of a run.
type Resumed struct {
	// Elapsed is the time on the run's clock.
	Elapsed units.Seconds
	// Nodes are those that may still hold something of the run's.
	Nodes []scheduler.NodeInfo
	// LastPower is how far each node's power has been logged.
	LastPower map[string]units.Seconds
	// Logged is the last time at which they logged anything.
	Logged units.Seconds
	// Stopping is set if the run is resumed only to be ended.
	Stopping bool
	// Sleepers are the nodes that were left other than awake.
	Sleepers []Sleeper
}

// Sleeper is a node that is not awake.
type Sleeper struct {
	logs.Node
	State scheduler.NodeState
}

// Scenario is what a run's input files hold.
type Scenario struct {
	workload.Workload
	Cluster configs.Cluster
	// Names are those of the cluster's nodes, if it is a real run's.
	Names []scheduler.NodeInfo
}

// Findings takes what a diagnosis finds. A warning's text includes its remedy.
type Findings interface {
	OK(subject, format string, args ...any)
	Warn(subject, format string, args ...any)
	Fail(subject string, err error)
}
