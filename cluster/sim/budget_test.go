package sim_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const hungry = "[{name: a, cpu: 8, ram: 1, draw: 190, duration: 300, inst: 12}]"

func TestImpossibleSettingsAreRefused(t *testing.T) {
	for _, c := range []struct{ cluster, setting, want string }{
		{nodes("4", ""), "budget=150W", "150 W is below the 200 W"},
		{nodes("4", ", attributes: {rack: r1}"), "budget.groups=[{where: {rack: R1}, limit: 300W}]", "none of the run's nodes has"},
		{nodes("4", ", can_cap: false"), "capper=extrema", "no node can be capped"},
	} {
		_, err := tryFiles(t, write(t, "c.yaml", c.cluster), write(t, "t.yaml", hungry), c.setting)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.setting, err, c.want)
		}
	}
}

func TestEveryKindOfBudgetIsKept(t *testing.T) {
	mixed := nodes("2", ", attributes: {rack: r1}") + "  - {name: amd, count: 2, cpu: 8, ram: 8192, idle_watts: 50, max_watts: 250, can_cap: false}\n"
	for _, c := range []struct {
		why, cluster string
		settings     []string
		says         string
	}{
		{"by admission", nodes("4", ""), []string{"budget=650W", "capper=none"}, ""},
		{"where no node can cap", nodes("4", ", can_cap: false"), []string{"budget=650W"}, "admission alone"},
		{"where some cannot", mixed, []string{"budget=650W"}, "2 of 4 nodes cannot be capped"},
		{"too small for every node's lowest cap", nodes("4", ""), []string{"budget=330W"}, ""},
		{"the same, under uniform", nodes("4", ""), []string{"budget=330W", "capper=uniform"}, ""},
		{"for a rack within the cluster's", mixed, []string{"budget={limit: 800W, groups: [{where: {rack: r1}, limit: 260W}]}"}, ""},
		{"beside a neighbour", nodes("4", "") + "neighbours: [{name: x, role: x, cpu: 8, ram: 1, draw: 150, duration: 2000, count: 2}]", []string{"budget=650W"}, ""},
	} {
		t.Run(c.why, func(t *testing.T) {
			run := simulate(t, c.cluster, hungry, c.settings...)
			allFinished(t, run)
			// Only a neighbour can take the cluster over, until a sample shows it.
			near(t, "the time over budget", *run.Summary.OverBudget, 0, units.Seconds(3*strings.Count(c.cluster, "neighbours")))
			if !strings.Contains(warnings(run), c.says) {
				t.Errorf("the run does not say %q: %s", c.says, warnings(run))
			}
		})
	}
}

func TestReactiveCappersAreOnlyScored(t *testing.T) {
	run := simulate(t, nodes("4", ""), hungry, "budget=500W", "capper={name: prog-extrema, hi: 700W, lo: 300W}")
	allFinished(t, run)
	if mostAtOnce(run, 0) != 4 || *run.Summary.OverBudget == 0 || *run.Summary.Mean > 700 {
		t.Errorf("%d at once, %v over budget, mean %v", mostAtOnce(run, 0), *run.Summary.OverBudget, *run.Summary.Mean)
	}
}

func TestAShortfallIsReportedAndKillsOnlyIfAllowed(t *testing.T) {
	schedule := "budget=" + write(t, "cut.csv", "time,watts\n0,1000\n100,330\n")
	// They are expected to end before the cut.
	hungry := strings.Replace(hungry, "inst:", "estimate: 50, inst:", 1)
	run := simulate(t, nodes("4", ""), hungry, schedule)
	if allFinished(t, run); len(run.Attempts) != 12 || !strings.Contains(warnings(run), "110 W short") {
		t.Errorf("%d attempts, with %q", len(run.Attempts), warnings(run))
	}
	run = simulate(t, nodes("4", ""), hungry, schedule, "budget.kill=true")
	if allFinished(t, run); len(run.Attempts) != 14 || *run.Summary.OverBudget > 5 {
		t.Errorf("%d attempts, %v over budget", len(run.Attempts), *run.Summary.OverBudget)
	}
}

func TestAdmissionLooksAheadToACut(t *testing.T) {
	run := simulate(t, nodes("2", ""), "[{name: a, cpu: 8, ram: 1, watts: 150, estimate: 100, duration: 100, inst: 2}]",
		"capper=none", "budget="+write(t, "cut.csv", "time,watts\n0,500\n10,300\n"))
	allFinished(t, run)
	near(t, "the time over budget", *run.Summary.OverBudget, 0, 0)
}

