package engine

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func (s *session) openResumed(nodes func(scheduler.NodeInfo) bool) error {
	s.dir = s.settings.Resume
	if s.settings.Master == onSim {
		return fmt.Errorf("%s is a simulation, which is not resumed; run it again", s.dir)
	}
	writer, resumed, err := logs.Resume(s.dir)
	if err != nil {
		return err
	}
	s.writer, s.meta, s.replayed = writer, resumed.Meta, resumed.Records
	if s.options.Service != nil {
		// A stop ends a server's tasks, and not the server.
		s.replayed = slices.DeleteFunc(s.replayed, func(r scheduler.Record) bool { return r.Kind == scheduler.KindStop })
	}
	if err := s.configure(filepath.Join(s.dir, profilesFile), s.settings.Profiles); err != nil {
		return err
	}
	if s.core, err = scheduler.Restore(s.config.Config, slices.Values(s.replayed)); err != nil {
		return fmt.Errorf("%s: the journal does not add up: %w", s.dir, err)
	}
	elapsed, gpus := units.SecondsOf(time.Since(s.meta.Start)), false
	for i := range s.replayed {
		r := &s.replayed[i]
		elapsed, gpus = max(elapsed, r.At), gpus || r.Spec != nil && r.Spec.GPUs > 0
	}
	w, err := newRealWorld(s.settings, s.meta.ID, elapsed, nodes, gpus)
	w.run.Resumed, w.known, w.logged, s.world = true, knownNodes(s.replayed), resumed.LastPower, w
	return err
}

// restart replaces the core with one restored from the journal, as after a crash.
func (s *session) restart() {
	fresh, err := coreConfig(s.settings, s.meta.Start)
	if err == nil {
		s.config.Policy, s.config.Profiles = fresh.Policy, s.core.Profiles()
		if s.config.Capper != nil {
			s.config.Capper = fresh.Capper
		}
		var core *scheduler.Core
		if core, err = scheduler.Restore(s.config.Config, slices.Values(s.replayed)); err == nil {
			s.core = core
		}
	}
	s.watch.fatal = err
}
