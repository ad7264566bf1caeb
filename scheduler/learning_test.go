package scheduler_test

import (
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	s "github.com/rheostat-sched/rheostat/scheduler"
)

func TestOnlySamplesThatShowTheTaskAreLearnedFrom(t *testing.T) {
	for why, c := range map[string]struct {
		before []s.Event
		sample s.Sample
		learns bool
	}{
		"an ordinary one":             {nil, s.Sample{Watts: 90}, true},
		"it may have ended unseen":    {[]s.Event{s.Disconnected{}}, s.Sample{Watts: 50}, false},
		"its agent cannot match it":   {nil, s.Sample{Watts: 90, Other: 40}, false},
		"another's work is beside it": {nil, s.Sample{Watts: 120, Other: 40}, true},
	} {
		rig := newRig(t, s.Config{})
		rig.Add(task("a", 1, 0, 1))
		rig.Round()
		rig.Send(rig.Update(1, s.Running))
		rig.Now, c.sample.Node, c.sample.Start, c.sample.End = 3, "n", 2, 3
		rig.Send(append(c.before, c.sample)...)
		if got := rig.Profiles(); (len(got) > 0) != c.learns {
			t.Errorf("%s: learned %+v", why, got)
		}
	}
}

func TestABudgetIsCautiousWhereANodesRangeIsUnknown(t *testing.T) {
	config := s.Config{Policy: greedy{}, Margin: 1, Budgets: []s.Budget{{Steps: []s.BudgetStep{{Watts: 150}}}}}
	rig := coretest.New(t, config, node("amd", 64, 0))
	rig.Handle(0, s.Metered{Node: "amd", Meter: s.Meter{Idle: 50}})
	rig.Add(task("a", 1, 0, 64))
	if launched := len(rig.Round()); launched == 0 || launched > 12 {
		t.Errorf("%d tasks of unknown watts were started on 100 W", launched)
	}
}
