package trials

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func TestDryRunOfAnExperimentChecksEveryCell(t *testing.T) {
	const base = "master: sim\ncluster: nodes.yaml\nworkload: tasks.yaml\n"
	dir := testenv.DirWith(t, map[string]string{
		"nodes.yaml": "nodes: [{name: a, count: 2, cpu: 4, ram: 4096, idle_watts: 60, max_watts: 200}]",
		"tasks.yaml": "[{name: t, cpu: 1, ram: 64, watts: 20, duration: 5}]",
		"ample.yaml": base + "vary: {budget: [300W, 200W]}",
		"tight.yaml": base + "vary: {budget: [300W, 100W]}",
	})
	testenv.Invoke(t, dir, "experiment", "ample.yaml", "--dry-run").Expect(t, 0, "2 cells")
	testenv.Invoke(t, dir, "experiment", "tight.yaml", "--dry-run").Expect(t, 2, "budget=100W", "draw when idle")
	if _, err := os.Stat(filepath.Join(dir, "runs")); err == nil {
		t.Error("a dry run made a directory for runs")
	}
}

func TestAClosedTerminalLeavesNothingOfAnExperiment(t *testing.T) {
	r := newRack(newDesk(t), 1, mesostest.Options{})
	r.configure("budget: 170W\nmesos: {role: trials, reserve: true}\nwarmup: 0\nsettle: 0")
	r.write("tasks.yaml", "[{name: nap, cmd: sleep 600, cpu: 4, ram: 64, watts: 50}]")
	p := r.start("experiment run.yaml --out trial")
	p.until("the task ran", func() bool { return r.master.Live() == 1 })
	p.signal(syscall.SIGQUIT)
	p.signal(syscall.SIGHUP)
	p.exits(130)
	r.wantClean()
}

func TestRunsWithAnEditedScheduleAreNotRepeats(t *testing.T) {
	d := newDesk(t)
	d.write("nodes.yaml", "nodes: [{name: a, cpu: 4, ram: 4096, idle_watts: 60, max_watts: 200}]")
	d.write("tasks.yaml", "[{name: t, cpu: 1, ram: 64, watts: 120, duration: 5}]")
	for _, watts := range []string{"150", "120"} {
		d.write("limit.csv", "time,watts\n0,"+watts)
		d.start("run --master sim --cluster nodes.yaml --workload tasks.yaml --budget limit.csv --out at-" + watts).exits(0)
	}
	contains(t, d.start("report at-150 at-120 --out both").exits(0).stdout(), "at-150", "at-120")
}
