package slurm

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

func newTestJob(t *testing.T, cmd string) (*Cluster, *job) {
	c := &Cluster{jobs: map[string]*job{}}
	c.run = cluster.Run{ID: "run", Dir: t.TempDir() + "/it's 100%", Now: func() units.Seconds { return age }}
	j := c.add(scheduler.Launch{Attempt: scheduler.AttemptID{Task: 1, Try: 1}, Node: "n1", Task: &workload.Task{Cmd: cmd}})
	if err := j.writeScript(c.run); err != nil {
		t.Fatal(err)
	}
	return c, j
}

// runOnNode does what slurmd would.
func runOnNode(j *job) {
	script := exec.Command("sh", j.parts[0].dir.path(scriptFile))
	script.Env = append(os.Environ(), "SLURMD_NODENAME=n1")
	_ = script.Run() // The directory tells how it went.
}

func TestAnAttemptRunsAtMostOnce(t *testing.T) {
	_, late := newTestJob(t, "echo ran")
	if first, again := late.forestall(), late.forestall(); !first || !again {
		t.Error("an attempt that has not begun cannot be forestalled")
	}
	if runOnNode(late); late.parts[0].dir.lastWords("stdout") != "" {
		t.Error("it ran after it was given up")
	}

	count := t.TempDir() + "/count"
	_, j := newTestJob(t, "echo ran >>"+count)
	runOnNode(j)
	runOnNode(j)
	if text, _ := os.ReadFile(count); string(text) != "ran\n" || j.forestall() {
		t.Errorf("it wrote %q, or is taken not to have begun", text)
	}
}

func TestEndsAreToldApartByState(t *testing.T) {
	for _, c := range []struct {
		state  ctl.State
		status string
		want   string
	}{
		{ctl.Timeout, "", "killed: it ran past Slurm's time limit"},
		{ctl.Cancelled, "143", "killed: it was cancelled"},
		{ctl.NodeFail, "", "lost: its node failed"},
		{ctl.OutOfMemory, "137", "failed: it ran out of memory"},
		{ctl.Failed, "3", "failed: exit status 3"},
		{ctl.Cancelled, "0", "finished"},
		// Slurm has forgotten these.
		{"", "3", "failed: exit status 3"},
		{"", "0", "finished"},
		{"", "", "lost: Slurm no longer knows"},
	} {
		cl, j := newTestJob(t, "true")
		dir := j.parts[0].dir
		if os.Mkdir(dir.path(beganFile), 0o700) != nil || os.WriteFile(dir.path(statusFile), []byte(c.status), 0o600) != nil {
			t.Fatal("cannot set the directory up")
		}
		events := cl.end(j, verdictOf(c.state))
		if u := events[1].(scheduler.Update); !strings.HasPrefix(fmt.Sprint(u.State, ": ", u.Message), c.want) {
			t.Errorf("%+v gives %+v", c, u)
		}
	}
}

// Lost, it uses up none of its retries, even if Slurm had shown it as running.
func TestAJobThatIsCancelledBeforeItBeginsIsLost(t *testing.T) {
	c, j := newTestJob(t, "true")
	events := c.follow(j, ctl.Job{State: ctl.Cancelled})
	if u := events[0].(scheduler.Update); len(events) != 1 || u.State != scheduler.Lost || u.OutcomeUnknown {
		t.Errorf("got %+v", events)
	}
}
