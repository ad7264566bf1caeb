package mesos

import (
	"testing"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master/calls"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func TestOnlyAnEmptyNodeOfOursIsDrained(t *testing.T) {
	mesostest.Each(t, nodes(3), func(t *testing.T, c mesostest.Cluster) {
		r := join(t, c.Addr())
		busy, operators, empty := c.Node(0), c.Node(1), c.Node(2)
		long := r.running(busy.Host())
		c.Operator(calls.DeactivateAgent(api.AgentID{Value: operators.ID()}))
		for node, why := range map[mesostest.Node]string{busy: "has work", operators: "operator's hands"} {
			closed, err := r.Drain(t.Context(), node.Host())
			if wantError(t, err, why); closed {
				t.Errorf("%s would be reopened", node.Host())
			}
		}

		if closed, err := r.Drain(t.Context(), empty.Host()); !closed || err != nil {
			t.Fatalf("the empty node: %v, %v", closed, err)
		}
		survey, err := newRig(t, c.Addr(), testSettings(), Options{}).Probe(t.Context())
		if err != nil || len(survey.Nodes) != 1 || survey.LeftOut[empty.Host()] == "" {
			t.Errorf("a new run would find %+v (%v)", survey, err)
		}
		empty.Kill()
		r.awaitLoss(empty.Host())
		// A resume cannot know whether the first call was made.
		must(t, r.Reopen(t.Context(), empty.Host()))
		must(t, r.Reopen(t.Context(), empty.Host()))
		if r.IsBack(empty.Host()) {
			t.Error("a node that is off is back")
		}
		empty.Restart()
		testenv.Await(t, "the node's return", func() bool { return r.IsBack(empty.Host()) })
		r.stopAndCheck(long)
		r.leaveCluster(false)
	})
}

func (r *rig) awaitLoss(name string) {
	testenv.Await(r.t, "the master to lose "+name, func() bool { return read(r, func() bool { return !r.nodes.byName[name].up }) })
}
