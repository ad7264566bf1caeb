// Package server is the HTTP API of a long-lived scheduler. The journal is its
// truth: a submission is a record, and all that the server knows of a job it
// learns from records once they are durable.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// linger is how long a server that has lost its cluster stays to tell waiters who
// were between two requests.
const linger = 2 * time.Second

// Server is the [engine.Service] behind the API.
type Server struct {
	Settings configs.Run
	// start is this one, and last the one before.
	start, last Start
	saved       bool
	notice      func(string)
	// listener is nil for a server that only clears up.
	listener *listener
	control  *engine.Control
	// governor is nil for a server that takes jobs.
	governor *governor

	// mu guards index, power and taken. The loop takes it too, so no call is made under it.
	mu sync.Mutex
	// index is nil if a server that only clears up cannot open it.
	index *index
	power *power
	// taken has the digests of the jobs that the core has and the journal has not yet.
	taken map[string]string

	// over is closed when the run has ended. lost is why, unless that was on request.
	over chan struct{}
	lost error
}

// New returns a server for one call of [Server.Run]. start has this start's file and
// flags, and last is zero at the first.
func New(settings configs.Run, start, last Start) *Server {
	return &Server{Settings: settings, start: start, last: last, power: newPower(), taken: map[string]string{}, over: make(chan struct{})}
}

// Run is [engine.Run], with the API served for as long as it lasts. options.Notice is required.
func (s *Server) Run(ctx context.Context, options engine.Options) (*logs.Run, error) {
	s.notice = options.Notice
	if !options.Stop {
		var err error
		if s.listener, err = newListener(s.Settings, s.notice); err != nil {
			return nil, err
		}
	}
	if options.Service = s; s.governor != nil {
		options.Governor = s.governor
	}
	run, err := engine.Run(ctx, s.Settings, options)
	if !errors.Is(err, engine.ErrDetached) && !errors.Is(err, fault.ErrInterrupted) {
		s.lost = err
	}
	close(s.over)
	if s.listener != nil {
		if s.lost != nil && s.listener.opened() {
			time.Sleep(linger)
		}
		s.listener.close()
	}
	if s.index != nil {
		s.index.close()
	}
	return run, err
}

// Open implements [engine.Service].
func (s *Server) Open(control *engine.Control, past []scheduler.Record) (err error) {
	s.control = control
	for i := range past {
		s.power.note(&past[i])
	}
	s.start.Budgets = digestBudgets(s.Settings, control.Start)
	if s.start.Settings, err = json.Marshal(s.Settings); err == nil {
		s.index, err = openIndex(control.Dir, control.Start, past, s.notice)
	}
	if err == nil {
		err = s.restoreChanges()
	}
	switch {
	case s.listener == nil && err != nil:
		s.notice(err.Error() + "; clearing up regardless")
		return nil
	case s.listener == nil || err != nil:
		return err
	}
	if s.governor != nil {
		s.governor.open()
	}
	return s.listener.open(control.Dir, s.handler())
}

// Sampled implements [engine.Service].
func (s *Server) Sampled(sample scheduler.Sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.power.add(sample)
}

// Journalled implements [engine.Service].
func (s *Server) Journalled(records []scheduler.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return
	}
	for i := range records {
		r := &records[i]
		s.index.note(r)
		s.power.note(r)
		if _, lasts := engine.OriginOf(r); lasts {
			s.notice(describeChange(r))
		}
	}
	// Every record that the core has made is durable by now.
	clear(s.taken)
	// So is the end of each change that this start superseded. Until the start is saved,
	// as on a full disk, the next one takes its settings for new.
	if !s.saved && s.listener != nil {
		s.saved = s.start.save(s.control.Dir) == nil
	}
}

// Checkpoint implements [engine.Service].
func (s *Server) Checkpoint() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return errors.New(storeFile + " is not open")
	}
	return withRemedy(s.index.save())
}
