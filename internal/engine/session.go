package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/engine/platforms"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// session is one process's part in a run. It sequences the core, the platform and
// the journal.
type session struct {
	settings configs.Run
	options  Options
	kind     platform.Kind
	meta     logs.Meta
	dir      string
	config   setup

	core     *scheduler.Core
	platform platform.Platform
	journal  *journal
	reporter *reporter
	grid     gridFiles
	// control is nil unless the run is long-lived.
	control *Control

	// carriedOn are the records that lift an interrupt, until they are journalled.
	carriedOn []scheduler.Record
	// fatal is why this process cannot go on with the run.
	fatal      error
	profilesAt time.Time
}

func newSession(settings configs.Run, options Options) (*session, error) {
	kind, err := platforms.For(settings.Master)
	if options.Notice == nil {
		options.Notice = func(string) {}
	}
	return &session{settings: settings, options: options, kind: kind}, err
}

func (s *session) run(ctx context.Context) (*logs.Run, error) {
	defer s.release()
	err := s.prepare(ctx)
	if err == nil {
		err = s.begin()
	}
	if err != nil && s.options.Stop {
		s.release()
		err = s.clearUpRegardless(ctx, err)
	}
	if err != nil {
		return nil, err
	}
	if err := s.platform.Start(ctx, s.dir, s.core.Live()); err != nil {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%w before the cluster was joined; %s", fault.ErrInterrupted, s.howToResume())
		}
		return nil, fmt.Errorf("%w\nOnce that is mended, %s", err, s.howToResume())
	}
	return s.finish(s.loop(ctx))
}

func (s *session) howToResume() string {
	if s.options.Stop {
		return "clear up with --resume " + s.dir + " --stop"
	}
	return "carry on with --resume " + s.dir + ", or add --stop to end the run"
}

// begin opens the journal, in a new directory unless the run is resumed.
func (s *session) begin() error {
	s.meta.Policy, s.meta.Capper = s.config.PolicyName, s.config.capperName
	first := s.core.Records()
	if s.carriedOn != nil {
		first, s.carriedOn = append(s.carriedOn, first...), nil
	}
	s.journal.keep = s.platform.Outlook().Restarts
	past, err := s.journal.open(s.dir, s.meta, first)
	if err != nil {
		return err
	}
	s.announce(first)
	if s.options.Service != nil {
		s.control = newControl(s, len(past))
		if err := s.options.Service.Open(s.control, past); err != nil {
			return err
		}
	}
	if s.options.Began != nil {
		s.options.Began(s.dir, s.platform.Abort)
	}
	return nil
}

// release gives up whatever a session that did not finish still holds.
func (s *session) release() {
	if s.platform != nil {
		_ = s.platform.Leave(context.Background(), true, false) // the error that led here is the one to report
	}
	s.control.end()
	s.journal.close()
}

func (s *session) announce(records []scheduler.Record) {
	s.reporter.announce(records, s.core.Stopped() != "")
}

func (s *session) warn(format string, args ...any) {
	s.core.Handle(s.platform.Now(), scheduler.Warning{Message: fmt.Sprintf(format, args...)})
}
