package scheduler_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	s "github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

func wide(nodes int) workload.Task {
	spec := task("mpi", 4, 10, 1)
	spec.Nodes = nodes
	return spec
}

func threeNodes(t *testing.T) *coretest.Rig {
	return newRig(t, s.Config{}, node("a", 4, 100), node("b", 4, 100), node("c", 4, 100))
}

func TestAJobStartsWholeOrNotAtAll(t *testing.T) {
	rig := threeNodes(t)
	rig.Add(wide(3))
	if launches := rig.Round("a", "b"); len(launches) != 0 {
		t.Fatalf("with two of its three nodes on offer: %+v", launches)
	}
	launches := rig.Round()
	if len(launches) != 3 {
		t.Fatalf("launches: %+v", launches)
	}
	for _, l := range launches {
		if l.Gang.Nodes[l.Attempt.Task-l.Gang.First] != l.Node {
			t.Errorf("%v is on %s, and its job on %v", l.Attempt, l.Node, l.Gang.Nodes)
		}
	}
}

// gathering returns a rig whose job holds an offer of node a, and expects one of b.
func gathering(t *testing.T) (*coretest.Rig, s.OfferID) {
	rig := newRig(t, s.Config{OfferHold: 1}, node("a", 4, 100), node("b", 4, 100))
	rig.Round()
	rig.Now += 2
	rig.Send() // Both offers go back.
	rig.Add(wide(2))
	rig.Send()
	rig.Now++
	offers := rig.Offers("a")
	rig.Send(offers)
	return rig, offers[0].ID
}

func TestGatheredOffersAreHeldForABoundedTime(t *testing.T) {
	rig, _ := gathering(t)
	if waits := slices.Collect(rig.Waits(nil)); !strings.Contains(waits[0].Reason, "once b is on offer") {
		t.Errorf("it waits because %s", waits[0].Reason)
	}
	offered := rig.Now
	for len(rig.Orders.Replies) == 0 && rig.Now < offered+60 {
		rig.Now = rig.Orders.Wake
		rig.Send()
	}
	if held := rig.Now - offered; held < 5 || held > 10 || len(rig.Launched) > 0 {
		t.Fatalf("a's offer is held for %v, and launches %+v", held, rig.Launched)
	}
	// Once b is back, the job asks for the offer that it gave up.
	rig.Now += 100
	if orders := rig.Send(rig.Offers("b")); !orders.Revive {
		t.Error("a's offer is not revived")
	}
	if rig.Send(rig.Offers("a")); len(rig.Launched) != 2 {
		t.Errorf("launches: %+v", rig.Launched)
	}
}

func TestARescindedOfferUndoesAJobThatGathers(t *testing.T) {
	rig, offer := gathering(t)
	rig.Void("a")
	if rig.Send(s.Rescind{Node: "a", ID: offer}, rig.Offers("b")); len(rig.Launched) > 0 {
		t.Fatalf("launches: %+v", rig.Launched)
	}
	wantCounts(t, rig, s.Counts{Waiting: 2})
}

func TestWhatOnePartDoesToItsJob(t *testing.T) {
	type news struct {
		task  s.TaskID
		state s.State
	}
	for _, c := range []struct {
		why  string
		news []news
		want s.Counts
	}{
		{"it is never launched", []news{{1, s.Running}, {2, s.Lost}, {1, s.Killed}}, s.Counts{Waiting: 2}},
		{"it fails to start", []news{{1, s.Running}, {2, s.Failed}, {1, s.Killed}}, s.Counts{Waiting: 2}},
		{"it dies", []news{{1, s.Running}, {2, s.Running}, {2, s.Failed}, {1, s.Killed}}, s.Counts{Failed: 1, Killed: 1}},
		{"it dies before the other starts", []news{{2, s.Running}, {2, s.Failed}, {1, s.Killed}}, s.Counts{Failed: 1, Killed: 1}},
		{"it dies of the other's loss", []news{{1, s.Running}, {2, s.Running}, {2, s.Failed}, {1, s.Lost}}, s.Counts{Waiting: 2}},
	} {
		t.Run(c.why, func(t *testing.T) {
			rig := threeNodes(t)
			rig.Add(wide(2))
			rig.Round()
			for i, n := range c.news {
				kills := rig.Send(rig.Update(n.task, n.state)).Kills
				if told := len(kills) == 1 && kills[0].Attempt.Task == 1; told != (i == len(c.news)-2) {
					t.Errorf("after %+v the kills are %+v", n, kills)
				}
				if i < len(c.news)-1 && len(rig.Round()) > 0 {
					t.Fatal("it is launched again while a part is left")
				}
			}
			wantCounts(t, rig, c.want)
			if got := len(rig.Round()); got != c.want.Waiting {
				t.Errorf("%d parts are launched again", got)
			}
		})
	}
}

