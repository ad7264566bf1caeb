package doctorcmd_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/influxtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/pcptest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

var files = map[string]string{
	"token":      "sesame",
	"wrong":      "barley",
	"tasks.yaml": `[{name: small, cmd: "true", cpu: 1, ram: 16, duration: 1}]`,
	"huge.yaml":  `[{name: huge, cmd: "true", cpu: 9999, ram: 16, duration: 1}]`,
	"typo.yaml":  `[{name: small, cmd: "true", cpu: 1, ram: 16, wats: 1}]`,
	"nodes.yaml": `nodes: [{name: a, cpu: 8, ram: 1024, idle_watts: 50, max_watts: 200}]`,
	"sim.yaml":   "master: sim\ncluster: nodes.yaml\nworkload: tasks.yaml\n",
}

// doctor keeps every default away from this machine's hardware and servers. Later
// flags win.
func doctor(t *testing.T, args ...string) testenv.Outcome {
	t.Helper()
	return testenv.Invoke(t, testenv.DirWith(t, files), append([]string{
		"doctor", "--sysfs", t.TempDir(), "--state-dir", t.TempDir(),
		"--pcp-port", testenv.FreePort(t), "--agents-port", testenv.FreePort(t),
	}, args...)...)
}

func TestNode(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		tree    string
		spoil   func(*fakesys.Machine)
		status  int
		phrases []string
	}{
		"healthy":   {fakesys.Xeon, func(*fakesys.Machine) {}, 0, []string{"package-1/dram", "ok    counters", "ok    caps", "no pmcd", "A run would work"}},
		"locked":    {fakesys.Xeon, (*fakesys.Machine).Lock, 0, []string{"warn  caps", "cannot be set", "admission alone"}},
		"AMD":       {fakesys.Epyc, func(*fakesys.Machine) {}, 0, []string{"warn  caps", "offers none", "rheostat agent calibrate"}},
		"container": {fakesys.Xeon, (*fakesys.Machine).Hide, 0, []string{"warn  zones", "mount the host's /sys"}},
		"stuck":     {fakesys.Xeon, func(m *fakesys.Machine) { m.Stick("package-0", true) }, 1, []string{"FAIL  counters", "BIOS", "would not work"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := fakesys.New(t, test.tree)
			test.spoil(m)
			if name != "container" {
				m.Animate()
			}
			before := m.Limit("package-0")
			doctor(t, "--sysfs", m.Dir()).Expect(t, test.status, test.phrases...)
			if after := m.Limit("package-0"); after != before {
				t.Errorf("the limit went from %v to %v", before, after)
			}
		})
	}
	doctor(t).Expect(t, 0, "warn  zones", "modprobe")
	doctor(t, "--capper", "uniform", "--budget", "9kW").Expect(t, 2, "FAIL  inputs", "no node can be capped")
}

func TestACapInForceIsLeftAlone(t *testing.T) {
	t.Parallel()
	m, state := fakesys.New(t, fakesys.Xeon).Animate(), t.TempDir()
	s := agent.Settings{Metering: agent.Metering{Source: "rapl", Sysfs: m.Dir(), StateDir: state, Interval: 1}}
	a, err := agent.Start(t.Context(), s, agent.Options{Role: agent.Embedded, Sysfs: m})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := a.SetCap(t.Context(), agent.CapRequest{Percent: 50, OnExpiry: agent.Hold}); err != nil {
		t.Fatal(err)
	}
	doctor(t, "--sysfs", m.Dir(), "--state-dir", state).Expect(t, 0, "a running agent has charge")
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	doctor(t, "--sysfs", m.Dir(), "--state-dir", state).Expect(t, 0, "warn  caps", "rheostat agent restore --force")
	if got := m.Limit("package-0"); got != rapl.LimitOf(52.5) {
		t.Errorf("the limit is %v, want the cap of 52.5 W", got)
	}
}

func TestPCP(t *testing.T) {
	t.Parallel()
	with := pcptest.Start(t, pcptest.Options{Sysfs: fakesys.New(t, fakesys.Xeon).Animate().Dir()})
	doctor(t, "--pcp-port", strconv.Itoa(with.Port)).Expect(t, 0, "ok    PCP", "package, dram")
	without := pcptest.Start(t, pcptest.Options{})
	doctor(t, "--pcp-port", strconv.Itoa(without.Port)).Expect(t, 0, "warn  PCP", "denki")
}

