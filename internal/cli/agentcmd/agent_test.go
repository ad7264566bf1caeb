package agentcmd_test

import (
	"crypto/rand"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/rapl"
)

var factory = rapl.Limit{Microwatts: 105e6, Enabled: true}

func xeon(t *testing.T) (*fakesys.Machine, []string) {
	machine := fakesys.New(t, fakesys.Xeon).Animate()
	return machine, []string{"--sysfs", machine.Dir(), "--state-dir", t.TempDir()}
}

func TestNoCapIsLeftBehind(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *daemon, []string){
		"SIGTERM": func(t *testing.T, d *daemon, _ []string) {
			if err := d.signalAndWait(syscall.SIGTERM); err != nil {
				t.Errorf("the agent ended with %v", err)
			}
		},
		"kill -9 and a new start": func(t *testing.T, d *daemon, flags []string) {
			_ = d.signalAndWait(syscall.SIGKILL)
			startDaemon(t, flags...)
		},
		"kill -9 and a new start with another state_dir": func(t *testing.T, d *daemon, flags []string) {
			_ = d.signalAndWait(syscall.SIGKILL)
			d = startDaemon(t, append(flags, "--state-dir", t.TempDir())...)
			d.setCap(agent.CapRequest{Watts: 100})
			_ = d.signalAndWait(syscall.SIGTERM)
		},
		"kill -9 and the unit's restore": func(t *testing.T, d *daemon, flags []string) {
			_ = d.signalAndWait(syscall.SIGKILL)
			run(t, append([]string{"agent", "restore", "--wait"}, flags...)...)
		},
		"kill -9 and a restore with broken settings": func(t *testing.T, d *daemon, flags []string) {
			_ = d.signalAndWait(syscall.SIGKILL)
			config := write(t, filepath.Join(t.TempDir(), "agent.yaml"), "intervall: 1")
			run(t, append([]string{"agent", "restore", "--config", config}, flags...)...)
		},
		"kill -9 and a restore": func(t *testing.T, d *daemon, flags []string) {
			restore := append([]string{"agent", "restore"}, flags...)
			if _, stderr, status := run(t, restore...); status != 1 || !strings.Contains(stderr, "another agent") {
				t.Errorf("beside a running agent, restore gave status %d: %s", status, stderr)
			}
			_ = d.signalAndWait(syscall.SIGKILL)
			if _, stderr, status := run(t, restore...); status != 0 {
				t.Error(stderr)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			machine, flags := xeon(t)
			machine.SetDemand(200, 10)
			d := startDaemon(t, flags...)
			d.setCap(agent.CapRequest{Watts: 120, Lease: 600})
			testenv.Await(t, "the node to be under its cap", func() bool { return machine.Watts() <= 120 })
			end(t, d, flags)
			if got := machine.Limit("package-1"); got != factory {
				t.Errorf("the limit is left at %+v", got)
			}
		})
	}
}

func TestAStoppedAgentsCapLastsAsLongAsTheTasks(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"SIGTERM": syscall.SIGTERM, "kill -9 and a restore": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			machine, flags := xeon(t)
			id, task := rand.Text(), exec.CommandContext(t.Context(), "sleep", "600")
			task.Env = []string{"RHEOSTAT_ATTEMPT=" + id + ".1.1"}
			if err := task.Start(); err != nil {
				t.Fatal(err)
			}
			d := startDaemon(t, flags...)
			d.setCap(agent.CapRequest{Claim: agent.Claim{Holder: id}, Watts: 120, Lease: 0.1, OnExpiry: agent.Drain})
			if _ = d.signalAndWait(signal); signal == syscall.SIGKILL {
				if stdout, _, _ := run(t, append([]string{"agent", "restore"}, flags...)...); !strings.Contains(stdout, "until the tasks of run "+id) {
					t.Errorf("restore said %q", stdout)
				}
			}
			time.Sleep(1500 * time.Millisecond)
			if machine.Limit("package-0") == factory {
				t.Error("the cap was lifted while the task ran")
			}
			_, _ = task.Process.Kill(), task.Wait()
			testenv.Await(t, "the cap to be lifted", func() bool { return machine.Limit("package-0") == factory })
		})
	}
}

