package sim_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
)

const twoClasses = "nodes: [{name: a, class: A, cpu: 8, ram: 8192, idle_watts: 50, max_watts: 250}, {name: b, class: B, count: 2, cpu: 8, ram: 8192, idle_watts: 50, max_watts: 250}]"

// stream returns 60 tasks that arrive one after another.
func stream(every int, fields string) string {
	var tasks strings.Builder
	for i := range 60 {
		fmt.Fprintf(&tasks, "- {name: s, ram: 1, submit: %d, %s}\n", i*every, fields)
	}
	return tasks.String()
}

func startOf(run *logs.Run, name string) units.Seconds {
	return run.Attempts[slices.IndexFunc(run.Attempts, func(a logs.Attempt) bool { return a.Spec.Name == name })].Start
}

// A busy node's lowest cap is 60 W above its idle.
func TestTheFirstInLineStartsOnceItCan(t *testing.T) {
	const first = "- {name: first, ram: 1, priority: 5, duration: 100, estimate: 100, "
	for why, c := range map[string]struct {
		cluster, tasks string
		settings       []string
		by             units.Seconds
	}{
		"others would keep nodes from giving back their caps": {
			nodes("3", ""), stream(60, "cpu: 4, duration: 200, estimate: 200, watts: 40") + first + "nodes: 2, cpu: 8, watts: 200, submit: 500}",
			[]string{"budget=285W"}, 750,
		},
		"others would take the watts on other nodes": {
			twoClasses, stream(150, "cpu: 8, class: B, duration: 300, estimate: 300, watts: 200") + first + "cpu: 8, class: A, watts: 200, submit: 200}",
			[]string{"budget=290W"}, 450,
		},
		"the rest of its node is offered a moment later": {
			nodes("1", ""), stream(60, "cpu: 4, duration: 200, estimate: 200, watts: 45") + first + "cpu: 8, watts: 100, submit: 500}",
			[]string{"budget=167W", "capper=none"}, 750,
		},
		"idle nodes are in a rack that has no watts for it": {
			twoClasses, stream(130, "cpu: 8, class: B, duration: 300, estimate: 300") + first + "nodes: 2, cpu: 8, submit: 500}",
			[]string{"budget.groups=[{name: a, where: {class: A}, limit: 60W}]"}, 900,
		},
		"the thriftiest nodes' lowest caps are too high": {
			"nodes: [{name: a, count: 2, cpu: 8, ram: 8192, idle_watts: 50, max_watts: 200, min_watts: 180}, {name: b, count: 2, cpu: 8, ram: 8192, idle_watts: 50, max_watts: 250}]",
			first + "nodes: 2, cpu: 8}", []string{"budget=350W"}, 2,
		},
		"a node comes back with its offers filtered": {
			nodes("2", "") + "faults: [{at: 900, kind: node_crash, node: n-2, for: 300}]",
			"- {name: x, cpu: 8, ram: 1, duration: 1000}\n" + first + "nodes: 2, cpu: 8, submit: 10}", nil, 1205,
		},
		"a node is under maintenance": {
			nodes("2", "") + "faults: [{at: 50, kind: maintenance, node: n-1, for: 60}]",
			first + "nodes: 2, cpu: 8}\n- {name: y, cpu: 8, ram: 1, duration: 9000, estimate: 9000, submit: 10}", nil, 115,
		},
		"it came while the master was away and all slept": {
			nodes("2", sleepy) + "faults: [{at: 2000, kind: master_failover, for: 30}]", first + "cpu: 8, submit: 2010}", []string{"sleep=auto"}, 2065,
		},
		"its nodes boot in two turns": {
			nodes("4", ", sleep: {watts: 5, boot: 100, boot_watts: 250, shutdown: 10}"), first + "nodes: 4, cpu: 8, submit: 5000}",
			[]string{"sleep=auto", "budget=620W"}, 5205,
		},
	} {
		for _, policy := range []string{"efficient", "easy", "conservative"} {
			t.Run(why+"/"+policy, func(t *testing.T) {
				run := simulate(t, c.cluster, c.tasks, append(c.settings, "policy="+policy)...)
				if allFinished(t, run); startOf(run, "first") > c.by {
					t.Errorf("it starts at %s, want by %s", startOf(run, "first"), c.by)
				}
			})
		}
	}
}

func TestAJobThatCannotStartHoldsUpNoOther(t *testing.T) {
	const other = "\n- {name: other, class: B, cpu: 8, ram: 1, watts: 200, duration: 100, estimate: 100, submit: 200}"
	for why, c := range map[string]struct{ tasks, budget string }{
		"its node is busy": {"- {name: long, class: A, cpu: 8, ram: 1, duration: 9000}\n- {name: w, class: A, cpu: 8, ram: 1, duration: 9, submit: 9}", "290W"},
		"a cut is to come": {"- {name: w, nodes: 3, cpu: 8, ram: 1, duration: 9}", write(t, "cut.csv", "elapsed,watts\n0,400\n9000,290\n")},
	} {
		if run := simulate(t, twoClasses, c.tasks+other, "budget="+c.budget); startOf(run, "other") > 202 {
			t.Errorf("when %s, the other starts at %s", why, startOf(run, "other"))
		}
	}
}

func TestNoNodeBootsForAJobThatHasOverrun(t *testing.T) {
	const tasks = "[{name: late, cpu: 8, ram: 1, duration: 20000, estimate: 1000}, {name: wide, nodes: 2, cpu: 8, ram: 1, duration: 9, submit: 9}]"
	// One is for the end that was expected, and one for the true end.
	if run := simulate(t, nodes("2", sleepy), tasks, "sleep=auto"); run.Summary.Boots != 2 {
		t.Errorf("there were %d boots", run.Summary.Boots)
	}
}

func TestTheDefaultBeatsEasyOnTasksThatKeepArriving(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var tasks strings.Builder
	for i := range 400 {
		fmt.Fprintf(&tasks, "- {name: k%d, cpu: 8, ram: 1, duration: %d, estimate: %[2]d, submit: %d}\n", i, 50<<r.IntN(8), r.IntN(85_000))
	}
	wait := func(policy string) units.Seconds {
		return *simulate(t, nodes("8", ""), tasks.String(), "policy="+policy).Summary.WaitMean
	}
	if ours, easy := wait("efficient"), wait("easy"); ours >= easy {
		t.Errorf("the mean wait is %s, and %s under easy", ours, easy)
	}
}

func TestShareKeepsAJobsUnlikeNodesAtOnePace(t *testing.T) {
	const plain = "nodes:\n- {name: a, cpu: 4, ram: 8192, idle_watts: 100, max_watts: 300}\n- {name: b, cpu: 4, ram: 8192, "
	// Either way 190 W are left above idle and the GPUs' lowest limits, and the parts want 400 W.
	for other, budget := range map[string]string{
		"idle_watts: 100, max_watts: 500, min_watts: 160}":                                                "390W",
		"idle_watts: 140, max_watts: 800, gpus: 2, gpu: {idle_watts: 20, min_watts: 80, max_watts: 250}}": "550W",
	} {
		run := simulate(t, plain+other, "[{name: w, nodes: 2, cpu: 4, ram: 1, duration: 1000, draw: 200}]", "budget="+budget, "mesos.gpus=true")
		near(t, other+": the makespan", *run.Summary.Makespan, 1282, 15)
	}
}
