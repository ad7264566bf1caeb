package trials

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/logs"
)

// newLocal writes a run.yaml for two cores of this machine, with tasks.yaml. The
// sysfs tree is empty, so power is modelled.
func newLocal(t *testing.T, tasks string) *desk {
	d := newDesk(t)
	must(t, os.MkdirAll(d.path("sys/class"), 0o755))
	d.write("run.yaml", "workload: tasks.yaml\nlocal: {cpu: 2, sysfs: sys, state_dir: state, idle_watts: 20, max_watts: 120}\n")
	d.write("tasks.yaml", tasks)
	return d
}

// stubborn is a command that has a child, and notes both their pids.
const stubborn = `sleep 600 & echo $! >> pids; echo $$ >> pids; wait`

func (d *desk) pids() []string { return strings.Fields(d.read("pids")) }

func (d *desk) survivors() (alive int) {
	for _, text := range d.pids() {
		pid, err := strconv.Atoi(text)
		must(d.t, err)
		if syscall.Kill(pid, 0) == nil && !strings.Contains(contents(fmt.Sprint("/proc/", pid, "/stat")), ") Z ") {
			alive++
		}
	}
	return alive
}

func (d *desk) wantNoSurvivor() {
	d.t.Helper()
	if alive := d.survivors(); alive > 0 || len(d.pids()) == 0 {
		d.t.Errorf("%d of the processes %v are left", alive, d.pids())
	}
}

func TestTheBuiltInExample(t *testing.T) {
	d := newLocal(t, "")
	p := d.start("run --local-cpu 1 --local-sysfs sys --local-state-dir state --out run").exits(0, "built-in example")
	contains(t, strings.ToLower(p.stdout()), "makespan", "energy", "peak", "model", "run")
	d.wantAttempts("run", "crunch-1.1 finished", "bursts-2.1 finished", "short-3.1 finished", "short-4.1 finished")
	d.wantNoGap("run", 1)
	if strings.Contains(p.stderr(), "\x1b") {
		t.Errorf("terminal codes went to a file: %q", p.stderr())
	}
}

func TestJSONIsAllThatIsPrinted(t *testing.T) {
	d := newLocal(t, "[{name: hello, cmd: 'echo hello; sleep 0.3', cpu: 1, ram: 16}]")
	p := d.start("run run.yaml --out run --json").exits(0)
	var printed logs.Summary
	must(t, json.Unmarshal([]byte(p.stdout()), &printed))
	if stored := d.summary("run"); printed.Finished != 1 || !printed.Modelled || *printed.Energy != *stored.Energy {
		t.Errorf("it printed %s, and stored %s", p.stdout(), d.read("run/summary.json"))
	}
	contains(t, d.read("run/tasks/1.1/stdout"), "hello")
	d.start("run run.yaml --out run").exits(2, "never overwritten")
}

func TestBadInputStartsNothing(t *testing.T) {
	const good = "- {name: a, cmd: 'true', cpu: 1, ram: 16}\n"
	for name, c := range map[string]struct {
		tasks, flags string
		want         []string
	}{
		"unknown field":    {good + "- {name: b, cmd: 'true', cpu: 1, ram: 16, wats: 3}", "", []string{"tasks.yaml:2", "wats", "watts"}},
		"negative cpu":     {good + "- {name: b, cmd: 'true', cpu: -1, ram: 16}", "", []string{"tasks.yaml:2", "cpu"}},
		"too many cores":   {good + "- {name: b, cmd: 'true', cpu: 3, ram: 16}", "", []string{"b-2 can never run", "--local-cpu"}},
		"too many watts":   {"[{name: b, cmd: 'true', cpu: 1, ram: 16, watts: 900}]", "", []string{"900 W", "--watts ignore"}},
		"no such workload": {good, "--workload absent.csv", []string{"absent.csv"}},
		"no such policy":   {good, "--policy frist-fit", []string{"first-fit"}},
		"no such flag":     {good, "--polcy spread", []string{"polcy"}},
		"budget too low":   {good, "--budget 10W", []string{"10 W", "20 W"}},
		"nothing to cap":   {good, "--capper extrema", []string{"no node can be capped"}},
		"nothing to stop":  {good, "--stop", []string{"--resume"}},
		"not a run":        {good, "--resume sys", []string{"sys"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newLocal(t, c.tasks)
			p := d.start("run run.yaml --out run "+c.flags).exits(2, c.want...)
			if _, err := os.Stat(d.path("run")); err == nil || p.stdout() != "" {
				t.Errorf("it made a run directory, or printed %q", p.stdout())
			}
		})
	}
}

func TestRetriesAndTimeLimits(t *testing.T) {
	d := newLocal(t, `
- {name: flaky, cmd: 'test $RHEOSTAT_TASK_TRY = 2', cpu: 1, ram: 16, retries: 3}
- {name: broken, cmd: 'echo out of cheese >&2; exit 3', cpu: 1, ram: 16, retries: 1}
- {name: slow, cmd: '`+stubborn+`', cpu: 1, ram: 16, timeout: 1}`)
	d.start("run run.yaml --out run").exits(1, "out of cheese", "time limit", "2 of 3 tasks did not finish")
	d.wantAttempts("run", "flaky-1.1 failed", "flaky-1.2 finished", "broken-2.1 failed", "broken-2.2 failed", "slow-3.1 killed")
	d.wantNoSurvivor()
}

func TestFailFast(t *testing.T) {
	d := newLocal(t, `
- {name: long, cmd: '`+stubborn+`', cpu: 1, ram: 16}
- {name: broken, cmd: 'until [ -s pids ]; do sleep 0.1; done; false', cpu: 1, ram: 16}
- {name: late, cmd: 'true', cpu: 2, ram: 16, submit: 600}`)
	d.start("run run.yaml --out run --fail-fast --watts ignore").exits(1, "fail_fast is set, and broken-2 failed")
	d.wantAttempts("run", "long-1.1 killed", "broken-2.1 failed", "late-3.1 unscheduled")
	d.wantNoSurvivor()
}

