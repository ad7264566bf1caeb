package scheduler_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	s "github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// standing spells out where each open task stands, however its rows are cut up.
func standing(core *s.Core) string {
	var lines []string
	for _, r := range core.Snapshot() {
		if r.Seq = 0; r.Kind != s.KindPending {
			text, _ := json.Marshal(r)
			lines = append(lines, string(text))
		}
		for i := range r.Count {
			lines = append(lines, fmt.Sprintln(r.Task+s.TaskID(i), r.Spec.Name, r.Try, r.Failures))
		}
	}
	slices.Sort(lines)
	return fmt.Sprint(lines)
}

func TestAJournalOrASnapshotRestoresTheCore(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		config := s.Config{Policy: greedy{}, Patience: 5}
		rig := newRig(t, config, node("a", 4, 100), node("b", 6, 100))
		for step := range 60 {
			if r.IntN(3) == 0 {
				spec := task(fmt.Sprint("t", step), float64(1+r.IntN(7)), 10, 1+r.IntN(4))
				spec.Retries, spec.Timeout, spec.Submit = r.IntN(3), units.Seconds(r.IntN(5)), units.Seconds(r.IntN(9))
				spec.Nodes = r.IntN(3)
				rig.Add(spec)
			}
			for _, l := range rig.Live() {
				states := []s.State{s.Running, s.Running, s.Running, s.Launched, s.Finished, s.Failed, s.Lost, s.Killed}
				rig.Handle(rig.Now, rig.Update(l.Attempt.Task, states[r.IntN(len(states))]))
			}
			victim := s.TaskID(r.IntN(200))
			rig.Cancel(rig.Now, func(id s.TaskID, _ *workload.Task) bool { return id == victim }, "cancelled")
			rig.Round()

			for from, records := range map[string][]s.Record{"journal": rig.Journal, "snapshot": rig.Snapshot()} {
				restored, err := s.Restore(config, slices.Values(records))
				if err != nil {
					t.Fatal(err)
				}
				if got, want := standing(restored), standing(rig.Core); got != want {
					t.Fatalf("seed %d, step %d, from the %s:\n got %s\nwant %s", seed, step, from, got, want)
				}
			}
		}
		if rig.Counts().Ended() < 10 {
			t.Errorf("seed %d: only %+v", seed, rig.Counts())
		}
	}
}

func TestAJournalThatDoesNotAddUpIsRefused(t *testing.T) {
	launch := s.Record{Kind: s.KindLaunch, AttemptID: s.AttemptID{Task: 1, Try: 1}, Node: "n"}
	if _, err := s.Restore(s.Config{}, slices.Values([]s.Record{launch})); err == nil {
		t.Error("a launch of a task that was never submitted is accepted")
	}
}
