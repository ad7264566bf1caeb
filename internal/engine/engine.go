// Package engine runs a workload: it joins the core to a cluster, the power
// agents and the run directory, and makes sure that the journal is written before
// anything is done.
package engine

import (
	"context"
	"fmt"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// ErrDetached is the end of a run whose tasks were left running for a resume.
var ErrDetached = fmt.Errorf("%w by a detach", fault.ErrInterrupted)

// Options is what a run takes besides its settings. All of it is optional.
type Options struct {
	// Workload stands in for the file that the settings name.
	Workload *workload.Workload
	// Settle is the longest wait for steady power before the run begins.
	Settle units.Seconds
	// Service makes the run long-lived: it goes on when no task is left.
	Service Service
	// Governor makes such a run govern the jobs that others give the cluster.
	Governor platform.Governor

	// Notice receives what the user should know. Progress is called a few times a
	// second. Neither may block, and Notice may be called from any goroutine.
	Notice   func(message string)
	Progress func(Progress)
	// Began is told the run directory once there is one, and how to kill this
	// machine's tasks at once, for a process that is about to exit.
	Began func(dir string, abort func())

	// Detach, when closed, ends the process's part in the run and leaves its tasks running.
	Detach <-chan struct{}
	// Stop stops a resumed run at once, and so clears up after it, even if its
	// directory is damaged.
	Stop bool

	// gpus takes in the nodes that have GPUs, though no task needs one.
	gpus bool
}

// Progress is how a run stands.
type Progress struct {
	Now units.Seconds
	scheduler.Counts
	// Watts is the latest power of the nodes that are being measured.
	Watts           units.Watts
	Measured, Nodes int
	Budget          units.Watts
	// Simulated and Modelled say that the figures are not measurements.
	Simulated, Modelled bool
	// Wait says why the first task in line waits.
	Wait string
}

// Run carries out a run, or the rest of the one that settings.Resume names, whose
// stored settings the caller has loaded. Cancelling ctx stops it: tasks are
// killed, and the directory is left whole.
//
// It returns the run whenever the directory was completed, with an error too if
// the run was cut short. A task that fails is no error.
func Run(ctx context.Context, settings configs.Run, options Options) (*logs.Run, error) {
	s, err := newSession(settings, options)
	if err != nil {
		return nil, err
	}
	return s.run(ctx)
}
