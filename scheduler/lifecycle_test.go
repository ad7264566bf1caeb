package scheduler_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	s "github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

var task, node = coretest.Task, coretest.Node

// greedy proposes every task on every node, fitting or not.
type greedy struct{}

func (greedy) Place(v s.View) {
	for _, n := range v.Nodes() {
		for t := range v.Waiting() {
			for range t.Left() + 1 {
				v.Launch(t, n)
			}
		}
	}
}

func newRig(t *testing.T, config s.Config, nodes ...s.NodeInfo) *coretest.Rig {
	config.Policy = greedy{}
	if nodes == nil {
		nodes = []s.NodeInfo{node("n", 4, 100)}
	}
	return coretest.New(t, config, nodes...)
}

func wantCounts(t *testing.T, rig *coretest.Rig, want s.Counts) {
	t.Helper()
	if got := rig.Counts(); got != want {
		t.Errorf("counts are %+v, want %+v", got, want)
	}
}

func TestAGreedyPolicyCannotOvercommit(t *testing.T) {
	for mode, want := range map[s.WattsMode]int{s.WattsDeclared: 3, s.WattsIgnore: 4} {
		rig := newRig(t, s.Config{Watts: mode})
		rig.Add(task("a", 1, 33.333, 9))
		if got := len(rig.Round()); got != want {
			t.Errorf("watts %s: %d launches, want %d", mode, got, want)
		}
	}
}

func TestTheCoreKeepsWattsItselfWhereOffersHaveNone(t *testing.T) {
	rig := newRig(t, s.Config{}, node("n", 8, 0))
	rig.Handle(0, s.Metered{Node: "n", Meter: s.Meter{Watts: 100}})
	rig.Add(task("a", 1, 40, 3))
	if launches := rig.Round(); len(launches) != 2 || launches[0].Take.Watts != 0 {
		t.Fatalf("launches: %+v", launches)
	}
	if len(rig.Round()) != 0 {
		t.Fatal("the third task overcommits the node's watts")
	}
	rig.Send(rig.Update(1, s.Finished))
	if len(rig.Round()) != 1 {
		t.Error("the third task did not get the watts of the first")
	}
}

func TestALaunchRecordsWhoSharesItsNode(t *testing.T) {
	rig := newRig(t, s.Config{})
	rig.Add(task("a", 1, 1, 1))
	rig.Round()
	rig.Add(task("b", 1, 1, 2))
	rig.Round()
	for i, want := range [][]s.TaskID{{}, {1, 3}, {1, 2}} {
		if got := rig.Records(s.KindLaunch)[i].Shares; !slices.Equal(got, want) {
			t.Errorf("task %d shares with %v, want %v", i+1, got, want)
		}
	}
}

func TestWhatEndsATaskForGood(t *testing.T) {
	for _, c := range []struct {
		why      string
		config   s.Config
		retries  int
		states   []s.State
		attempts int
		want     s.Counts
	}{
		{"a failure", s.Config{}, 0, []s.State{s.Running, s.Failed}, 1, s.Counts{Failed: 1}},
		{"its last retry", s.Config{}, 2, []s.State{s.Running, s.Failed}, 3, s.Counts{Failed: 1}},
		{"failing to start again and again", s.Config{}, 0, []s.State{s.Failed}, 6, s.Counts{Failed: 1}},
		{"being lost again and again", s.Config{}, 0, []s.State{s.Running, s.Lost}, 6, s.Counts{Lost: 1}},
		{"being lost, at most once", s.Config{AtMostOnce: true}, 3, []s.State{s.Running, s.Lost}, 1, s.Counts{Lost: 1}},
		{"finishing unseen", s.Config{}, 3, []s.State{s.Finished}, 1, s.Counts{Finished: 1}},
	} {
		t.Run(c.why, func(t *testing.T) {
			rig, spec := newRig(t, c.config), task("a", 4, 1, 1)
			spec.Retries = c.retries
			rig.Add(spec)
			for len(rig.Round()) > 0 {
				for _, state := range c.states {
					update := rig.Update(1, state)
					rig.Send(update, update)
				}
			}
			if got := len(rig.Records(s.KindLaunch)); got != c.attempts {
				t.Errorf("%d attempts, want %d", got, c.attempts)
			}
			wantCounts(t, rig, c.want)
		})
	}
}

func TestAnUnknownOutcomeUsesARetry(t *testing.T) {
	for _, c := range []struct {
		config            s.Config
		retries, attempts int
	}{{s.Config{}, 0, 1}, {s.Config{}, 2, 3}, {s.Config{AtMostOnce: true}, 2, 1}} {
		rig, spec := newRig(t, c.config), task("a", 4, 1, 1)
		spec.Retries = c.retries
		rig.Add(spec)
		for len(rig.Round()) > 0 {
			rig.Send(rig.Update(1, s.Running))
			end := rig.Update(1, s.Lost)
			end.OutcomeUnknown = true
			rig.Send(end)
		}
		if got := len(rig.Records(s.KindLaunch)); got != c.attempts {
			t.Errorf("%+v: %d attempts", c, got)
		}
		wantCounts(t, rig, s.Counts{Lost: 1})
	}
}

