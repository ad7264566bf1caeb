// Package ledger splits a node's energy among idle, its tasks and everything
// else, by CPU time.
package ledger

import (
	"context"

	"github.com/rheostat-sched/rheostat/internal/mesosagent"
	"github.com/rheostat-sched/rheostat/units"
)

// Config says where a ledger finds tasks.
type Config struct {
	// Proc and Sys stand for /proc and /sys, which are the defaults.
	Proc, Sys string
	// LocalOnly limits the ledger to the tasks given to [Ledger.Started].
	LocalOnly bool
	// Mesos, if not nil, is the one Mesos agent whose tasks count.
	Mesos *mesosagent.Client
	// Warn, if not nil, is told of tasks that cannot be matched. It must not call
	// the ledger.
	Warn func(message string)
}

// Split is one interval's energy in microjoules. Idle, Other and the Energy of
// the tasks are never negative, and add up to exactly the node's energy.
type Split struct {
	Idle, Other int64
	// Tasks holds, in order of key, every task that lived in the interval.
	Tasks []Task
}

// Task is a task's account at the end of an interval.
type Task struct {
	Key string
	// Energy is its microjoules above idle in the interval, and Total since it
	// was first seen.
	Energy, Total int64
	// CPU is its CPU time in the interval.
	CPU units.Seconds
	// Final is set in the last Split that has the task.
	Final bool
	// Unknown, if not empty, is why Total is not the task's whole energy. It is
	// then to be shown as a blank.
	Unknown string
}

// Ledger keeps the accounts of one node. It is safe for concurrent use.
type Ledger struct{ config Config }

// New returns a ledger whose first interval starts now.
func New(config Config) *Ledger { return &Ledger{config} }

// Run watches between samples for Mesos tasks that come and go, until ctx ends.
// A LocalOnly ledger does not need it.
func (l *Ledger) Run(ctx context.Context) { <-ctx.Done() }

// Started opens the account of a local task. pid is the subreaper of its tree.
func (l *Ledger) Started(key string, pid int) {}

// Exited closes the account of a local task, given the CPU time of its whole
// tree. The next Split has it as final.
func (l *Ledger) Exited(key string, cpu units.Seconds) {}

// Split ends an interval in which the node spent some microjoules.
func (l *Ledger) Split(microjoules int64, interval units.Seconds, idle units.Watts) Split {
	return Split{Other: microjoules}
}

// Gap ends an interval whose energy is not known. The tasks that used the CPU in
// it become unknown. Tasks may be final in the result, as in any other.
func (l *Ledger) Gap() Split { return Split{} }
