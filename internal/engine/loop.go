package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// heartbeat is the longest that the loop sleeps on a real cluster.
	heartbeat = 0.25
	// killLimit is how long a stopped run waits to hear that its tasks have ended.
	killLimit = 30
	// stillLimit is how long tasks may wait in a simulation in which nothing else is
	// left to happen. It outlasts the core's longest filter.
	stillLimit = 3 * 3600
)

// loop runs the core until the run is over, and returns what cut it short, if anything.
func (s *session) loop(ctx context.Context) error {
	defer context.AfterFunc(ctx, s.world.nudge)()
	var outcome error
	if s.options.Stop {
		s.core.Stop(s.world.now(), "stopped by the user")
	}
	if s.options.Service == nil && s.core.Counts().Open() == 0 {
		s.core.ReleaseCaps() // It is resumed only to clear up.
	}
	deadline := units.Never
	for wake := units.Seconds(0); ; {
		now := s.receive(wake)
		if outcome == nil && ctx.Err() != nil {
			outcome = fault.ErrInterrupted
			s.core.Stop(now, "interrupted")
		}
		s.stopIfStuck(now)
		wake = s.act(now)
		s.report(now)

		open, stopped := s.core.Counts().Open(), s.core.Stopped() != ""
		if stopped && s.settings.Master != onSim {
			deadline = min(deadline, now+killLimit)
		}
		select {
		case <-s.options.Detach:
			return ErrDetached
		default:
		}
		switch {
		case s.watch.fatal != nil:
			return &brokenError{s.watch.fatal}
		case s.journal.err != nil && (s.exhausted(now) || stopped && open == 0):
			return &brokenError{s.journal.err}
		case open == 0 && s.journal.err == nil && (stopped || s.options.Service == nil):
			return outcome
		case now >= deadline:
			return errors.Join(outcome, fmt.Errorf("%d tasks were not seen to end", open))
		}
	}
}

// brokenError is a run that cannot go on in this process, though its tasks may.
type brokenError struct{ error }

func (e *brokenError) Unwrap() error { return e.error }

// receive waits for events, tells the core, and returns the time.
func (s *session) receive(wake units.Seconds) units.Seconds {
	if s.settings.Master != onSim {
		wake = min(wake, s.world.now()+heartbeat)
	}
	events := s.world.wait(wake)
	now := s.world.now()
	s.journal.events = events
	for _, event := range events {
		if e, ok := event.(scheduler.Fatal); ok {
			s.watch.fatal = e.Err
		}
		s.logSample(event)
		s.core.Handle(now, event)
	}
	return now
}

// logSample logs a real sample. The simulator logs true power itself.
func (s *session) logSample(event scheduler.Event) {
	if s.meta.Master == onSim {
		return
	}
	if sample, ok := event.(scheduler.Sample); ok {
		s.log.Sample(sample)
	}
}

// act has the core decide, journals that and carries it out. It returns when the
// core next wants a turn.
func (s *session) act(now units.Seconds) units.Seconds {
	calls := s.control.run(now)
	orders := s.core.Decide(now)
	wake := orders.Wake
	undone := s.commit(now, orders)
	s.world.do(orders)
	s.announce(orders.Records)
	s.serve(orders.Records, calls)
	for _, event := range undone {
		s.core.Handle(now, event)
	}
	return wake
}

// stopIfStuck ends a simulation in which the waiting tasks will never start, as
// when a quota or a whitelist keeps them from the only nodes that would do.
func (s *session) stopIfStuck(now units.Seconds) {
	w, simulated := s.world.(*simWorld)
	if !simulated {
		return
	}
	counts := s.core.Counts()
	if counts.Open() == 0 || !w.frozen && (counts.Running+counts.Future > 0 || !w.Still()) {
		w.stuckAt = 0
		return
	}
	if w.stuckAt == 0 {
		w.stuckAt = now + stillLimit
		for _, b := range s.config.Budgets {
			if len(b.Steps) > 0 {
				w.stuckAt = max(w.stuckAt, b.Steps[len(b.Steps)-1].At+stillLimit)
			}
		}
	}
	if !w.frozen && now < w.stuckAt {
		return
	}
	if s.core.Stopped() != "" {
		s.watch.fatal = errors.New("the simulation ended with tasks on nodes that are out of reach")
	}
	for wait := range s.core.Waits(nil) {
		s.warn("the simulation is at a standstill; %s waits: %s", wait.Spec.Name, wait.Reason)
		break
	}
	s.core.Stop(now, "nothing would ever let it start")
}
