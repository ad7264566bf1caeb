package schedulers

import (
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

func lasting(t workload.Task, estimate units.Seconds) workload.Task {
	t.Estimate = estimate
	return t
}

func TestEfficientTakesTheCheapestNodeThatIsQuickEnough(t *testing.T) {
	hot, cool, slow := node("hot", 4, 999), node("cool", 1, 999), node("slow", 4, 999)
	hot.Class, cool.Class, slow.Class, slow.Attributes = "A", "B", "C", map[string]string{"speed": "0.5"}
	long, short := lasting(task("long", 1, 0, 2), 100), lasting(task("short", 1, 0, 1), 10)
	long.ClassToWatts = map[string]units.Watts{"A": 90, "B": 60, "C": 20}
	short.ClassToWatts = long.ClassToWatts
	rig := coretest.New(t, scheduler.Config{Policy: newEfficient()}, hot, cool, slow)
	rig.Add(short, long)
	if got, want := byNode(rig.Round()), "cool: long; hot: long; slow: short"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEfficientGoesByPriorityThenLength(t *testing.T) {
	urgent := lasting(task("urgent", 1, 1, 1), 1)
	urgent.Priority = 5
	rig := coretest.New(t, scheduler.Config{Policy: newEfficient()}, node("n", 3, 999))
	rig.Add(lasting(task("short", 1, 1, 1), 5), lasting(task("long", 1, 1, 1), 50), task("unknown", 1, 1, 1), urgent)
	if got, want := byNode(rig.Round()), "n: urgent unknown long"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A stream of small tasks keeps two nodes full. A whole-node task arrives in it.
func TestEfficientNeverStarvesALargeTask(t *testing.T) {
	for _, estimate := range []units.Seconds{0, 10} {
		rig := coretest.New(t, scheduler.Config{Policy: newEfficient()}, node("a", 8, 999), node("b", 8, 999))
		ends, started := map[units.Seconds][]scheduler.TaskID{}, units.Never
		for rig.Now < 100 {
			if rig.Now == 20 {
				rig.Add(lasting(task("large", 8, 1, 1), estimate/10))
			}
			rig.Add(lasting(task("small", 1, 1, 2), estimate))
			for _, id := range ends[rig.Now] {
				rig.Handle(rig.Now, rig.Update(id, scheduler.Finished))
			}
			for _, l := range rig.Round() {
				ends[rig.Now+9] = append(ends[rig.Now+9], l.Attempt.Task)
				if l.Task.Name == "large" {
					started = rig.Now
				}
			}
		}
		if started > 45 {
			t.Errorf("with an estimate of %v, the large task started at %v", estimate, started)
		}
	}
}

func TestEfficientBackfillsWhatDelaysNobody(t *testing.T) {
	rig := coretest.New(t, scheduler.Config{Policy: newEfficient()}, node("n", 8, 999))
	rig.Add(lasting(task("running", 4, 1, 1), 100))
	rig.Round()
	rig.Add(lasting(task("large", 7, 1, 1), 10))
	rig.Round()
	rig.Add(lasting(task("in-the-way", 2, 1, 1), 500), lasting(task("in-time", 2, 1, 1), 50), lasting(task("beside", 1, 1, 2), 400))
	if got, want := byNode(rig.Round()), "n: in-time beside"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEfficientForgetsCancelledTasks(t *testing.T) {
	rig := coretest.New(t, scheduler.Config{Policy: newEfficient()}, node("n", 2, 999))
	rig.Add(lasting(task("long", 1, 1, 6), 100), lasting(task("short", 1, 1, 6), 10))
	running := slices.Clone(rig.Round())
	rig.Cancel(rig.Now, func(_ scheduler.TaskID, spec *workload.Task) bool { return spec.Name == "long" }, "cancelled")
	for _, l := range running {
		rig.Handle(rig.Now, rig.Update(l.Attempt.Task, scheduler.Killed))
	}
	if got, want := byNode(rig.Round()), "n: short short"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Longest first would give each node two hot tasks, and leave six of its cores idle.
func TestEfficientPairsTasksThatNeedDifferentResources(t *testing.T) {
	rig := coretest.New(t, scheduler.Config{Policy: newEfficient()}, node("a", 8, 100), node("b", 8, 100))
	rig.Add(lasting(task("hot", 1, 45, 20), 101), lasting(task("wide", 3, 25, 20), 100))
	if got, want := byNode(rig.Round()), "a: hot wide wide; b: hot wide wide"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEfficientLeavesTheCheapestNodeToATaskThatFitsNoOther(t *testing.T) {
	hot, cool := node("hot", 8, 999), node("cool", 8, 999)
	hot.Class, cool.Class = "A", "B"
	anywhere := lasting(task("anywhere", 1, 0, 1), 10)
	anywhere.ClassToWatts = map[string]units.Watts{"A": 90, "B": 60}
	rig := coretest.New(t, scheduler.Config{Policy: newEfficient()}, hot, cool)
	pinned := lasting(task("pinned", 8, 1, 1), 100)
	pinned.Class = "B"
	rig.Add(anywhere, pinned)
	if got, want := byNode(rig.Round()), "cool: pinned; hot: anywhere"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
