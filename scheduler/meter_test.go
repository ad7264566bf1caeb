package scheduler_test

import (
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	s "github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/schedulers"
	"github.com/rheostat-sched/rheostat/units"
)

// meteredRig has one node whose lowest cap is 100 W, under a budget of 150 W.
func meteredRig(t *testing.T) (*coretest.Rig, s.Meter) {
	config := budget(s.BudgetStep{Watts: 150})
	config.Policy, _, _ = schedulers.NewPolicy("first-fit")
	config.Capper, _, _ = schedulers.NewCapper("share", schedulers.CapperOptions{})
	rig := coretest.New(t, config, coretest.Node("n", 4, 200))
	return rig, rig.Nodes()[0].Meter()
}

func TestAPastPeakGivesWayOnlyToSaveATask(t *testing.T) {
	for why, c := range map[string]struct {
		raised, want units.Watts
		cpu          float64
		unscheduled  int
	}{
		"the task still fits":         {140, 140, 1, 0},
		"it would never start":        {170, 100, 1, 0},
		"it is too large in any case": {170, 170, 9, 1},
	} {
		rig, meter := meteredRig(t)
		meter.MinCap = c.raised
		rig.Send(s.Metered{Node: "n", Meter: meter})
		rig.Add(coretest.Task("x", c.cpu, 10, 1))
		rig.Round()
		if got := rig.Nodes()[0].Meter().MinCap; got != c.want || rig.Counts().Unscheduled != c.unscheduled {
			t.Errorf("when %s, the lowest cap is %s, and the tasks are %+v", why, got, rig.Counts())
		}
	}
}

func TestAChangeOfScopeIsSaid(t *testing.T) {
	rig, meter := meteredRig(t)
	for _, meter.Domains = range [][]string{{"package"}, {"package", s.DomainGPU}} {
		rig.Send(s.Metered{Node: "n", Meter: meter})
	}
	if said := rig.Records(s.KindWarning); len(said) != 1 || !strings.Contains(said[0].Reason, "now cover packages and GPUs") {
		t.Errorf("the warnings are %+v", said)
	}
}