// startStubborn starts three tasks, of which two run, after some shell commands.
func startStubborn(t *testing.T, first string) (*desk, *process) {
	d := newLocal(t, "[{name: nap, cmd: '"+first+stubborn+"', cpu: 1, ram: 16, watts: 10, inst: 3}]")
	p := d.start("run run.yaml --out run")
	p.until("two tasks ran", func() bool { return len(d.pids()) == 4 && d.running("run", 2)() })
	return d, p
}

func TestOneInterrupt(t *testing.T) {
	d, p := startStubborn(t, "")
	p.signal(syscall.SIGINT)
	contains(t, strings.ToLower(p.exits(130).stdout()), "energy")
	d.wantAttempts("run", "nap-1.1 killed", "nap-2.1 killed", "nap-3.1 unscheduled")
	d.wantNoGap("run", 1)
	d.wantNoSurvivor()
}

func TestTwoInterrupts(t *testing.T) {
	d, p := startStubborn(t, `trap "" TERM; `)
	p.signal(syscall.SIGINT)
	p.says("stopping")
	time.Sleep(100 * time.Millisecond) // quicker than a person, two signals count as one
	p.signal(syscall.SIGINT)
	p.exits(130, "exiting at once", d.path("run")+" --stop")
	testenv.Await(t, "the tasks to die", func() bool { return d.survivors() == 0 })
	d.start("run --resume run --stop").exits(0)
	d.wantAttempts("run", "nap-1.1 killed", "nap-2.1 killed", "nap-3.1 unscheduled")
}

func TestDetachThenStop(t *testing.T) {
	d, p := startStubborn(t, "")
	d.start("run --resume run").exits(2, "another scheduler holds")
	p.signal(syscall.SIGQUIT)
	p.exits(130, "tasks run on")
	if alive, s := d.survivors(), d.summary("run"); alive != 4 || s.Unfinished != 3 {
		t.Errorf("%d of 4 processes run on, and %d of 3 tasks are unfinished", alive, s.Unfinished)
	}
	d.start("run --resume run --stop").exits(0)
	d.wantAttempts("run", "nap-1.1 killed", "nap-2.1 killed", "nap-3.1 unscheduled")
	d.wantNoSurvivor()
}

func TestAnExitStatusOutlivesTheScheduler(t *testing.T) {
	d := newLocal(t, `
- {name: meanwhile, cmd: 'echo $$ >> pids; until [ -e first ]; do sleep 0.1; done; exit 7', cpu: 1, ram: 16, watts: 10}
- {name: adopted, cmd: 'echo $$ >> pids; until [ -e second ]; do sleep 0.1; done', cpu: 1, ram: 16, watts: 10}
- {name: waiting, cmd: 'touch second', cpu: 1, ram: 16, watts: 10}`)
	p := d.start("run run.yaml --out run --policy bin-packing")
	p.until("two tasks ran", func() bool {
		accounts, _ := os.ReadFile(d.path("run/meter.json"))
		return len(d.pids()) == 2 && strings.Count(string(accounts), "microjoules") == 2
	})
	p.kill()
	d.write("first", "")
	testenv.Await(t, "the first task to end", func() bool { return d.survivors() == 1 })
	d.start("run --resume run").exits(1, "status 7")
	d.wantAttempts("run", "meanwhile-1.1 failed", "adopted-2.1 finished", "waiting-3.1 finished")
	d.wantNoSurvivor()
	for _, task := range d.table("run/tasks.csv") {
		if task["joules"] == "" {
			t.Errorf("the resume cost a task its joules: %v", task)
		}
	}
	if len(d.pids()) != 2 {
		t.Errorf("a task was started again: %v", d.pids())
	}
}

func TestAReplayLandsNearTheRun(t *testing.T) {
	d := newLocal(t, `
- {name: busy, cmd: 'while :; do :; done & sleep 2; kill $!', cpu: 1, ram: 16, inst: 2}
- {name: wide, cmd: sleep 3, cpu: 2, ram: 16}
- {name: nap, cmd: sleep 0.7, cpu: 1, ram: 16, inst: 10}`)
	d.start("run run.yaml --out real --policy bin-packing").exits(0)
	d.start("run --master sim --workload real --out replay --policy bin-packing").exits(0)
	run, replay := d.summary("real"), d.summary("replay")
	makespan, energy := float64(*replay.Makespan / *run.Makespan)-1, float64(*replay.Energy / *run.Energy)-1
	t.Logf("the replay is off by %+.2f %% in makespan and %+.2f %% in energy", 100*makespan, 100*energy)
	if math.Abs(makespan) > 0.05 || math.Abs(energy) > 0.05 || !replay.Simulated {
		t.Errorf("the run: %s\nits replay: %s", d.read("real/summary.json"), d.read("replay/summary.json"))
	}
}

func TestAResumeNamesAWorkingDirectoryThatIsGone(t *testing.T) {
	d, p := startStubborn(t, "")
	p.kill()
	origin := d.read("run/local.json")
	d.write("run/local.json", fmt.Sprintf(`{"format": 1, "work_dir": %q}`, d.path("gone")))
	d.start("run --resume run").exits(1, "make it again", d.path("gone"))
	d.write("run/local.json", origin)
	d.start("run --resume run --stop").exits(0)
	d.wantAttempts("run", "nap-1.1 killed", "nap-2.1 killed", "nap-3.1 unscheduled")
}
