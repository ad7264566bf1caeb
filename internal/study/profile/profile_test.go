package profile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

func TestPlanProbesEachKindOnceOnEachClassThatHoldsIt(t *testing.T) {
	node := func(name, class string, cpu float64) scheduler.NodeInfo {
		info := coretest.Node(name, cpu, 0)
		info.Class = class
		return info
	}
	nodes := []scheduler.NodeInfo{node("b1", "B", 8), node("a1", "A", 2), node("a2", "A", 8), node("plain", "", 2)}
	tasks := []workload.Task{{Name: "x", CPU: 1}, {Name: "x", CPU: 1}, {Name: "x", CPU: 4}, {Name: "y", CPU: 1, Class: "B"}, {Name: "huge", CPU: 9}}

	batches, unplaced := plan(tasks, nodes)
	var runs []string
	for _, b := range batches {
		runs = append(runs, fmt.Sprint(b[0].row, b.nodeNames()))
	}
	if want := []string{"0 [plain]", "0 [a1 b1]", "2 [a2 b1]", "3 [b1]"}; !slices.Equal(runs, want) {
		t.Errorf("the runs are %q, want %q", runs, want)
	}
	if len(unplaced) != 1 || unplaced[0].Name != "huge" || unplaced[0].Err == nil {
		t.Errorf("unplaced are %+v", unplaced)
	}
}

// The node idles at 40 W, and draws 100 W and then 140 W for 5 s each under the attempt.
func TestAFigureIsTheMeanAboveIdle(t *testing.T) {
	for name, c := range map[string]struct {
		change         func(*logs.Attempt, []logs.Row)
		watts          units.Watts
		doubt, refusal string
	}{
		"by the node's meter": {change: func(*logs.Attempt, []logs.Row) {}, watts: 80},
		"by its own joules":   {change: func(a *logs.Attempt, _ []logs.Row) { a.Joules = new(units.Joules(700)) }, watts: 70},
		"beside other work":   {change: func(a *logs.Attempt, _ []logs.Row) { a.Joules = new(units.Joules(200)) }, watts: 20, doubt: "stop other work"},
		"to its time limit":   {change: func(a *logs.Attempt, _ []logs.Row) { a.State, a.Spec.Timeout = scheduler.Killed, 10 }, watts: 80},
		"failed":              {change: func(a *logs.Attempt, _ []logs.Row) { a.State = scheduler.Failed }, refusal: "ended as failed"},
		"through a gap":       {change: func(_ *logs.Attempt, rows []logs.Row) { rows[1].Start = 17 }, refusal: "measured for only"},
		"under a cap":         {change: func(_ *logs.Attempt, rows []logs.Row) { rows[1].Cap = 140 }, refusal: "someone else's cap"},
	} {
		attempt := logs.Attempt{Spec: &workload.Task{}, Node: "n", State: scheduler.Finished, Launch: 10, Start: 10, End: 20}
		rows := []logs.Row{{Start: 5, End: 15, Watts: 100}, {Start: 15, End: 30, Watts: 140}}
		c.change(&attempt, rows)
		run := &logs.Run{Power: map[string][]logs.Row{"n": rows}}
		run.Meta.Nodes = []logs.Node{{NodeInfo: scheduler.NodeInfo{Name: "n"}, Meter: &scheduler.Meter{Idle: 40}}}

		var f Figure
		err := f.read(run, &attempt, false)
		if f.Watts != c.watts || (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) ||
			(f.Doubt == "") != (c.doubt == "") || !strings.Contains(f.Doubt, c.doubt) {
			t.Errorf("%s: %s, with the doubt %q and the error %v", name, f.Watts, f.Doubt, err)
		}
	}
}

func TestApplyChangesOnlyWhatWasMeasured(t *testing.T) {
	before := workload.Workload{
		Tasks:  []workload.Task{{Name: "x", CPU: 1, ClassToWatts: map[string]units.Watts{"A": 1, "C": 3}}, {Name: "y", CPU: 1, Watts: 7}},
		Truths: []workload.Truth{{Duration: units.Never}, {Duration: 5}},
	}
	x, y := Kind{Name: "x", CPU: 1}, Kind{Name: "y", CPU: 1}
	after := Apply(before, []Figure{
		{Kind: x, Class: "A", Watts: 10, Duration: 100}, {Kind: x, Class: "B", Watts: 20, Duration: 200}, {Kind: y, Watts: 99, Err: errors.New("it failed")},
	})
	if got := after.Tasks[0]; got.Watts != 15 || !maps.Equal(got.ClassToWatts, map[string]units.Watts{"A": 10, "B": 20, "C": 3}) || after.Truths[0].Duration != 150 {
		t.Errorf("x is %+v, lasting %s", got, after.Truths[0].Duration)
	}
	if after.Tasks[1].Watts != 7 || after.Truths[1].Duration != 5 {
		t.Errorf("y is %+v, lasting %s", after.Tasks[1], after.Truths[1].Duration)
	}
	if before.Tasks[0].ClassToWatts["A"] != 1 || before.Truths[0].Duration != units.Never {
		t.Error("the workload that was given has changed")
	}
}

func TestASweepStepsDownToTheLowestCap(t *testing.T) {
	f := Figure{peak: 140, meter: scheduler.Meter{Idle: 40, MinCap: 95}}
	if got, want := f.caps(), []units.Watts{130, 120, 110, 100, 95}; !slices.Equal(got, want) {
		t.Errorf("the caps are %v, want %v", got, want)
	}
}
