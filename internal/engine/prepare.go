package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/fault"
	"github.com/rheostat-sched/rheostat/internal/version"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/logs/influx"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// session is one process's part in a run.
type session struct {
	settings configs.Run
	options  Options
	meta     logs.Meta
	dir      string

	config scheduler.Config
	core   *scheduler.Core
	world  world
	writer *logs.Writer
	// log is the writer, or a scribe in front of it.
	log    logger
	influx *influx.Client
	stream *influx.Stream
	// surveyed are the events from before there was a directory to log them in, and
	// replayed the records of earlier processes.
	surveyed []scheduler.Event
	replayed []scheduler.Record
	// remembers is set when replayed must follow the journal, for a simulated crash.
	remembers bool

	journal journalState
	control *Control
	watch   watch
}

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
	for _, note := range in.Notes {
		s.options.Notice(note)
	}
	start := time.Now()
	s.meta = logs.Meta{
		ID: start.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6]), Start: start.UTC(),
		Version: version.String(), Master: clusterKind(settings), Seed: settings.Seed, WorkloadHash: in.Hash,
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
	s.core = scheduler.New(s.config)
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
	for _, path := range profiles {
		if s.config.Profiles, err = readProfiles(path); err != nil || s.config.Profiles != nil {
			break
		}
	}
	return err
}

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
	if s.core, err = scheduler.Restore(s.config, slices.Values(s.replayed)); err != nil {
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
		if core, err = scheduler.Restore(s.config, slices.Values(s.replayed)); err == nil {
			s.core = core
		}
	}
	s.watch.fatal = err
}

// begin creates the run directory and joins the cluster.
func (s *session) begin(ctx context.Context) (err error) {
	first := s.core.Records()
	if s.writer == nil {
		s.meta.Policy, s.meta.Capper = s.config.PolicyName, s.config.CapperName
		if s.writer, err = logs.Create(s.dir, s.meta, first); err != nil {
			return fault.Input(err)
		}
	} else if err := s.writer.Append(first); err != nil {
		return err
	}
	s.announce(first)
	if s.options.Service != nil || s.influx != nil || s.remembers {
		s.replayed = append(s.replayed, first...)
	}
	if s.influx != nil {
		if warning := s.influx.Warning(); warning != "" {
			s.options.Notice(warning)
		}
		s.stream = s.influx.Stream(s.writer.Meta(), s.replayed, s.options.Notice)
		s.writer.Follow(s.stream)
	}
	if s.log = s.writer; s.meta.Master == onSim {
		s.log = newScribe(s.writer)
	}
	for _, event := range s.surveyed {
		s.logSample(event)
	}
	if s.options.Service != nil {
		s.control = newControl(s)
		if err := s.options.Service.Open(s.control, s.core, s.replayed); err != nil {
			return err
		}
	}
	if s.surveyed = nil; !s.remembers {
		s.replayed = nil
	}
	if s.options.Began != nil {
		s.options.Began(s.dir, s.world.abort)
	}
	if err := s.world.start(ctx, s.dir, s.core.Live()); err != nil {
		if ctx.Err() != nil {
			return fmt.Errorf("%w before the cluster was joined; carry on with --resume %s, or add --stop to end the run", fault.ErrInterrupted, s.dir)
		}
		return fmt.Errorf("%w\nOnce that is mended, carry on with --resume %s", err, s.dir)
	}
	return nil
}

// release gives up whatever a session that did not finish still holds.
func (s *session) release() {
	if w, ok := s.world.(*realWorld); ok {
		_ = w.leave(context.Background(), true, false) // the error that led here is the one to report
	}
	if s.control != nil {
		s.control.end()
	}
	s.dismissScribe()
	if s.writer != nil {
		_ = s.writer.Close()
	}
}
