package engine

import (
	"context"
	"fmt"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/study/influx"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// session is one process's part in a run.
type session struct {
	settings configs.Run
	options  Options
	meta     logs.Meta
	dir      string

	// namedClasses are those in the workload's class_to_watts.
	namedClasses map[string]units.Watts

	config setup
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

// begin creates the run directory and joins the cluster.
func (s *session) begin(ctx context.Context) (err error) {
	first := s.core.Records()
	var later []scheduler.Record
	if s.writer == nil {
		s.meta.Policy, s.meta.Capper = s.config.PolicyName, s.config.capperName
		durable := first
		if s.meta.Master == onSim && s.influx == nil {
			durable, later = nil, first
		}
		if s.writer, err = logs.Create(s.dir, s.meta, durable); err != nil {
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
		s.log = newScribe(s.writer, later)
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
