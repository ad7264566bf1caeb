package mesostest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/google/uuid"
	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/units"
)

// TestNode is an agent of the test master.
type TestNode struct {
	master *Master
	id     string
	info   mesos.AgentInfo
	url    *mesos.URL
	port   *port
	setup  Agent
	// provider is the id of the resource provider that its watts may come from.
	provider           string
	providerAttributes []mesos.Attribute

	// What follows is true of the agent itself.
	dead, partitioned bool
	// finished is set once it has shut down, never to return.
	finished bool
	total    resourceSet
	// provided is the watts of its resource provider, which total follows while the
	// leader is in reach.
	provided   units.Milli
	subscribed bool
	// tasks are those whose end is not acknowledged, by serial.
	tasks            map[int]*task
	operations       map[string]*operation
	watts, peakWatts units.Milli

	// What follows is the leader's view.
	registration       registration
	deactivated        bool
	handle             allocator.AgentID
	offered, allocated resourceSet
	timeout            *timer
}

var disk = kind{name: "disk"}

// AddAgent implements [Cluster]. The result is a [*TestNode]. While there is no
// leader, the agent joins the next.
func (m *Master) AddAgent(agent Agent) Node {
	n := &TestNode{master: m, provider: uuid.NewString(), tasks: map[int]*task{}, operations: map[string]*operation{}}
	n.port = m.network.serve(n)
	m.do(func() {
		n.describe(agent.withDefaults(len(m.nodes)), fmt.Sprint(uuid.NewString(), "-S", len(m.nodes)))
		m.nodes, m.nodeByID[n.id] = append(m.nodes, n), n
		n.connect()
	})
	return n
}

func (n *TestNode) describe(agent Agent, id string) {
	n.id, n.total, n.setup = id, resourceSet{}, agent
	for name, amount := range map[string]float64{"cpus": agent.CPU, "mem": agent.RAM, "gpus": agent.GPUs, "watts": agent.Watts, disk.name: 10000} {
		n.total.put(kind{name: name}, units.ToMilli(amount))
	}
	port := int32(n.port.tcp.Port)
	n.info = mesos.AgentInfo{
		ID: &mesos.AgentID{Value: id}, Hostname: agent.Host, Port: &port, Resources: append(n.total.write(format{}, ""), format{}.ports("")),
	}
	n.url = &mesos.URL{Scheme: n.master.scheme, Address: mesos.Address{Hostname: &agent.Host, IP: new(loopback), Port: port}, Path: new("/slave(1)")}
	n.subscribed, n.provided = agent.ProviderWatts > 0, units.ToMilli(agent.ProviderWatts)
	n.total.put(kind{name: "watts", provider: n.provider}, n.provided)
	n.info.Attributes, n.providerAttributes = attributes(agent.Attributes), attributes(agent.ProviderAttributes)
}

func attributes(values map[string]string) (list []mesos.Attribute) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, attribute(name, values[name]))
	}
	return list
}

// attribute makes a scalar of whatever reads as a number, as Mesos does.
func attribute(name, value string) mesos.Attribute {
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		return mesos.Attribute{Name: name, Type: mesos.SCALAR, Scalar: &mesos.Value_Scalar{Value: number}}
	}
	return mesos.Attribute{Name: name, Type: mesos.TEXT, Text: &mesos.Value_Text{Value: value}}
}

// Node implements [Cluster].
func (m *Master) Node(i int) Node { return m.TestNode(i) }

// TestNode is [Master.Node] with what only the test master's agents can do.
func (m *Master) TestNode(i int) (n *TestNode) {
	m.do(func() { n = m.nodes[i] })
	return n
}

// ID implements [Node].
func (n *TestNode) ID() string { return n.id }

// Host implements [Node].
func (n *TestNode) Host() string { return n.info.Hostname }

// Addr implements [Node].
func (n *TestNode) Addr() string { return n.port.addr() }

// Kill implements [Node].
func (n *TestNode) Kill() { n.master.do(n.die) }

func (n *TestNode) die() {
	n.dead = true
	n.port.setOpen(false)
	if n.registration == connected && !n.partitioned {
		n.disconnect()
	}
	for _, t := range n.tasks {
		if !t.owner.GetCheckpoint() {
			t.discard(mesos.TASK_LOST)
		}
	}
}

// Restart implements [Node].
func (n *TestNode) Restart() { n.reappear(&n.dead) }

// Reconfigure gives a killed agent other static watts and attributes for its restart.
func (n *TestNode) Reconfigure(watts float64, values map[string]string) {
	n.master.do(func() {
		static := kind{name: "watts"}
		declared, _ := readResources(n.info.Resources) // describe wrote them.
		change := resourceSet{static: units.ToMilli(watts) - declared[static]}
		declared.add(change)
		n.total.add(change)
		n.info.Resources, n.info.Attributes = append(declared.write(format{}, ""), format{}.ports("")), attributes(values)
	})
}

// Replace starts a killed agent without its state, so that it joins under a new id.
func (n *TestNode) Replace(agent Agent) *TestNode {
	n.master.do(func() {
		if n.registration.registered() {
			n.leave(departed, mesos.TASK_LOST, mesos.REASON_AGENT_REMOVED, "Agent "+n.Host()+" removed: a new agent registered at the same address")
		}
		n.finished = true
	})
	agent.Host = n.Host()
	return n.master.AddAgent(agent).(*TestNode)
}

// Partition implements [Node].
func (n *TestNode) Partition() {
	n.master.do(func() {
		if n.linked() {
			n.awaitReturn()
		}
		n.partitioned = true
		n.port.setOpen(false)
	})
}

// Heal implements [Node].
func (n *TestNode) Heal() { n.reappear(&n.partitioned) }

func (n *TestNode) reappear(obstacle *bool) {
	n.master.do(func() {
		if !*obstacle {
			return
		}
		*obstacle = false
		n.port.setOpen(!n.dead && !n.partitioned)
		if !n.master.replaying || n.registration == connected {
			n.connect()
		}
	})
}

// ShutDown implements [Node].
func (n *TestNode) ShutDown() {
	n.master.do(func() {
		if n.linked() {
			n.leave(departed, mesos.TASK_LOST, mesos.REASON_AGENT_REMOVED, "Agent "+n.Host()+" removed: the agent unregistered")
		}
		n.halt(mesos.TASK_LOST)
		n.finished = true
	})
}

// halt ends the agent and its tasks.
func (n *TestNode) halt(state mesos.TaskState) {
	n.dead = true
	n.port.setOpen(false)
	for _, t := range n.tasks {
		t.stop(state)
	}
}

// Rescind takes back the agent's offers.
func (n *TestNode) Rescind() {
	n.master.do(func() {
		if n.registration.registered() {
			n.master.rescind(n.master.term.allocator.Rescind(n.handle))
		}
	})
}

// PeakWatts returns the most watts that tasks running on the agent have held at once.
func (n *TestNode) PeakWatts() (watts float64) {
	n.master.do(func() { watts = n.peakWatts.Float() })
	return watts
}
