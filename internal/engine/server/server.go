// Package server is the HTTP API of a long-lived scheduler. The journal is its
// truth: a submission is a record, and all that the server knows of a job it
// learns from records once they are durable.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

const (
	// linger is how long a server that has lost its cluster stays to tell waiters
	// who were between two requests.
	linger = 2 * time.Second
	// rebuild is the remedy for a store that is damaged or missing.
	rebuild = "remove jobs.db and checkpoint.json, and the next start makes both again from the journal"
)

var errMissing = errors.New("it is missing")

// Server is the [engine.Service] behind the API.
type Server struct {
	settings configs.Run
	notice   func(string)
	listener *listener
	control  *engine.Control

	// mu guards index and taken. The loop takes it too, so no call is made under it.
	mu    sync.Mutex
	index *index
	// taken has the digests of the jobs that the core has and the journal has not yet.
	taken map[string]string

	// over is closed when the run has ended. lost is why, unless that was on request.
	over chan struct{}
	lost error
}

// New returns a server for one call of [Server.Run].
func New(settings configs.Run) *Server {
	return &Server{settings: settings, taken: map[string]string{}, over: make(chan struct{})}
}

// Run is [engine.Run], with the API served for as long as it lasts. options.Notice is required.
func (s *Server) Run(ctx context.Context, options engine.Options) (*logs.Run, error) {
	s.notice = options.Notice
	var err error
	if s.listener, err = newListener(s.settings, s.notice); err != nil {
		return nil, err
	}
	options.Service = s
	run, err := engine.Run(ctx, s.settings, options)
	if !errors.Is(err, engine.ErrDetached) && !errors.Is(err, fault.ErrInterrupted) {
		s.lost = err
	}
	close(s.over)
	if s.lost != nil && s.listener.opened() {
		time.Sleep(linger)
	}
	s.listener.close()
	if s.index != nil {
		s.index.close()
	}
	return run, err
}

// Open implements [engine.Service].
func (s *Server) Open(control *engine.Control, _ *scheduler.Core, past []scheduler.Record) error {
	meta, err := logs.ReadMeta(control.Dir)
	if err != nil {
		return err
	}
	if s.index, err = openIndex(control.Dir, meta.Start); err != nil {
		return err
	}
	// A checkpoint starts with its totals, and the store is never behind it.
	if len(past) > 0 && past[0].Kind == scheduler.KindTotals && past[0].Task > max(s.index.Next, 1) {
		return fmt.Errorf("%s: %s is missing, or older than the checkpoint; %s", control.Dir, storeFile, rebuild)
	}
	s.control = control
	for i := range past {
		s.index.note(&past[i])
	}
	if changes := s.index.Changes; changes.Policy != "" || changes.Capper != "" || len(changes.Budgets) > 0 {
		if err := control.Apply(changes, "as set before the restart", true); err != nil {
			return fmt.Errorf("what 'rheostat set' changed cannot be restored: %w", err)
		}
		s.notice("what 'rheostat set' changed is still in force, over the run file and flags")
	}
	return s.listener.open(control.Dir, s.handler())
}

// Journalled implements [engine.Service].
func (s *Server) Journalled(records []scheduler.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range records {
		r := &records[i]
		s.index.note(r)
		if r.Reason == setOnRequest {
			s.notice(describeChange(r))
		}
	}
	// Every record that the core has made is durable by now.
	clear(s.taken)
}

func describeChange(r *scheduler.Record) string {
	if r.Kind != scheduler.KindBudget {
		return fmt.Sprintf("the %s is set to %s", r.Kind, r.Name)
	}
	subject := "the budget of " + cmp.Or(r.Name, "the cluster")
	if r.Watts == 0 {
		return subject + " is lifted"
	}
	return subject + " is set to " + r.Watts.String()
}

// Checkpoint implements [engine.Service].
func (s *Server) Checkpoint() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index.save()
}
