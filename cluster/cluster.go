// Package cluster defines what the core runs on. Its sub-packages are the three
// clusters, and the allocator that makes offers for two of them.
package cluster

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Cluster offers nodes and runs tasks on them.
type Cluster interface {
	// Start joins the cluster, or says within seconds why it cannot. On success
	// it has posted the nodes and then [scheduler.Connected]. ctx bounds only
	// the start.
	Start(ctx context.Context, run Run) error
	// Do carries out the cluster's part of the orders, in order. It does not wait
	// for the cluster and does not keep the slices; results come as events.
	Do(orders *scheduler.Orders)
	// Close sends what is still queued and leaves the cluster. It ends every
	// task and gives back all that the run holds, unless detach is set: then
	// tasks run on for a later Start to adopt.
	Close(ctx context.Context, detach bool) error
}

// Drainer is a [Cluster] whose nodes can be switched off. It is safe for concurrent use.
type Drainer interface {
	// Heads returns the names and addresses of the machines that the cluster cannot do
	// without. It may be called before Start.
	Heads(ctx context.Context) ([]string, error)
	// Drain keeps everybody's new work off a node, and fails if it has any. It ends no
	// work. closed is set, even with an error, if there may be something for Reopen to undo.
	Drain(ctx context.Context, node string) (closed bool, err error)
	// Reopen undoes Drain, whether or not the node is up. It may be called after Close.
	Reopen(ctx context.Context, node string) error
	// IsBack reports whether the node has been seen to take work since then.
	IsBack(node string) bool
}

// Run is what a cluster and its power agents know of the run that they serve.
type Run struct {
	// ID is unique among runs, stays the same across a resume, and has only
	// letters, digits and dashes.
	ID string
	// Dir is the run directory.
	Dir string
	// Now reads the run's clock.
	Now func() units.Seconds
	// Post hands events to the core. It never blocks, may be called from any
	// goroutine, and takes over the slices in the events.
	Post func(...scheduler.Event)
	// Resumed is set when an earlier process began the run. Adopt then lists the
	// attempts that the journal shows as not ended. Their launches may never
	// have been sent; the cluster reports the state of each and starts none.
	Resumed bool
	Adopt   []scheduler.Launch
	// Stopping is set for a resume that will launch nothing. What only a launch
	// needs must not keep it from starting.
	Stopping bool
}

// At converts a time on this machine's clock to the run's.
func (r Run) At(t time.Time) units.Seconds { return r.Now() - units.SecondsOf(time.Since(t)) }

// KeyVariable is the environment variable that gives a task its [Run.Key].
const KeyVariable = "RHEOSTAT_ATTEMPT"

// Key names an attempt among those of all runs. It is the attempt's Mesos task
// id, and the name under which power agents report its energy.
func (r Run) Key(id scheduler.AttemptID) string {
	return fmt.Sprintf("%s.%d.%d", r.ID, id.Task, id.Try)
}

// Attempt is the inverse of [Run.Key]. It reports false for another run's key.
func (r Run) Attempt(key string) (scheduler.AttemptID, bool) {
	rest, ours := strings.CutPrefix(key, r.ID+".")
	task, try, _ := strings.Cut(rest, ".")
	taskID, taskErr := strconv.ParseInt(task, 10, 64)
	tryNumber, tryErr := strconv.Atoi(try)
	return scheduler.AttemptID{Task: scheduler.TaskID(taskID), Try: tryNumber}, ours && taskErr == nil && tryErr == nil
}
