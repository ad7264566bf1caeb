package scheduler_test

import (
	"slices"
	"testing"

	s "github.com/rheostat-sched/rheostat/scheduler"
)

func TestAnInterruptedRunIsCarriedOn(t *testing.T) {
	for _, c := range []struct {
		cause      s.Cause
		atMostOnce bool
		want       s.Counts
	}{
		{s.Interrupted, false, s.Counts{Finished: 2, Failed: 1, Waiting: 4}},
		{s.Interrupted, true, s.Counts{Finished: 2, Failed: 1, Killed: 2, Waiting: 2}},
		{s.Cancelled, false, s.Counts{Finished: 2, Failed: 1, Killed: 2, Unscheduled: 2}},
	} {
		config := s.Config{Policy: greedy{}, AtMostOnce: c.atMostOnce}
		rig := newRig(t, config, node("n", 5, 100))
		rig.Add(task("a", 1, 1, 7))
		rig.Round()
		rig.Send(rig.Update(1, s.Finished), rig.Update(2, s.Running), rig.Update(2, s.Failed))
		rig.Stop(rig.Now, c.cause, "stop")
		// Task 3 finishes before the kill reaches it, and task 5 outlives the scheduler.
		rig.Send(rig.Update(3, s.Finished), rig.Update(4, s.Killed))

		journal := slices.Concat(rig.Journal, s.CarryOn(rig.Journal, rig.Now, c.atMostOnce))
		if again := s.CarryOn(journal, rig.Now, c.atMostOnce); again != nil {
			t.Errorf("%+v: the stop is lifted twice: %+v", c, again)
		}
		var err error
		if rig.Core, err = s.Restore(config, slices.Values(journal)); err != nil {
			t.Fatal(err)
		}
		rig.Send(s.NodeUp{NodeInfo: node("n", 5, 100)}, s.Connected{}, s.Sample{Node: "n", Watts: 50}, rig.Update(5, s.Killed))
		wantCounts(t, rig, c.want)
		// The rig fails the test if an attempt is launched twice, or out of turn.
		if got := len(rig.Round()); got != c.want.Waiting {
			t.Errorf("%+v: %d launches", c, got)
		}
	}
}
