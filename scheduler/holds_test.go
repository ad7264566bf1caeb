package scheduler_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/schedulers"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// cleanAt is a forecast that is low for 100 s from some times.
func cleanAt(times ...units.Seconds) (s grid.Series) {
	for at := units.Seconds(0); at < 2000; at += 100 {
		value := 500.0
		if i := slices.Index(times, at); i >= 0 {
			value = float64(100 + i)
		}
		s.Spans = append(s.Spans, grid.Span{From: at, To: at + 100, Value: value})
	}
	return s
}

func followingRig(t *testing.T, policy string, budgets ...scheduler.Budget) (*coretest.Rig, scheduler.Config) {
	config := scheduler.Config{Follow: scheduler.Follow{Signal: grid.Carbon, MaxDelay: 1000}, Budgets: budgets}
	var err error
	if config.Policy, _, err = schedulers.NewPolicy(policy); err != nil {
		t.Fatal(err)
	}
	r := coretest.New(t, config, coretest.Node("a", 4, 200), coretest.Node("b", 4, 200))
	r.SetGrid(0, grid.Carbon, cleanAt(300, 600))
	return r, config
}

func heldTask(inst int) workload.Task {
	task := coretest.Task("x", 3, 100, inst)
	task.Estimate = 100
	return task
}

// launchTimes runs tasks for a second each.
func launchTimes(r *coretest.Rig, until units.Seconds) (times []units.Seconds) {
	for r.Now < until {
		for _, l := range slices.Clone(r.Round()) {
			times = append(times, r.Now)
			r.Send(r.Update(l.Attempt.Task, scheduler.Finished))
		}
	}
	return times
}

func TestEveryPolicyStartsHeldJobsInTheBestHours(t *testing.T) {
	for _, policy := range []string{"efficient", "first-fit", "bin-packing", "max-min", "fcfs", "easy", "conservative"} {
		r, _ := followingRig(t, policy)
		wide, urgent := heldTask(1), heldTask(1)
		wide.Nodes, urgent.MaxDelay = 2, new(units.Seconds(0))
		r.Add(wide, urgent, heldTask(2))
		var launches []int
		for r.Now < 700 {
			for _, l := range slices.Clone(r.Round()) {
				launches = append(launches, int(r.Now)/10*10)
				r.Handle(r.Now, scheduler.Update{Attempt: l.Attempt, State: scheduler.Running})
			}
			for _, l := range r.Live() {
				if int(r.Now)%100 == 99 {
					r.Handle(r.Now, r.Update(l.Attempt.Task, scheduler.Finished))
				}
			}
		}
		if want := []int{0, 300, 300, 600, 600}; !slices.Equal(launches, want) {
			t.Errorf("%s launches at %v, want %v", policy, launches, want)
		}
	}
}

func waitsOf(core *scheduler.Core) string {
	var reasons []string
	for w := range core.Waits(nil) {
		reasons = append(reasons, w.Reason)
	}
	return strings.Join(reasons, "\n")
}

func TestABudgetSpreadsWhatIsHeld(t *testing.T) {
	r, _ := followingRig(t, "first-fit", scheduler.Budget{Steps: []scheduler.BudgetStep{{Watts: 250}}})
	r.Add(heldTask(2))
	r.Round()
	const want = "it is held until 300 s into the run for cleaner power (100 g per kWh expected, against 500 g now)\nit is held until 10 min"
	if got := waitsOf(r.Core); !strings.HasPrefix(got, want) || r.Counts() != (scheduler.Counts{Waiting: 2, Held: 2}) || len(r.Records(scheduler.KindHold)) != 1 {
		t.Errorf("%+v wait:\n%s", r.Counts(), got)
	}
}

func TestAHoldOutlivesACrash(t *testing.T) {
	r, config := followingRig(t, "first-fit")
	r.Add(heldTask(3))
	r.Round()
	for _, records := range [][]scheduler.Record{r.Journal, r.Snapshot()} {
		core, err := scheduler.Restore(config, slices.Values(records))
		if err != nil {
			t.Fatal(err)
		}
		if core.Decide(50); waitsOf(core) != waitsOf(r.Core) || core.Counts().Held != 3 {
			t.Errorf("%+v wait:\n%s\nwant\n%s", core.Counts(), waitsOf(core), waitsOf(r.Core))
		}
	}
}

func TestANewForecastMovesAHoldButNeverPastItsDelay(t *testing.T) {
	r, _ := followingRig(t, "first-fit")
	r.Add(heldTask(1))
	early := launchTimes(r, 200)
	r.SetGrid(r.Now, grid.Carbon, cleanAt(1000))
	if times := launchTimes(r, 1100); len(early) > 0 || len(times) != 1 || times[0] < 990 || times[0] > 1000 {
		t.Errorf("it is launched at %v and %v", early, times)
	}
}

func TestHeldTasksCanBeCancelled(t *testing.T) {
	r, _ := followingRig(t, "first-fit")
	r.Add(heldTask(3))
	r.Round()
	r.Cancel(r.Now, func(id scheduler.TaskID, _ *workload.Task) bool { return id == 2 }, "enough")
	if r.Round(); r.Counts() != (scheduler.Counts{Waiting: 2, Held: 2, Killed: 1}) {
		t.Errorf("after a kill, the counts are %+v", r.Counts())
	}
	r.Stop(r.Now, scheduler.Interrupted, "interrupted")
	if r.Round(); r.Counts() != (scheduler.Counts{Unscheduled: 2, Killed: 1}) {
		t.Errorf("after a stop, the counts are %+v", r.Counts())
	}
}

func TestAFullClusterHoldsNothing(t *testing.T) {
	r, _ := followingRig(t, "first-fit")
	r.Add(heldTask(1), heldTask(40))
	if launched := r.Round(); len(launched) != 2 || r.Counts().Held > 0 {
		t.Errorf("%d are launched, and the counts are %+v", len(launched), r.Counts())
	}
}

func TestAJobThatWantsMoreThanTheBudgetIsHeldToo(t *testing.T) {
	r, _ := followingRig(t, "first-fit", scheduler.Budget{Steps: []scheduler.BudgetStep{{Watts: 250}}})
	share, _, err := schedulers.NewCapper("share", schedulers.CapperOptions{})
	if err != nil {
		t.Fatal(err)
	}
	r.SetCapper(r.Now, "share", share, "")
	wide := heldTask(1)
	wide.Nodes = 2
	r.Add(wide)
	if r.Round(); r.Counts().Held != 2 {
		t.Errorf("%+v wait:\n%s", r.Counts(), waitsOf(r.Core))
	}
}
