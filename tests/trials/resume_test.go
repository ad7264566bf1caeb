package trials

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func TestAnInterruptedRunOfTheLastReleaseIsCarriedOn(t *testing.T) {
	d := newLocal(t, "")
	// The sample has DESK for its directory, and node1 for its host.
	must(t, os.CopyFS(d.path("run"), os.DirFS("testdata/interrupted-88d8fe5")))
	for _, name := range []string{"run/run.json", "run/local.json"} {
		d.write(name, strings.ReplaceAll(d.read(name), "DESK", d.dir))
	}
	contains(t, d.start("report run").exits(0).stdout(), "1 finished, 2 killed, 1 unscheduled")
	d.write("go", "")
	d.start("run --resume run --local-cpu 0.5").exits(2, "can never run")
	d.start("run --resume run").exits(0)
	d.wantAttempts("run", "quick-1.1 finished", "slow-2.1 killed", "slow-2.2 finished", "slow-3.1 killed", "slow-3.2 finished", "slow-4.1 finished")
	if ran := d.read("ran"); strings.Count(ran, "slow") != 3 || strings.Contains(ran, "quick") {
		t.Errorf("these ran:\n%s", ran)
	}
}

func TestARunThatExitedAtOnceIsCarriedOn(t *testing.T) {
	d, p := startStubborn(t, `test -e go && exit; trap "" TERM; `)
	p.signal(syscall.SIGINT)
	p.says("stopping")
	time.Sleep(100 * time.Millisecond) // quicker than a person, two signals count as one
	p.signal(syscall.SIGINT)
	p.exits(130)
	d.write("go", "")
	d.start("run --resume run").exits(0)
	d.wantAttempts("run", "nap-1.1 killed", "nap-1.2 finished", "nap-2.1 killed", "nap-2.2 finished", "nap-3.1 finished")
	d.wantNoSurvivor()
}

func TestAnInterruptedRunOnMesosIsCarriedOn(t *testing.T) {
	r := newRack(newDesk(t), 1, mesostest.Options{})
	r.configure("budget: 170W\nmesos: {role: trials, reserve: true}")
	r.write("tasks.yaml", "[{name: nap, cmd: sleep 600, cpu: 4, ram: 64, watts: 50, inst: 3}]")
	p := r.start("run run.yaml --out run")
	p.until("two tasks ran", r.running("run", 2))
	p.signal(syscall.SIGINT)
	p.exits(130, "To run what is left")
	p = r.start("run --resume run")
	p.until("all three finished", func() bool {
		for _, task := range r.master.Tasks() {
			if task.State == mesos.TASK_RUNNING {
				r.master.End(task.Info.TaskID.Value, mesos.TASK_FINISHED, "")
			}
		}
		return r.count("run", `"state":"finished"`) == 3
	})
	p.exits(0)
	r.wantAttempts("run", "nap-1.1 killed", "nap-1.2 finished", "nap-2.1 killed", "nap-2.2 finished", "nap-3.1 finished")
	r.wantClean()
}

// wreck overwrites the start of files with what a power cut can leave.
func (d *desk) wreck(names ...string) {
	for _, name := range names {
		d.write(name, strings.Repeat("\x00", 20)+d.read(name)[20:])
	}
}

func TestStopClearsUpAfterADamagedLocalRun(t *testing.T) {
	d := startCapped(t, "--budget 150W --capper-lease 10m")
	d.run.kill()
	d.wreck("run/run.json", "run/events.jsonl", "run/power.csv", "run/local.json", "run/tasks/1.1/status.json")
	d.start("run --resume run").exits(2, "run.json.bak", "With --stop")
	d.start("run --resume run --stop").exits(2, "run.json.bak", "tasks are ended")
	d.wantNoSurvivor()
	d.awaitRestore()
}

func TestATaskWhoseEndIsDamagedIsNotRunAgain(t *testing.T) {
	d := newLocal(t, "[{name: once, cmd: 'echo $$ >> pids; until [ -e go ]; do sleep 0.1; done', cpu: 1, ram: 16}]")
	p := d.start("run run.yaml --out run")
	p.until("the task ran", d.running("run", 1))
	p.kill()
	d.write("go", "")
	testenv.Await(t, "its end", func() bool { return strings.Contains(d.read("run/tasks/1.1/status.json"), `"ended"`) })
	d.wreck("run/tasks/1.1/status.json")
	d.start("run --resume run").exits(1, "how it ended is not known", "status.json")
	d.wantAttempts("run", "once-1.1 lost")
}

func TestStopClearsUpAfterADamagedRunOnMesos(t *testing.T) {
	r := newRack(newDesk(t), 1, mesostest.Options{})
	r.configure("budget: 170W\ncapper: {name: uniform, lease: 10m}\nmesos: {role: trials, reserve: true}")
	r.write("tasks.yaml", "[{name: nap, cmd: sleep 600, cpu: 4, ram: 64, watts: 50, inst: 3}]")
	p := r.start("run run.yaml --out run")
	p.until("two tasks ran", r.running("run", 2))
	p.kill()
	r.wreck("run/power.csv", "run/mesos-nodes.json")
	r.start("run --resume run --stop").exits(2, "power.csv, line 1", "tasks are ended")
	testenv.Await(t, "the tasks to end", func() bool { return r.master.Live() == 0 })
	r.wantClean()
}