func TestRestoreLeavesAHoldCapUnlessForced(t *testing.T) {
	t.Parallel()
	machine, flags := xeon(t)
	d := startDaemon(t, flags...)
	d.setCap(agent.CapRequest{Watts: 120, OnExpiry: agent.Hold})
	_ = d.signalAndWait(syscall.SIGTERM)
	stdout, _, _ := run(t, append([]string{"agent", "restore"}, flags...)...)
	if machine.Limit("package-0") == factory || !strings.Contains(stdout, "120 W is on hold") {
		t.Errorf("restore said %q and left %+v", stdout, machine.Limit("package-0"))
	}
	run(t, append([]string{"agent", "restore", "--force"}, flags...)...)
	if got := machine.Limit("package-0"); got != factory {
		t.Errorf("--force left %+v", got)
	}
}

func TestALockIsSeenFromAnotherProcess(t *testing.T) {
	t.Parallel()
	machine, flags := xeon(t)
	machine.Lock()
	if node := startDaemon(t, flags...).node(); node.CanCap || node.CannotCap == "" {
		t.Errorf("the node is %+v", node)
	}
}

func TestHangupReloadsTheSettings(t *testing.T) {
	t.Parallel()
	_, flags := xeon(t)
	config := write(t, filepath.Join(t.TempDir(), "agent.yaml"), "idle_watts: 50W\nmax_watts: 0.25 kW\n")
	d := startDaemon(t, append(flags, "--config", config)...)
	for _, step := range []struct{ text, logged string }{{"max_wats: 1\n", "old settings stay.*max_watts"}, {"watts: 77\n", "reloaded"}} {
		if node := d.node(); node.Watts != 200 || node.WattsFrom != agent.FromSettings {
			t.Errorf("the node is %+v, want 200 W from the settings", node)
		}
		write(t, config, step.text)
		_ = d.process.Process.Signal(syscall.SIGHUP)
		d.await(step.logged)
	}
	if got := d.node().Watts; got != 77 {
		t.Errorf("after the reload the node has %v", got)
	}
}

func TestRealMesosOffersTheWatts(t *testing.T) {
	testenv.Mesos(t)
	mesos := mesostest.StartReal(t, mesostest.Options{Agents: []mesostest.Agent{{}}})
	_, flags := xeon(t)
	config := write(t, filepath.Join(t.TempDir(), "agent.yaml"), "watts: 150\n")
	d := startDaemon(t, append(flags, "--config", config, "--mesos-agent", mesos.Node(0).Addr())...)
	testenv.Await(t, "an offer of 150 W", func() bool { return d.node().Offered == 150 })
	write(t, config, "watts: 90\n")
	_ = d.process.Process.Signal(syscall.SIGHUP)
	testenv.Await(t, "an offer of 90 W", func() bool { return d.node().Offered == 90 })
}

func TestMistakesAreExplained(t *testing.T) {
	t.Parallel()
	hidden, unreadable := fakesys.New(t, fakesys.Xeon), fakesys.New(t, fakesys.Xeon)
	hidden.Hide()
	write(t, filepath.Join(unreadable.Dir(), "class/powercap/intel-rapl:1/energy_uj"), "?")
	for _, c := range []struct {
		args, want string
		status     int
	}{
		{"agent --listen 192.0.2.1:1", "only loopback", 2},
		{"agent --interval 0.01", "interval", 2},
		{"agent --idle-watts 90 --max-watts 80", "not below", 2},
		{"agent --cert-file x.pem", "key_file", 2},
		{"measure --curve 90,80", "rise", 2},
		{"measure --for soon", "--for", 2},
		{"measure --sysfs " + t.TempDir() + "/typo", "stands for /sys", 2},
		{"measure --source model -- no-such-program", "not found", 2},
		{"measure --source model -- false", "exit status 1", 1},
		{"measure --source rapl --sysfs " + t.TempDir(), "modprobe", 1},
		{"measure --sysfs " + hidden.Dir(), "container", 1},
		{"measure --sysfs " + unreadable.Dir(), "energy_uj holds", 1},
		{"measure --for 0.1 --sysfs " + fakesys.New(t, fakesys.Xeon).Dir(), "stuck", 1},
		{"agent calibrate --source model", "only estimated", 1},
		{"agent resources --sysfs " + fakesys.New(t, fakesys.Epyc).Animate().Dir(), "calibrate", 1},
	} {
		if _, stderr, status := run(t, strings.Fields(c.args)...); status != c.status || !strings.Contains(stderr, c.want) {
			t.Errorf("%s: status %d and %q, want %d and %q", c.args, status, stderr, c.status, c.want)
		}
	}
}

