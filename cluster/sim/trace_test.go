package sim_test

import (
	"testing"

	"github.com/rheostat-sched/rheostat/units"
)

func TestABusyProcessorDrawsItsShareOfItsNodesRange(t *testing.T) {
	const cluster = `nodes:
  - {name: a, cpu: 8, ram: 64, idle_watts: 50, max_watts: 250}
  - {name: b, cpu: 8, ram: 64, idle_watts: 20, max_watts: 500, busy_watts: 100}`
	run := simulateFiles(t, write(t, "c.yaml", cluster), write(t, "log.swf", "1 0 -1 100 12 -1 -1 12 -1 -1 1 1 1 -1 -1 -1 -1 -1"))
	near(t, "the makespan", *run.Summary.Makespan, 100, 0.01)
	for _, a := range run.Attempts {
		near(t, "the energy on "+a.Node, *a.Joules, map[string]units.Joules{"a-1": 15_000, "b-1": 6000}[a.Node], 1)
	}
}

func TestOnlyACapSlowsATracedJob(t *testing.T) {
	cluster := write(t, "c.yaml", nodes("1", "")+"  - {name: cool, cpu: 8, ram: 64, idle_watts: 50, max_watts: 150}")
	trace := write(t, "jobs.csv", "nodes,runtime_s,watts_per_node\n2,600,500")
	near(t, "the makespan", *simulateFiles(t, cluster, trace).Summary.Makespan, 600, 0.01)
}

func TestADatedCutMeetsTheJobSubmittedAfterIt(t *testing.T) {
	trace := write(t, "jobs.csv", "name,nodes,runtime_s,watts_per_node,submit\nearly,1,600,250,2024-07-10 12:00\nlate,1,600,250,2024-07-10 18:00")
	for _, schedule := range []string{"time,watts\n2024-07-01 00:00,1000\n2024-07-10 17:00,150", "time,watts\n06:00,1000\n17:00,150"} {
		run := simulateFiles(t, write(t, "c.yaml", nodes("1", "")), trace, "budget="+write(t, "cut.csv", schedule), "capper=uniform")
		early, late := run.Attempts[0], run.Attempts[1]
		near(t, "the job before the cut", early.End-early.Start, 600, 1)
		near(t, "the job after it, at half its watts,", late.End-late.Start, 756, 1)
	}
}
