package mesos

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/scheduler"
)

func TestATaskThatEndsWhileItsAgentIsDown(t *testing.T) {
	t.Parallel()
	options := mesostest.Options{Agents: []mesostest.Agent{{}, {DriverExecutor: true}}, AgentTimeout: time.Minute}
	mesostest.Each(t, options, func(t *testing.T, c mesostest.Cluster) {
		r := newRig(t, c.Addr(), testSettings(), Options{})
		survey, err := r.Probe(t.Context())
		must(t, err)
		for i, check := range r.CheckAgents(t.Context(), survey, nil) {
			warned := slices.ContainsFunc(check.Warnings, func(w string) bool { return strings.Contains(w, "--http_command_executor") })
			if check.Err != nil || warned != options.Agents[i].DriverExecutor {
				t.Errorf("found %+v", check)
			}
		}

		r.start()
		var launches []scheduler.Launch
		for i := range options.Agents {
			launches = append(launches, r.launch(c.Node(i).Host(), "echo begun; sleep 2"))
			r.expect(launches[i], scheduler.Running)
			c.Node(i).Kill()
		}
		time.Sleep(4 * time.Second)
		c.Node(0).Restart()
		c.Node(1).Restart()
		r.expect(launches[0], scheduler.Finished)
		if end := r.expect(launches[1], scheduler.Lost); !end.OutcomeUnknown {
			t.Errorf("ended with %+v", end)
		}
		r.leaveCluster(false)
		if !strings.Contains(r.stdout(launches[1]), "begun") {
			t.Errorf("its output was not fetched: %v", eventtest.All[scheduler.Warning](r))
		}
	})
}
