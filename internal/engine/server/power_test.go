package server

import (
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func TestPowerIsHeldAgainstEachBudget(t *testing.T) {
	p, rack := newPower(), map[string]string{"rack": "r1"}
	for _, r := range []scheduler.Record{
		{Kind: scheduler.KindNode, Node: "a", Info: &scheduler.NodeInfo{Attributes: rack}},
		{Kind: scheduler.KindBudget, Watts: 200},
		{Kind: scheduler.KindBudget, Name: "r1", Where: rack, Watts: 120},
		{Kind: scheduler.KindBudget, At: 7.5, Watts: 150},
		{Kind: scheduler.KindBudget, At: 9},
	} {
		p.note(&r)
	}
	add := func(node string, start, end units.Seconds, watts units.Watts) {
		p.add(scheduler.Sample{Node: node, Start: start, End: end, Watts: watts})
	}
	// 100 W move from a to b at 3 s, and b's sample of that comes before a's.
	add("a", 0, 3, 150)
	add("b", 0, 3, 50)
	add("b", 3, 10, 150)
	add("a", 3, 10, 50)
	if cluster, group := p.budget("").over, p.budget("r1").over; cluster != 1 || group != 3 || p.joules != 2000 {
		t.Errorf("the cluster was over for %d s and the rack for %d s, in %v; want 1, 3 and 2000 J", cluster, group, p.joules)
	}
	limits := map[string]units.Watts{"": 200, "r1": 30}
	if got := p.overruns(limits); !slices.Equal(got, []client.Overrun{{Group: "r1", Watts: 50, Budget: 30}}) {
		t.Errorf("got %+v", got)
	}
	if p.note(&scheduler.Record{Kind: scheduler.KindGap, Node: "a"}); p.overruns(limits) != nil {
		t.Error("a reading from before a gap still counts")
	}
}
