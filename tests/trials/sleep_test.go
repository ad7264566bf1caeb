package trials

import (
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/master/calls"

	"github.com/rheostat-sched/rheostat/internal/testkit/bmctest"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// dormitory is two nodes of classes A and B. The agents of the second stop and start
// with its power, and the first stays on.
type dormitory struct {
	*desk
	cluster mesostest.Cluster
	sleeper *node
}

// sleepTasks keep the first node busy, and need the second only later.
const sleepTasks = `
- {name: early, cmd: sleep 1, cpu: 8, ram: 64, class: A}
- {name: late, cmd: sleep 0.5, cpu: 8, ram: 64, class: B, submit: %d}`

func newDormitory(d *desk, start func(mesostest.Options) mesostest.Cluster, sleep func(*node) (settings string, isOn func() bool)) *dormitory {
	nodes := []*node{newNode(d), newNode(d)}
	m := &dormitory{desk: d, sleeper: nodes[1]}
	m.cluster = start(mesostest.Options{Agents: []mesostest.Agent{nodes[0].describe("A", 170), nodes[1].describe("B", 170)}})
	for _, n := range nodes {
		n.SetDemand(idlePackages, dram)
		n.startAgent("")
		n.awaitAgent()
	}
	settings, isOn := sleep(m.sleeper)
	d.write("run.yaml", fmt.Sprintf("master: %s\nagents: {interval: 0.2}\nsleep: {after: 0.5s, except: class=A, watts: 3, boot_watts: 70, shutdown: 0.5, %s}\n", m.cluster.Addr(), settings))
	on := true
	stop := d.every(50*time.Millisecond, func() {
		was := on
		switch on = isOn(); {
		case was && !on:
			if !m.drained() {
				d.t.Error("the node was shut down while it could still take work")
			}
			m.cluster.Node(1).Kill()
			m.sleeper.agent.signal(syscall.SIGTERM)
			m.sleeper.agent.wait()
		case on && !was:
			time.Sleep(time.Second)
			m.sleeper.startAgent("")
			m.cluster.Node(1).Restart()
		}
	})
	d.t.Cleanup(stop)
	return m
}

func (m *dormitory) drained() bool {
	for _, agent := range m.cluster.Operator(calls.GetAgents()).GetGetAgents().GetAgents() {
		if agent.GetDeactivated() {
			return true
		}
	}
	return false
}

func (m *dormitory) wantAsFound() {
	m.t.Helper()
	testenv.Await(m.t, "both nodes to take work", func() bool {
		agents := m.cluster.Operator(calls.GetAgents()).GetGetAgents().GetAgents()
		return len(agents) == 2 && agents[0].Active && agents[1].Active
	})
}

func (m *dormitory) slept(times int) func() bool {
	return func() bool { return m.count("run", `"name":"asleep"`) >= times }
}

// byScript switches a node with commands that get its name as their last argument.
func byScript(n *node) (string, func() bool) {
	return "power_off: touch, power_on: [rm, -f]", func() bool {
		_, err := os.Stat(n.desk.path(n.host))
		return err != nil
	}
}

func standIn(t *testing.T) func(mesostest.Options) mesostest.Cluster {
	return func(o mesostest.Options) mesostest.Cluster { return mesostest.Start(t, o) }
}

func TestANodeSleepsByIPMIAndWakesForItsTask(t *testing.T) {
	// The emulator's tools go on the PATH, so this cannot run beside other tests.
	m := newDormitory(&desk{t: t, dir: t.TempDir()}, standIn(t), func(n *node) (string, func() bool) {
		emulator := bmctest.NewIPMIAt(t, n.host+":0")
		at, err := url.Parse(emulator.Config.Address)
		must(t, err)
		return fmt.Sprintf("bmc: 'ipmi://{node}:%s?cipher=3', bmc_credentials_file: %s", at.Port(), emulator.Config.CredentialsFile), emulator.IsOn
	})
	m.wantACycle("")
}

func TestANodeSleepsUnderABudget(t *testing.T) {
	newDormitory(newDesk(t), standIn(t), byScript).wantACycle("--budget 300W --policy easy")
}

func TestANodeSleepsOnRealMesos(t *testing.T) {
	testenv.Mesos(t)
	newDormitory(newDesk(t), func(o mesostest.Options) mesostest.Cluster { return mesostest.StartReal(t, o) }, byScript).wantACycle("")
}

var complaint = regexp.MustCompile(`is down|is unknown|not switched off|set aside`)

func (m *dormitory) wantACycle(flags string) {
	m.write("tasks.yaml", fmt.Sprintf(sleepTasks, 6))
	p := m.start("run run.yaml --workload tasks.yaml --out run " + flags).exits(0)
	m.wantAttempts("run", "early-1.1 finished", "late-2.1 finished")
	m.wantNoGap("run", 2)
	m.wantAsFound()
	contains(m.t, p.stdout(), "Boots", "declared")
	if s := m.summary("run"); s.Boots != 1 || *s.Coverage < 0.999 || m.sleeper.capped() || complaint.MatchString(p.stderr()) {
		m.t.Errorf("want one boot, no gap, no cap and no complaint: %s%s", m.read("run/summary.json"), p.stderr())
	}
	var states []string
	for _, r := range m.table("run/power.csv") {
		if r["source"] == "declared" && r["watts"] != map[string]string{"shutting down": "48", "asleep": "3", "booting": "70"}[r["state"]] {
			m.t.Errorf("a row is %v", r)
		}
		if r["node"] == m.sleeper.host {
			states = append(states, r["state"])
		}
	}
	if got := strings.Join(slices.Compact(states), ","); !strings.HasPrefix(got, ",shutting down,asleep,booting,") {
		m.t.Errorf("the node's rows go through %q", got)
	}
}

func TestNoNodeIsLeftAsleep(t *testing.T) {
	m := newDormitory(newDesk(t), standIn(t), byScript)
	m.write("tasks.yaml", fmt.Sprintf(sleepTasks, 3600))
	p := m.start("run run.yaml --workload tasks.yaml --out run")
	p.until("the node slept", m.slept(1))
	p.kill()
	doctor := m.start("doctor --master " + m.cluster.Addr())
	doctor.wait()
	contains(t, doctor.stdout(), m.sleeper.host, "has it asleep", m.path("run"))

	p = m.start("run --resume run")
	p.until("the node woke and slept again", m.slept(2))
	p.signal(syscall.SIGINT)
	p.exits(130, "waking the nodes")
	if m.drained() || m.count("run", `"name":"booting"`) != 2 {
		t.Errorf("the node was not woken by the resume and by the interrupt:\n%s", m.read("run/events.jsonl"))
	}
	m.wantAsFound()
	if coverage := *m.summary("run").Coverage; coverage < 0.999 {
		t.Errorf("the coverage is %v", coverage)
	}
	if notes, _ := os.ReadDir(m.path("rheostat/asleep")); len(notes) > 0 {
		t.Errorf("doctor would still name %v", notes)
	}
}

func TestAServerShowsWhatSleepsAndWakesItWhenItStops(t *testing.T) {
	m := newDormitory(newDesk(t), standIn(t), byScript)
	p := m.start("serve run.yaml --out run --serve-listen 127.0.0.1:0")
	p.until("the node slept", m.slept(1))
	contains(t, m.start("status").exits(0).stdout(), "asleep: "+m.sleeper.host)
	p.signal(syscall.SIGTERM)
	p.wait()
	m.wantAsFound()

	p = m.start("serve run.yaml --out run --serve-listen 127.0.0.1:0")
	p.until("the node slept again", m.slept(2))
	p.kill()
	m.start("run --resume run --stop").wait()
	m.wantAsFound()
}

func TestSleepWithNoWayToWakeIsRefused(t *testing.T) {
	d := newDesk(t)
	d.write("tasks.yaml", fmt.Sprintf(sleepTasks, 0))
	line := "run --workload tasks.yaml --out run --sleep auto --master " + mesostest.Start(t, mesostest.Options{}).Addr()
	for flags, want := range map[string]string{
		"--sleep-power-off true":                           "no way to wake",
		"--sleep-power-off true --sleep-power-on ./absent": "sleep.power_on",
		"--sleep-power-off true --sleep-power-on a;b":      "no shell runs it",
		"--sleep-bmc ipmi://127.0.0.1":                     "the same for every node",
		"--master local":                                   "nothing could wake it",
	} {
		d.start(line+" "+flags).exits(2, want)
	}
	if d.read("run/run.json") != "" {
		t.Error("a run began")
	}
}
