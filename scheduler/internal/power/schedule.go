package power

import (
	"cmp"

	"github.com/rheostat-sched/rheostat/units"
)

// unlimited stands for the limit of a budget that is lifted.
const unlimited units.Watts = 1e12

// Step is a limit that holds from At until the next step. Watts of 0 lift it.
type Step struct {
	At    units.Seconds
	Watts units.Watts
}

func (s Step) allowed() units.Watts { return cmp.Or(s.Watts, unlimited) }

// schedule is the steps of a budget that are still to come. It looks ahead without a
// walk over all of them.
type schedule []scheduled

type scheduled struct {
	Step
	// lower is how many steps on the next lower one is, or 0 if none is.
	lower int
	// lowest and highest are of this step and all later ones.
	lowest  Step
	highest units.Watts
}

func newSchedule(steps []Step) schedule {
	s := make(schedule, len(steps))
	for i := len(s) - 1; i >= 0; i-- {
		here := &s[i]
		here.Step, here.lowest, here.highest = steps[i], steps[i], steps[i].allowed()
		if i+1 == len(s) {
			continue
		}
		here.highest = max(here.highest, s[i+1].highest)
		if s[i+1].lowest.allowed() < here.allowed() {
			here.lowest = s[i+1].lowest
			for here.lower = 1; s[i+here.lower].allowed() >= here.allowed(); {
				here.lower += s[i+here.lower].lower
			}
		}
	}
	return s
}

func (s schedule) pending() bool { return len(s) > 0 }

// lowestUntil returns the lowest of a limit in force and the steps before a time.
func (s schedule) lowestUntil(lowest Step, end units.Seconds) Step {
	for i := 0; i < len(s) && s[i].At < end && s[i].lowest.allowed() < lowest.allowed(); i += s[i].lower {
		if s[i].lowest.At < end {
			return s[i].lowest
		}
		if s[i].allowed() < lowest.allowed() {
			lowest = s[i].Step
		}
	}
	return lowest
}
