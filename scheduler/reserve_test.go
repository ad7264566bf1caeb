package scheduler_test

import (
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	s "github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// booker starts a task that fits, and notes the reservation of the oldest that is left.
type booker struct{ at units.Seconds }

func (b *booker) Place(v s.View) {
	v.Start(v.Backfill(s.Oldest))
	v.Reserve(v.First(s.Oldest))
	b.at = v.Reserved(v.First(s.Oldest))
}

func TestAReservationFollowsTheTasksAheadOfIt(t *testing.T) {
	policy := &booker{}
	rig := coretest.New(t, s.Config{Policy: policy}, coretest.Node("n", 4, 100))
	add := func(cpu float64, estimate, timeout units.Seconds) {
		rig.Add(workload.Task{Name: "t", CPU: cpu, RAM: 1, Watts: 1, Inst: 1, Estimate: estimate, Timeout: timeout})
	}
	// want holds a round at a time.
	want := func(now, reserved units.Seconds, why string) {
		t.Helper()
		rig.Now = now - 1
		rig.Void("n")
		if rig.Round(); policy.at != reserved {
			t.Errorf("%s, the reservation is at %v, want %v", why, policy.at, reserved)
		}
	}
	add(1, 100, 0)
	add(4, 10, 0)
	want(1, 101, "behind a task that is launched")
	rig.Now = 20
	rig.Send(rig.Update(1, s.Running))
	want(21, 120, "once that has started late")
	add(1, 200, 500)
	want(30, 230, "behind a longer one too")
	rig.Send(rig.Update(1, s.Finished))
	want(40, 230, "once the first has ended early")
	want(240, 246, "when the second has overrun a little")
	want(500, 530, "when it has only its time limit left")
}
