package experiment

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// maxTries is how often a repeat is run before it is given up.
const maxTries = 3

// acceptedFile marks a run directory that counts. One without it was
// interrupted, however whole it looks.
const acceptedFile = ".accepted"

// trial is one repeat of a cell.
type trial struct {
	*cell
	repeat int
	// out is its run directory.
	out string
}

func (c *cell) trial(repeat int) trial {
	return trial{c, repeat, filepath.Join(c.dir, strconv.Itoa(repeat+1))}
}

func (t trial) String() string { return fmt.Sprintf("%s, repeat %d", t.name(), t.repeat+1) }

func (t trial) accepted() bool {
	_, err := os.Stat(filepath.Join(t.out, acceptedFile))
	return err == nil
}

// reread takes the outcome of a trial from an earlier session.
func (s *session) reread(t trial) {
	run, err := logs.Open(t.out)
	if err != nil {
		t.outcomes[t.repeat].err = fmt.Errorf("%w; or delete %s to run it again", err, t.out)
		return
	}
	t.outcomes[t.repeat].result = report.ResultOf(run)
}

// attempt runs a trial, and records its outcome.
func (s *session) attempt(ctx context.Context, t trial) {
	run, err := s.runUntilValid(ctx, t)
	if ctx.Err() != nil {
		return
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(t.out, acceptedFile), nil, 0o666)
	}
	o := outcome{err: err}
	if err == nil {
		o.result = report.ResultOf(run)
	}
	t.outcomes[t.repeat] = o
	s.progress.finish(t, o)
}

func (s *session) runUntilValid(ctx context.Context, t trial) (*logs.Run, error) {
	for try := 1; ; try++ {
		run, err := s.runOnce(ctx, t)
		// A simulation would only go wrong again in the same way, by the faults that
		// its cluster file asks for. The comparison warns of them.
		if err != nil || ctx.Err() != nil || t.simulated() {
			return run, err
		}
		reason := whyInvalid(run)
		if reason == "" {
			return run, nil
		}
		aside, err := setAside(t.out)
		if err != nil {
			return nil, err
		}
		s.progress.say("%s is set aside in %s: %s", t, aside, reason)
		if try == maxTries {
			return nil, fmt.Errorf("set aside %d times, lastly because %s", maxTries, reason)
		}
	}
}

// runOnce returns an error unless the run came to its end. Tasks that fail are
// a result, of which the comparison warns.
func (s *session) runOnce(ctx context.Context, t trial) (*logs.Run, error) {
	if _, err := setAside(t.out); err != nil {
		return nil, err
	}
	settings := t.Repeat(t.repeat)
	settings.Out = t.out
	if settings.Profiles != "" {
		settings.Profiles = t.out + ".profiles.json"
		if err := t.resetProfiles(settings.Profiles); err != nil {
			return nil, err
		}
		// The run's settings name this file, and must lead to the same run again.
		defer t.resetProfiles(settings.Profiles) //nolint:errcheck // The run stands either way.
	}
	return s.call(ctx, settings, t.simulated())
}

func (t trial) resetProfiles(path string) error {
	if t.profiles == nil {
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.RemoveAll(path))
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, t.profiles, 0o666))
}

// call makes a run. A policy that panics in the simulator fails only its own cell.
func (s *session) call(ctx context.Context, settings configs.Run, simulated bool) (run *logs.Run, err error) {
	if !simulated {
		return s.Run(ctx, settings, s.plan.Settle)
	}
	defer func() {
		if cause := recover(); cause != nil {
			run, err = nil, fmt.Errorf("the run panicked (%v); 'rheostat run' with its settings shows where", cause)
		}
	}()
	return s.Run(ctx, settings, 0)
}

// whyInvalid says why a run tells more about a fault than about its settings, or "" if it does not.
func whyInvalid(run *logs.Run) string {
	// A launch that was dropped before it began costs a moment, and is common on Mesos.
	lostWork := func(a logs.Attempt) bool { return a.State == scheduler.Lost && a.Start != units.Never }
	if run.Summary.Lost > 0 || slices.ContainsFunc(run.Attempts, lostWork) {
		return "tasks were lost"
	}
	// A node with no meter is there by the user's leave, and would be in every try.
	metered := slices.DeleteFunc(slices.Clone(run.Meta.Nodes), func(n logs.Node) bool { return n.Meter == nil })
	if c := run.Summary.Coverage; c != nil && *c*float64(len(run.Meta.Nodes)) < report.MinCoverage*float64(len(metered)) {
		return fmt.Sprintf("coverage was only %.1f %%", 100**c)
	}
	return ""
}

// setAside moves a run directory, if there is one, out of the way.
func setAside(dir string) (string, error) {
	for n := 1; ; n++ {
		aside := fmt.Sprint(dir, asideMark, n)
		switch err := os.Rename(dir, aside); {
		case err == nil || errors.Is(err, fs.ErrNotExist):
			return aside, nil
		case !errors.Is(err, fs.ErrExist):
			return "", err
		}
	}
}

const asideMark = ".aside-"
