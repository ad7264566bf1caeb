package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	s "github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

func submitted(first s.TaskID, inst, nodes int) s.Record {
	return s.Record{Kind: s.KindSubmit, AttemptID: s.AttemptID{Task: first}, Spec: &workload.Task{Name: "a", Inst: inst, Nodes: nodes}}
}

func launch(id s.TaskID, try int) s.Record {
	return s.Record{Kind: s.KindLaunch, AttemptID: s.AttemptID{Task: id, Try: try}, Node: "n"}
}

func ended(id s.TaskID, try int, state s.State, again bool) s.Record {
	return s.Record{Kind: s.KindState, AttemptID: s.AttemptID{Task: id, Try: try}, Node: "n", State: state, Again: again}
}

func TestFold(t *testing.T) {
	type journal = []s.Record
	first := s.AttemptID{Task: 1, Try: 1}
	// The first release gave a reason, and no cause.
	interrupted := journal{
		submitted(1, 2, 1), launch(1, 1), {Kind: s.KindStop, Reason: "interrupted"}, {Kind: s.KindKill, AttemptID: first, Reason: "interrupted"},
		{Kind: s.KindState, AttemptID: s.AttemptID{Task: 2, Try: 1}, State: s.Unscheduled, Reason: "interrupted"}, ended(1, 1, s.Killed, false),
	}
	gang, foreign := journal{submitted(1, 1, 2), launch(1, 1), launch(2, 1), ended(2, 1, s.Failed, false)}, submitted(1, 1, 1)
	foreign.Foreign = true
	for why, c := range map[string]struct {
		journal journal
		counts  s.Counts
		// last is the attempts that the last record changed, or a part of its error.
		last string
	}{
		"a launch":               {journal{submitted(1, 3, 1), launch(2, 1)}, s.Counts{Waiting: 2, Running: 1}, "2.1 launched"},
		"a retry counts once":    {journal{submitted(1, 1, 1), launch(1, 1), ended(1, 1, s.Lost, true), launch(1, 2), ended(1, 2, s.Finished, false)}, s.Counts{Finished: 1}, "1.2 finished settled"},
		"a job runs to its last": {gang, s.Counts{Running: 2}, "2.1 failed"},
		"and is retried whole":   {append(gang, ended(1, 1, s.Killed, true)), s.Counts{Waiting: 2}, "1.1 killed settled again, 2.1 failed settled again"},
		"someone else's":         {journal{foreign, launch(1, 1), ended(1, 1, s.Finished, false)}, s.Counts{}, "1.1 finished settled"},
		"an interrupt":           {interrupted, s.Counts{Killed: 1, Unscheduled: 1}, "1.1 killed settled"},
		"lifted":                 {slices.Concat(interrupted, s.CarryOn(interrupted, 0, false)), s.Counts{Waiting: 2}, "1.1 killed settled again, 2.1 unscheduled settled again"},
		"lifted, at most once":   {slices.Concat(interrupted, s.CarryOn(interrupted, 0, true)), s.Counts{Waiting: 1, Killed: 1}, "2.1 unscheduled settled again"},
		"no task":                {journal{{Kind: s.KindSubmit}}, s.Counts{}, "error: the submission has no task"},
		"submitted twice":        {journal{submitted(1, 2, 1), submitted(2, 1, 1)}, s.Counts{Waiting: 2}, "error: task 2 is submitted twice"},
		"never submitted":        {journal{submitted(1, 1, 1), launch(2, 1)}, s.Counts{Waiting: 1}, "error: task 2 was never submitted"},
		"never launched":         {journal{submitted(1, 1, 1), ended(1, 1, s.Finished, false)}, s.Counts{Waiting: 1}, "error: attempt 1 of task 1"},
		"launched twice":         {journal{submitted(1, 1, 1), launch(1, 1), launch(1, 1)}, s.Counts{Running: 1}, "error: attempt 1 of task 1"},
		"launched after its end": {journal{submitted(1, 2, 1), launch(1, 1), ended(1, 1, s.Finished, false), launch(1, 2)}, s.Counts{Waiting: 1, Finished: 1}, "error: task 1"},
	} {
		var fold s.Fold
		var last []string
		for _, r := range c.journal {
			changed, err := fold.Add(&r)
			if last = nil; err != nil {
				last = []string{"error: " + err.Error()}
				break
			}
			for _, a := range changed {
				last = append(last, fmt.Sprintf("%d.%d %s", a.Task, a.Try, a.State)+map[bool]string{true: " settled"}[a.Settled]+map[bool]string{true: " again"}[a.Again])
			}
		}
		got := strings.Join(last, ", ")
		if fold.Counts() != c.counts || got != c.last && (!strings.HasPrefix(c.last, "error") || !strings.HasPrefix(got, c.last)) {
			t.Errorf("%s: got %+v and %q, want %+v and %q", why, fold.Counts(), got, c.counts, c.last)
		}
	}
}

func TestAFoldOfTheJournalCountsAsTheCoreDoes(t *testing.T) {
	for seed := range uint64(30) {
		r, rig := rand.New(rand.NewPCG(seed, 1)), newRig(t, s.Config{}, node("a", 4, 100), node("b", 4, 100), node("c", 4, 100))
		var fold s.Fold
		var live []s.TaskID
		for step := range 120 {
			switch i := r.IntN(len(live) + 1); {
			case step == 100:
				rig.Stop(rig.Now, s.Interrupted, "")
				rig.Send()
			case step < 100 && r.IntN(6) == 0:
				rig.Add(workload.Task{Name: "a", CPU: 2, RAM: 1, Watts: 9, Inst: 1 + r.IntN(3), Nodes: 1 + r.IntN(3), Retries: r.IntN(2)})
				rig.Send()
			case i == len(live):
				rig.Round()
			default:
				state := []s.State{s.Running, s.Finished, s.Finished, s.Failed, s.Lost}[r.IntN(5)]
				if rig.Send(rig.Update(live[i], state)); state.Final() {
					live = slices.Delete(live, i, i+1)
				}
			}
			for _, l := range rig.Launched {
				live = append(live, l.Attempt.Task)
			}
			for _, record := range rig.Journal {
				if _, err := fold.Add(&record); err != nil {
					t.Fatalf("seed %d, step %d: %v", seed, step, err)
				}
			}
			if rig.Journal = nil; fold.Counts() != rig.Counts() {
				t.Fatalf("seed %d, step %d: the fold has %+v, and the core %+v", seed, step, fold.Counts(), rig.Counts())
			}
		}
	}
}
