package mesostest

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// Real is a cluster of real mesos-master and mesos-agent processes.
type Real struct {
	client
	options Options
	dir     string
	masters []*daemon
	nodes   []*RealNode
}

// StartReal starts the Mesos programs that are on the PATH, and waits until the
// agents have registered. It skips the test if there are none, or if the options
// ask for what only the test master has.
func StartReal(t testing.TB, options Options) *Real {
	t.Helper()
	testenv.Mesos(t)
	options = options.withDefaults(8 * time.Second)
	if options.TLS || options.Masters > 1 && options.ZooKeeper == "" {
		t.Skip("real Mesos is started without TLS, and with several masters only through ZooKeeper")
	}
	r := &Real{client: newClient(t, options), options: options, dir: scratchDir(t)}
	for i := range options.Masters {
		d := newDaemon(t, "mesos-master", filepath.Join(r.dir, fmt.Sprint("master-", i)))
		d.flags = append(d.flags, r.masterFlags()...)
		r.masters, r.addrs = append(r.masters, d), append(r.addrs, d.addr())
	}
	r.StartMaster()
	for _, agent := range options.Agents {
		r.AddAgent(agent)
	}
	return r
}

func (r *Real) masterFlags() []string {
	o := r.options
	flags := []string{
		"--hostname=" + loopback,
		"--allocation_interval=" + flagTime(o.Interval),
		"--agent_ping_timeout=" + flagTime(max(o.AgentTimeout/2, time.Second)),
		"--max_agent_ping_timeouts=2",
	}
	if o.OfferTimeout > 0 {
		flags = append(flags, "--offer_timeout="+flagTime(o.OfferTimeout))
	}
	if o.ZooKeeper != "" {
		flags = append(flags, "--zk="+o.ZooKeeper, fmt.Sprint("--quorum=", o.Masters/2+1), "--zk_session_timeout=4secs")
	}
	if len(o.Credentials) > 0 {
		var entries []string
		for principal, secret := range o.Credentials {
			entries = append(entries, fmt.Sprintf(`{"principal":%q,"secret":%q}`, principal, secret))
		}
		path := filepath.Join(r.dir, "credentials.json")
		must(r.t, os.WriteFile(path, []byte(`{"credentials":[`+strings.Join(entries, ",")+`]}`), 0o644))
		flags = append(flags, "--authenticate_http_frameworks", "--http_framework_authenticators=basic",
			"--authenticate_http_readwrite", "--credentials="+path)
	}
	return append(flags, o.MasterFlags...)
}

func flagTime(d time.Duration) string { return fmt.Sprint(d.Milliseconds(), "ms") }

// KillMaster implements [Cluster].
func (r *Real) KillMaster() {
	r.t.Helper()
	leader := r.Operator(&master.Call{Type: master.Call_GET_MASTER}).GetMaster.MasterInfo
	for _, d := range r.masters {
		if d.port == int(leader.GetPort()) {
			d.stop(syscall.SIGKILL)
		}
	}
}

// StartMaster implements [Cluster].
func (r *Real) StartMaster() {
	r.t.Helper()
	for _, d := range r.masters {
		d.start()
	}
	r.agents()
}

// Node implements [Cluster].
func (r *Real) Node(i int) Node { return r.nodes[i] }

// AddAgent implements [Cluster]. The result is a [*RealNode].
func (r *Real) AddAgent(agent Agent) Node {
	r.t.Helper()
	if agent.GPUs > 0 || agent.ProviderWatts > 0 {
		r.t.Skip("a real agent is started without GPUs or a resource provider")
	}
	agent = agent.withDefaults(len(r.nodes))
	d := newDaemon(r.t, "mesos-agent", filepath.Join(r.dir, fmt.Sprint("agent-", len(r.nodes))))
	d.flags = append(d.flags, r.agentFlags(agent, d.dir)...)
	n := &RealNode{daemon: d, cluster: r, host: agent.Host}
	r.nodes = append(r.nodes, n)
	n.Restart()
	return n
}

func (r *Real) agentFlags(agent Agent, dir string) []string {
	resources := fmt.Sprintf("cpus:%v;mem:%v;disk:10000", agent.CPU, agent.RAM)
	if agent.Watts > 0 {
		resources += fmt.Sprint(";watts:", agent.Watts)
	}
	var attributes []string
	for _, name := range slices.Sorted(maps.Keys(agent.Attributes)) {
		attributes = append(attributes, name+":"+agent.Attributes[name])
	}
	flags := []string{
		"--master=" + cmp.Or(r.options.ZooKeeper, r.Addr()), "--hostname=" + agent.Host,
		"--runtime_dir=" + filepath.Join(dir, "run"), "--fetcher_cache_dir=" + filepath.Join(dir, "fetch"),
		"--launcher=posix", "--isolation=posix/cpu,posix/mem", "--containerizers=mesos", "--no-switch_user",
		"--resources=" + resources, "--attributes=" + strings.Join(attributes, ";"),
		"--registration_backoff_factor=50ms", fmt.Sprint("--http_command_executor=", !agent.DriverExecutor),
	}
	if dir, ok := launcherDir(); ok {
		flags = append(flags, "--launcher_dir="+dir)
	}
	return slices.Concat(flags, platformAgentFlags, agent.Flags)
}

// launcherDir finds the agent's helper programs where a build leaves them. An
// installed agent knows where its own are.
func launcherDir() (string, bool) {
	path, err := exec.LookPath("mesos-containerizer")
	return filepath.Dir(path), err == nil
}

// RealNode is a mesos-agent process.
type RealNode struct {
	*daemon
	cluster  *Real
	id, host string
}

// ID implements [Node].
func (n *RealNode) ID() string { return n.id }

// Host implements [Node].
func (n *RealNode) Host() string { return n.host }

// Addr implements [Node].
func (n *RealNode) Addr() string { return n.addr() }

// Alive reports whether the process runs, as it does not after a crash.
func (n *RealNode) Alive() bool { return n.alive() }

// Kill implements [Node].
func (n *RealNode) Kill() { n.stop(syscall.SIGKILL) }

// Partition implements [Node].
func (n *RealNode) Partition() { n.signal(syscall.SIGSTOP) }

// Heal implements [Node].
func (n *RealNode) Heal() { n.signal(syscall.SIGCONT) }

// ShutDown implements [Node].
func (n *RealNode) ShutDown() { n.stop(syscall.SIGUSR1) }

// Restart implements [Node]. It waits until the master has the agent.
func (n *RealNode) Restart() {
	n.t.Helper()
	began := time.Now().UnixNano()
	if !n.start() {
		return
	}
	testenv.Await(n.t, "the agent to register", func() bool {
		n.mustBeAlive()
		return slices.ContainsFunc(n.cluster.agents(), func(a master.Response_GetAgents_Agent) bool {
			joined := max(a.RegisteredTime.GetNanoseconds(), a.ReregisteredTime.GetNanoseconds())
			if int(a.AgentInfo.GetPort()) != n.port || !a.Active || joined < began {
				return false
			}
			n.id = a.AgentInfo.ID.GetValue()
			return true
		})
	})
}