func TestOtherRowsOfANameDoNotOverruleDeclaredWatts(t *testing.T) {
	allFinished(t, simulate(t, nodes("1", ""), `[{name: a, cpu: 1, ram: 1, watts: 80, duration: 20},
		{name: a, cpu: 4, ram: 1, watts: 20, duration: 5, submit: 30}]`, "capper=none", "budget=200W"))
}

func TestMaxSlowdownBoundsEveryTask(t *testing.T) {
	run := simulate(t, nodes("4", ""), hungry, "budget=600W", "capper.max_slowdown=1.1")
	allFinished(t, run)
	for _, a := range run.Attempts {
		if a.End-a.Start > 330.5 {
			t.Errorf("%s took %v", a.Label(), a.End-a.Start)
		}
	}
}

func lastPrediction(run *logs.Run, name string) (watts units.Watts) {
	for _, a := range run.Attempts {
		if a.Spec.Name == name {
			watts = a.Predicted
		}
	}
	return watts
}

func TestHotAndCoolNeighboursAreToldApart(t *testing.T) {
	// Neither ever has the node to itself.
	profiles := "profiles=" + filepath.Join(t.TempDir(), "profiles.json")
	run := simulate(t, nodes("1", ", class: A"), `[
		{name: hot, cpu: 2, ram: 1, draw: 55, duration: 1000}, {name: cool, cpu: 2, ram: 1, draw: 10, duration: 1000},
		{name: hot, cpu: 2, ram: 1, draw: 55, duration: 50, submit: 100}, {name: cool, cpu: 2, ram: 1, draw: 10, duration: 50, submit: 200},
		{name: hot, cpu: 2, ram: 1, draw: 55, duration: 50, submit: 300}, {name: cool, cpu: 2, ram: 1, draw: 10, duration: 50, submit: 300}]`, profiles)
	near(t, "the hot task's predicted watts", lastPrediction(run, "hot"), 55, 3)
	near(t, "the cool task's", lastPrediction(run, "cool"), 10, 3)

	// The profiles carry over to another run, and to a class with twice the watts.
	twice := strings.Replace(nodes("1", ", class: B"), "250", "450", 1)
	run = simulate(t, twice, "[{name: hot, cpu: 2, ram: 1, draw: 110, duration: 5}]", profiles)
	near(t, "the watts predicted on a new class", lastPrediction(run, "hot"), 110, 6)
}

func TestLearnedWattsLimitPlacementAndWrongOnesAreReported(t *testing.T) {
	tasks := "[{name: a, cpu: 1, ram: 1, watts: 10, draw: 80, duration: 50}, {name: a, cpu: 1, ram: 1, watts: 10, draw: 80, duration: 50, inst: 8, submit: 100}]"
	declared, learned := simulate(t, nodes("1", ""), tasks), simulate(t, nodes("1", ""), tasks, "watts=learned")
	if mostAtOnce(declared, 100) != 8 || mostAtOnce(learned, 100) != 2 {
		t.Errorf("%d ran at once by declared watts and %d by learned ones", mostAtOnce(declared, 100), mostAtOnce(learned, 100))
	}
	if want := "a declares 10 W but draws 80 W"; !strings.Contains(warnings(declared), want) {
		t.Errorf("no warning %q in %q", want, warnings(declared))
	}
}

func TestAReadingUnderACapIsOnlyALowerBound(t *testing.T) {
	schedule := "budget=" + write(t, "dip.csv", "time,watts\n0,250\n100,120\n1000,250\n")
	run := simulate(t, nodes("1", ""), `[{name: a, cpu: 8, ram: 1, draw: 150, duration: 50},
		{name: a, cpu: 8, ram: 1, draw: 150, duration: 200, submit: 110}, {name: a, cpu: 8, ram: 1, draw: 150, duration: 5, submit: 1100}]`, schedule)
	near(t, "the prediction after a capped run", lastPrediction(run, "a"), 150, 1)
	if last := run.Caps["n-1"][len(run.Caps["n-1"])-1]; last.Watts != 0 {
		t.Errorf("the run ends with %+v, not with its cap released", last)
	}
}

