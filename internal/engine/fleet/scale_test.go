package fleet

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// steadyAgent answers for any number of nodes that draw 100 W. It numbers samples by
// their end in microseconds, and so keeps no state.
func steadyAgent(t *testing.T) string {
	start := time.Now()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		now := units.SecondsOf(time.Since(start))
		page := agent.Page{Node: agent.Node{Meter: scheduler.Meter{Idle: 30}, Epoch: "e", Now: now, Seq: uint64(now * 1e6)}}
		switch r.URL.Path {
		case "/v1/samples":
			after, _ := strconv.ParseUint(r.FormValue("after"), 10, 64)
			from, to := units.Seconds(after)/1e6, units.Seconds(page.Node.Seq)/1e6
			page.Samples = []agent.Sample{{Seq: page.Node.Seq, Start: from, End: to, Joules: units.Watts(100).Over(to - from)}}
			_ = json.NewEncoder(w).Encode(page)
		default:
			_ = json.NewEncoder(w).Encode(page.Node)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestAThousandNodesAreNotHeldUpByAMuteOne(t *testing.T) {
	r, address := newRig(t, "run"), steadyAgent(t)
	r.config.Agents.Interval = 5
	r.open(nil)
	r.Add(nodeAt("mute", listen(t).Addr().String()))
	orders := []scheduler.CapOrder{}
	for i := range 1000 {
		name := fmt.Sprint("n", i)
		r.Add(nodeAt(name, address))
		orders = append(orders, scheduler.CapOrder{Node: name, Seq: uint64(i + 1), Watts: 90})
	}
	testenv.Await(t, "every meter", func() bool { return len(eventtest.All[scheduler.Metered](r)) == 1000 })
	r.Cap(orders)
	testenv.Await(t, "every cap", func() bool { return len(eventtest.All[scheduler.CapResult](r)) >= 1000 })
	r.Remove("mute")
	asked := r.run.Now()
	var byNode map[string][]scheduler.Sample
	// A flush gives up on a node after seconds, which a loaded machine may need for so many.
	testenv.Await(t, "samples that reach the present", func() bool {
		r.flush()
		byNode = map[string][]scheduler.Sample{}
		for _, s := range eventtest.All[scheduler.Sample](r) {
			byNode[s.Node] = append(byNode[s.Node], s)
		}
		return !slices.ContainsFunc(orders, func(order scheduler.CapOrder) bool {
			samples := byNode[order.Node]
			return len(samples) == 0 || samples[len(samples)-1].End < asked
		})
	})
	for name, samples := range byNode {
		if gaps := gapsIn(t, samples); gaps > 0 {
			t.Fatalf("%s has %d gaps", name, gaps)
		}
	}
}
