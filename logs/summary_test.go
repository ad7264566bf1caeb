package logs_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/runtest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// oneTask is a story on nodes a and b whose span is that of one task.
func oneTask(master string, from, to units.Seconds) *runtest.Story {
	s := runtest.New(master)
	s.Node("a", "r1")
	s.Node("b", "r2")
	s.Submit("t", 1, 0)
	s.Launch(from, runtest.ID(1, 1), "a")
	s.End(to, runtest.ID(1, 1), scheduler.Finished)
	return s
}

func near[T ~float64](t *testing.T, what string, got *T, want T) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is unknown, want %v", what, float64(want))
	} else if math.Abs(float64(*got-want)) > 2e-3 {
		t.Errorf("%s is %v, want %v", what, float64(*got), float64(want))
	}
}

func TestUnknownFiguresAreNull(t *testing.T) {
	story := oneTask("mesos", 0, 5)
	story.Add(scheduler.Record{At: 5, Kind: scheduler.KindBudget, Watts: 100})
	summary := read(t, story.Run(t).Dir, "summary.json")
	for _, key := range []string{"energy_j", "peak_w", "mean_w", "p95_w", "p99_w", "seconds_over_budget"} {
		if !strings.Contains(summary, `"`+key+`": null`) {
			t.Errorf("%s is not null in\n%s", key, summary)
		}
	}
	if s := runtest.New("local").Run(t).Summary; s.Makespan != nil || s.WaitMean != nil || s.Coverage != nil {
		t.Errorf("a run of nothing has %+v", s)
	}
}

func TestGapsLowerCoverageAndAreNotZeroWatts(t *testing.T) {
	story := oneTask("mesos", 0.5, 10.5)
	story.Power("a", 0, 1, 100, 100, 100)
	story.Power("a", 8, 1, 100, 100, 100)
	s := story.Run(t).Summary
	near(t, "coverage", s.Coverage, 0.25)
	near(t, "energy", s.Energy, 500)
	near(t, "mean", s.Mean, 100)
}

func TestPercentilesAreWeightedByTime(t *testing.T) {
	story := oneTask("sim", 0, 100)
	story.Power("a", 0, 95, 100)
	story.Power("a", 95, 4, 150)
	story.Power("a", 99, 0.25, 200, 210, 220, 230)
	s := story.Run(t).Summary
	near(t, "p95", s.P95, 100)
	near(t, "p99", s.P99, 150)
	near(t, "peak", s.Peak, 230)
}

func TestBudgetsAllowOnlyForRounding(t *testing.T) {
	story := oneTask("sim", 0, 4)
	story.Add(scheduler.Record{Kind: scheduler.KindBudget, Watts: 200})
	story.Add(scheduler.Record{Kind: scheduler.KindBudget, Name: "r1", Where: map[string]string{"rack": "r1"}, Watts: 120})
	story.Add(scheduler.Record{At: 3.5, Kind: scheduler.KindBudget, Name: "r1", Where: map[string]string{"rack": "r1"}})
	// Within rounding; over the cluster's; over both; over the rack's until it is lifted.
	story.Power("a", 0, 1, 100.00051, 100, 150, 150)
	story.Power("b", 0, 1, 99.99951, 100.002, 100, 10)
	near(t, "time over budget", story.Run(t).Summary.OverBudget, 2.5)
}

func TestMisalignedSamplesAreComparedOverCommonWindows(t *testing.T) {
	// Each node's samples peak for a second, and those seconds overlap by 0.1 s.
	for master, want := range map[string]units.Watts{"mesos": 310, "sim": 400} {
		story := oneTask(master, 0, 4)
		story.Power("a", 0, 1, 100, 200, 100, 100)
		story.Power("b", -0.1, 1, 100, 100, 200, 100, 100)
		s := story.Run(t).Summary
		near(t, master+" peak", s.Peak, want)
		near(t, master+" energy", s.Energy, 1000)
	}
}

func TestClusterPowerAgreesWithAPlainScan(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		story := oneTask("sim", 5, 45)
		story.Add(scheduler.Record{Kind: scheduler.KindBudget, Watts: 250})
		var totals [60]units.Watts
		for _, node := range []string{"a", "b", "c"} {
			for at := random.IntN(3); at < 50; at += random.IntN(4) / 3 {
				length, watts := 1+random.IntN(7), units.Watts(1+random.IntN(150))
				story.Power(node, units.Seconds(at), units.Seconds(length), watts)
				for end := at + length; at < end; at++ {
					totals[at] += watts
				}
			}
		}
		var energy, peak units.Watts
		var over units.Seconds
		for _, watts := range totals[5:45] {
			if energy, peak = energy+watts, max(peak, watts); watts > 250 {
				over++
			}
		}
		run := story.Run(t)
		near(t, "energy", run.Summary.Energy, energy.Over(1))
		near(t, "peak", run.Summary.Peak, peak)
		near(t, "time over budget", run.Summary.OverBudget, over)

		run.Meta.Master = "mesos"
		var windowed units.Joules
		for _, step := range run.ClusterPower() {
			if windowed += step.Watts.Over(step.End - step.Start); step.Watts > peak {
				t.Errorf("seed %d: window %+v is above the peak, %v", seed, step, peak)
			}
		}
		if math.Abs(float64(windowed-energy.Over(1))) > 0.05 {
			t.Errorf("seed %d: the windows hold %v of %v", seed, windowed, energy.Over(1))
		}
	}
}

func TestQueue(t *testing.T) {
	want := "[{0 s 3 0} {1 s 1 2} {3 s 2 2} {5 s 1 3} {7 s 1 2} {9 s 0 2} {11 s 0 0}]"
	if got := fmt.Sprint(runtest.Eventful("sim").Run(t).Queue()); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestARunThatIsStillGoing(t *testing.T) {
	story := runtest.Eventful("mesos")
	story.Records = story.Records[:len(story.Records)-2]
	s := story.Run(t).Summary
	if s.Finished != 1 || s.Unfinished != 2 || s.Tasks() != 4 {
		t.Errorf("got %+v", s)
	}
	near(t, "makespan", s.Makespan, 11)
}
