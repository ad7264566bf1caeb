package engine

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

const (
	// releaseLimit is how long the journal waits to see caps released. Leaving the
	// platform tries again for any that were not.
	releaseLimit = 3
	leaveLimit   = 30 * time.Second
)

// budgeted reports whether any budget is in force.
func (s *session) budgeted() bool {
	return s.core.Budget("") > 0 || slices.ContainsFunc(s.config.Budgets, func(b scheduler.Budget) bool { return s.core.Budget(b.Name) > 0 })
}

// finish leaves the cluster and completes the directory, however the loop ended.
func (s *session) finish(outcome error) (*logs.Run, error) {
	s.control.end()
	var broken *brokenError
	// A run that is ended for good needs no journal to give back what it holds.
	over := s.options.Stop && s.core.Counts().Open() == 0
	detach := errors.As(outcome, &broken) && !over || errors.Is(outcome, ErrDetached)
	// Tasks that stay behind keep their budget, and so do those that could not be reached.
	release := !s.budgeted() || len(s.core.Live()) == 0 && (!detach || s.options.Governor == nil)
	if detach {
		s.core.Pause(true)
	}
	if release && broken == nil {
		s.core.ReleaseCaps()
		now := s.platform.Now()
		deadline := now + releaseLimit
		for s.act(now, nil); s.core.Releasing() && now < deadline; {
			var events []scheduler.Event
			now, events = s.receive(deadline)
			s.act(now, events)
		}
	}
	if broken == nil {
		s.wakeAll(!detach && !s.kind.Simulated)
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveLimit)
	defer cancel()
	errs := []error{outcome, s.platform.Leave(ctx, detach, release)}
	s.receive(0)
	s.journal.drain()
	last := s.core.Records()
	s.announce(last)
	if err := s.journal.writer.Append(last); err == nil && s.control != nil && s.journal.writer.Sync() == nil {
		s.options.Service.Journalled(append(s.control.unsynced, last...))
		s.checkpoint()
	}

	profiles := s.core.Profiles()
	s.core = nil // a large run's report needs the memory
	if !s.kind.Simulated {
		errs = append(errs, writeProfiles(filepath.Join(s.dir, profilesFile), profiles))
	}
	if s.settings.Profiles != "" {
		errs = append(errs, writeProfiles(s.settings.Profiles, profiles))
	}
	var run *logs.Run
	if detach && s.options.Service != nil {
		errs = append(errs, s.journal.writer.Close())
	} else {
		var err error
		if run, err = s.journal.writer.Finish(); err == nil {
			err = report.Save(run, s.dir)
		}
		errs = append(errs, err)
	}
	if detach {
		s.journal.closeStream(nil)
	} else {
		s.journal.closeStream(run)
	}
	if broken != nil && !s.kind.Simulated {
		errs = append(errs, errors.New("once that is mended, "+s.howToResume()))
	}
	return run, errors.Join(errs...)
}
