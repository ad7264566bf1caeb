// Package experiment runs a matrix of settings, with repeats, and compares the
// results. All of its state is in one directory, so it can stop at any moment
// and carry on later.
package experiment

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
)

// Runner makes one run, having waited up to settle for steady power. A task
// that fails is no error. It is called for several simulations at once. Settings
// with Resume name an abandoned run, which need only be stopped.
type Runner func(ctx context.Context, settings configs.Run, settle units.Seconds) (*logs.Run, error)

// Options say where and how an experiment is carried out.
type Options struct {
	// Dir is missing, empty or the directory of an earlier experiment, whose
	// runs are kept wherever their settings and inputs are still the same.
	Dir string
	Run Runner
	// Jobs is how many simulations run at once. The default is one for each core.
	Jobs uint
	// Progress is told how far the experiment has come.
	Progress io.Writer
}

// session is an experiment in progress.
type session struct {
	Options
	plan     Plan
	cells    []*cell
	progress *progress
}

// Run carries out what is left of an experiment, and compares what there is.
// Cells that fail do not stop it: it then returns a comparison and an error.
// The comparison is nil if no run succeeded or ctx ended.
func Run(ctx context.Context, plan Plan, options Options) (*report.Comparison, error) {
	m, held, err := prepare(options.Dir, plan)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	s := &session{Options: options, plan: plan, cells: cellsOf(plan, options.Dir, m)}
	kept, simulated, onCluster := s.trials()
	s.progress = &progress{out: options.Progress, total: len(kept) + len(simulated) + len(onCluster)}
	s.progress.start(options.Dir, len(s.cells), len(kept))

	s.inParallel(ctx, kept, s.reread)
	s.progress.begin(len(simulated))
	s.inParallel(ctx, simulated, func(t trial) { s.attempt(ctx, t) })
	s.oneByOne(ctx, onCluster)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%w; carry on with the same command, or with: rheostat experiment --resume %s", fault.ErrInterrupted, options.Dir)
	}
	return s.compare()
}

// trials parts the repeats into those that are done, and those to do in the
// simulator and on a real cluster. Each round has every cell once, in an order
// of its own, so that a drift such as the room's temperature favours none.
func (s *session) trials() (kept, simulated, onCluster []trial) {
	random := rand.New(rand.NewPCG(uint64(s.cells[s.plan.Baseline].Run.Seed), 0))
	for repeat := range s.plan.Repeats {
		for _, i := range random.Perm(len(s.cells)) {
			switch t := s.cells[i].trial(repeat); {
			case repeat >= len(t.outcomes):
			case t.accepted():
				kept = append(kept, t)
			case t.simulated():
				simulated = append(simulated, t)
			default:
				onCluster = append(onCluster, t)
			}
		}
	}
	return kept, simulated, onCluster
}

func (s *session) inParallel(ctx context.Context, trials []trial, do func(trial)) {
	var workers errgroup.Group
	workers.SetLimit(cmp.Or(int(s.Jobs), runtime.GOMAXPROCS(0)))
	for _, t := range trials {
		workers.Go(func() error {
			if ctx.Err() == nil {
				do(t)
			}
			return nil
		})
	}
	_ = workers.Wait() // Each trial keeps its own error.
}

func (s *session) oneByOne(ctx context.Context, trials []trial) {
	if len(trials) == 0 {
		return
	}
	s.endAbandoned(ctx)
	s.progress.begin(s.plan.Warmup + len(trials))
	s.warmUp(ctx, trials)
	for _, t := range trials {
		if ctx.Err() == nil {
			s.attempt(ctx, t)
		}
	}
}

// compare gathers the outcomes.
func (s *session) compare() (*report.Comparison, error) {
	var groups []report.Group
	var warnings []string
	var failures []error
	results, short := 0, 0
	baselines := Baselines(s.plan)
	for i, c := range s.cells {
		group := report.Group{Name: c.name(), Baseline: s.cells[baselines[i]].name()}
		for i, key := range s.plan.Keys {
			group.Settings = append(group.Settings, report.Setting{Key: key, Value: c.Values[i]})
		}
		var failure error
		for _, o := range c.outcomes {
			if failure = cmp.Or(failure, o.err); o.result != nil {
				group.Results = append(group.Results, o.result)
				if results++; o.result.Summary.Finished < o.result.Summary.Tasks() {
					short++
				}
			}
		}
		if group.Missing = len(c.outcomes) - len(group.Results); failure != nil {
			failures = append(failures, fmt.Errorf("%s: %w", c.name(), failure))
			warnings = append(warnings, fmt.Sprintf("%s has %d of its %d runs: %v.", c.name(), len(group.Results), len(c.outcomes), failure))
		}
		groups = append(groups, group)
	}
	if results == 0 {
		return nil, fmt.Errorf("no run succeeded; %w", failures[0])
	}
	comparison := report.Compare(groups)
	comparison.Warnings = append(warnings, comparison.Warnings...)
	switch {
	case len(failures) > 0:
		return comparison, fmt.Errorf("%d of %d cells lack runs; mend what the warnings name, and the same command makes them", len(failures), len(s.cells))
	case short > 0:
		return comparison, fmt.Errorf("in %d of %d runs some tasks did not finish", short, results)
	}
	return comparison, nil
}
