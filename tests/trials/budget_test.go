package trials

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/pcptest"
	"github.com/rheostat-sched/rheostat/units"
)

// liars declare 40 W and draw three times that, so four nodes full of them want 872 W.
const liars = "{name: liar, cmd: sleep %v, cpu: 4, ram: 64, watts: 40, env: {DRAW: '120'}, inst: %d}"

// watts returns the nodes' true power. They are read one after another while caps
// move, so each is read twice, in opposite orders, and the lower reading counts.
func (r *rack) watts() (total units.Watts) {
	first := make([]units.Watts, len(r.nodes))
	for i, n := range r.nodes {
		n.limits()
		first[i] = n.Watts()
	}
	for i := len(r.nodes) - 1; i >= 0; i-- {
		r.nodes[i].limits()
		first[i] = min(first[i], r.nodes[i].Watts())
	}
	// A node's demand trails its tasks, on a busy machine until after its cap is lifted.
	for i, n := range r.nodes {
		if r.master != nil && !slices.ContainsFunc(r.master.Tasks(), func(t mesostest.Task) bool { return t.State == mesos.TASK_RUNNING && t.Node.Host() == n.host }) {
			first[i] = min(first[i], n.idle())
		}
		total += first[i]
	}
	return total
}

// watchPeak returns a function that ends the watch and gives the highest true power.
func (r *rack) watchPeak() func() units.Watts {
	var peak atomic.Int64
	stop := r.every(20*time.Millisecond, func() { peak.Store(max(peak.Load(), int64(units.ToMilli(r.watts())))) })
	return func() units.Watts {
		stop()
		return units.Watts(units.Milli(peak.Load()).Float())
	}
}

func TestTruePowerStaysWithinTheBudget(t *testing.T) {
	for _, capper := range []string{"share", "uniform"} {
		t.Run(capper, func(t *testing.T) {
			r := newRack(newDesk(t), 4, mesostest.Options{})
			r.write("tasks.yaml", "- "+fmt.Sprintf(liars, 1.5, 12)+"\n- {name: light, cmd: sleep 2.2, cpu: 8, ram: 64, watts: 20, inst: 3}")
			watched := r.watchPeak()
			r.start("run run.yaml --out run --budget 560W --capper " + capper).exits(0)
			peak := watched()
			if t.Logf("true power peaked at %v of 560 W", peak); peak > 560 || peak < 400 {
				t.Error("the budget was broken, or mostly unused")
			}
			r.wantNoGap("run", 4)
			r.wantClean()
		})
	}
}

func TestABudgetCutIsMet(t *testing.T) {
	for _, capper := range []string{"share", "uniform"} {
		t.Run(capper, func(t *testing.T) {
			r := newRack(newDesk(t), 4, mesostest.Options{})
			r.write("tasks.yaml", "- "+fmt.Sprintf(liars, 600, 8))
			r.write("budget.csv", "time,watts\n0,800\n8,500\n")
			p := r.start("run run.yaml --out run --budget budget.csv --capper " + capper)
			p.until("power passed the later budget", func() bool { return r.watts() > 550 })
			p.until("the cut", func() bool { return r.count("run", `"event":"budget"`) == 2 })
			cut := time.Now()
			p.until("power fell", func() bool { return r.watts() <= 500 })
			t.Logf("true power was under the new budget %v after the cut", time.Since(cut))
			watched := r.watchPeak()
			time.Sleep(2 * time.Second)
			if peak := watched(); peak > 500 || r.master.Live() < r.master.Launches() {
				t.Errorf("power came back to %v, or tasks were killed", peak)
			}
			p.signal(syscall.SIGINT)
			p.exits(130)
			r.wantClean()
		})
	}
}

func TestExtremaCapsUntilUnderItsThreshold(t *testing.T) {
	r := newRack(newDesk(t), 4, mesostest.Options{})
	r.write("tasks.yaml", "- "+fmt.Sprintf(liars, 600, 8))
	r.configure("capper: {name: extrema, hi: 700W, lo: 300W}")
	p := r.start("run run.yaml --out run")
	p.until("all tasks ran", r.running("run", 8))
	p.until("two nodes were capped", func() bool { return r.count("run", `"event":"cap",`) >= 2 })
	p.until("power fell", func() bool { return r.watts() < 700 })
	for _, n := range r.nodes {
		if limits := n.limits(); n.capped() && (limits[0].Microwatts != 52_500_000 || limits[0] != limits[1]) && r.count("run", `"event":"cap_order"`) == r.count("run", `"event":"cap",`) {
			t.Errorf("%s has the limits %v, want half of 105 W on each package", n.host, limits)
		}
	}
	p.signal(syscall.SIGINT)
	p.exits(130)
	r.wantClean()
}

func TestAClusterWithPCPAndNoAgents(t *testing.T) {
	r := newBareRack(newDesk(t), 2, mesostest.Options{})
	port := 0
	for _, n := range r.nodes {
		port = pcptest.Start(t, pcptest.Options{Sysfs: n.Dir(), Host: n.host, Port: port}).Port
	}
	r.write("tasks.yaml", "[{name: nap, cmd: sleep 3, cpu: 8, ram: 64, watts: 100, inst: 2}]")
	r.start("run run.yaml --out run --pcp-power --pcp-metrics kernel.all.load --pcp-port "+strconv.Itoa(port)).exits(0, "joules are left blank")
	r.wantNoGap("run", 2)
	r.wantPowerToFollowTasks("run")
	contains(t, r.read("run/metrics.csv"), "kernel.all.load")
	if sources := fmt.Sprint(r.summary("run").Sources); sources != "[pcp]" {
		t.Errorf("the power came from %s", sources)
	}
}
