package fleet

import (
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
)

func TestBlankJoulesAreBlamedOnTheirTrueCause(t *testing.T) {
	t.Parallel()
	h, r := newHost(t), newRig(t, "run")
	r.open(nil, nodeAt("n", h.settings.Listen))
	inOutage, unmatched := scheduler.AttemptID{Task: 1, Try: 1}, scheduler.AttemptID{Task: 2, Try: 1}
	h.stop()
	eventtest.Await(r, func(scheduler.Silent) bool { return true })
	if r.Ended(inOutage, "n", r.run.Now()); r.EnergyDue(inOutage, "n") {
		t.Error("energy is expected of an agent that is down")
	}
	h.start()
	restarted := r.run.Now()
	eventtest.Await(r, func(s scheduler.Sample) bool { return s.Start > restarted })
	r.Ended(unmatched, "n", r.run.Now())
	r.node("n").energy.settle()
	for task, cause := range map[string]string{"task 1 ": "was down when it ended", "task 2 ": "never saw its processes"} {
		if w := eventtest.Await(r, func(w scheduler.Warning) bool { return strings.Contains(w.Message, task) }); !strings.Contains(w.Message, cause) {
			t.Errorf("%q does not say %q", w.Message, cause)
		}
	}
}

func TestEnergyIsPostedOnceItIsNoLongerDue(t *testing.T) {
	t.Parallel()
	h, r := newHost(t), newRig(t, "run")
	r.open(nil, nodeAt("n", h.settings.Listen))
	attempt := scheduler.AttemptID{Task: 1, Try: 1}
	if r.Ended(attempt, "n", r.run.Now()); !r.EnergyDue(attempt, "n") {
		t.Fatal("no energy is expected of an attempt that has just ended")
	}
	task(t, r.run.Key(attempt), h.TaskStarted, h.TaskExited)
	testenv.Await(t, "the energy", func() bool { return !r.EnergyDue(attempt, "n") })
	if spent := eventtest.All[scheduler.Spent](r); len(spent) != 1 {
		t.Errorf("posted %+v", spent)
	}
}

func TestEnergyPostedBeforeALateEndIsNotAwaitedAgain(t *testing.T) {
	t.Parallel()
	h, r := newHost(t), newRig(t, "run")
	r.open(nil, nodeAt("n", h.settings.Listen))
	attempt := scheduler.AttemptID{Task: 1, Try: 1}
	task(t, r.run.Key(attempt), h.TaskStarted, h.TaskExited)
	testenv.Await(t, "the energy", func() bool {
		r.node("n").energy.settle()
		return len(eventtest.All[scheduler.Spent](r)) > 0
	})
	if r.Ended(attempt, "n", r.run.Now()); r.node("n").energy.awaited() {
		t.Error("its energy is awaited a second time, and will be called blank")
	}
}
