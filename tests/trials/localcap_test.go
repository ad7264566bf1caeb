package trials

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/units"
)

// localCap is a run that caps this machine, and whose one task lasts until it is told.
type localCap struct {
	*desk
	*node
	run *process
}

func startCapped(t *testing.T, flags string) *localCap {
	d := newDesk(t)
	c := &localCap{desk: d, node: newNode(d)}
	d.write("tasks.yaml", "[{name: nap, cmd: 'echo $$ > pids; until [ -e done ] || [ ! -e pids ]; do sleep 0.1; done', cpu: 1, ram: 16}]")
	d.write("run.yaml", fmt.Sprintf("workload: tasks.yaml\nlocal: {sysfs: %q, state_dir: state, idle_watts: 40}\n", c.Dir()))
	c.run = d.start("run run.yaml --out run " + flags)
	c.run.until("the task ran", func() bool { return len(d.pids()) == 1 })
	c.SetDemand(200, dram)
	c.run.until("it was capped", func() bool { return c.capped() && c.Watts() <= 150 })
	return c
}

func (c *localCap) awaitRestore() {
	testenv.Await(c.t, "the cap to be lifted", func() bool { return !c.capped() })
}

var waysToFallSilent = map[string]syscall.Signal{"killed": syscall.SIGKILL, "suspended": syscall.SIGSTOP, "detached": syscall.SIGQUIT}

func TestALocalBudgetHoldsForAsLongAsTheTasks(t *testing.T) {
	for name, signal := range waysToFallSilent {
		t.Run(name, func(t *testing.T) {
			c := startCapped(t, "--budget 150W --capper-lease 1s")
			c.run.signal(signal)
			time.Sleep(3 * time.Second)
			if !c.capped() || c.Watts() > 150 {
				t.Errorf("past the lease, the task draws %v", c.Watts())
			}
			c.write("done", "")
			c.awaitRestore()
			if signal == syscall.SIGSTOP {
				c.run.signal(syscall.SIGCONT)
				c.run.exits(0)
			} else {
				c.start("run --resume run").exits(0)
			}
			if c.capped() {
				t.Errorf("the limits are left at %v", c.limits())
			}
		})
	}
}

func TestWithNoBudgetALocalCapEndsWithItsLease(t *testing.T) {
	for name, signal := range waysToFallSilent {
		t.Run(name, func(t *testing.T) {
			c := startCapped(t, "--capper extrema --capper-hi 100W --capper-lo 50W --capper-lease 1s")
			c.run.signal(signal)
			c.awaitRestore()
			if c.survivors() != 1 {
				t.Error("the task has ended")
			}
			if signal == syscall.SIGSTOP {
				c.run.signal(syscall.SIGCONT)
				c.run.until("the cap was back", c.capped)
			}
			c.write("done", "")
			if signal == syscall.SIGSTOP {
				c.run.exits(0)
			}
			c.awaitRestore()
		})
	}
}

func TestASecondLocalRunIsToldWhoHoldsTheNode(t *testing.T) {
	c := startCapped(t, "--budget 150W")
	c.start("run run.yaml --budget 150W --out second").exits(1, "could cap no node", "is held by 2", "end that run")
	c.run.signal(syscall.SIGQUIT)
	c.run.exits(130)
	c.start("run run.yaml --dry-run").exits(0, "is under a cap", "once that run's tasks there have ended")
	c.start("run --resume run --stop").exits(0)
	c.awaitRestore()
}

func TestABudgetWithRoomToSpareSlowsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		limit string
		draw  units.Watts
	}{"a limit of 30 W": {"30000000", 30}, "no limit": {"3409250000", 40}} {
		t.Run(name, func(t *testing.T) {
			d, machine := newDesk(t), fakesys.New(t, fakesys.Haswell)
			const zone = "class/powercap/intel-rapl:0/"
			must(t, os.WriteFile(filepath.Join(machine.Dir(), zone, "constraint_0_max_power_uw"), []byte("17000000\n"), 0o644))
			must(t, machine.Write(zone+"constraint_0_power_limit_uw", c.limit))
			machine.Animate().SetDemand(c.draw, 1)
			found, free := machine.Limit("package-0"), machine.Watts()
			d.write("tasks.yaml", "[{name: nap, cmd: sleep 3, cpu: 1, ram: 16}]")
			p := d.start("run --workload tasks.yaml --out run --budget 100W --local-state-dir state --local-idle-watts 5 --local-sysfs " + machine.Dir())
			p.until("it had ended", func() bool {
				if limit := machine.Limit("package-0"); machine.Watts() < free || limit.Microwatts > found.Microwatts {
					t.Fatalf("the limit is %v\n%s", limit.Watts(), d.read("run/events.jsonl"))
				}
				return p.ended()
			})
			if p.exits(0); d.count("run", `"event":"cap",`) == 0 {
				t.Error("no cap was set, so this shows nothing")
			}
		})
	}
}

// By its profile, the task gives up 40 % of its 150 W for 2 % of its speed, and then much for more.
func TestEcoCapsThisMachineWithoutABudgetAndRestoresIt(t *testing.T) {
	for name, end := range map[string]func(*desk, *process){
		"finished":    func(d *desk, p *process) { d.write("done", ""); p.exits(0) },
		"interrupted": func(_ *desk, p *process) { p.signal(syscall.SIGINT); p.exits(130) },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			n := newNode(d)
			n.SetDemand(40-dram, dram)
			point := func(watts, took int) string {
				return fmt.Sprintf(`{"allowed_per_core": %d, "watts_per_core": %[1]d, "run_s": %d, "runs": 1}`, watts, took)
			}
			d.write("known.json", fmt.Sprintf(`{"format": 1, "profiles": [{"name": "nap", "class": "A", "speed": 1, "response": {"free": %s, "capped": [%s, %s]}}]}`,
				point(150, 100), point(60, 200), point(90, 102)))
			d.write("tasks.yaml", "[{name: nap, cmd: 'echo $$ > pids; until [ -e done ] || [ ! -e pids ]; do sleep 0.1; done', cpu: 1, ram: 16}]")
			p := d.start("run --workload tasks.yaml --out run --capper eco --profiles known.json --local-class A --local-state-dir state --local-idle-watts 40 --local-sysfs " + n.Dir())
			p.until("the task ran under a cap", func() bool { return len(d.pids()) == 1 && n.capped() })
			if limits := n.limits(); limits[0].Watts()+limits[1].Watts() > 130 || limits[0].Watts()+limits[1].Watts() < 130-2*dram {
				t.Errorf("the packages' limits are %v, want 130 W less the DRAM's", limits)
			}
			if end(d, p); n.capped() {
				t.Errorf("the limits are left at %v", n.limits())
			}
		})
	}
}

func TestASweepLowersThisMachinesCapAndAnInterruptRestoresIt(t *testing.T) {
	d := newDesk(t)
	n := newNode(d)
	n.SetDemand(200, dram)
	// The first run is the longest, so that the sweep goes all the way down.
	d.write("tasks.yaml", "[{name: nap, cmd: '[ -e ran ] || sleep 1; touch ran; sleep 1', cpu: 1, ram: 16}]")
	p := d.start("profile tasks.yaml --sweep --settle 0 --out runs --local-state-dir state --local-idle-watts 40 --local-sysfs " + n.Dir())
	free := n.Watts()
	p.until("the cap took a tenth off", func() bool { return n.Watts() <= 40+0.9*(free-40) })
	p.signal(syscall.SIGINT)
	if p.exits(130); n.capped() {
		t.Errorf("the limits are left at %v", n.limits())
	}
}
