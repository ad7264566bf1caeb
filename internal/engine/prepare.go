package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/plumbing/version"
	"github.com/rheostat-sched/rheostat/internal/study/influx"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// prepare reads and checks all that it can without changing anything.
func prepare(ctx context.Context, settings configs.Run, options Options) (*session, error) {
	if options.Notice == nil {
		options.Notice = func(string) {}
	}
	s := &session{settings: settings, options: options}
	open := s.openNew
	if settings.Resume != "" {
		open = s.openResumed
	}
	nodes, err := settings.NodeSelector()
	if err == nil && settings.Influx.URL != "" {
		s.influx, err = influx.New(settings.Influx)
	}
	if err != nil {
		return nil, fault.Input(err)
	}
	if options.Settle > 0 && settings.Master != onSim {
		if err := awaitSteadyPower(ctx, settings, nodes, options.Settle); err != nil {
			return nil, err
		}
	}
	if err = fault.Input(open(nodes)); err == nil {
		err = s.preflight(ctx)
	}
	if err != nil {
		s.release()
		if ctx.Err() != nil {
			err = fault.ErrInterrupted
		}
		return nil, err
	}
	return s, nil
}

func (s *session) openNew(nodes func(scheduler.NodeInfo) bool) error {
	settings := s.settings
	// Names are checked before a large workload is read.
	if _, err := coreConfig(settings, time.Now()); err != nil {
		return err
	}
	in, err := readInputs(settings, s.options)
	if err != nil {
		return err
	}
	if settings.Master == onLocal {
		if err := local.Check(in.Tasks); err != nil {
			return fmt.Errorf("%s: %w", settings.Workload, err)
		}
	}
	s.namedClasses = map[string]units.Watts{}
	for i := range in.Tasks {
		maps.Copy(s.namedClasses, in.Tasks[i].ClassToWatts)
	}
	for _, note := range in.Notes {
		s.options.Notice(note)
	}
	start := time.Now()
	s.meta = logs.Meta{
		ID: start.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6]), Start: start.UTC(),
		Version: version.String(), Master: clusterKind(settings), Seed: settings.Seed, WorkloadHash: in.Hash, InputsHash: inputsHash(settings),
		LongLived: s.options.Service != nil,
	}
	if s.dir, err = filepath.Abs(cmp.Or(settings.Out, filepath.Join("runs", s.meta.ID))); err != nil {
		return err
	}
	if s.meta.Settings, err = json.Marshal(settings); err != nil {
		return err
	}
	if err := s.configure(settings.Profiles); err != nil {
		return err
	}
	if settings.Master == onSim {
		if s.options.Service != nil {
			return errors.New("the simulator cannot serve; use local or a Mesos master")
		}
		s.world = newSimWorld(s, in, nodes)
	} else if s.world, err = newRealWorld(settings, s.meta.ID, 0, nodes, needsGPUs(in.Tasks)); err != nil {
		return err
	}
	s.core = scheduler.New(s.config.Config)
	s.core.Submit(0, in.Tasks, "")
	return nil
}

// configure makes the core's settings, with the profiles of the first file that exists.
func (s *session) configure(profiles ...string) (err error) {
	if s.config, err = coreConfig(s.settings, s.meta.Start.Local()); err != nil {
		return err
	}
	if s.settings.Master == onLocal {
		s.config.Patience = 0 // no node will join
	}
	s.config.BudgetsMayRise = s.options.Service != nil
	for _, path := range profiles {
		if s.config.Profiles, err = readProfiles(path); err != nil || s.config.Profiles != nil {
			break
		}
	}
	return err
}
