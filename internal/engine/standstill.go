package engine

import (
	"errors"

	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// idleLimit is how long tasks may wait on an idle platform with nothing planned. It
// outlasts the core's longest filter.
const idleLimit = 3 * 3600

// standstill finds a run whose waiting tasks will never start, as when a quota or a
// whitelist keeps them from the only nodes that would do.
type standstill struct {
	// planned is the last time at which the settings change what may start. Until
	// then a run may idle for as long as it likes.
	planned units.Seconds
	// giveUpAt is 0 while something goes on.
	giveUpAt units.Seconds
}

func newStandstill(budgets []scheduler.Budget) (s standstill) {
	for _, b := range budgets {
		if len(b.Steps) > 0 {
			s.planned = max(s.planned, b.Steps[len(b.Steps)-1].At)
		}
	}
	return s
}

// reached is asked at each turn. Tasks that are not due yet count as something going on.
func (s *standstill) reached(now units.Seconds, counts scheduler.Counts, activity platform.Activity) bool {
	switch {
	case activity == platform.Halted && counts.Open() > 0:
		return true
	case activity == platform.Active || counts.Waiting == 0 || counts.Running+counts.Future+counts.Held > 0:
		s.giveUpAt = 0
		return false
	case s.giveUpAt == 0:
		s.giveUpAt = max(now, s.planned) + idleLimit
	}
	return now >= s.giveUpAt
}

// giveUp ends a run that is at a standstill.
func (s *session) giveUp(now units.Seconds) {
	if s.core.Stopped() != "" {
		s.fatal = errors.New("the simulation ended with tasks on nodes that are out of reach")
	}
	for wait := range s.core.Waits(nil) {
		s.warn("the simulation is at a standstill; %s waits: %s", wait.Spec.Name, wait.Reason)
		break
	}
	s.core.Stop(now, scheduler.Aborted, "nothing would ever let it start")
}
