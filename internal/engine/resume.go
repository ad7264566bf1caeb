package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func (s *session) openResumed(run *platform.Run) error {
	s.dir = s.settings.Resume
	if s.kind.Simulated {
		return fmt.Errorf("%s is a simulation, which is not resumed; run it again", s.dir)
	}
	writer, resumed, err := logs.Resume(s.dir)
	if err != nil {
		return s.damaged(err)
	}
	s.journal.writer, s.meta = writer, resumed.Meta
	past := resumed.Records
	if err := s.checkUnchanged(); err != nil {
		return err
	}
	if s.options.Service != nil {
		// A stop ends a server's tasks, and not the server.
		past = slices.DeleteFunc(past, func(r scheduler.Record) bool { return r.Kind == scheduler.KindStop })
	}
	if err := s.configure(); err != nil {
		return err
	}
	run.Resumed = &platform.Resumed{Elapsed: units.SecondsOf(time.Since(s.meta.Start)), Nodes: knownNodes(past), LastPower: resumed.LastPower, Stopping: s.options.Stop}
	states := logs.States{}
	for i := range past {
		r := &past[i]
		states.Note(r)
		run.Resumed.Logged = max(run.Resumed.Logged, r.At)
		run.Resumed.Elapsed, run.GPUs = max(run.Resumed.Elapsed, r.At), run.GPUs || r.Spec != nil && r.Spec.GPUs > 0
	}
	for _, end := range resumed.LastPower {
		run.Resumed.Logged = max(run.Resumed.Logged, end)
	}
	run.Resumed.Sleepers = sleepers(s.meta.Nodes, states)
	if err := s.openPlatform(*run); err != nil {
		return err
	}
	if !s.options.Stop {
		s.carriedOn = scheduler.CarryOn(past, run.Resumed.Elapsed, s.settings.AtMostOnce)
	}
	s.journal.past = past
	if s.core, err = scheduler.Restore(s.config.Config, slices.Values(append(past, s.carriedOn...))); err != nil {
		return s.damaged(fmt.Errorf("%s: the journal does not add up: %w; mend it, or restore it from a copy", s.dir, err))
	}
	return s.readGrid(run.Resumed.Elapsed)
}

// damaged adds to the error of a directory that can be cleared up after regardless.
func (s *session) damaged(err error) error {
	if _, unknown := logs.Identity(s.dir); unknown != nil || s.options.Stop || errors.Is(err, logs.ErrHeld) {
		return err
	}
	return fmt.Errorf("%w\nWith --stop, the run's tasks are ended and all that it holds is given back, regardless", err)
}

// changedSettings returns a resume's settings, or nil if they are those that the run had.
func (s *session) changedSettings() json.RawMessage {
	var stored bytes.Buffer
	given, _ := json.Marshal(s.settings) // checkUnchanged reports any error
	if json.Compact(&stored, s.meta.LatestSettings()) == nil && bytes.Equal(given, stored.Bytes()) {
		return nil
	}
	return given
}

// knownNodes returns a journal's nodes, less those that left for good with no cap.
func knownNodes(records []scheduler.Record) (nodes []scheduler.NodeInfo) {
	infos, gone, capped := map[string]*scheduler.NodeInfo{}, map[string]bool{}, map[string]bool{}
	for i := range records {
		switch r := &records[i]; {
		case r.Kind == scheduler.KindNode && r.Info != nil:
			infos[r.Node], gone[r.Node] = r.Info, false
		case r.Kind == scheduler.KindNodeDown:
			gone[r.Node] = r.Gone
		case r.Kind == scheduler.KindCapOrder:
			capped[r.Node] = r.Watts > 0 || r.Percent > 0
		}
	}
	for name, info := range infos {
		if !gone[name] || capped[name] {
			nodes = append(nodes, *info)
		}
	}
	return nodes
}

// checkUnchanged refuses a resume with settings under which it would not find what
// the run holds.
func (s *session) checkUnchanged() error {
	refuse := func(key string) error {
		return fmt.Errorf("%s: a resume cannot change %s, or it would lose track of what the run holds; leave that setting as it was", s.dir, key)
	}
	if s.kind.Name != s.meta.Master {
		return refuse("master")
	}
	given, err := json.Marshal(s.settings)
	if err != nil {
		return err
	}
	for _, key := range s.kind.Pinned {
		if was := valueAt(s.meta.Settings, key); was != "" && was != valueAt(given, key) {
			return refuse(key)
		}
	}
	return nil
}

// valueAt returns the JSON at a dotted key of some settings, or "" if they lack it.
func valueAt(settings json.RawMessage, key string) string {
	for name := range strings.SplitSeq(key, ".") {
		var section map[string]json.RawMessage
		_ = json.Unmarshal(settings, &section) // what is no section has no keys
		settings = section[name]
	}
	return string(settings)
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
		if core, err = scheduler.Restore(s.config.Config, slices.Values(s.journal.past)); err == nil {
			s.core = core
		}
	}
	s.fatal = err
}
