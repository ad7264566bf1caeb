package cluster_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

func TestAPartKnowsItsJob(t *testing.T) {
	for want, gang := range map[string]*scheduler.Gang{
		"r.7.1: 0 of 1 on localhost": nil,
		"r.5.1: 2 of 3 on a,b,c":     {First: 5, Nodes: []string{"n1", "n2", "n3"}, Hosts: []string{"a", "b", "c"}},
	} {
		env := cluster.Run{ID: "r"}.Env(scheduler.Launch{Attempt: scheduler.AttemptID{Task: 7, Try: 1}, Task: &workload.Task{}, Gang: gang})
		if got := env["RHEOSTAT_TASK_JOB"] + ": " + env["RHEOSTAT_TASK_RANK"] + " of " + env["RHEOSTAT_TASK_SIZE"] + " on " + env["RHEOSTAT_TASK_HOSTS"]; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhereATaskRuns(t *testing.T) {
	root := t.TempDir()
	odd := filepath.Join(root, `it's $(exit) "odd"`)
	if err := os.MkdirAll(filepath.Join(odd, "sub"), 0o700); err != nil {
		t.Fatal(err)
	}
	missing := filepath.Join(root, "missing")
	for _, c := range []struct {
		task workload.Task
		want string
	}{
		{workload.Task{}, root},
		{workload.Task{SubmitDir: odd}, odd},
		{workload.Task{SubmitDir: missing}, root},
		{workload.Task{SubmitDir: odd, Image: "debian"}, root},
		{workload.Task{SubmitDir: odd, Dir: "sub"}, filepath.Join(odd, "sub")},
		{workload.Task{SubmitDir: missing, Dir: odd}, odd},
		{workload.Task{SubmitDir: odd, Dir: missing}, ""},
	} {
		c.task.Cmd = "true; pwd"
		shell := exec.Command("/bin/sh", "-c", cluster.Script(&c.task))
		shell.Dir = root
		for name, value := range (cluster.Run{}).Env(scheduler.Launch{Task: &c.task}) {
			shell.Env = append(shell.Env, name+"="+value)
		}
		if got, err := shell.Output(); strings.TrimSpace(string(got)) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v runs in %q (%v), want %q", c.task, got, err, c.want)
		}
	}
}

func TestOnlyTheEndOfALongOutputIsRead(t *testing.T) {
	run, id := cluster.Run{Dir: t.TempDir()}, scheduler.AttemptID{Task: 1, Try: 1}
	text := "gone" + strings.Repeat("x", cluster.MaxOutput)
	if err := os.CopyFS(run.OutputDir(id), fstest.MapFS{"stdout": {Data: []byte(text)}}); err != nil {
		t.Fatal(err)
	}
	got, err := run.ReadOutput(id, "stdout")
	if note, rest, _ := strings.Cut(string(got), "\n"); err != nil || !strings.Contains(note, "first 4 bytes") || rest != text[4:] {
		t.Errorf("got %.100q, %v", got, err)
	}
}