func TestEveryUpdateIsAcknowledgedAndAStrayIsKilled(t *testing.T) {
	rig := newRig(t, s.Config{})
	rig.Add(task("a", 4, 1, 1))
	first := rig.Round()[0].Attempt
	rig.Send(rig.Update(1, s.Lost))
	rig.Round()
	orders := rig.Send(s.Update{Attempt: first, State: s.Running, Receipt: 7}, s.Update{Attempt: first, State: s.Finished, Receipt: 8})
	if !slices.Equal(orders.Acks, []s.Receipt{7, 8}) || !slices.Equal(orders.Kills, []s.Kill{{Attempt: first}}) {
		t.Errorf("orders: %+v", orders)
	}
	wantCounts(t, rig, s.Counts{Running: 1})
}

func TestATimeLimitKillsUntilTheTaskEnds(t *testing.T) {
	rig, spec := newRig(t, s.Config{}), task("a", 1, 1, 1)
	spec.Timeout = 10
	rig.Add(spec)
	rig.Round()
	orders := rig.Send(rig.Update(1, s.Running))
	for _, due := range []float64{11, 16} {
		if rig.Now = orders.Wake; float64(rig.Now) != due {
			t.Fatalf("the core wakes at %v, want %v", rig.Now, due)
		}
		if orders = rig.Send(); len(orders.Kills) != 1 {
			t.Fatalf("no kill at %v", rig.Now)
		}
	}
	rig.Send(rig.Update(1, s.Killed))
	if end := rig.Records(s.KindState)[1]; !strings.Contains(end.Reason, "time limit of 10 s") {
		t.Errorf("it ends with %+v", end)
	}
	wantCounts(t, rig, s.Counts{Killed: 1})
}

func TestFailFastStopsTheRest(t *testing.T) {
	rig, late := newRig(t, s.Config{FailFast: true}), task("late", 1, 1, 2)
	late.Submit = 100
	rig.Add(task("a", 2, 1, 3), late)
	rig.Round()
	if orders := rig.Send(rig.Update(1, s.Running), rig.Update(1, s.Failed)); len(orders.Kills) != 1 || len(rig.Round()) != 0 {
		t.Errorf("orders: %+v", orders)
	}
	rig.Send(rig.Update(2, s.Killed))
	wantCounts(t, rig, s.Counts{Failed: 1, Killed: 1, Unscheduled: 3})
}

func TestCancelTakesOnlyWhatMatches(t *testing.T) {
	rig := newRig(t, s.Config{})
	rig.Add(task("a", 4, 1, 5))
	rig.Round()
	if n := rig.Cancel(rig.Now, func(id s.TaskID, _ *workload.Task) bool { return id == 1 || id == 3 }, "why not"); n != 2 {
		t.Errorf("%d were cancelled", n)
	}
	rig.Send(rig.Update(1, s.Killed))
	for _, want := range []s.TaskID{2, 4, 5} {
		if launches := rig.Round(); len(launches) != 1 || launches[0].Attempt.Task != want {
			t.Fatalf("got %+v, want task %d", launches, want)
		}
		rig.Send(rig.Update(want, s.Finished))
	}
	wantCounts(t, rig, s.Counts{Finished: 3, Killed: 2})
}

func TestAMisfitWaitsForANodeToJoin(t *testing.T) {
	rig := newRig(t, s.Config{Patience: 60})
	rig.Add(task("wide", 8, 1, 1), task("hot", 1, 500, 2))
	rig.Round()
	if got := rig.Records(s.KindWarning); len(got) != 2 || !strings.Contains(got[1].Reason, "1 node lacks watts (needs 500 W, best has 100 W)") {
		t.Fatalf("warnings: %+v", got)
	}
	rig.Join(node("m", 8, 100))
	rig.Round()
	rig.Now = 61
	rig.Send()
	wantCounts(t, rig, s.Counts{Running: 1, Unscheduled: 2})
}

func TestAWaitHasAReason(t *testing.T) {
	rig := newRig(t, s.Config{}, node("a", 8, 100), node("b", 8, 128), node("c", 3, 200))
	rig.Add(task("dgemm", 3, 86, 4))
	rig.Round()
	waits := slices.Collect(rig.Waits(nil))
	if want := "2 nodes lack watts (needs 86 W, best has 42 W), 1 lacks cpu (needs 3, best has 0)"; len(waits) != 1 || waits[0].Reason != want {
		t.Errorf("got %+v, want %q", waits, want)
	}
}
