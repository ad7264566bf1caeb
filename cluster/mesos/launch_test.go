package mesos

import (
	"testing"

	api "github.com/mesos/mesos-go/api/v1/lib"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"pgregory.net/rapid"

	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func provided(r api.Resource, provider string) api.Resource {
	r.ProviderID = &api.ResourceProviderID{Value: provider}
	return r
}

func reservedFor(r api.Resource, role, run string) api.Resource {
	reservation := api.Resource_ReservationInfo{Type: api.Resource_ReservationInfo_DYNAMIC.Enum(), Role: &role}
	if run != "" {
		reservation.Labels = &api.Labels{Labels: []api.Label{{Key: runLabel, Value: &run}}}
	}
	r.Reservations = []api.Resource_ReservationInfo{reservation}
	return r
}

func TestTaskCopiesWhatWasOffered(t *testing.T) {
	allocated := func(r api.Resource) api.Resource {
		r.AllocationInfo = &api.Resource_AllocationInfo{Role: new("energy")}
		return r
	}
	offered := []api.Resource{
		allocated(resource("cpus", 8)), allocated(resource("mem", 1024)), allocated(resource("disk", 100)),
		allocated(provided(resource("watts", 100), "rapl")),
		allocated(reservedFor(resource("watts", 30), "energy", "")),
		allocated(reservedFor(resource("watts", 500), "energy", "another-run")),
	}
	s := newScript(t, listed("S1", "n1", 5051, offered...))
	r := join(t, s.addr)
	s.offer("O1", "S1", offered...)
	if total := eventtest.Nth[scheduler.NodeUp](r, 1).Total; total != amount(8, 1024, 130) {
		t.Errorf("the node's total is %+v", total)
	}
	r.send(r.plan("n1", "first", amount(1, 0, 50.001)), r.plan("n1", "second", amount(1, 0, 0)))

	tasks := s.awaitCall(sched.Call_ACCEPT, 1).Accept.Operations[0].Launch.TaskInfos
	for i, want := range [][]api.Resource{
		{offered[4], resized(offered[0], 1000), resized(offered[3], 20001)},
		{resized(offered[0], 1000)},
	} {
		if got := (&api.Request{Resources: tasks[i].Resources}); !got.Equal(&api.Request{Resources: want}) {
			t.Errorf("task %d takes %v, want %v", i+1, got.Resources, want)
		}
	}
}

func TestPoolGivesExactAmountsAndNeverZero(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p pool
		for _, milli := range rapid.SliceOfN(rapid.Int64Range(1, 300_000), 1, 5).Draw(t, "offered") {
			p = append(p, resized(resource("watts", 0), units.Milli(milli)))
		}
		left := amountOf(p)
		for _, milli := range rapid.SliceOf(rapid.Int64Range(0, 100_000)).Draw(t, "wanted") {
			want := scheduler.Resources{Watts: units.Milli(milli)}
			taken, ok := p.take(want)
			if ok != left.Holds(want) || ok && amountOf(taken) != want {
				t.Fatalf("took %v (%v) for %v of %v", taken, ok, want, left)
			}
			for _, r := range taken {
				if r.Scalar.Value < 0.001 {
					t.Fatalf("took %v", r)
				}
			}
			if left = left.Minus(amountOf(taken)); amountOf(p) != left {
				t.Fatalf("%v is left, want %v", amountOf(p), left)
			}
		}
	})
}

func TestNoPartIsSentIfOnesOfferIsVoid(t *testing.T) {
	offered := []api.Resource{resource("cpus", 4), resource("mem", 512)}
	s := newScript(t, listed("S1", "n1", 5051, offered...), listed("S2", "n2", 5051, offered...))
	r := join(t, s.addr)
	s.offer("O1", "S1", offered...)
	s.offer("O2", "S2", offered...)
	var orders scheduler.Orders
	gang := &scheduler.Gang{First: 1, Nodes: []string{"n1", "n2"}, Hosts: []string{"n1", "n2"}}
	for _, node := range gang.Nodes {
		offers, _ := r.takeOffers(node, amount(4, 0, 0))
		launch := r.plan(node, "work", amount(1, 64, 0))
		launch.Gang = gang
		orders.Replies = append(orders.Replies, scheduler.Reply{Node: node, Offers: []scheduler.OfferID{offers[0].ID}, Launches: []scheduler.Launch{launch}, Refuse: 300})
	}
	s.events <- &sched.Event{Type: sched.Event_RESCIND, Rescind: &sched.Event_Rescind{OfferID: api.OfferID{Value: "O2"}}}
	eventtest.Nth[scheduler.Rescind](r, 1)

	r.Do(&orders)
	for _, reply := range orders.Replies {
		r.expect(reply.Launches[0], scheduler.Lost)
	}
	r.leaveCluster(true)
	if decline := s.awaitCall(sched.Call_DECLINE, 1).Decline; decline.Filters.GetRefuseSeconds() != 0 || len(s.received(sched.Call_ACCEPT)) > 0 {
		t.Errorf("the good offer was declined as %v, and these were sent: %v", decline, s.received(sched.Call_ACCEPT))
	}
}
