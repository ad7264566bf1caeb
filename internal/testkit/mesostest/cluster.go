// Package mesostest gives tests a Mesos cluster on loopback: a test master that
// is held to recordings of a real one ([Start]), or the real programs where they
// are installed ([StartReal]). [Each] runs one test on both.
//
// The test master's tasks only pretend to run. It does not serve the operator's event
// stream, GET_ROLES, GET_QUOTA, GET_WEIGHTS, GET_MAINTENANCE_STATUS, volumes, task
// groups, or an agent's API beyond its flags, tasks and sandboxes.
package mesostest

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// Cluster is what a test can do to either kind of cluster. It is stopped when
// the test ends.
type Cluster interface {
	// Addrs returns each master's HOST:PORT, which stays the same across restarts.
	Addrs() []string
	// Addr returns the first of Addrs.
	Addr() string
	// AddAgent starts an agent and waits until the master has it.
	AddAgent(Agent) Node
	// Node returns an agent by the order in which they were added, from 0.
	Node(i int) Node

	// KillMaster ends the leader as kill -9 does. If others are up, one takes over.
	KillMaster()
	// StartMaster starts the masters that are down. A new leader has forgotten
	// frameworks and offers, and agents return to it a little later.
	StartMaster()

	// Operator makes a call to the leader's operator API, and fails the test
	// unless it succeeds.
	Operator(*master.Call) *master.Response
	// Reserved returns the reserved resources of all registered agents.
	Reserved() []mesos.Resource
	// ScheduleMaintenance replaces the schedule with one window for these agents.
	ScheduleMaintenance(start time.Time, length time.Duration, nodes ...Node)
}

// Node is a Mesos agent.
type Node interface {
	// ID returns the agent id.
	ID() string
	// Host returns the host name that it gives the master.
	Host() string
	// Addr returns the HOST:PORT of its HTTP API.
	Addr() string
	// Kill ends the agent's process. The tasks of checkpointing frameworks run on.
	Kill()
	// Restart starts a killed agent again under the same id.
	Restart()
	// Partition makes the agent silent, and Heal undoes that. Its tasks run on.
	Partition()
	Heal()
	// ShutDown ends the agent's tasks and takes it out of the cluster for good.
	ShutDown()
}

// Agent describes a Mesos agent to start.
type Agent struct {
	// Host defaults to a loopback address that no other agent has.
	Host string
	// CPU defaults to 8 and RAM to 16384. Watts are static ones; 0 means none.
	CPU, RAM, Watts float64
	Attributes      map[string]string

	// GPUs and ProviderWatts, which come from a resource provider, need the test master.
	GPUs, ProviderWatts float64
	// ProviderAttributes are those that the provider subscribes with.
	ProviderAttributes map[string]string
	// DriverExecutor leaves out --http_command_executor, as Mesos does by default.
	DriverExecutor bool
	// NoImages leaves out the Docker containerizer and --image_providers. A real agent
	// never has them.
	NoImages bool
	// Docker26 has the test master's agent use a Docker whose images have no ContainerConfig.
	Docker26 bool
	// Flags are further flags for a real mesos-agent.
	Flags []string
}

// Options describes a cluster. Times have defaults that make tests quick.
type Options struct {
	Agents []Agent
	// Masters is the number of masters, by default 1. Several real ones need ZooKeeper.
	Masters int
	// Credentials maps principals to secrets. With any, the scheduler and
	// operator APIs require them.
	Credentials map[string]string
	// Interval is the time between allocation rounds, by default 20 ms.
	Interval time.Duration
	// OfferTimeout is how long an offer may go unanswered; 0 means for ever.
	OfferTimeout time.Duration
	// AgentTimeout is how long an agent is silent before it is unreachable: by
	// default 200 ms on the test master and 8 s on a real one.
	AgentTimeout time.Duration

	// The following are for the test master alone.

	// TLS serves every API over TLS, with the certificate in [Master.CAFile].
	TLS bool
	// Heartbeat is the time between heartbeats, by default Mesos's 15 s.
	Heartbeat time.Duration
	// UpdateRetry is the time until an update is first repeated, by default 2 s.
	UpdateRetry time.Duration
	// Election is how long there is no leader after one dies, and then how long
	// agents take to find the next; by default 50 ms.
	Election time.Duration
	// MinAllocatable and FairnessExcludes are the allocator's settings.
	MinAllocatable   []scheduler.Resources
	FairnessExcludes []string
	// Behave says what a task does; the default is [Interpret]. It must not call
	// the master.
	Behave func(*mesos.TaskInfo) Behaviour
	// Complain is told of requests that crash Mesos and of attempts launched
	// twice. By default they fail the test.
	Complain func(string)

	// The following are for real masters alone.

	// ZooKeeper is the zk:// URL through which masters are elected and found.
	ZooKeeper string
	// MasterFlags are further flags for mesos-master.
	MasterFlags []string
}

// Behaviour is what a task does on the test master.
type Behaviour struct {
	// Delay is the time until it starts, and RunFor the time from then to its end.
	Delay, RunFor time.Duration
	// State is its final state; the zero value stands for TASK_FINISHED.
	State   mesos.TaskState
	Message string
	// Refused makes the agent report State, for Reason, in place of starting the task.
	Refused bool
	Reason  mesos.TaskStatus_Reason
	// Linger is how long it takes to die when killed.
	Linger time.Duration
	// Stdout and Stderr are the files in its sandbox.
	Stdout, Stderr string
}

// Each runs a test on the test master, and on real Mesos where that is installed.
func Each(t *testing.T, options Options, test func(*testing.T, Cluster)) {
	t.Helper()
	t.Run("test master", func(t *testing.T) { test(t, Start(t, options)) })
	t.Run("real Mesos", func(t *testing.T) { test(t, StartReal(t, options)) })
}

func (o Options) withDefaults(agentTimeout time.Duration) Options {
	o.Masters = cmp.Or(o.Masters, 1)
	o.Interval = cmp.Or(o.Interval, 20*time.Millisecond)
	o.AgentTimeout = cmp.Or(o.AgentTimeout, agentTimeout)
	o.Heartbeat = cmp.Or(o.Heartbeat, 15*time.Second)
	o.UpdateRetry = cmp.Or(o.UpdateRetry, 2*time.Second)
	o.Election = cmp.Or(o.Election, 50*time.Millisecond)
	return o
}

func (a Agent) withDefaults(index int) Agent {
	a.Host = cmp.Or(a.Host, fmt.Sprintf("127.1.%d.%d", index/250, index%250+1))
	a.CPU = cmp.Or(a.CPU, 8)
	a.RAM = cmp.Or(a.RAM, 16384)
	return a
}

// loopback is the address that everything listens on.
const loopback = "127.0.0.1"

// patience bounds every request, and allows for a heavily loaded machine.
const patience = 2 * time.Minute
