package sim_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func runTimes(run *logs.Run) map[scheduler.TaskID]float64 {
	times := map[scheduler.TaskID]float64{}
	for _, a := range run.Attempts {
		times[a.Task] = float64(a.End - a.Start)
	}
	return times
}

func TestVariationHasItsSizeAndIsSharedByOneSeed(t *testing.T) {
	const tasks = "[{name: a, cpu: 8, ram: 1, watts: 100, duration: 100, inst: 600}]"
	run := simulate(t, nodes("100", ""), tasks, "variation={mode: on, run_time: 0.1, draw: 0, node: 0.05}", "policy=first-fit")
	var times, draws []float64
	onNode := map[string]units.Watts{}
	for _, a := range run.Attempts {
		draw := a.Joules.Per(a.End - a.Start)
		if before, ok := onNode[a.Node]; ok {
			near(t, "the draw of the same work on "+a.Node, draw, before, 0.01)
		}
		times, draws, onNode[a.Node] = append(times, float64(a.End-a.Start)), append(draws, float64(draw)), draw
	}
	near(t, "the mean run time", stat.Mean(times, nil), 100, 1.5)
	near(t, "its spread", stat.StdDev(times, nil), 10, 1)
	near(t, "the spread of draws", stat.StdDev(draws, nil), 5, 1)

	mine := runTimes(run)
	samePlace := runTimes(simulate(t, nodes("7", ""), tasks, "variation={mode: on, run_time: 0.1}", "policy=spread"))
	otherSeed := runTimes(simulate(t, nodes("100", ""), tasks, "variation={mode: on, run_time: 0.1}", "seed=2"))
	var first, second []float64
	for task, time := range mine {
		near(t, "a run time under another policy", samePlace[task], time, 0.002)
		first, second = append(first, time), append(second, otherSeed[task])
	}
	if r := stat.Correlation(first, second, nil); math.Abs(r) > 0.15 {
		t.Errorf("the run times of two seeds have a correlation of %.2f", r)
	}
}

func TestVariationKillsNoJobAndKeepsItsPartsTogether(t *testing.T) {
	run := simulate(t, nodes("2", ""), "[{name: a, nodes: 2, cpu: 8, ram: 1, watts: 100, duration: 100, timeout: 101, inst: 30}]", "variation=on")
	allFinished(t, run)
	for pair := range slices.Chunk(run.Attempts, 2) {
		near(t, "the end of a job's other part", pair[1].End, pair[0].End, 0)
	}
}

func TestOnlyRowsThatArriveTogetherAreShuffled(t *testing.T) {
	const tasks = `[{name: a, cpu: 8, ram: 1, duration: 1}, {name: b, cpu: 8, ram: 1, duration: 1},
		{name: c, cpu: 8, ram: 1, duration: 1}, {name: z, cpu: 8, ram: 1, duration: 1, submit: 0.5}]`
	orders := map[string]bool{}
	for _, seed := range []string{"1", "2", "3", "4"} {
		order := ""
		for _, a := range simulate(t, nodes("1", ""), tasks, "variation=on", "policy=fcfs", "seed="+seed).Attempts {
			order += a.Spec.Name
		}
		if orders[order] = true; order[3] != 'z' {
			t.Errorf("the order is %s", order)
		}
	}
	if len(orders) < 2 {
		t.Errorf("the orders are %v", orders)
	}
}

func TestAWindowKeepsTheTracesClock(t *testing.T) {
	cluster, tasks := write(t, "c.yaml", nodes("1", "")), write(t, "t.yaml", `[{name: a, cpu: 1, ram: 1, duration: 5, submit: 99},
		{name: b, cpu: 1, ram: 1, duration: 500, submit: 100}, {name: c, cpu: 1, ram: 1, duration: 5, submit: 200}]`)
	run := simulateFiles(t, cluster, tasks, "window={length: 100, from: 100}")
	if a := run.Attempts[0]; len(run.Attempts) != 1 || a.Spec.Name != "b" || a.Start != 100 || a.End != 600 {
		t.Errorf("the attempts are %+v", run.Attempts)
	}
	if _, err := tryFiles(t, cluster, tasks, "window={length: 100, from: 300}"); !errors.Is(err, engine.ErrEmptyWindow) {
		t.Errorf("a window past the end gave %v", err)
	}
}
