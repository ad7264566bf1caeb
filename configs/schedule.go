package configs

import (
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Times of day repeat for ten years, or as far as [maxScheduleSteps] go, which
// is at least one.
const (
	maxScheduleDays = 3653
	maxTimesOfDay   = maxScheduleSteps / 366
)

// timeKind is a way to write a schedule's times. One file keeps to one.
type timeKind string

const (
	sinceStart timeKind = "time since the start"
	timeOfDay  timeKind = "time of day"
	dated      timeKind = "date"
)

// schedule is limits over time, before it is known when the run starts.
type schedule struct {
	kind timeKind
	zone *time.Location
	// steps rise. By the kind, they count from the start, from midnight or from 1970.
	steps []scheduler.BudgetStep
}

func unixTime(t time.Time) units.Seconds { return units.Seconds(t.UnixMilli()) / 1000 }

func dateOf(unix units.Seconds) time.Time { return time.UnixMilli(int64(units.ToMilli(unix))) }

// earliestDate returns the zero time if the schedules have no date.
func earliestDate(schedules []*schedule) (earliest time.Time) {
	for _, s := range schedules {
		if s.kind == dated && (earliest.IsZero() || s.steps[0].At < unixTime(earliest)) {
			earliest = dateOf(s.steps[0].At)
		}
	}
	return earliest
}

// midnight returns the start of a simulation that has no date, and stops the
// schedules' clocks from changing.
func midnight(schedules []*schedule) (start time.Time) {
	for _, s := range slices.Backward(schedules) {
		if s.kind == timeOfDay {
			start = time.Date(2026, 1, 1, 0, 0, 0, 0, s.zone)
			s.zone = time.FixedZone(start.Zone())
		}
	}
	return start
}

// from returns the steps of a run that starts then, less those that are
// overtaken by the start or at their own instant, and those that change nothing.
func (s *schedule) from(start time.Time) []scheduler.BudgetStep {
	all := s.steps
	if s.kind == timeOfDay {
		all = s.repeated(start)
	}
	var steps []scheduler.BudgetStep
	for _, step := range all {
		if s.kind != sinceStart {
			step.At = units.Seconds(units.ToMilli(max(step.At-unixTime(start), 0)).Float())
		}
		if len(steps) > 0 && steps[len(steps)-1].At == step.At {
			steps = steps[:len(steps)-1]
		}
		if len(steps) == 0 || steps[len(steps)-1].Watts != step.Watts {
			steps = append(steps, step)
		}
	}
	return steps
}

// repeated dates times of day by the calendar, from the day before the start,
// whose last one may still hold. After the last day the lowest limit holds.
func (s *schedule) repeated(start time.Time) []scheduler.BudgetStep {
	days := min(maxScheduleDays, maxScheduleSteps/len(s.steps))
	steps := make([]scheduler.BudgetStep, 0, (days+2)*len(s.steps))
	year, month, today := start.In(s.zone).Date()
	for day := today - 1; day <= today+days; day++ {
		midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		for _, step := range s.steps {
			at, _ := input.Date{Wall: midnight.Add(step.At.Duration())}.In(s.zone)
			steps = append(steps, scheduler.BudgetStep{At: unixTime(at), Watts: step.Watts})
		}
	}
	last := &steps[len(steps)-1]
	for _, step := range s.steps {
		if last.Watts == 0 || step.Watts > 0 && step.Watts < last.Watts {
			last.Watts = step.Watts
		}
	}
	return steps
}
