package trials

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/master/calls"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// TestOnRealMesos runs real tasks on watts that the power agents supply, under a
// budget and on reserved nodes, through a crash of the scheduler.
func TestOnRealMesos(t *testing.T) {
	testenv.Mesos(t)
	d := newDesk(t)
	nodes := []*node{newNode(d), newNode(d)}
	cluster := mesostest.StartReal(t, mesostest.Options{Agents: []mesostest.Agent{nodes[0].describe("A", 0), nodes[1].describe("B", 0)}})
	for i, n := range nodes {
		n.SetDemand(200, dram)
		n.startAgent("--mesos-agent " + cluster.Node(i).Addr())
	}
	testenv.Await(t, "both nodes to have watts", func() bool {
		supplied := 0
		for _, agent := range cluster.Operator(calls.GetAgents()).GetGetAgents().GetAgents() {
			supplied += len(agent.ResourceProviders)
		}
		return supplied == len(nodes)
	})
	d.write("run.yaml", fmt.Sprintf("master: %s\nworkload: tasks.yaml\nbudget: 340W\ncapper: {lease: 1s}\nmesos: {role: trials, reserve: true}", cluster.Addr()))
	d.write("tasks.yaml", `
- {name: busy, cmd: 'while :; do :; done & sleep 4; kill $!', cpu: 4, ram: 64, watts: 60, inst: 2}
- {name: nap, cmd: sleep 4, cpu: 4, ram: 64, watts: 60, inst: 4}`)

	p := d.start("run run.yaml --out run --policy spread")
	p.until("four tasks ran", d.running("run", 4))
	watched := (&rack{desk: d, nodes: nodes}).watchPeak()
	p.kill()
	if len(cluster.Reserved()) == 0 {
		t.Error("nothing is reserved")
	}
	time.Sleep(2 * time.Second)
	p = d.start("run --resume run")
	p.until("all tasks ran", d.running("run", 6))
	time.Sleep(2 * time.Second)
	if peak := watched(); peak > 340 {
		t.Errorf("true power reached %v of 340 W\n%s", peak, d.read("run/events.jsonl"))
	}
	p.exits(0)

	d.wantAttempts("run", "busy-1.1 finished", "busy-2.1 finished", "nap-3.1 finished", "nap-4.1 finished", "nap-5.1 finished", "nap-6.1 finished")
	d.wantNoGap("run", 2)
	joules := map[string]float64{}
	for _, task := range d.table("run/tasks.csv") {
		joules[task["name"]] += task.number("joules")
	}
	if math.IsNaN(joules["nap"]) || !(joules["busy"] > joules["nap"]) {
		t.Errorf("every task should have joules, and the busy ones most: %v", joules)
	}
	if reserved := cluster.Reserved(); len(reserved) > 0 || nodes[0].capped() || nodes[1].capped() {
		t.Errorf("caps are left, or these reservations: %v", reserved)
	}
}
