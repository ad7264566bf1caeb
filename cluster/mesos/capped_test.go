package mesos

import (
	"slices"
	"testing"

	"github.com/mesos/mesos-go/api/v1/lib/master/calls"

	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// addCappedNode adds an agent whose cap leaves it 90 W.
func addCappedNode(t *testing.T, c mesostest.Cluster) string {
	if _, simulated := c.(*mesostest.Master); simulated {
		return c.AddAgent(mesostest.Agent{ProviderWatts: 90, ProviderAttributes: map[string]string{followsCaps: "true"}}).Host()
	}
	node := c.AddAgent(mesostest.Agent{})
	provide(t, node, true, 90)
	testenv.Await(t, "the master to have the watts", func() bool {
		agent := c.Operator(calls.GetAgents()).GetAgents.Agents[0]
		return len(agent.ResourceProviders) > 0 && len(agent.ResourceProviders[0].TotalResources) > 0
	})
	return node.Host()
}

func TestCappedWattsAreTakenButNeitherReservedNorShownToTheCore(t *testing.T) {
	mesostest.Each(t, mesostest.Options{}, func(t *testing.T, c mesostest.Cluster) {
		node := addCappedNode(t, c)
		r := newRig(t, c.Addr(), reserving(), Options{}).start()
		var launches []scheduler.Launch
		for _, declared := range []units.Watts{0, 60, 150, 20} {
			launch := r.plan(node, forever, amount(1, 64, 0))
			launch.Task.Watts = declared
			launches = append(launches, launch)
		}
		r.send(launches...)
		for _, launch := range launches {
			r.expect(launch, scheduler.Running)
		}

		taken := map[string]units.Milli{}
		for _, task := range c.Operator(calls.GetTasks()).GetTasks.Tasks {
			taken[task.TaskID.Value] = amountOf(task.Resources).Watts
		}
		for i, want := range []units.Milli{0, 60_000, 30_000, 0} {
			if got := taken[r.given.Key(launches[i].Attempt)]; got != want {
				t.Errorf("the task that declares %v took %v W, want %v", launches[i].Task.Watts, got, want)
			}
		}
		if got := reservedByRun(c, "test-run"); got != amount(8, 16384, 0) {
			t.Errorf("reserved %+v", got)
		}
		offers := slices.Concat(eventtest.All[scheduler.Offers](r)...)
		if slices.ContainsFunc(offers, func(o scheduler.Offer) bool { return o.Watts > 0 }) || eventtest.Nth[scheduler.NodeUp](r, 1).Total.Watts > 0 {
			t.Errorf("the core saw watts in %+v, or in the node's total", offers)
		}
		r.leaveCluster(false)
	})
}
