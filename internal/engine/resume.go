package engine

import (
	"encoding/json"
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
	if err := s.checkUnchanged(); err != nil {
		return err
	}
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

// checkUnchanged refuses a resume with settings under which it would not find what
// the run holds.
func (s *session) checkUnchanged() error {
	var was struct {
		Mesos struct {
			Role    string
			Reserve bool
		}
		Local struct {
			Sysfs    string
			StateDir string `json:"state_dir"`
		}
	}
	if err := json.Unmarshal(s.meta.Settings, &was); err != nil {
		return fmt.Errorf("%s: its settings: %w", s.dir, err)
	}
	var key string
	switch now, kind := s.settings, s.meta.Master; {
	case clusterKind(now) != kind:
		key = "master"
	case kind == onMesos && now.Mesos.Role != was.Mesos.Role:
		key = "mesos.role"
	case kind == onMesos && was.Mesos.Reserve && !now.Mesos.Reserve:
		key = "mesos.reserve"
	case kind == onLocal && now.Local.Sysfs != was.Local.Sysfs:
		key = "local.sysfs"
	case kind == onLocal && now.Local.StateDir != was.Local.StateDir:
		key = "local.state_dir"
	default:
		return nil
	}
	return fmt.Errorf("%s: a resume cannot change %s, or it would lose track of what the run holds; leave that flag or variable out", s.dir, key)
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
