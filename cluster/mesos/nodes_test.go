package mesos

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
)

func listOf(agents ...master.Response_GetAgents_Agent) *master.Response_GetAgents {
	return &master.Response_GetAgents{Agents: agents}
}

func TestNames(t *testing.T) {
	dead := listed("S1", "a", 5051)
	dead.Active = false
	r := newNodeTable()
	for _, step := range []struct {
		what   string
		agents *master.Response_GetAgents
		want   map[string]string
	}{
		{"hosts that are shared have ports", listOf(listed("S1", "a", 5051), listed("S3", "b", 2), listed("S2", "b", 1)),
			map[string]string{"S1": "a", "S2": "b:1", "S3": "b:2"}},
		{"a new id at the old address", listOf(dead, listed("S4", "a", 5051), listed("S5", "b", 2)),
			map[string]string{"S4": "a", "S2": "b:1", "S5": "b:2"}},
		{"a host's only agent on a new port", listOf(listed("S6", "a", 6000)),
			map[string]string{"S6": "a", "S2": "b:1", "S5": "b:2"}},
		{"newcomers rename nobody", listOf(listed("S6", "a", 6000), listed("S7", "a", 5051), listed("S8", "a", 5051)),
			map[string]string{"S6": "a", "S7": "a:5051", "S8": "a:5051#2", "S2": "b:1", "S5": "b:2"}},
	} {
		r.addAgents(agentList{Response_GetAgents: step.agents})
		got := map[string]string{}
		for id, n := range r.byAgent {
			got[id] = n.Name
		}
		if !maps.Equal(got, step.want) {
			t.Fatalf("%s: got %v, want %v", step.what, got, step.want)
		}
	}
}

func TestNamesOutlastAResume(t *testing.T) {
	s, first := scripted(t)
	first.start().leaveCluster(true)
	s.set(func() { s.agents = append(s.agents, listed("S2", "n1", 4000, wholeNode()...)) })
	second := first.successor().start()
	if ups := eventtest.All[scheduler.NodeUp](second); len(ups) != 2 || ups[0].Name != "n1" || ups[1].Name != "n1:4000" {
		t.Errorf("got %+v", ups)
	}
	second.leaveCluster(true)

	for text, want := range map[string]string{`{"format":2}`: "newer Rheostat", `{"format`: "damaged"} {
		if err := os.WriteFile(filepath.Join(first.given.Dir, nodesFile), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		next := first.successor()
		wantError(t, next.Start(t.Context(), next.given), nodesFile, want)
	}
}

func TestNodeThatLeftBeforeAResumeIsDown(t *testing.T) {
	s, first := scripted(t)
	first.start().leaveCluster(true)
	s.set(func() { s.agents = nil })
	if downs := eventtest.All[scheduler.NodeDown](first.successor().start()); len(downs) != 1 || downs[0].Node != "n1" || downs[0].Gone {
		t.Errorf("got %+v", downs)
	}
}

func TestProviderWattsAreNewsBeforeTheirOffer(t *testing.T) {
	s, r := scripted(t)
	r.timing.list = time.Hour
	r.start()
	change := func(watts float64) []api.Resource {
		resources := append(wholeNode(), provided(resource("watts", watts), "rapl"))
		s.set(func() { s.agents[0].TotalResources = resources })
		return resources
	}
	s.offer("O1", "S1", change(200)...)
	eventtest.Nth[scheduler.Offers](r, 1)
	if ups := eventtest.All[scheduler.NodeUp](r); len(ups) != 2 || ups[1].Total.Watts != 200_000 {
		t.Fatalf("before the offer came %+v", ups)
	}

	change(120)
	s.events <- &sched.Event{Type: sched.Event_RESCIND, Rescind: &sched.Event_Rescind{OfferID: api.OfferID{Value: "O1"}}}
	if watts := eventtest.Nth[scheduler.NodeUp](r, 3).Total.Watts; watts != 120_000 {
		t.Errorf("lowered to %v W, want 120", watts)
	}

	s.offer("O2", "S1", change(0)...)
	if watts := eventtest.Nth[scheduler.NodeUp](r, 4).Total.Watts; watts != 0 {
		t.Errorf("%v W after they vanished", watts)
	}
}

func TestNodesOutsideTheRun(t *testing.T) {
	picked := listed("S1", "picked", 5051, wholeNode()...)
	picked.AgentInfo.Attributes = []api.Attribute{
		{Name: "class", Type: api.TEXT, Text: &api.Value_Text{Value: "A"}},
		{Name: "rheostat_port", Type: api.SCALAR, Scalar: &api.Value_Scalar{Value: 9839}},
	}
	withGPUs := append(wholeNode(), resource("gpus", 2))
	s := newScript(t, picked, listed("S2", "other", 5051, wholeNode()...), listed("S3", "gpu", 5051, withGPUs...),
		listed("S4", "taken", 5051, reservedFor(resource("cpus", 8), "web", "")))
	r := newRig(t, s.addr, testSettings(), Options{Nodes: func(n scheduler.NodeInfo) bool { return n.Host != "other" }}).start()
	if ups := eventtest.All[scheduler.NodeUp](r); len(ups) != 1 || ups[0].Class != "A" || ups[0].Attributes["rheostat_port"] != "9839" {
		t.Fatalf("got %+v", ups)
	}
	r.awaitWarning("mesos.gpus")
	r.awaitWarning("reserved for others")

	s.offer("O2", "S2", wholeNode()...)
	if refuse := s.awaitCall(sched.Call_DECLINE, 1).Decline.Filters.GetRefuseSeconds(); refuse != float64(refuseOthers) {
		t.Errorf("refused for %v s", refuse)
	}
	// A master may be set to offer GPU nodes to everyone.
	s.offer("O3", "S3", withGPUs...)
	if _, sum := r.takeOffers("gpu", amount(8, 0, 0)); sum.GPUs != 2000 || eventtest.Nth[scheduler.NodeUp](r, 2).Name != "gpu" {
		t.Errorf("offered %+v", sum)
	}
}

func TestNodesSavedByTheLastReleaseAreRead(t *testing.T) {
	const saved = `{"format":1,"nodes":[{"name":"n1:5052","host":"n1","port":5052,"agent_id":"S1","used":true,"provided":true}]}`
	table := newNodeTable()
	must(t, table.load(testenv.DirWith(t, map[string]string{nodesFile: saved})))
	if n := table.byAgent["S1"]; n == nil || n.identity != (identity{"n1:5052", "n1", 5052, "S1", true}) {
		t.Errorf("read %+v", n)
	}
}
