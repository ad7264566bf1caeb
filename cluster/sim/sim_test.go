package sim_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func TestPhysics(t *testing.T) {
	run := simulate(t, nodes("1", ", speed: 2"), "[{name: a, cpu: 1, ram: 1, draw: [[20, 100], [40, 40]]}]")
	near(t, "the makespan at twice the speed", *run.Summary.Makespan, 30, 0)
	near(t, "the task's energy", *run.Attempts[0].Joules, 10*100+20*40, 0.001)
	near(t, "the node's energy", *run.Summary.Energy, 30*50+10*100+20*40, 0.001)

	// Between them these want twice what the node has above idle.
	run = simulate(t, nodes("1", ""), `[{name: hot, cpu: 1, ram: 1, draw: 300, duration: 100},
		{name: calm, cpu: 1, ram: 1, draw: 100, duration: 1000, sensitivity: 0}]`)
	near(t, "the run time at half the watts", run.Attempts[0].End, units.Seconds(100*math.Cbrt(2)), 0.001)
	near(t, "the insensitive task's", run.Attempts[1].End, 1000, 0.001)
	near(t, "the peak", *run.Summary.Peak, 250, 0)
}

func TestOneSeedGivesTheSameBytes(t *testing.T) {
	cluster, tasks, settings := randomTrial(t, 7).files(t)
	first, second := simulateFiles(t, cluster, tasks, settings...), simulateFiles(t, cluster, tasks, settings...)
	for _, name := range []string{"events.jsonl", "power.csv", "tasks.csv"} {
		a, _ := os.ReadFile(filepath.Join(first.Dir, name))
		b, _ := os.ReadFile(filepath.Join(second.Dir, name))
		if len(a) < 1000 || !bytes.Equal(a, b) {
			t.Errorf("%s has %d bytes in one run and %d in the other, or they differ", name, len(a), len(b))
		}
	}
}

const eightWholeNodes = "[{name: a, cpu: 8, ram: 1, watts: 100, duration: 100, inst: 8}]"

func TestTheClusterFileShapesOffers(t *testing.T) {
	for _, c := range []struct {
		why, cluster string
		makespan     units.Seconds
	}{
		{"nothing in the way", nodes("4", ""), 200},
		{"a quota on watts", nodes("4", "") + `roles: [{name: "*", quota: {watts: 200}}]`, 800},
		{"a whitelist", nodes("4", "") + "whitelist: [n-1, n-2]", 400},
		{"nodes that join late", nodes("2", "") + "  - {name: m, count: 6, cpu: 8, ram: 8192, idle_watts: 50, max_watts: 250, joins: 50}", 150},
		{"GPU nodes, which we do not ask for", nodes("2", "") + "  - {name: g, count: 6, cpu: 8, gpus: 1, ram: 8192, idle_watts: 50, max_watts: 250}", 400},
		{"a reservation for another role", nodes("2", "") + "  - {name: r, count: 6, cpu: 8, ram: 8192, idle_watts: 50, max_watts: 250, reserved: [{role: x, cpu: 1}]}", 400},
		{"a neighbour's fair half", nodes("4", "") + "neighbours: [{name: x, role: x, cpu: 8, ram: 1, watts: 100, duration: 100, count: 99}]", 400},
		{"a deactivated node", nodes("4", "") + "faults: [{at: 50, kind: node_deactivate, node: n-1}]", 300},
		{"a slow allocator", nodes("4", "") + "allocation_interval: 60", 220},
	} {
		t.Run(c.why, func(t *testing.T) {
			run := simulate(t, c.cluster, eightWholeNodes)
			allFinished(t, run)
			if c.why == "a quota on watts" { // how it is chopped up among the nodes is left to chance
				if most := mostAtOnce(run, 0); most > 2 {
					t.Errorf("%d tasks of 100 W ran at once", most)
				}
				return
			}
			near(t, "the makespan", *run.Summary.Makespan, c.makespan, 8)
		})
	}
}

func TestNothingStartsThatMaintenanceWouldCutShort(t *testing.T) {
	run := simulate(t, nodes("1", "")+"faults: [{at: 150, for: 50, kind: maintenance, node: n-1}]",
		"[{name: a, cpu: 8, ram: 1, estimate: 100, duration: 100, inst: 2}, {name: b, cpu: 8, ram: 1, estimate: 30, duration: 30}]")
	allFinished(t, run)
	if len(run.Attempts) != 3 || run.Attempts[1].Spec.Name != "b" || run.Attempts[2].Start < 200 {
		t.Errorf("attempts: %+v", run.Attempts)
	}
}

func TestATaskThatCanNeverStartEndsTheRun(t *testing.T) {
	for cluster, want := range map[string]string{
		strings.Replace(nodes("1", ""), "cpu: 8", "cpu: 4", 1): "1 node lacks cpu (needs 8, best has 4)",
		nodes("1", ", reserved: [{role: x, cpu: 1}]"):          "not on offer",
	} {
		run := simulate(t, cluster, eightWholeNodes)
		if run.Summary.Unscheduled != 8 || !strings.Contains(warnings(run), want) {
			t.Errorf("%d are unscheduled, with %q; want 8, with %q", run.Summary.Unscheduled, warnings(run), want)
		}
	}
}

func TestLongTasksInARowAreNoStandstill(t *testing.T) {
	run := simulate(t, nodes("1", ", gpus: 1"), "[{name: a, cpu: 8, ram: 1, duration: 10h, inst: 3}]")
	if allFinished(t, run); slices.ContainsFunc(run.Records, func(r scheduler.Record) bool { return r.Kind == scheduler.KindStop }) {
		t.Error("the run was stopped")
	}
}

func TestALostTaskRunsAgainAndADeadNodeIsAGap(t *testing.T) {
	run := simulate(t, nodes("2", "")+"faults: [{at: 50, kind: node_crash, node: n-1}]", "[{name: a, cpu: 8, ram: 1, duration: 100, inst: 2}]")
	allFinished(t, run)
	if len(run.Attempts) != 3 || run.Attempts[0].State != scheduler.Lost || run.Attempts[2].Node != "n-2" {
		t.Errorf("attempts: %+v", run.Attempts)
	}
	near(t, "the coverage", *run.Summary.Coverage, (50+225)/450.0, 0.01)
}

func TestASimulationReplaysToTheSameResult(t *testing.T) {
	first := simulate(t, nodes("3", ", class: A"), "[{name: a, cpu: 3, ram: 1, watts: 40, duration: 70, inst: 20}, {name: b, cpu: 2, ram: 1, watts: 70, duration: 33, inst: 9}]", "policy=max-min")
	again := simulateFiles(t, "", first.Dir, "policy=max-min")
	near(t, "the makespan", *again.Summary.Makespan, *first.Summary.Makespan, 0.001)
	near(t, "the energy", *again.Summary.Energy, *first.Summary.Energy, 1)
	if again.Attempts[0].Node != "n-1" {
		t.Errorf("the replay's first node is %s", again.Attempts[0].Node)
	}
}

func TestAReplayCountsANodesSpeedOnce(t *testing.T) {
	cluster := write(t, "fast.yaml", nodes("1", ", speed: 2"))
	first := simulateFiles(t, cluster, write(t, "t.yaml", "[{name: a, cpu: 8, ram: 1, watts: 90, duration: 100}]"))
	for given, want := range map[string]units.Seconds{"": 50, cluster: 50, write(t, "plain.yaml", nodes("1", "")): 100} {
		near(t, "the makespan", *simulateFiles(t, given, first.Dir).Summary.Makespan, want, 0.01)
	}
}
