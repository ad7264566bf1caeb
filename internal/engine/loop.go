package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// killLimit is how long a stopped run waits to hear that its tasks have ended.
const killLimit = 30

// loop runs the core until the run is over, and returns what cut it short, if anything.
func (s *session) loop(ctx context.Context) error {
	defer context.AfterFunc(ctx, s.platform.Notify)()
	defer s.watchGrid(ctx)()
	var outcome error
	if s.options.Stop {
		s.core.Stop(s.platform.Now(), scheduler.Cancelled, "stopped by the user")
	}
	if s.options.Service == nil && s.core.Counts().Open() == 0 {
		s.core.ReleaseCaps() // It is resumed only to clear up.
	}
	deadline, standstill := units.Never, newStandstill(s.config.Budgets)
	for wake := units.Seconds(0); ; {
		now, events := s.receive(wake)
		if outcome == nil && ctx.Err() != nil {
			outcome = fault.ErrInterrupted
			s.core.Stop(now, scheduler.Interrupted, "interrupted")
		}
		if standstill.reached(now, s.core.Counts(), s.platform.Activity()) {
			s.giveUp(now)
		}
		wake = s.act(now, events)
		s.reporter.progress(now, s.core)
		s.keepProfiles()

		open, stopped := s.core.Counts().Open(), s.core.Stopped() != ""
		if stopped && !s.kind.Simulated {
			deadline = min(deadline, now+killLimit)
		}
		select {
		case <-s.options.Detach:
			return ErrDetached
		default:
		}
		switch {
		case s.fatal != nil:
			return &brokenError{s.fatal}
		case s.journal.err != nil && (s.options.Service == nil && s.journal.hopeless(now, s.core.Live()) || stopped && open == 0):
			return &brokenError{s.journal.err}
		case open == 0 && s.journal.err == nil && (stopped || s.options.Service == nil):
			return outcome
		case now >= deadline:
			return errors.Join(outcome, fmt.Errorf("%d tasks were not seen to end; once their nodes are back, clear up with --resume %s --stop", open, s.dir))
		}
	}
}

// brokenError is a run that cannot go on in this process, though its tasks may.
type brokenError struct{ error }

func (e *brokenError) Unwrap() error { return e.error }

// receive waits for events, tells the core, and returns them with the time.
func (s *session) receive(wake units.Seconds) (units.Seconds, []scheduler.Event) {
	events := s.platform.Wait(wake)
	now := s.platform.Now()
	for _, event := range events {
		if e, ok := event.(scheduler.Fatal); ok {
			s.fatal = e.Err
		}
		s.core.Handle(now, event)
	}
	return now, events
}

// act has the core decide, journals that and carries it out. It returns when the
// core next wants a turn.
func (s *session) act(now units.Seconds, events []scheduler.Event) units.Seconds {
	s.rereadGrid(now)
	calls := s.control.run(now)
	orders := s.core.Decide(now)
	wake := orders.Wake
	undone := s.commit(now, events, orders)
	s.platform.Do(orders)
	s.announce(orders.Records)
	s.serve(orders.Records, calls)
	for _, event := range undone {
		s.core.Handle(now, event)
	}
	return wake
}

// commit makes the orders' records durable. If it cannot, it holds back what must
// wait for that, and returns the events that tell the core so.
func (s *session) commit(now units.Seconds, events []scheduler.Event, orders *scheduler.Orders) []scheduler.Event {
	err := s.journal.write(orders.Records)
	switch failing := s.journal.err != nil; {
	case err == nil && failing:
		s.options.Notice("the journal can be written again, and launches resume")
		s.core.Pause(false)
		s.journal.end(orders)
	case err != nil && s.kind.Simulated:
		s.fatal = err
	case err != nil && !failing:
		s.options.Notice(err.Error() + "; nothing more is launched until then")
		s.core.Pause(true)
	}
	if err == nil {
		return nil
	}
	return s.journal.holdBack(now, err, events, orders)
}
