package trials

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakegpu"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

// Every node idles at 48 W, of which DRAM takes 8, and can draw 218 W.
const idlePackages, dram, idle = 40, 8, idlePackages + dram

// node is a machine with a Mesos agent and a power agent.
type node struct {
	*fakesys.Machine
	desk       *desk
	host, port string
	original   [2]rapl.Limit
	agent      *process
	// gpus, once set, has two boards, which draw all that they may while the node has a task.
	gpus     atomic.Pointer[fakegpu.Driver]
	gpusBusy bool
}

var hosts atomic.Int32

func newNode(d *desk) *node { return nodeOn(d, fakesys.New(d.t, fakesys.Xeon).Animate()) }

// nodeOn gives the node a loopback address of its own, so that no other process
// takes its port while its agent is down.
func nodeOn(d *desk, machine *fakesys.Machine) *node {
	i := hosts.Add(1)
	n := &node{Machine: machine, desk: d}
	n.host, n.original = fmt.Sprintf("127.%d.%d.%d", 100+os.Getpid()%100, i/250%250, 1+i%250), n.limits()
	listener, err := net.Listen("tcp", n.host+":0")
	must(d.t, err)
	defer listener.Close()
	n.port = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	return n
}

func (n *node) limits() [2]rapl.Limit {
	return [2]rapl.Limit{n.Limit("package-0"), n.Limit("package-1")}
}

func (n *node) capped() bool {
	gpus := n.gpus.Load()
	return n.limits() != n.original || gpus != nil && !slices.Equal(gpus.Limits(), boardLimits)
}

// boardLimits are what a node's boards are found with.
var boardLimits = []units.Watts{fakegpu.Max, 650}

func (n *node) addBoards() {
	gpus := fakegpu.New(n.desk.t, 2)
	gpus.SetLimit(1, 650)
	n.gpus.Store(gpus)
}

func (n *node) idle() units.Watts {
	if n.gpus.Load() != nil {
		return idle + 2*fakegpu.Idle
	}
	return idle
}

// Watts returns the node's true power.
func (n *node) Watts() units.Watts {
	if gpus := n.gpus.Load(); gpus != nil {
		return n.Machine.Watts() + gpus.Watts()
	}
	return n.Machine.Watts()
}

func (n *node) startAgent(flags string) {
	d := *n.desk
	if d.gpus = n.gpus.Load(); d.gpus != nil {
		flags += " --idle-watts 188 --max-watts 1568"
	}
	n.agent = d.start(fmt.Sprintf("agent --listen %s:%s --sysfs %s --state-dir state-%[1]s --interval 0.2 --idle-watts 48 --max-watts 218 %[4]s",
		n.host, n.port, n.Dir(), flags))
}

func (n *node) awaitAgent() { n.agent.says("address=") }

func (n *node) describe(class string, watts float64) mesostest.Agent {
	return mesostest.Agent{Host: n.host, CPU: 8, Watts: watts, Attributes: map[string]string{"class": class, "rheostat_port": n.port}}
}

// rack is the test master with nodes of classes A, B and so on, whose power
// follows their tasks. Its run.yaml names the master and tasks.yaml.
type rack struct {
	*desk
	master *mesostest.Master
	nodes  []*node
	// drawn is the millijoules that the nodes have been set to draw above idle.
	drawn atomic.Int64
}

// newRack gives each node 170 watts to offer, and starts its power agent.
func newRack(d *desk, nodes int, options mesostest.Options) *rack {
	r := newBareRack(d, nodes, options)
	for _, n := range r.nodes {
		n.startAgent("")
	}
	for _, n := range r.nodes {
		n.awaitAgent()
	}
	return r
}

// newBareRack starts no power agents.
func newBareRack(d *desk, nodes int, options mesostest.Options) *rack {
	r := &rack{desk: d}
	for i := range nodes {
		r.nodes = append(r.nodes, newNode(d))
		options.Agents = append(options.Agents, r.nodes[i].describe(string(rune('A'+i)), 170))
	}
	r.master = mesostest.Start(d.t, options)
	r.configure("")
	watts, since := units.Watts(0), time.Now()
	d.every(20*time.Millisecond, func() {
		next, now := r.drawPower(), time.Now()
		r.drawn.Add(int64(units.ToMilli(watts.Over(units.SecondsOf(now.Sub(since))))))
		watts, since = next, now
	})
	return r
}

// configure writes run.yaml, with further lines.
func (r *rack) configure(lines string) {
	r.write("run.yaml", fmt.Sprintf("master: %s\nworkload: tasks.yaml\nagents: {interval: 0.2}\n%s\n", r.master.Addr(), lines))
}

// drawPower sets the nodes to draw what their tasks want, and returns the total.
func (r *rack) drawPower() (total units.Watts) {
	demand := map[string]units.Watts{}
	for _, task := range r.master.Tasks() {
		if task.State == mesos.TASK_RUNNING {
			demand[task.Node.Host()] += draw(task.Info)
		}
	}
	for _, n := range r.nodes {
		watts := min(demand[n.host], 170)
		n.SetDemand(idlePackages+watts, dram)
		if gpus := n.gpus.Load(); gpus != nil && n.gpusBusy != (watts > 0) {
			n.gpusBusy = watts > 0
			for board := range boardLimits {
				gpus.SetDemand(board, map[bool]units.Watts{false: fakegpu.Idle, true: fakegpu.Max}[n.gpusBusy])
			}
		}
		total += watts
	}
	return total
}

// draw is what a task truly draws: its DRAW variable, or else the watts that it took.
func draw(info *mesos.TaskInfo) (watts units.Watts) {
	for _, variable := range info.GetCommand().GetEnvironment().GetVariables() {
		if value, err := strconv.ParseFloat(variable.GetValue(), 64); variable.Name == "DRAW" && err == nil {
			return units.Watts(value)
		}
	}
	for _, resource := range info.Resources {
		if resource.Name == "watts" {
			watts += units.Watts(resource.GetScalar().GetValue())
		}
	}
	return watts
}

// wantClean checks that a run has left nothing on the cluster.
func (r *rack) wantClean() {
	r.t.Helper()
	if live, reserved := r.master.Live(), r.master.Reserved(); live > 0 || len(reserved) > 0 {
		r.t.Errorf("%d tasks are left, and these reservations: %v", live, reserved)
	}
	for _, n := range r.nodes {
		if n.capped() {
			r.t.Errorf("%s is left with the limits %v, not %v", n.host, n.limits(), n.original)
		}
	}
}

// every repeats something until stop is called or the test ends.
func (d *desk) every(period time.Duration, do func()) (stop func()) {
	var running sync.WaitGroup
	done := make(chan struct{})
	running.Go(func() {
		for ticks := time.Tick(period); ; do() {
			select {
			case <-done:
				return
			case <-ticks:
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(done)
		running.Wait()
	})
	d.t.Cleanup(stop)
	return stop
}
