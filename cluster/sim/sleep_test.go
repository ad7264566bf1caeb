package sim_test

import (
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// sleepy nodes break even after (30 s × 95 W + 10 s × 55 W) ÷ 45 W, which is 75.6 s.
const sleepy = ", sleep: {watts: 5, boot: 30, boot_watts: 100, shutdown: 10, shutdown_watts: 60}"

// switches returns a node's changes of state.
func switches(run *logs.Run, node string) (changes []scheduler.Record) {
	for _, r := range run.Records {
		if r.Kind == scheduler.KindSleep && r.Node == node {
			changes = append(changes, r)
		}
	}
	return changes
}

func TestANodeSleepsBetweenTasks(t *testing.T) {
	const tasks = "[{name: a, cpu: 8, ram: 1, duration: 100, draw: 200}, {name: b, cpu: 8, ram: 1, duration: 100, draw: 200, submit: 1000}]"
	for _, policy := range []string{"efficient", "first-fit", "easy"} {
		run := simulate(t, nodes("1", sleepy), tasks, "sleep=200s", "policy="+policy)
		allFinished(t, run)
		near(t, policy+": the second task's start", run.Attempts[1].Start, 1030, 1.5)
		// Two tasks, the timeout, shutting down, the night, and booting.
		near(t, policy+": the energy", *run.Summary.Energy, 2*100*250+200*50+10*60+690*5+30*100, 150)
	}
	near(t, "auto's timeout", switches(simulate(t, nodes("1", sleepy), tasks, "sleep=auto"), "n-1")[0].At, 175.6, 1.5)
	if run := simulate(t, nodes("1", sleepy), tasks); len(switches(run, "n-1")) > 0 {
		t.Error("a node slept by default")
	}
}

func TestOnlyAsManyNodesAreWokenAsTheQueueNeeds(t *testing.T) {
	const tasks = "[{name: a, cpu: 2, ram: 1, watts: 9, inst: 6, duration: 100, submit: 1000}]"
	for _, policy := range []string{"efficient", "bin-packing", "easy"} {
		run, woken := simulate(t, nodes("5", sleepy), tasks, "sleep=auto", "policy="+policy), 0
		for _, r := range run.Records {
			if r.Name == string(scheduler.Booting) && r.At < 1100 {
				woken++
			}
		}
		if allFinished(t, run); woken != 2 {
			t.Errorf("%s woke %d nodes for 12 cores", policy, woken)
		}
	}
}

func TestAutoWakesNodesAheadOfAReservation(t *testing.T) {
	const tasks = `
- {name: long, cpu: 8, ram: 1, duration: 2000, estimate: 2000}
- {name: wide, nodes: 3, cpu: 8, ram: 1, duration: 10, estimate: 10, submit: 500}`
	near(t, "its start under auto", simulate(t, nodes("3", sleepy), tasks, "sleep=auto", "policy=easy").Attempts[1].Start, 2000, 2)
	near(t, "under a timeout", simulate(t, nodes("3", sleepy), tasks, "sleep=60s", "policy=easy").Attempts[1].Start, 2030, 2)
}

func TestANodeThatFailsToBootIsSetAside(t *testing.T) {
	cluster := nodes("2", sleepy) + "faults: [{at: 0, kind: boot_fails, node: n-1}]"
	run := simulate(t, cluster, "[{name: a, cpu: 8, ram: 1, duration: 10, submit: 1000}]", "sleep=auto")
	if allFinished(t, run); run.Attempts[0].Node != "n-2" || !strings.Contains(warnings(run), "n-1 did not boot") {
		t.Errorf("it ran on %s, with warnings: %s", run.Attempts[0].Node, warnings(run))
	}
}

func TestAJobThatNeedsANodeSetAsideEndsUnscheduled(t *testing.T) {
	cluster := nodes("2", sleepy) + "faults: [{at: 0, kind: boot_fails, node: n-1}]"
	run := simulate(t, cluster, "[{name: a, nodes: 2, cpu: 8, ram: 1, duration: 10, submit: 1000}]", "sleep=auto")
	if a := run.Attempts[0]; a.State != scheduler.Unscheduled || !strings.Contains(a.Message, "1 is down") {
		t.Errorf("it ends as %s: %s", a.State, a.Message)
	}
}

func TestANodeWithAnotherFrameworksTaskStaysAwake(t *testing.T) {
	cluster := nodes("2", sleepy) + "neighbours: [{name: x, role: x, cpu: 1, ram: 1, draw: 1, duration: 9000, count: 1}]\nroles: [{name: x}]"
	run := simulate(t, cluster, "[{name: a, cpu: 1, ram: 1, duration: 10, submit: 1000}]", "sleep=auto")
	if slept := min(len(switches(run, "n-1")), 1) + min(len(switches(run, "n-2")), 1); slept != 1 {
		t.Errorf("%d nodes slept", slept)
	}
}

func TestSleepingNodesGiveTheirWattsToTheOthers(t *testing.T) {
	const task = "[{name: a, cpu: 8, ram: 1, duration: 100, draw: 200, submit: 500}]"
	run := simulate(t, nodes("4", sleepy), task, "sleep=auto", "budget=280W")
	near(t, "its run time", run.Attempts[0].End-run.Attempts[0].Start, 100, 1)
	near(t, "the time over budget", *run.Summary.OverBudget, 0, 0)
}

func TestEveryNodeIsWokenAtTheEndAndAfterACrash(t *testing.T) {
	const task = "[{name: a, cpu: 8, ram: 1, duration: 1000}]"
	for faults, want := range map[string]units.Seconds{"": 1000, "faults: [{at: 500, for: 5, kind: scheduler_crash}]": 505} {
		changes := switches(simulate(t, nodes("2", sleepy)+faults, task, "sleep=auto"), "n-2")
		if len(changes) < 3 || changes[2].Name != string(scheduler.Booting) {
			t.Fatalf("with %q: %+v", faults, changes)
		}
		near(t, "the time of its boot", changes[2].At, want, 2)
	}
}
