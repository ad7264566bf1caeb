package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/logs"
)

const (
	// releaseLimit is how long the journal waits to see caps released. Leaving the
	// world tries again for any that were not.
	releaseLimit = 3
	leaveLimit   = 30 * time.Second
	influxLimit  = 10 * time.Second
)

// finish leaves the cluster and completes the directory, however the loop ended.
func (s *session) finish(outcome error) (*logs.Run, error) {
	s.control.end()
	var broken *brokenError
	detach := errors.As(outcome, &broken) || errors.Is(outcome, ErrDetached)
	// Tasks that stay behind keep the caps that were meant to outlast us.
	release := !detach || !s.config.CapsHold
	if detach {
		s.core.Pause(true)
	}
	if release && broken == nil {
		s.core.ReleaseCaps()
		now := s.world.now()
		deadline := now + releaseLimit
		for s.act(now); s.core.Releasing() && now < deadline; s.act(now) {
			now = s.receive(deadline)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveLimit)
	defer cancel()
	errs := []error{outcome, s.world.leave(ctx, detach, release)}
	s.receive(0)
	s.dismissScribe()
	last := s.core.Records()
	s.announce(last)
	if err := s.writer.Append(last); err == nil && s.control != nil && s.writer.Sync() == nil {
		s.options.Service.Journalled(append(s.control.unsynced, last...))
		s.checkpoint()
	}

	profiles := s.core.Profiles()
	s.core = nil // a large run's report needs the memory
	if s.meta.Master != onSim {
		errs = append(errs, writeProfiles(filepath.Join(s.dir, profilesFile), profiles))
	}
	if s.settings.Profiles != "" {
		errs = append(errs, writeProfiles(s.settings.Profiles, profiles))
	}
	var run *logs.Run
	if detach && s.options.Service != nil {
		errs = append(errs, s.writer.Close())
	} else {
		var err error
		if run, err = s.writer.Finish(); err == nil {
			err = report.Save(run, s.dir)
		}
		errs = append(errs, err)
	}
	s.closeStream(run, detach)
	if broken != nil && s.meta.Master != onSim {
		errs = append(errs, fmt.Errorf("carry the run on with --resume %s", s.dir))
	}
	return run, errors.Join(errs...)
}

func (s *session) closeStream(run *logs.Run, detached bool) {
	if s.stream == nil {
		return
	}
	if detached {
		run = nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), influxLimit)
	defer cancel()
	waiting := time.AfterFunc(2*time.Second, func() {
		s.options.Notice("waiting up to " + influxLimit.String() + " for InfluxDB to take the last points")
	})
	defer waiting.Stop()
	if err := s.stream.Close(ctx, run); err != nil {
		s.options.Notice(err.Error())
	}
}