func TestCalibrateRefusesBeforeItSaysThatItMeasures(t *testing.T) {
	t.Parallel()
	_, stderr, status := run(t, "agent", "calibrate", "--sysfs", t.TempDir(), "--state-dir", t.TempDir())
	if status != 1 || !strings.Contains(stderr, "only estimated") || strings.Contains(stderr, "Measuring") {
		t.Errorf("status %d and %q", status, stderr)
	}
}

func TestResourcesPrintsMesosFlags(t *testing.T) {
	t.Parallel()
	_, flags := xeon(t)
	stdout, _, _ := run(t, append([]string{"agent", "resources", "--idle-watts", "60", "--listen", ":7000"}, flags...)...)
	if want := "--resources=watts:222 --attributes=rheostat_port:7000\n"; stdout != want {
		t.Errorf("printed %q, want %q", stdout, want)
	}
}

func TestMeasureACommand(t *testing.T) {
	t.Parallel()
	stdout, stderr, _ := run(t, "measure", "--json", "--source", "model", "--curve", "10,110", "--",
		"sh", "-c", "echo noise; i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done")
	var got struct {
		agent.Measurement
		Command float64 `json:"command_joules"`
	}
	if err := json.Unmarshal([]byte(stdout), &got); err != nil || stderr != "noise\n" {
		t.Fatalf("printed %q and %q: %v", stdout, stderr, err)
	}
	if got.Source != "model" || got.Command <= 0 || got.Command > float64(got.Joules) || math.Abs(float64(got.Watts.Over(got.Seconds)-got.Joules)) > 1e-6 {
		t.Errorf("measured %+v", got)
	}
}

func TestASignalToMeasureEndsTheWholeCommand(t *testing.T) {
	t.Parallel()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // Under nohup, a child would ignore it too.
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sig.String(), func(t *testing.T) { signalMeasure(t, sig) })
	}
}

func signalMeasure(t *testing.T, sig syscall.Signal) {
	dir := t.TempDir()
	// A child, an orphan, and one in a session of its own. The first sleep is not the command's.
	write(t, filepath.Join(dir, "command"), "sleep 600 & echo $! >>pids; (sleep 600 & echo $! >>pids); setsid sleep 600 & echo $! >>pids; wait")
	cmd := exec.Command("sh", "-c", `sleep 600 >/dev/null & echo $! >pids; exec "$0" measure --source model -- sh command`, testenv.Program(t))
	var out strings.Builder
	cmd.Dir, cmd.Stdout = dir, &out
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var pids []string
	testenv.Await(t, "the command's processes", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "pids"))
		pids = strings.Fields(string(text))
		return len(pids) == 4
	})
	_ = cmd.Process.Signal(sig)
	cmd.WaitDelay = time.Second
	if err := cmd.Wait(); err == nil || !strings.Contains(out.String(), "energy") {
		t.Errorf("measure ended with %v, and printed %q", err, &out)
	}
	for i, text := range pids {
		pid, _ := strconv.Atoi(text)
		if ran := syscall.Kill(pid, syscall.SIGKILL) == nil; ran != (i == 0) {
			t.Errorf("process %d still ran: %t", i, ran)
		}
	}
}

func TestMeasureGivesNoShareForAContainerThatItCannotSee(t *testing.T) {
	t.Parallel()
	docker := filepath.Join(t.TempDir(), "docker")
	if err := os.Symlink("/bin/sh", docker); err != nil {
		t.Fatal(err)
	}
	stdout, stderr, status := run(t, "measure", "--json", "--source", "model", "--", docker, "-c", "sleep 1; true")
	if status != 0 || strings.Contains(stdout, "command_joules") || !strings.Contains(stderr, "container") {
		t.Errorf("status %d, %q and %q", status, stdout, stderr)
	}
}

func TestTheExampleSettingsLoad(t *testing.T) {
	t.Parallel()
	example, err := os.ReadFile(filepath.Join(testenv.Root(), "configs/systemd/agent.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	write(t, filepath.Join(dir, "agent.token"), token)
	config := write(t, filepath.Join(dir, "agent.yaml"), regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(string(example), "$1"))
	if _, stderr, status := run(t, "agent", "restore", "--config", config, "--sysfs", dir, "--state-dir", dir); status != 0 {
		t.Error(stderr)
	}
}
