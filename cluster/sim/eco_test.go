package sim_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

const (
	// A task with a knee gives up 40 % of its watts for little, and then much for more.
	knee = "response: [[0.4, 2], [0.6, 1.05]]"
	// One that is steep takes twice as long on 70 %.
	steep = "response: [[0.7, 2]]"
)

func runs(name, response string, cpu, count int) string {
	return fmt.Sprintf("- {name: %s, cpu: %d, ram: 1, inst: %d, duration: 1000, draw: %d, %s}\n", name, cpu, count, 25*cpu, response)
}

func lastRun(run *logs.Run) (took units.Seconds, watts units.Watts) {
	a := run.Attempts[len(run.Attempts)-1]
	return a.End - a.Start, a.Joules.Per(a.End - a.Start)
}

func TestTheSimulatorFollowsAResponseCurve(t *testing.T) {
	for budget, want := range map[string]units.Seconds{"250W": 1000, "210W": 1025, "150W": 1525, "110W": 2667} {
		took, _ := lastRun(simulate(t, nodes("1", ""), runs("a", knee, 8, 1), "capper=uniform", "budget="+budget))
		near(t, "the run time under "+budget, took, want, 1)
	}
}

func TestEcoFindsTheCapOfLeastEnergy(t *testing.T) {
	for _, c := range []struct {
		why, tasks, setting string
		took                units.Seconds
		watts               units.Watts
	}{
		{"at a knee", runs("a", knee, 8, 20), "seed=1", 1046, 126},
		{"on a shared node", runs("a", knee, 2, 80), "seed=1", 1046, 31.5},
		{"where flat out is cheapest", runs("a", steep, 8, 20), "seed=1", 1000, 200},
		{"within max_slowdown", runs("a", knee, 8, 20), "capper.max_slowdown=1.025", 1022, 164},
		{"under a loose budget", runs("a", knee, 8, 20), "budget=1kW", 1046, 126},
	} {
		took, watts := lastRun(simulate(t, nodes("1", ""), c.tasks, "capper=eco", c.setting))
		near(t, c.why+", the last run's time", took, c.took, 5)
		near(t, c.why+", its watts", watts, c.watts, c.watts/16)
	}
}

func TestEcoKeepsWhatItLearnsInTheProfiles(t *testing.T) {
	profiles := "profiles=" + filepath.Join(t.TempDir(), "profiles.json")
	simulate(t, nodes("1", ""), runs("a", knee, 8, 20), "capper=eco", profiles)
	_, watts := lastRun(simulate(t, nodes("1", ""), runs("a", knee, 8, 1), "capper=eco", profiles))
	near(t, "the first run's watts", watts, 126, 8)
}

func TestEcoLeavesANameWhoseRunsDiffer(t *testing.T) {
	var tasks strings.Builder
	var work units.Seconds
	for r, i := rand.New(rand.NewPCG(1, 1)), 0; i < 200; i++ {
		duration := 100 + r.IntN(1000)
		work += units.Seconds(duration)
		fmt.Fprintf(&tasks, "- {name: a, cpu: 8, ram: 1, duration: %d, draw: 200, %s}\n", duration, steep)
	}
	near(t, "the makespan", *simulate(t, nodes("1", ""), tasks.String(), "capper=eco").Summary.Makespan, work, work/100)
}

func TestShareGivesTheWattsToTasksThatGainByThem(t *testing.T) {
	tasks := runs("flat", "response: [[0.35, 1.1]]", 8, 80) + runs("steep", "response: [[0.3, 3]]", 8, 80)
	equal := simulate(t, nodes("8", ""), tasks, "budget=1400W", "capper=uniform").Summary
	shared := simulate(t, nodes("8", ""), tasks, "budget=1400W").Summary
	gain := 1 - *shared.Makespan / *equal.Makespan
	if t.Logf("%v against %v, %.1f %% sooner", *shared.Makespan, *equal.Makespan, 100*float64(gain)); gain < 0.1 || *shared.OverBudget > 0 {
		t.Errorf("that is too little, or it was %v over budget", *shared.OverBudget)
	}
}

// The cube law would have these tasks need three quarters of their watts.
func TestMaxSlowdownGoesByTheMeasuredCurve(t *testing.T) {
	profiles := "profiles=" + filepath.Join(t.TempDir(), "profiles.json")
	simulate(t, nodes("1", ""), runs("a", knee, 8, 20), "capper=eco", profiles)
	run := simulate(t, nodes("4", ""), runs("a", knee, 8, 4), "budget=720W", "capper.max_slowdown=1.1", profiles)
	near(t, "the makespan", *run.Summary.Makespan, 1050, 50)
}

// The baseline and the bound were computed outside Rheostat, and come with the workload.
func TestEcoOnMeasuredTrainingJobs(t *testing.T) {
	const idle, uncapped, bound = 130, 754.7e6, 680.6e6
	path := testenv.Shared(t, "workloads/training.json")
	w, err := workload.Read(path, workload.Options{Simulated: true})
	if err != nil {
		t.Fatal(err)
	}
	run := simulateFiles(t, testenv.Shared(t, "workloads/training-nodes.yaml"), path, "capper=eco")
	allFinished(t, run)
	work, took := map[string]units.Seconds{}, map[string]units.Seconds{}
	for i, task := range w.Tasks {
		work[task.Name] += w.Truths[i].Duration
	}
	var energy units.Joules
	for _, a := range run.Attempts {
		took[a.Spec.Name], energy = took[a.Spec.Name]+a.End-a.Start, energy+*a.Joules+units.Watts(idle).Over(a.End-a.Start)
	}
	var worst float64
	for name := range work {
		worst = max(worst, float64(took[name]/work[name]))
	}
	saved := float64((uncapped - energy) / (uncapped - bound))
	if t.Logf("%v, %.1f %% of the possible saving; the worst slowdown is %.3f", energy, 100*saved, worst); saved < 0.74 || worst > 1.11 {
		t.Error("that misses the target")
	}
}
