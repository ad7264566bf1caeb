package sim_test

import (
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/units"
)

const noCaps = ", can_cap: false"

func TestAdmissionLooksAheadFromNoLimitAtAll(t *testing.T) {
	schedule := "budget=" + write(t, "cut.csv", "time,watts\n0,none\n100,330\n")
	for _, more := range []string{"", noCaps} {
		run := simulate(t, nodes("4", more), "[{name: a, cpu: 8, ram: 1, watts: 120, duration: 300, estimate: 300, inst: 4}]", schedule)
		allFinished(t, run)
		near(t, "the time over budget", *run.Summary.OverBudget, 0, 1)
		for _, caps := range run.Caps {
			if caps[0].At < 100 {
				t.Errorf("a cap at %v, before there is a limit", caps[0].At)
			}
		}
	}
}

func TestATaskThatABudgetKillsIsReadmittedAtWhatItDrew(t *testing.T) {
	run := simulate(t, nodes("2", noCaps), "[{name: a, cpu: 8, ram: 1, watts: 50, draw: 150, duration: 60}]", "budget={limit: 200W, kill: true}")
	if len(run.Attempts) != 2 || !strings.Contains(run.Attempts[1].Message, "needs 150 W") {
		t.Errorf("%d attempts, with %q", len(run.Attempts), warnings(run))
	}
}

func TestATightGroupWithinALooseBudgetMakesProgress(t *testing.T) {
	cluster := nodes("1", ", attributes: {pdu: p}") + "  - {name: m, cpu: 8, ram: 8192, idle_watts: 50, max_watts: 250}\n"
	tasks := "[{name: a, cpu: 8, ram: 1, watts: 9, duration: 900, host: m}, {name: b, cpu: 2, ram: 1, duration: 45, inst: 3, host: n, submit: 5}]"
	allFinished(t, simulate(t, cluster, tasks, "capper=none", "budget={limit: 500W, groups: [{where: {pdu: p}, limit: 130W}]}"))
}

func TestLowPrioritiesQueueRatherThanSlowAHighOne(t *testing.T) {
	run := simulate(t, nodes("8", ""), `[{name: urgent, cpu: 8, ram: 1, watts: 190, duration: 1000, priority: 9},
		{name: other, cpu: 8, ram: 1, watts: 190, duration: 1000, inst: 7, submit: 10}]`, "budget=700W")
	allFinished(t, run)
	near(t, "the urgent task's end", run.Attempts[0].End, 1000, 5)
}

func TestLongPhasesSeldomTakeUncappedNodesOverBudget(t *testing.T) {
	// With no declared watts, the first rise cannot be foreseen.
	for watts, most := range map[string]units.Seconds{"": 200, "watts: 160,": 0} {
		run := simulate(t, nodes("32", noCaps), "[{name: a, cpu: 8, ram: 1, inst: 320, "+watts+" draw: [[200, 40], [200, 160]]}]", "budget=4800W")
		allFinished(t, run)
		near(t, "the time over budget", *run.Summary.OverBudget, 0, most)
	}
}

func TestTasksPassOneThatWaitsForTheBudgetToRise(t *testing.T) {
	run := simulate(t, nodes("2", ""), `[{name: big, cpu: 8, ram: 1, watts: 150, duration: 100},
		{name: small, cpu: 1, ram: 1, watts: 5, duration: 10, submit: 5}]`, "capper=none", "budget="+write(t, "rise.csv", "time,watts\n0,200\n5000,500\n"))
	allFinished(t, run)
	near(t, "the first start", run.Attempts[0].Start, 5, 1)
}

func TestAWaitNamesTheCutThatIsToCome(t *testing.T) {
	run := simulate(t, nodes("1", ""), "[{name: a, cpu: 8, ram: 1, watts: 150, duration: 600, estimate: 600}]",
		"capper=none", "budget="+write(t, "dip.csv", "time,watts\n0,none\n500,100\n900,none\n"))
	if want := "the budget of 100 W that begins at 500 s"; !strings.Contains(warnings(run), want) {
		t.Errorf("no %q in %q", want, warnings(run))
	}
}

func TestAMixedNodeDoesNotOverruleDeclaredWatts(t *testing.T) {
	allFinished(t, simulate(t, nodes("1", ""), `[{name: a, cpu: 4, ram: 1, watts: 16, inst: 2, duration: 10},
		{name: b, cpu: 1, ram: 1, watts: 16, inst: 2, duration: 10}]`, "capper=none", "budget=120W"))
}
