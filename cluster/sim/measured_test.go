package sim_test

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// The sweep ran six codes under 16 RAPL caps each. A code's run under the highest
// cap stands for its uncapped one, and the package is taken to idle at 35 W.
func TestSlowdownFitsMeasuredCapSweeps(t *testing.T) {
	file, err := os.Open(testenv.Shared(t, "data/powercap/nrm-rapl-sweep.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	type point struct{ limit, seconds, watts float64 }
	byApp := map[string][]point{}
	for _, row := range rows[1:] {
		number := func(column int) float64 { v, _ := strconv.ParseFloat(row[column], 64); return v }
		byApp[row[0]] = append(byApp[row[0]], point{number(1), number(2), number(4)})
	}
	const idle = 35
	var errorSum, count float64
	for app, points := range byApp {
		sensitivity, free := 1.0, points[0]
		if strings.Contains(app, "stream") {
			sensitivity = 0.47
		}
		for _, p := range points {
			if p.limit > free.limit {
				free = p
			}
		}
		for _, p := range points {
			run := simulate(t, fmt.Sprintf("nodes: [{name: n, cpu: 1, ram: 1, idle_watts: %d, max_watts: %v}]", idle, p.limit),
				fmt.Sprintf("[{name: a, cpu: 1, ram: 1, duration: %v, draw: %.2f, sensitivity: %v}]", free.seconds, free.watts-idle, sensitivity))
			modelled := float64(*run.Summary.Makespan)
			errorSum, count = errorSum+math.Abs(modelled/p.seconds-1), count+1
		}
	}
	t.Logf("mean error %.1f %% over %v runs", 100*errorSum/count, count)
	if count != 96 || errorSum/count > 0.025 {
		t.Errorf("the mean error is %.1f %% over %v runs", 100*errorSum/count, count)
	}
}

func measured(t *testing.T, tasks, cluster string, settings ...string) *logs.Run {
	run := simulateFiles(t, testenv.Shared(t, "workloads/"+cluster+".yaml"), testenv.Shared(t, "workloads/"+tasks), settings...)
	allFinished(t, run)
	s := run.Summary
	t.Logf("%s on %s %v: makespan %.0f s, turnaround %.0f s, %.0f s over budget", tasks, cluster, settings, *s.Makespan, *s.TurnaroundMean, *s.OverBudget)
	return run
}

// The baselines and the bound were computed outside Rheostat, and come with the workloads.
func TestBudgetsOnMeasuredJobs(t *testing.T) {
	const emmy, cresco = "budget=16640W", "budget=6400W"
	within := func(t *testing.T, what string, got, most units.Seconds) {
		t.Helper()
		if got > most {
			t.Errorf("%s is %.0f s, more than %.0f s", what, got, most)
		}
	}
	for name, test := range map[string]func(*testing.T){
		"the simulator agrees with the baselines": func(t *testing.T) {
			near(t, "emmy-full", *measured(t, "emmy-full.csv", "emmy-nodes", "policy=first-fit").Summary.Makespan, 2_284_651, 20_000)
			near(t, "emmy-full, uniform", *measured(t, "emmy-full.csv", "emmy-nodes", "policy=first-fit", emmy, "capper=uniform").Summary.Makespan, 2_603_456, 20_000)
			near(t, "cresco, uniform", *measured(t, "cresco-phases.json", "cresco-nodes", "policy=first-fit", cresco, "capper=uniform").Summary.Makespan, 12_398, 250)
		},
		"share nears the bound": func(t *testing.T) {
			s := measured(t, "emmy-full.csv", "emmy-nodes", emmy).Summary
			within(t, "the makespan", *s.Makespan, 1.008*2_564_546)
			within(t, "the time over budget", *s.OverBudget, 0)
		},
		"share adds little turnaround": func(t *testing.T) {
			free := *measured(t, "emmy-half.csv", "emmy-nodes").Summary.TurnaroundMean
			uniform := *measured(t, "emmy-half.csv", "emmy-nodes", emmy, "capper=uniform").Summary.TurnaroundMean
			s := measured(t, "emmy-half.csv", "emmy-nodes", emmy).Summary
			within(t, "the added turnaround", *s.TurnaroundMean-free, (uniform-free)/5)
			within(t, "the time over budget", *s.OverBudget, 0)
		},
		"share follows phases": func(t *testing.T) {
			for _, policy := range []string{"policy=efficient", "policy=first-fit"} {
				s := measured(t, "cresco-phases.json", "cresco-nodes", cresco, policy).Summary
				within(t, "the makespan", *s.Makespan, *measured(t, "cresco-phases.json", "cresco-nodes", cresco, policy, "capper=uniform").Summary.Makespan)
				within(t, "the time over budget", *s.OverBudget, 0)
			}
		},
		"admission beats nameplate": func(t *testing.T) {
			for nameplate, run := range map[units.Seconds]*logs.Run{
				5_372_373: measured(t, "emmy-full.csv", "emmy-nodes-nocap", emmy),
				25_217:    measured(t, "cresco-phases.json", "cresco-nodes-nocap", cresco),
			} {
				within(t, "the makespan", *run.Summary.Makespan, nameplate/1.4)
				within(t, "the time over budget", *run.Summary.OverBudget, *run.Summary.Makespan/1000)
			}
		},
		"a job's first task is predicted": testPrediction,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func testPrediction(t *testing.T) {
	const idle = 38
	w, err := workload.Read(testenv.Shared(t, "workloads/emmy-half.csv"), workload.Options{Simulated: true})
	if err != nil {
		t.Fatal(err)
	}
	unseen := map[string]units.Watts{}
	for i, task := range w.Tasks {
		unseen[task.Job] = w.Truths[i].Phases[0].Draw
	}
	var sum units.Watts
	for _, a := range measured(t, "emmy-half.csv", "emmy-nodes").Attempts {
		if draw, first := unseen[a.Spec.Job]; first {
			sum += max(a.Predicted-draw, draw-a.Predicted) / (idle + draw)
			delete(unseen, a.Spec.Job)
		}
	}
	mean := float64(sum) / float64(len(w.Tasks))
	if t.Logf("mean error %.1f %%", 100*mean); mean > 0.10 {
		t.Errorf("node watts are predicted with a mean error of %.1f %%", 100*mean)
	}
}

// BenchmarkSimulation replays a larger one, of Kestrel.
func TestARealTraceReplays(t *testing.T) {
	cluster := write(t, "cluster.yaml", "nodes: [{name: n, count: 16, cpu: 8, ram: 16GiB, idle_watts: 50, max_watts: 250}]")
	run := simulateFiles(t, cluster, testenv.Shared(t, "data/swf/NASA-iPSC-1993-3.1-cln.swf.gz"))
	if allFinished(t, run); len(run.Attempts) < 18_000 {
		t.Errorf("only %d tasks ran", len(run.Attempts))
	}
}