func TestShareMovesOneTasksWattsAmongAFewNodes(t *testing.T) {
	var tasks strings.Builder
	for i := range 800 {
		fmt.Fprintf(&tasks, "- {name: a, cpu: 8, ram: 1, draw: 200, duration: %d}\n", 5000+i*37%4000)
	}
	run := simulate(t, nodes("400", ""), tasks.String(), "budget=70kW", "policy=first-fit")
	orders := 0
	for _, caps := range run.Caps {
		orders += len(slices.DeleteFunc(caps, func(c logs.Cap) bool { return c.At <= 10 || c.At >= 10_000 }))
	}
	// Each of the first 400 tasks is replaced in that time.
	if orders > 400*40 {
		t.Errorf("%d caps were ordered", orders)
	}
	var energy units.Joules
	for _, step := range run.GroupPower(nil, 10, 10_000) {
		if energy += step.Watts.Over(step.End - step.Start); step.Watts > 70_000 {
			t.Fatalf("from %v the power is %v", step.Start, step.Watts)
		}
	}
	near(t, "the mean power", energy.Per(9990), 70_000, 100)
}

func TestMaxSlowdownGivesWayToACut(t *testing.T) {
	for _, capper := range []string{"capper=share", "capper=uniform"} {
		run := simulate(t, nodes("4", ""), "[{name: a, cpu: 8, ram: 1, watts: 200, estimate: 50, duration: 1000, inst: 4}]",
			capper, "capper.max_slowdown=1.1", "budget.kill=true", "budget="+write(t, "cut.csv", "time,watts\n0,1000\n100,600\n"))
		near(t, "the time over budget", *run.Summary.OverBudget, 0, 1)
		if len(run.Attempts) != 4 || !strings.Contains(warnings(run), "comes before max_slowdown") {
			t.Errorf("%d attempts, with %q", len(run.Attempts), warnings(run))
		}
	}
}

func TestMaxSlowdownTurnsNoTaskAwayOnAGuess(t *testing.T) {
	run := simulate(t, nodes("2", ""), "[{name: a, cpu: 8, ram: 1, draw: 20, duration: 100, inst: 4}]", "budget=230W", "capper.max_slowdown=1.1")
	if allFinished(t, run); strings.Contains(warnings(run), "max_slowdown") {
		t.Error(warnings(run))
	}
}

func TestATaskOfUnknownLengthStartsOnlyIfACutCanBeMetWithIt(t *testing.T) {
	cut := "budget=" + write(t, "cut.csv", "time,watts\n0,1000\n100,330\n")
	for _, more := range []string{"", noCaps} {
		run := simulate(t, nodes("4", more), "[{name: a, cpu: 8, ram: 1, watts: 100, duration: 300, inst: 4}]", cut)
		allFinished(t, run)
		near(t, "the time over budget", *run.Summary.OverBudget, 0, 0.1)
		// A time limit says as much as an estimate.
		run = simulate(t, nodes("4", more), "[{name: a, cpu: 8, ram: 1, watts: 100, duration: 30, timeout: 50, inst: 4}]", cut)
		near(t, "the tasks at once", float64(mostAtOnce(run, 0)), 4, 0)
	}
}

func TestATaskOfUnknownLengthKeepsClearOfMaintenance(t *testing.T) {
	run := simulate(t, nodes("1", "")+"faults: [{at: 200, for: 100, kind: maintenance, node: n-1}]", "[{name: a, cpu: 8, ram: 1, duration: 500}]")
	if allFinished(t, run); len(run.Attempts) != 1 || !strings.Contains(warnings(run), "no estimate or timeout") {
		t.Errorf("%d attempts, with %q", len(run.Attempts), warnings(run))
	}
}

func TestABudgetThatDoesNotBindSlowsNothing(t *testing.T) {
	tasks := "[{name: a, cpu: 2, ram: 1, draw: [[20, 5], [20, 50], [20, 10], [20, 50]], inst: 32}]"
	for _, capper := range []string{"capper=share", "capper=uniform"} {
		for _, a := range simulate(t, nodes("4", ""), tasks, "budget=1000W", capper).Attempts {
			near(t, "a task's length", a.End-a.Start, 80, 0.002)
		}
	}
}

func TestNothingStartsThatCapsWouldStretchIntoMaintenance(t *testing.T) {
	run := simulate(t, nodes("1", "")+"faults: [{at: 110, for: 100, kind: maintenance, node: n-1}]",
		"[{name: a, cpu: 8, ram: 1, watts: 200, duration: 100, estimate: 100}]", "budget=120W")
	if allFinished(t, run); len(run.Attempts) != 1 {
		t.Errorf("the task took %d attempts", len(run.Attempts))
	}
}

func TestAReactiveCapperDecidesFromTheFirstRowOfWork(t *testing.T) {
	run := simulate(t, nodes("2", ""), hungry, "capper={name: extrema, hi: 400W, lo: 200W}")
	at := slices.IndexFunc(run.Records, func(r scheduler.Record) bool { return r.Kind == scheduler.KindCapOrder })
	near(t, "the time of the first cap", run.Records[at].At, 1, 0)
}
