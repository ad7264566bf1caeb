package engine

import (
	"testing"

	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func TestStandstill(t *testing.T) {
	const hour, day = 3600, 24 * 3600
	waiting := scheduler.Counts{Waiting: 1}
	for name, c := range map[string]struct {
		counts   scheduler.Counts
		activity platform.Activity
		lastStep units.Seconds
		want     units.Seconds
	}{
		"nothing to wait for":   {waiting, platform.Idle, 0, idleLimit},
		"a budget step to come": {waiting, platform.Idle, 2 * day, 2*day + idleLimit},
		"work that is not due":  {scheduler.Counts{Waiting: 1, Future: 1}, platform.Idle, 0, units.Never},
		"a real cluster":        {waiting, platform.Active, 0, units.Never},
		"time has ended":        {scheduler.Counts{Running: 1}, platform.Halted, 2 * day, 0},
		"no task is left":       {scheduler.Counts{Finished: 1}, platform.Halted, 0, units.Never},
	} {
		s, got := newStandstill([]scheduler.Budget{{Steps: []scheduler.BudgetStep{{At: c.lastStep}}}}), units.Never
		for now := units.Seconds(0); now < 7*day && got == units.Never; now += hour {
			if s.reached(now, c.counts, c.activity) {
				got = now
			}
		}
		if got != c.want {
			t.Errorf("%s: it gives up at %v, want %v", name, got, c.want)
		}
	}
}