func TestAPartOfUnknownOutcomeUsesARetryOnlyIfTheJobMayHaveSucceeded(t *testing.T) {
	for other, waiting := range map[s.State]int{s.Killed: 2, s.Finished: 0} {
		rig := threeNodes(t)
		rig.Add(wide(2))
		rig.Round()
		rig.Send(rig.Update(1, s.Running), rig.Update(2, s.Running))
		unseen := rig.Update(2, s.Lost)
		unseen.OutcomeUnknown = true
		rig.Send(unseen)
		if rig.Send(rig.Update(1, other)); rig.Counts().Waiting != waiting {
			t.Errorf("after the other part has %s: %+v", other, rig.Counts())
		}
	}
}

func TestAPartThatFinishesLeavesTheOthersRunning(t *testing.T) {
	rig := threeNodes(t)
	rig.Add(wide(2))
	rig.Round()
	if kills := rig.Send(rig.Update(2, s.Finished)).Kills; len(kills) > 0 {
		t.Errorf("kills: %+v", kills)
	}
	rig.Send(rig.Update(1, s.Finished))
	wantCounts(t, rig, s.Counts{Finished: 2})
}

func TestACrashNeverLeavesHalfAJob(t *testing.T) {
	for name, end := range map[string]func(*coretest.Rig){
		"a part dies":    func(rig *coretest.Rig) { rig.Send(rig.Update(2, s.Failed)) },
		"a part is lost": func(rig *coretest.Rig) { rig.Send(rig.Update(2, s.Lost)) },
		"it times out":   func(rig *coretest.Rig) { rig.Now += 60 },
		"it is cancelled": func(rig *coretest.Rig) {
			rig.Cancel(rig.Now, func(id s.TaskID, _ *workload.Task) bool { return id == 3 }, "cancelled")
		},
	} {
		rig, spec := threeNodes(t), wide(3)
		spec.Timeout = 30
		rig.Add(spec)
		rig.Round()
		rig.Send(rig.Update(1, s.Running), rig.Update(2, s.Running), rig.Update(3, s.Running))
		end(rig)
		rig.Send()
		for cut := 1; cut <= len(rig.Journal); cut++ {
			if rig.Journal[cut-1].More {
				continue // A reader drops what is not whole.
			}
			core, err := s.Restore(s.Config{Policy: greedy{}}, slices.Values(rig.Journal[:cut]))
			if err != nil {
				t.Fatalf("%s, after %d records: %v", name, cut, err)
			}
			killed := map[s.AttemptID]bool{}
			for _, kill := range core.Decide(rig.Journal[cut-1].At).Kills {
				killed[kill.Attempt] = true
			}
			if left := len(core.Live()) - len(killed); left != 0 && (left != 3 || cut == len(rig.Journal)) {
				t.Errorf("%s, after %d records: %d of 3 parts run on", name, cut, left)
			}
		}
	}
}

func TestAWaitNamesTheReservationAndItsStart(t *testing.T) {
	rig, first := newRig(t, s.Config{}, node("a", 4, 100), node("b", 4, 100)), task("first", 4, 10, 1)
	first.Estimate = 50
	rig.Add(first)
	rig.Round()
	rig.Add(wide(2), task("later", 4, 10, 1))
	rig.Round()
	var reasons []string
	for w := range rig.Waits(nil) {
		reasons = append(reasons, w.Reason)
	}
	want := []string{
		"it needs 2 nodes at once: 1 node could take a part, 1 lacks cpu (needs 4, best has 0); it has a reservation, and is expected to start in 49 s",
		"1 node is reserved for mpi-2, which is expected to start in 49 s, 1 lacks cpu (needs 4, best has 0)",
	}
	if !slices.Equal(reasons, want) {
		t.Errorf("got %q", reasons)
	}
}