func TestInputs(t *testing.T) {
	t.Parallel()
	doctor(t, "sim.yaml").Expect(t, 0, "ok    inputs: in order (tasks: 1, nodes: 1")
	doctor(t, "sim.yaml", "--workload", "typo.yaml").Expect(t, 2, "FAIL  inputs", `did you mean "watts"`)
	doctor(t, "sim.yaml", "--workload", "huge.yaml").Expect(t, 1, "huge-1 fits none of the nodes")
	doctor(t, "sim.yaml", "--budget", "10W").Expect(t, 2, "when idle")
	doctor(t, "sim.yaml", "--out", ".").Expect(t, 2, "never overwritten")
	doctor(t, "--policy", "best").Expect(t, 2, "--policy: unknown policy", "use one of")
	doctor(t, "absent.yaml").Expect(t, 2, "absent.yaml")
}

func nodeAt(port string, watts float64) mesostest.Agent {
	return mesostest.Agent{Host: "127.0.0.1", Watts: watts, Attributes: map[string]string{"rheostat_port": port}}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	port, dir := testenv.FreePort(t), testenv.DirWith(t, files)
	testenv.Serve(t, "http://127.0.0.1:"+port+"/healthz", testenv.Program(t), "agent", "--listen", "127.0.0.1:"+port,
		"--sysfs", fakesys.New(t, fakesys.Xeon).Animate().Dir(), "--state-dir", dir, "--token-file", dir+"/token")
	options := mesostest.Options{Agents: []mesostest.Agent{nodeAt(port, 150)}, Credentials: map[string]string{"me": "sesame"}}
	mesostest.Each(t, options, func(t *testing.T, cluster mesostest.Cluster) {
		check := func(args ...string) testenv.Outcome {
			return doctor(t, append([]string{"--master", cluster.Addr(), "--workload", "tasks.yaml",
				"--mesos-principal", "me", "--mesos-secret-file", "token", "--agents-token-file", "token"}, args...)...)
		}
		check().Expect(t, 0, "lets me in", "source: rapl", "its offers have 150 W", "ok    inputs")
		check("--mesos-secret-file", "wrong").Expect(t, 1, "FAIL  master", "secret")
		check("--agents-token-file", "wrong").Expect(t, 1, "FAIL  127.0.0.1", "agents.token_file")
		check("--nodes", "other").Expect(t, 1, "FAIL  nodes")
	})
}

func TestAbsentServers(t *testing.T) {
	t.Parallel()
	doctor(t, "--master", testenv.FreeAddress(t), "--workload", "typo.yaml").Expect(t, 2, "FAIL  master", "FAIL  inputs")
	doctor(t, "--influx-url", "http://"+testenv.FreeAddress(t)).Expect(t, 1, "FAIL  database", "without streaming")
	master := mesostest.Start(t, mesostest.Options{Agents: []mesostest.Agent{nodeAt(testenv.FreePort(t), 0)}})
	doctor(t, "--master", master.Addr()).Expect(t, 1, "FAIL  127.0.0.1", "start 'rheostat agent")
	doctor(t, "--master", master.Addr(), "--agents-allow-unmeasured").Expect(t, 0, "warn  127.0.0.1")
}

// A real agent shares this machine's clock, so a stand-in is the one that is ahead.
func TestWhatARunWouldGoOnWithout(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(agent.Node{
			Meter: scheduler.Meter{Source: scheduler.SourceModel}, ReadOnly: true, Now: units.Seconds(time.Now().Unix() + 3600),
		})
	}))
	defer server.Close()
	master := mesostest.Start(t, mesostest.Options{Agents: []mesostest.Agent{nodeAt(strings.TrimPrefix(server.URL, "http://127.0.0.1:"), 0)}})
	doctor(t, "--master", master.Addr(), "--agents-allow-unmeasured").Expect(t, 0, "run NTP", "modelled", "--token-file", "offers have no watts")
}

func TestFlagsOfMesosAgents(t *testing.T) {
	t.Parallel()
	node := nodeAt(testenv.FreePort(t), 0)
	node.DriverExecutor, node.NoImages = true, true
	master := mesostest.Start(t, mesostest.Options{Agents: []mesostest.Agent{node}})
	doctor(t, "--master", master.Addr(), "--agents-allow-unmeasured").Expect(t, 0, "--http_command_executor")
	images := testenv.DirWith(t, map[string]string{"images.yaml": "- {name: boxed, image: localhost/none, cpu: 1, ram: 64}"}) + "/images.yaml"
	doctor(t, "--master", master.Addr(), "--agents-allow-unmeasured", "--workload", images).Expect(t, 1, "cannot run boxed", "--containerizers")
}

func TestInflux(t *testing.T) {
	t.Parallel()
	db := influxtest.Start(t).Database("power")
	file := t.TempDir() + "/run.yaml"
	if err := os.WriteFile(file, fmt.Appendf(nil, "influx: {url: %q, token: %q}", db.URL, db.Token), 0o600); err != nil {
		t.Fatal(err)
	}
	doctor(t, file).Expect(t, 0, "ok    database")
	doctor(t, file, "--influx-bucket", "absent").Expect(t, 1, "FAIL  database", "absent")
}
