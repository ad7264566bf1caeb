package schedulers

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// shipped is what the switching file that comes with Elektron says.
var shipped = map[string]float64{"max-min": 0.416, "max-greedymins": 6.667, "bin-packing": 10}

func mustSwitch(t *testing.T, config Switching) scheduler.Policy {
	policy, err := NewSwitching(config)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func switches(rig *coretest.Rig) (found []string) {
	for _, r := range rig.Records(scheduler.KindPolicy) {
		found = append(found, fmt.Sprint(r.Name, " ", r.Count))
	}
	return found
}

func TestTaskDistPicksTheNearestRatio(t *testing.T) {
	byClass := func(t workload.Task, watts ...units.Watts) workload.Task {
		t.ClassToWatts = map[string]units.Watts{}
		for i, w := range watts {
			t.ClassToWatts[classes[i]] = w
		}
		return t
	}
	for _, c := range []struct {
		tasks []workload.Task
		want  string
	}{
		{[]workload.Task{task("l", 1, 10, 6), task("h", 1, 90, 2)}, "max-min 8"},
		{[]workload.Task{task("h", 1, 90, 2), task("l", 1, 10, 5), task("m", 1, 14, 3)}, "max-greedymins 10"},
		{[]workload.Task{task("l", 1, 10, 9), task("h", 1, 90, 1)}, "bin-packing 10"},
		// Only the instances that fit the cluster's 12 cores count.
		{[]workload.Task{task("h", 1, 90, 3), task("l", 1, 10, 90)}, "max-min 12"},
		// Class watts count, and here they say that "l" is the heavy one.
		{[]workload.Task{byClass(task("l", 1, 10, 9), 80, 90), byClass(task("h", 1, 90, 1), 10, 12)}, "max-min 10"},
		{[]workload.Task{task("alone", 1, 10, 3)}, "bin-packing 3"},
		{[]workload.Task{task("a", 1, 10, 1), task("same", 1, 10, 3)}, "bin-packing 4"},
		{[]workload.Task{byClass(task("a", 1, 10, 1), 1, 2), task("unequal", 1, 90, 3)}, "bin-packing 4"},
	} {
		rig := coretest.New(t, scheduler.Config{Policy: mustSwitch(t, Switching{TaskDist: shipped})}, node("n", 12, 9999))
		rig.Add(c.tasks...)
		if rig.Round(); !slices.Equal(switches(rig), []string{c.want}) {
			t.Errorf("%v: got %v, want %s", c.tasks, switches(rig), c.want)
		}
	}
}

func TestRoundRobinsKeepToTheirWindow(t *testing.T) {
	for _, c := range []struct {
		criteria, first string
		want            []string
	}{
		{"round-robin", "", []string{"max-min 3", "max-greedymins 3", "bin-packing 3", "max-min 3"}},
		{"rev-round-robin", "", []string{"bin-packing 3", "max-greedymins 3", "max-min 3", "bin-packing 3"}},
		{"round-robin", "bin-pack", []string{"bin-packing 3", "max-min 3", "max-greedymins 3", "bin-packing 3"}},
	} {
		policy := mustSwitch(t, Switching{TaskDist: shipped, Criteria: c.criteria, First: c.first, Window: 3})
		rig := coretest.New(t, scheduler.Config{Policy: policy}, node("a", 99, 999), node("b", 99, 999))
		rig.Add(task("t", 1, 1, 12))
		for range 4 {
			if launched := len(rig.Round()); launched != 3 {
				t.Errorf("%s: a window of 3 launched %d", c.criteria, launched)
			}
		}
		if got := switches(rig); !slices.Equal(got, c.want) {
			t.Errorf("%s from %q: got %v, want %v", c.criteria, c.first, got, c.want)
		}
	}
}

func TestBadSwitchingIsRefused(t *testing.T) {
	for _, config := range []Switching{
		{},
		{TaskDist: map[string]float64{"no-such": 1}},
		{TaskDist: shipped, Criteria: "coin"},
		{TaskDist: shipped, Criteria: "round-robin", First: "first-fit"},
	} {
		if _, err := NewSwitching(config); err == nil {
			t.Errorf("%+v is accepted", config)
		}
	}
}
