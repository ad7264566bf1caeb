package scheduler_test

import (
	"strings"
	"testing"

	s "github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func TestATaskIsRefusedOnlyIfItFitsNoNode(t *testing.T) {
	rig := newRig(t, s.Config{Budgets: []s.Budget{{Steps: []s.BudgetStep{{Watts: 1}}}}}, node("small", 2, 100), node("large", 8, 100))
	want := func(cpu float64, watts units.Watts, reason string) {
		t.Helper()
		if w, refused := rig.Refuses(new(task("t", cpu, watts, 1))); refused != (reason != "") || refused && !strings.Contains(w.Reason, reason) {
			t.Errorf("%v cores and %v: refused is %v, with %q; want %q", cpu, watts, refused, w.Reason, reason)
		}
	}
	want(64, 1, "2 nodes lack cpu (needs 64, best has 8)")
	want(1, 500, "needs 500 W, best has 100 W")
	rig.Handle(0, s.NodeDown{Node: "large"})
	want(8, 100, "")
	rig.Handle(0, s.NodeDown{Node: "large", Gone: true})
	want(8, 100, "best has 2")
	rig.Handle(0, s.NodeDown{Node: "small", Gone: true})
	want(8, 100, "")
}

func TestAScheduleCanBeBroughtBack(t *testing.T) {
	steps := []s.BudgetStep{{Watts: 100}, {At: 10, Watts: 200}, {At: 20, Watts: 300}}
	rig := newRig(t, s.Config{Budgets: []s.Budget{{Steps: steps}}})
	rig.SetBudget(5, "", 50, "")
	rig.SetSchedule(15, "", steps, "")
	midway := rig.Budget("")
	if rig.Decide(20); midway != 200 || rig.Budget("") != 300 {
		t.Errorf("the budget is %v and then %v, want 200 W and 300 W", midway, rig.Budget(""))
	}
}
