package sim_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/units"
)

// gpuNode idles at 240 W, of which its boards take 140, and its lowest cap is 560 W.
const gpuNode = "nodes:\n  - {name: g, cpu: 16, ram: 64, gpus: 2, gpu: {idle_watts: 70, min_watts: 200, max_watts: 700}, idle_watts: 240, max_watts: 1700}\n"

func TestATaskDrawsOnItsOwnBoardsAndTheProcessors(t *testing.T) {
	for tasks, want := range map[string]units.Watts{
		"[{name: t, cpu: 1, ram: 1, gpus: 1, duration: 100, draw: 500}]":  500,
		"[{name: t, cpu: 1, ram: 1, gpus: 1, duration: 100, draw: 1400}]": 630 + 200,
		"[{name: t, cpu: 1, ram: 1, duration: 100, draw: 1400}]":          200,
	} {
		a := simulate(t, gpuNode, tasks).Attempts[0]
		near(t, tasks, a.Joules.Per(a.End-a.Start), want, 0.1)
	}
}

func TestAnIdleBoardKeepsItsLowestLimit(t *testing.T) {
	run := simulate(t, gpuNode, "[{name: t, cpu: 1, ram: 1, gpus: 1, duration: 100, watts: 300, draw: 600}]", "budget=800W", "capper=uniform")
	a := run.Attempts[0]
	// Of 800 W, the idle board keeps 200 and the processors 160. The busy one idles at 70.
	near(t, "the task's watts", a.Joules.Per(a.End-a.Start), 370, 1)
}

func TestADroppedLimitIsPutBack(t *testing.T) {
	run := simulate(t, gpuNode+"faults: [{at: 50, kind: driver_reload, node: g-1}]", "[{name: t, cpu: 1, ram: 1, gpus: 2, duration: 100, watts: 500, draw: 1200}]", "budget=1000W")
	var over units.Seconds
	for _, row := range run.Power["g-1"] {
		if row.Watts > 1000 {
			over += row.End - row.Start
		}
	}
	near(t, "the time over budget", over, 1, 0.001)
	allFinished(t, run)
}

func TestWattsAreLearnedByGPUAndKeptByScope(t *testing.T) {
	profiles := "profiles=" + filepath.Join(t.TempDir(), "profiles.json")
	const one, two = "[{name: t, cpu: 2, ram: 1, gpus: 1, duration: 60, draw: 300, inst: 6}]", "[{name: t, cpu: 2, ram: 1, gpus: 2, duration: 60, draw: 600}]"
	charged := func(cluster, tasks string) units.Watts {
		return simulate(t, cluster, tasks, profiles).Attempts[0].Watts
	}
	noBoards := strings.Replace(gpuNode, "gpu: {idle_watts: 70, min_watts: 200, max_watts: 700}, ", "", 1)
	simulate(t, noBoards, strings.Replace(one, "300", "900", 1), profiles)
	near(t, "a first guess, which is the share of a board and two cores", charged(gpuNode, one), 630+25, 1)
	if got := charged(gpuNode, two); got < 590 || got > 1000 {
		t.Errorf("on two boards, a task that drew 300 W on one is charged %v", got)
	}
}

func TestBoardsMustFitInTheirNode(t *testing.T) {
	for change, want := range map[[2]string]string{
		{"idle_watts: 240", "idle_watts: 100"}: "add its GPUs' 140 W",
		{"max_watts: 1700", "max_watts: 300"}:  "above 1500 W",
		{"gpus: 2", "gpus: 0"}:                 "how many",
		{"min_watts: 200, ", ""}:               "rising",
	} {
		cluster := write(t, "cluster.yaml", strings.Replace(gpuNode, change[0], change[1], 1))
		if _, err := tryFiles(t, cluster, write(t, "tasks.yaml", "[{name: t, cpu: 1, ram: 1, duration: 1}]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", change, err)
		}
	}
}

func TestEcoKeepsToItsSlowdownWhileBoardsIdle(t *testing.T) {
	const server = "nodes: [{name: g, cpu: 8, ram: 64, gpus: 8, gpu: {idle_watts: 70, min_watts: 200, max_watts: 700}, idle_watts: 760, max_watts: 6300}]"
	for _, gpus := range []int{1, 4, 8} {
		tasks := fmt.Sprintf("[{name: t, inst: 8, cpu: 8, ram: 1, gpus: %d, duration: 600, draw: %d}]", gpus, 600*gpus)
		run := simulate(t, server, tasks, "capper=eco")
		for _, a := range run.Attempts {
			if slowdown := (a.End - a.Start) / 600; slowdown > 1.1 {
				t.Errorf("on %d boards, a task took %.2f times as long", gpus, slowdown)
			}
		}
		if saved := 1 - *run.Summary.Energy / *simulate(t, server, tasks).Summary.Energy; gpus > 1 && saved < 0.05 {
			t.Errorf("on %d boards, eco saved %.1f %%", gpus, 100*saved)
		}
	}
}
