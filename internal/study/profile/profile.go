// Package profile finds the watts of a workload's tasks by running each kind
// alone and uncapped on each class of node, and then their response to caps.
package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Kind is the rows of a workload that share a figure. A name's rows are told apart
// by their cores and GPUs, since watts go with those.
type Kind struct {
	Name      string
	CPU, GPUs float64
}

func kindOf(t *workload.Task) Kind { return Kind{t.Name, t.CPU, t.GPUs} }

// Figure is what one kind of task drew on one class of node.
type Figure struct {
	Kind
	Class, Node string
	// Watts is the mean above idle over Seconds.
	Watts   units.Watts
	Seconds units.Seconds
	Source  scheduler.Source
	// Duration is from launch to end, as on a node of speed 1. If Cut is set, a time limit ended it.
	Duration units.Seconds
	Cut      bool
	// Doubt says why the figure may be off, and Err why there is none.
	Doubt string
	Err   error

	probe probe
	meter scheduler.Meter
	// peak is the node's highest sample.
	peak units.Watts
}

// Options is what profiling takes besides a run's settings.
type Options struct {
	// Dir is where the runs' directories go.
	Dir string
	// Limit, if set, ends each task after that long.
	Limit units.Seconds
	// Engine is passed to every run.
	Engine engine.Options
}

// Measure returns a figure for each kind of task on each class that can hold it.
// With an error, it returns those that it has so far.
func Measure(ctx context.Context, settings configs.Run, w workload.Workload, options Options) ([]Figure, error) {
	settings = unconstrained(settings)
	nodes, err := engine.MeasuredNodes(ctx, settings, w.Tasks)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		return nil, errors.New("there is no node whose power can be measured; 'rheostat doctor' with the same settings says why")
	}
	batches, figures := plan(w.Tasks, nodes)
	for i, b := range batches {
		options.notice("run %d of %d: %s", i+1, len(batches), w.Tasks[b[0].row].Name)
		found, err := b.run(ctx, settings, w, options, strconv.Itoa(i+1))
		if err != nil {
			return figures, err
		}
		for _, f := range found {
			if figures = append(figures, f); f.Cut && w.Truths[b[0].row].Duration == units.Never {
				options.notice("%s was ended after %s, so its duration is only its estimate, or else that; correct it before you simulate", f.Name, f.Seconds)
			}
		}
	}
	return figures, nil
}

func (o *Options) notice(format string, args ...any) {
	if o.Engine.Notice != nil {
		o.Engine.Notice(fmt.Sprintf(format, args...))
	}
}

// run makes the batch's run in a directory of some name, and returns each probe's figure.
func (b batch) run(ctx context.Context, settings configs.Run, w workload.Workload, options Options, name string) ([]Figure, error) {
	settings.Out, settings.Nodes = filepath.Join(options.Dir, name), b.nodeNames()
	settings.Mesos.GPUs = slices.ContainsFunc(b, func(p probe) bool { return p.node.Total.GPUs > 0 })
	options.Engine.Workload = b.workload(w, options.Limit)
	run, err := engine.Run(ctx, settings, options.Engine)
	if errors.Is(err, engine.ErrDetached) {
		err = fmt.Errorf("%w: end the tasks with 'rheostat run --resume %s --stop'", fault.ErrInterrupted, settings.Out)
	}
	if err != nil {
		return nil, err
	}
	figures := figuresOf(run, b, w.Tasks, settings.Budget.Set())
	for _, f := range figures {
		if f.Doubt != "" {
			options.notice("the %s of %s on %s may be off: %s", f.Watts, f.Name, f.Node, f.Doubt)
		}
	}
	return figures, nil
}

// unconstrained takes out of the settings whatever would hold a task back or slow it.
func unconstrained(settings configs.Run) configs.Run {
	plain := configs.Default()
	settings.Budget, settings.Capper, settings.Switching = plain.Budget, plain.Capper, plain.Switching
	settings.Sleep, settings.Grid, settings.Params = plain.Sleep, plain.Grid, plain.Params
	settings.Policy, settings.Watts, settings.FailFast = "first-fit", string(scheduler.WattsIgnore), false
	return settings
}

// figuresOf reads each probe's figure from its last attempt.
func figuresOf(run *logs.Run, b batch, tasks []workload.Task, capped bool) []Figure {
	last := map[string]*logs.Attempt{}
	for i := range run.Attempts {
		last[run.Attempts[i].Spec.Class] = &run.Attempts[i]
	}
	var figures []Figure
	for _, p := range b {
		f := Figure{Kind: kindOf(&tasks[p.row]), Class: p.node.Class, Node: p.node.Name, probe: p}
		if a := last[p.node.Class]; a == nil {
			f.Err = errors.New("it was never launched")
		} else {
			f.Node = cmp.Or(a.Node, f.Node)
			f.Err = f.read(run, a, capped)
		}
		if f.Err != nil {
			f.Err = fmt.Errorf("%w (see %s)", f.Err, run.Dir)
		}
		figures = append(figures, f)
	}
	return figures
}
