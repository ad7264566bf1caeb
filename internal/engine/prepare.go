package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/plumbing/version"
	"github.com/rheostat-sched/rheostat/internal/study/influx"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

// prepare reads and checks all that it can without changing anything.
func (s *session) prepare(ctx context.Context) (err error) {
	settings, options, kind := s.settings, s.options, s.kind
	s.journal = &journal{notice: options.Notice, background: kind.Simulated}
	s.reporter = &reporter{options: options, simulated: kind.Simulated, rehearsal: settings.DryRun}
	run := platform.Run{Settings: settings, GPUs: options.gpus, Governor: options.Governor, Notice: options.Notice, Power: s.journal.power, Restart: s.restart, Budgeted: s.budgeted}
	if options.Service != nil {
		run.Power = func(row scheduler.Sample) {
			s.journal.power(row)
			options.Service.Sampled(row)
		}
	}
	open := s.openNew
	if settings.Resume != "" {
		open = s.openResumed
	}
	run.Nodes, err = settings.NodeSelector()
	if err == nil && settings.Influx.URL != "" {
		s.journal.influx, err = influx.New(settings.Influx)
	}
	if err != nil {
		return fault.Input(err)
	}
	if options.Settle > 0 && !kind.Simulated {
		if err := awaitSteadyPower(ctx, kind, run, options.Settle); err != nil {
			return err
		}
	}
	if err = fault.Input(open(&run)); err == nil {
		err = s.preflight(ctx, run.Scenario.Tasks)
	}
	if err != nil && ctx.Err() != nil {
		return fault.ErrInterrupted
	}
	return err
}

func (s *session) openNew(run *platform.Run) error {
	settings := s.settings
	if s.kind.Simulated && s.options.Service != nil {
		return errors.New("the simulator cannot serve; name a real cluster with --master")
	}
	// Names are checked before a large workload is read.
	if _, err := coreConfig(settings, time.Now()); err != nil {
		return err
	}
	in, err := readInputs(settings, s.kind.Traits, s.options)
	if err != nil {
		return err
	}
	if s.kind.Check != nil {
		if err := s.kind.Check(in.Tasks); err != nil {
			return fmt.Errorf("%s: %w", settings.Workload, err)
		}
	}
	for _, note := range in.Notes {
		s.options.Notice(note)
	}
	start := time.Now()
	s.meta = logs.Meta{
		ID: start.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6]), Start: start.UTC(),
		Version: version.String(), Master: s.kind.Name, Seed: settings.Seed, WorkloadHash: in.Hash, InputsHash: inputsHash(settings, s.kind.Simulated),
		LongLived: s.options.Service != nil, TraceStart: in.Start.UTC(), Notes: in.Notes,
		Governs: s.options.Governor != nil, DryRun: settings.DryRun,
	}
	if s.dir, err = filepath.Abs(cmp.Or(settings.Out, filepath.Join("runs", s.meta.ID))); err != nil {
		return err
	}
	if err := logs.CheckUnused(s.dir); err != nil && (!settings.DryRun || s.options.Governor != nil) {
		return err
	}
	if s.meta.Settings, err = json.Marshal(settings); err != nil {
		return err
	}
	if err := s.configure(); err != nil {
		return err
	}
	s.noteMissedBudgets(in.Workload)
	s.meta.Sleeps = s.config.Sleep != (scheduler.Sleep{}) || s.meta.Governs
	run.Scenario, run.GPUs = in, run.GPUs || needsGPUs(in.Tasks)
	if err := s.openPlatform(*run); err != nil {
		return err
	}
	s.core = scheduler.New(s.config.Config)
	if here, err := os.Getwd(); err == nil && !s.kind.Simulated {
		for i := range in.Tasks {
			in.Tasks[i].SubmitDir = here
		}
	}
	s.core.Submit(0, in.Tasks, "")
	return s.readGrid(0)
}

