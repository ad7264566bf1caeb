package mesos

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master/calls"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
)

func reserving() configs.Mesos {
	settings := testSettings()
	settings.Reserve = true
	return settings
}

func reservedByRun(c mesostest.Cluster, run string) scheduler.Resources {
	return amountOf(slices.DeleteFunc(c.Reserved(), func(r api.Resource) bool { return reservedBy(&r) != run }))
}

func TestReservation(t *testing.T) {
	options := nodes(2)
	options.Agents[1].Watts = 0
	options.Agents = append(options.Agents, mesostest.Agent{})
	options.Credentials = map[string]string{"sched": "hunter2"}
	mesostest.Each(t, options, func(t *testing.T, c mesostest.Cluster) {
		foreign := reservedFor(resource("cpus", 2), "energy", "another-run")
		foreign.Reservations[0].Principal = new("sched")
		c.Operator(calls.ReserveResources(api.AgentID{Value: c.Node(0).ID()}, foreign))

		settings := reserving()
		settings.Principal, settings.Secret = "sched", "hunter2"
		node, spared := c.Node(0).Host(), c.Node(2).Host()
		first := newRig(t, c.Addr(), settings, Options{Nodes: func(n scheduler.NodeInfo) bool { return n.Name != spared }}).start()
		first.Do(&scheduler.Orders{Suppress: true})
		long := first.plan(node, forever, amount(1, 64, 150))
		first.send(long)
		first.takeOffers(c.Node(1).Host(), amount(8, 0, 0))
		if got := reservedByRun(c, "test-run"); got != amount(14, 32768, 200) {
			t.Errorf("reserved %+v", got)
		}
		first.expect(long, scheduler.Running)
		first.leaveCluster(true)

		first.successor(long).start().leaveCluster(false)
		if left := c.Reserved(); len(left) != 1 || reservedByRun(c, "another-run") != amount(2, 0, 0) {
			t.Errorf("left %v, want only the other run's", left)
		}
	})
}

func TestProviderWattsAreUsedUnreservedAndDroppedOperationsRetried(t *testing.T) {
	m := mesostest.Start(t, mesostest.Options{Agents: []mesostest.Agent{{ProviderWatts: 200}}})
	var accepts atomic.Int64
	m.Intercept(func(call *sched.Call) mesostest.Fault {
		if call.Type == sched.Call_ACCEPT && accepts.Add(1) == 1 {
			m.TestNode(0).Rescind()
		}
		return mesostest.Deliver
	})
	r := newRig(t, m.Addr(), reserving(), Options{}).start()
	launch := r.plan(m.Node(0).Host(), "true", amount(1, 64, 200))
	r.send(launch)
	r.expect(launch, scheduler.Finished)
	for _, taken := range m.Tasks()[0].Info.Resources {
		if (reservedBy(&taken) == "test-run") == (taken.Name == "watts") {
			t.Errorf("launched on %v", taken)
		}
	}
	r.leaveCluster(false)
	if left := m.Reserved(); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestRefusedReservationsEndTheRun(t *testing.T) {
	s := newScript(t, listed("S1", "n1", 5051, wholeNode()...))
	s.before = func(call *sched.Call) {
		for _, operation := range call.GetAccept().GetOperations() {
			status := api.OperationStatus{OperationID: operation.ID, State: api.OPERATION_ERROR, Message: new("Not authorized to reserve")}
			s.events <- &sched.Event{Type: sched.Event_UPDATE_OPERATION_STATUS, UpdateOperationStatus: &sched.Event_UpdateOperationStatus{Status: status}}
		}
		if call.Type != sched.Call_RECONCILE {
			s.offer("O1", "S1", wholeNode()...)
		}
	}
	r := newRig(t, s.addr, reserving(), Options{}).start()
	wantError(t, eventtest.Nth[scheduler.Fatal](r, 1).Err, "Not authorized", "mesos.reserve")
	if offers := eventtest.All[scheduler.Offers](r); len(offers) > 0 {
		t.Errorf("the core was offered %v", offers)
	}
}

func TestReservationOnALostNodeIsReported(t *testing.T) {
	m := mesostest.Start(t, nodes(2))
	r := newRig(t, m.Addr(), reserving(), Options{}).start()
	r.takeOffers(m.Node(0).Host(), amount(8, 0, 0))
	r.takeOffers(m.Node(1).Host(), amount(8, 0, 0))
	m.Node(0).Partition()
	eventtest.Nth[scheduler.NodeDown](r, 1)
	wantError(t, r.Close(t.Context(), false), "rheostat unreserve test-run", m.Node(0).Host())
	if got := reservedByRun(m, "test-run"); got != amount(8, 16384, 200) {
		t.Errorf("%+v is reserved, want the lost node's alone", got)
	}
}

// The test master fails a test whose RESERVE would abort an agent.
func TestReservingCrossesAFallInProviderWatts(t *testing.T) {
	m := mesostest.Start(t, mesostest.Options{Agents: []mesostest.Agent{{ProviderWatts: 200}}, AgentTimeout: time.Minute})
	m.Node(0).Partition()
	m.TestNode(0).StopProvider()
	r := newRig(t, m.Addr(), reserving(), Options{}).start()
	testenv.Await(t, "the reservation", func() bool { return len(m.Reserved()) > 0 })
	m.Node(0).Heal()
	if got := reservedByRun(m, "test-run"); got != amount(8, 16384, 0) {
		t.Errorf("reserved %+v", got)
	}
	r.leaveCluster(false)
}

func TestUnreserveAnAbandonedRun(t *testing.T) {
	mesostest.Each(t, nodes(1), func(t *testing.T, c mesostest.Cluster) {
		r := newRig(t, c.Addr(), reserving(), Options{}).start()
		r.running(c.Node(0).Host())
		operator := newRig(t, c.Addr(), configs.Mesos{}, Options{})
		_, err := operator.Unreserve(t.Context(), "test-run", true)
		wantError(t, err, "not abandoned")

		r.leaveCluster(true)
		testenv.Await(t, "the master to miss the scheduler", func() bool {
			return !c.Operator(calls.GetFrameworks()).GetFrameworks.Frameworks[0].Connected
		})
		_, err = operator.Unreserve(t.Context(), "test-run", false)
		wantError(t, err, "--kill")

		cleared, err := operator.Unreserve(t.Context(), "test-run", true)
		want := []Reservation{{"test-run", c.Node(0).Host(), amount(8, 16384, 200)}}
		if err != nil || !slices.Equal(cleared, want) || len(c.Reserved()) > 0 {
			t.Errorf("cleared %v (%v) and left %v", cleared, err, c.Reserved())
		}
	})
}
