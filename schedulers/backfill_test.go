package schedulers

import (
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

func job(name string, nodes int, estimate, submit units.Seconds) workload.Task {
	return workload.Task{Name: name, CPU: 4, RAM: 1, Watts: 10, Inst: 1, Nodes: nodes, Estimate: estimate, Submit: submit}
}

// Of four nodes, two are taken for as long again as the test waits before it offers the others.
func TestWhichWideJobStarts(t *testing.T) {
	for why, c := range map[string]struct {
		wait units.Seconds
		jobs []workload.Task
		want string
	}{
		"the smallest":                      {1000, []workload.Task{job("large", 2, 500, 1), job("small", 2, 50, 2)}, "small"},
		"the longest of a batch":            {1000, []workload.Task{job("short", 2, 50, 1), job("long", 2, 500, 1)}, "long"},
		"the oldest, once it has waited":    {patience + 9, []workload.Task{job("large", 2, 500, 1), job("small", 2, 50, 2)}, "large"},
		"one that ends before the leader's": {1000, []workload.Task{job("leader", 4, 50, 1), job("brief", 2, 500, 2)}, "brief"},
		"none that would delay it":          {1000, []workload.Task{job("leader", 4, 50, 1), job("lengthy", 2, 5000, 2)}, ""},
	} {
		node := func(name string) scheduler.NodeInfo { return coretest.Node(name, 4, 100) }
		rig := coretest.New(t, scheduler.Config{Policy: mustPolicy(t, "efficient"), OfferHold: 3}, node("a"), node("b"), node("c"), node("d"))
		rig.Add(job("first", 2, 2*c.wait, 0))
		for _, l := range rig.Round("a", "b") {
			rig.Handle(rig.Now, rig.Update(l.Attempt.Task, scheduler.Running))
		}
		rig.Add(c.jobs...)
		rig.Now = c.wait
		got := ""
		if launched := rig.Round(); len(launched) > 0 {
			got = launched[0].Task.Name
		}
		if got != c.want {
			t.Errorf("%s: %q starts, want %q", why, got, c.want)
		}
	}
}
