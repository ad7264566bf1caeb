package trials

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// startCapped starts a run that caps this machine, and returns it once a task runs.
func startCapped(t *testing.T, flags string) (d *desk, p *process, capped func() bool) {
	d = newDesk(t)
	machine := fakesys.New(t, fakesys.Xeon).Animate()
	original := machine.Limit("package-0")
	d.write("tasks.yaml", fmt.Sprintf("[{name: nap, cmd: '%s', cpu: 1, ram: 16}]", stubborn))
	d.write("run.yaml", fmt.Sprintf("workload: tasks.yaml\nbudget: 150W\nlocal: {sysfs: %q, state_dir: state, idle_watts: 40}\n", machine.Dir()))
	capped = func() bool { return machine.Limit("package-0") != original }
	p = d.start("run run.yaml --out run " + flags)
	p.until("a task ran under a cap", func() bool { return len(d.pids()) == 2 && capped() })
	return d, p, capped
}

func TestALocalCapLapsesWhenTheSchedulerDies(t *testing.T) {
	d, p, capped := startCapped(t, "--capper-lease 2s")
	p.kill()
	testenv.Await(t, "the cap to lapse", func() bool { return !capped() })
	d.start("run --resume run --stop").exits(0)
	d.wantNoSurvivor()
}

func TestASecondLocalRunIsToldWhoHoldsTheNode(t *testing.T) {
	d, p, capped := startCapped(t, "--capper-on-expiry hold")
	d.start("run run.yaml --out second").exits(1, "could cap no node", "is held by 2", "end that run")
	p.signal(syscall.SIGQUIT)
	p.exits(130)
	d.start("run run.yaml --out second").exits(1, "could cap no node", "agent restore --force")
	d.start("run run.yaml --budget none --dry-run").exits(0, "is under a cap")
	d.start("run --resume run --stop").exits(0)
	testenv.Await(t, "the cap to be lifted", func() bool { return !capped() })
}
