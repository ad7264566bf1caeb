package servecmd_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func TestChangesAreCheckedLoggedAndKept(t *testing.T) {
	t.Parallel()
	s := onLocal(t, "--local-idle-watts", "20", "--local-max-watts", "100", "--budget", "300W", "--local-class", "A")
	s.flags = append(s.flags, s.write("run.yaml", "budget: {groups: [{name: rack, where: {class: A}, limit: 250W}]}\n"))
	s.start()
	s.run("set --budget 10W --policy spread").exits(2, "10 W", "20 W")
	s.run("set --budget 10W --group rack").exits(2, "for rack", "20 W")
	s.run("set --budget 200W --group rak").exits(2, "rack")
	s.run("set --capper uniform --policy spread").exits(2, "no node can be capped")
	s.run("set --policy sprad").exits(2, "spread")
	s.run("set --budget 0").exits(2, "none")
	s.run("set").exits(2, "say what to change")
	s.run("status").exits(0, "policy efficient, capper none, budget 300 W, 250 W for rack")

	s.run("set --budget none --group rack").exits(0)
	const changed = "policy bin-packing, capper none, budget 200 W, none for rack"
	s.run("set --budget 0.2kW --policy bin-pack").exits(0, changed)
	s.server.says("the budget of the cluster is set to 200 W")
	contains(t, s.read("run/events.jsonl"), `"event":"budget","watts":200,"reason":"set on request"`, `"name":"bin-packing","reason":"set on request"`)
	s.restart(syscall.SIGKILL, -1)
	s.run("status").exits(0, changed)
	s.restart(syscall.SIGTERM, 0)
	s.run("status").exits(0, changed)
	if strings.Contains(s.server.said(), "has changed") {
		t.Error("an unchanged run file is said to have changed")
	}
	s.write("run.yaml", "policy: max-min\nbudget: {groups: [{name: rack, where: {class: A}, limit: 240W}]}\n")
	s.restart(syscall.SIGTERM, 0)
	s.server.says("run.yaml has changed since the last start: budget.groups, policy")
	s.run("status").exits(0, "policy max-min, capper none, budget 200 W, 240 W for rack")
}

func TestTheLatestRequestWins(t *testing.T) {
	t.Parallel()
	s := onLocal(t, "--local-idle-watts", "20", "--local-max-watts", "100")
	plain := s.flags
	restart := func(want string, flags ...string) {
		t.Helper()
		s.flags = slices.Concat(plain, flags)
		s.restart(syscall.SIGTERM, 0)
		s.run("status").exits(0, want)
	}
	s.flags = append(slices.Clone(plain), "--budget", s.write("schedule.csv", "elapsed,watts\n0,90\n100000,80\n"))
	s.start().run("set --budget 50W --policy spread").exits(0)
	restart("policy spread, capper none, budget 50 W", "--budget", "schedule.csv")
	s.run("set --reset --policy max-min").exits(0, "policy max-min, capper none, budget 90 W")
	restart("policy max-min, capper none, budget 90 W")
	s.run("set --budget 50W").exits(0)
	restart("policy max-min, capper none, budget 70 W", "--budget", "70W")
	if err := os.Remove(s.path("run/jobs.db")); err != nil {
		t.Fatal(err)
	}
	restart("policy efficient, capper none, budget 70 W", "--policy", "efficient")
	s.server.signal(syscall.SIGTERM).exits(0)
	s.spawn(append(plain, "--budget", "5W")...).exits(2, "below the 20 W")
	s.flags = plain
	s.start().run("status").exits(0, "budget 70 W")
}

func TestPowerOverTheBudgetIsFlagged(t *testing.T) {
	t.Parallel()
	machine := fakesys.New(t, fakesys.Xeon).Animate()
	s := newSite(t, "--local-sysfs", machine.Dir(), "--local-state-dir", t.TempDir(), "--local-idle-watts", "20", "--budget", "30W", "--capper", "none").start()
	machine.SetDemand(60, 5)
	testenv.Await(t, "time over budget", func() bool { return s.metric("over_budget_seconds_total") >= 1 && s.metric("over_budget") == 1 })
	s.run("status").exits(0, "over budget: the cluster draws", "above its 30 W")
	if joules := s.metric("cluster_energy_joules_total"); joules < 30 {
		t.Errorf("the energy is %v J", joules)
	}
	if s.run("set --budget none").exits(0); s.metric("over_budget") != 0 {
		t.Error("it is over a budget that was lifted")
	}
}

func TestBudgetSetWhileRunningCapsTheNode(t *testing.T) {
	t.Parallel()
	machine := fakesys.New(t, fakesys.Xeon).Animate()
	s := newSite(t, "--local-sysfs", machine.Dir(), "--local-state-dir", t.TempDir(), "--local-idle-watts", "40", "--local-cpu", "1").start()
	s.run("submit --id hot " + s.job("hot", gated, 1)).exits(0)
	s.awaitRunning("hot")
	machine.SetDemand(200, 10)
	capped := func() bool { return machine.Watts() <= 150 }
	free := func() bool { return machine.Watts() > 200 }

	s.run("set --budget 150W").exits(0, "capper share")
	testenv.Await(t, "the node is capped", capped)
	testenv.Await(t, "the cap is a metric", func() bool { return s.metric("node_cap_watts") > 100 })
	s.server.signal(syscall.SIGTERM).exits(0)
	if machine.Limit("package-0"); !capped() {
		t.Error("the task has lost its cap")
	}
	s.start().run("status").exits(0, "capper share, budget 150 W")
	s.run("set --capper none").exits(0, "capper none")
	testenv.Await(t, "no capper means no cap", free)
	s.run("set --capper uniform").exits(0, "capper uniform")
	testenv.Await(t, "uniform caps the node", capped)
	s.restart(syscall.SIGKILL, -1)
	s.run("set --budget none").exits(0, "capper uniform, budget none")
	testenv.Await(t, "no budget means no cap", free)
}

func TestTasksOutwaitABudgetThatIsTooLow(t *testing.T) {
	t.Parallel()
	s := newSite(t, "--local-sysfs", fakesys.New(t, fakesys.Xeon).Animate().Dir(), "--local-state-dir", t.TempDir(), "--local-idle-watts", "40").start()
	s.run("set --budget 45W").exits(0)
	s.run("submit --id late " + s.job("late", gated, 1)).exits(0)
	s.server.says("waits for a higher budget")
	s.run("set --budget none").exits(0)
	s.awaitRunning("late")
}