// noteMissedBudgets tells the user of a schedule whose dates come after a trace's.
func (s *session) noteMissedBudgets(w workload.Workload) {
	for _, b := range s.config.Budgets {
		if !w.Start.IsZero() && !slices.ContainsFunc(w.Tasks, func(t workload.Task) bool { return t.Submit >= b.Steps[0].At }) {
			s.options.Notice("a budget's schedule begins after the trace's last job has arrived; check that it has the trace's dates")
			return
		}
	}
}

// openPlatform follows configure, and completes the core's settings.
func (s *session) openPlatform(run platform.Run) (err error) {
	run.ID, run.Caps = s.meta.ID, s.config.Capper != nil
	if s.platform, err = s.open(run); err == nil {
		s.config.Patience = s.platform.Outlook().Patience
	}
	return err
}

func (s *session) open(run platform.Run) (platform.Platform, error) {
	switch {
	case run.Governor == nil:
		return s.kind.Open(run)
	case s.kind.Govern == nil:
		return nil, errors.New("only a cluster that starts jobs by itself can be governed; give --master slurm")
	}
	return s.kind.Govern(run)
}

// configure makes the core's settings, with what a resumed run has learned, or else
// with the profiles that the settings name.
func (s *session) configure() (err error) {
	if s.config, err = coreConfig(s.settings, s.meta.Start.Local()); err != nil {
		return err
	}
	if start := s.meta.TraceStart; !start.IsZero() {
		if s.config.Budgets, err = s.settings.BudgetsFrom(start.Local()); err != nil {
			return err
		}
	}
	s.config.Follow = s.follow()
	s.config.Inventory, s.config.AllowUnmeasured = s.kind.Inventory, !s.kind.NeedsAgents(s.settings)
	if s.options.Governor != nil {
		// Others' jobs start on any node, measured or not.
		s.config.Governing, s.config.AllowUnmeasured, s.config.Sleep = &scheduler.Governing{Lead: s.settings.Slurm.Lead}, true, scheduler.Sleep{}
	}
	s.config.BudgetsMayRise = s.options.Service != nil
	if s.settings.Resume != "" {
		s.config.Profiles, err = ReadProfiles(filepath.Join(s.dir, profilesFile), "remove it, and the run learns afresh")
	}
	if err == nil && s.config.Profiles == nil {
		s.config.Profiles, err = ReadProfiles(s.settings.Profiles, "name one that a run wrote, or a new one")
	}
	return err
}

// preflight looks at the nodes, and refuses a run that they rule out.
func (s *session) preflight(ctx context.Context, tasks []workload.Task) error {
	events, err := s.platform.Survey(ctx)
	if err != nil {
		return err
	}
	meters := map[string]scheduler.Meter{}
	for _, event := range events {
		s.core.Handle(s.platform.Now(), event)
		if e, ok := event.(scheduler.Metered); ok {
			meters[e.Node] = e.Meter
			s.reporter.modelled = s.reporter.modelled || e.Source == scheduler.SourceModel
		}
	}
	if notice := scopeNotice(meters, len(s.config.Budgets) > 0); notice != "" {
		s.options.Notice(notice)
	}
	check, resumed := s.checker(meters), s.settings.Resume != ""
	if err := check.checkCapper(resumed); err != nil {
		return fault.Input(err)
	}
	check.checkSleep()
	s.config.capperName = check.config.capperName
	var changed json.RawMessage
	if resumed && !s.options.Stop && s.options.Service == nil {
		changed = s.changedSettings()
	}
	// A resume has tasks to look after, but a mistyped flag must not cost those that wait.
	if counts := s.core.Counts(); !resumed || changed != nil && counts.Open() > counts.Running {
		budgets := s.config.Budgets
		err = cmp.Or(check.checkBudgets(budgets), check.checkThresholds(budgets), check.checkClasses(tasks), check.checkTasks(s.platform.Now()))
	}
	if err == nil && changed != nil {
		s.journal.writer.ResumeWith(changed)
	}
	return fault.Input(err)
}
