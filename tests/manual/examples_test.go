package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/logs"
)

func TestExampleRunFilesLoad(t *testing.T) {
	for _, name := range []string{"examples/local.yaml", "examples/simulated.yaml", "examples/mesos.yaml", "examples/gpus.yaml", "systemd/serve.yaml"} {
		if _, err := runfile.Load(filepath.Join(testenv.Root(), "configs", name), nil); err != nil {
			t.Error(err)
		}
	}
}

func TestPolicyInAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	module := filepath.Join(testenv.Root(), "examples", "policy")
	dir := testenv.DirWith(t, map[string]string{
		"tasks.yaml": "[{name: t, inst: 3, cpu: 4, ram: 16, duration: 60, class_to_watts: {A: 90, B: 40, C: 60}}]",
		"nodes.yaml": `nodes:
  - {name: a, class: A, cpu: 8, ram: 64, idle_watts: 50, max_watts: 300}
  - {name: b, class: B, cpu: 8, ram: 64, idle_watts: 50, max_watts: 300}
  - {name: c, class: C, cpu: 8, ram: 64, idle_watts: 50, max_watts: 300}`,
	})
	for _, words := range [][]string{
		{"go", "work", "init", module, testenv.Root()},
		{"go", "build", "-o", "coolest", "example.com/coolest"},
		{"./coolest", "run", "--master", "sim", "--cluster", "nodes.yaml", "--workload", "tasks.yaml", "--policy", "coolest", "--out", "run"},
	} {
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Dir = dir
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", words, err, output)
		}
	}
	run, err := logs.Open(filepath.Join(dir, "run"))
	if err != nil {
		t.Fatal(err)
	}
	var nodes []string
	for _, a := range run.Attempts {
		nodes = append(nodes, a.Node)
	}
	if got := run.Meta.Policy + ": " + strings.Join(nodes, " "); got != "coolest: b-1 b-1 c-1" {
		t.Errorf("got %q, want coolest to fill b-1 and go on to c-1", got)
	}
}

func TestThePageShowsTheExamplePolicy(t *testing.T) {
	source, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "policy", "main.go"))
	if err != nil {
		t.Fatal(err)
	}
	for _, b := range readPage(t, filepath.Join(testenv.Root(), "docs", "guides", "writing-a-policy.md")).blocks {
		if b.is("go") && !strings.Contains(string(source), b.text) {
			t.Errorf("line %d is not in examples/policy/main.go", b.line)
		}
	}
}

func TestTheMPIScriptStartsAProcessOnEachWholeCore(t *testing.T) {
	for cpu, want := range map[string]string{"2": "-ppn 2 -n 6", "2.5": "-ppn 2 -n 6", "0.5": "-ppn 1 -n 3"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "mpiexec"), []byte("#!/bin/sh\necho \"$@\"\necho HYDRA_LAUNCH_END\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		cmd := exec.CommandContext(t.Context(), filepath.Join(testenv.Root(), "examples", "mpi", "mpi.sh"), "./pi")
		cmd.Dir, cmd.WaitDelay = dir, time.Second
		cmd.Env = []string{
			"PATH=" + dir + ":" + os.Getenv("PATH"), "RHEOSTAT_TASK_CPU=" + cpu,
			"RHEOSTAT_TASK_JOB=job", "RHEOSTAT_TASK_RANK=0", "RHEOSTAT_TASK_SIZE=3", "RHEOSTAT_TASK_HOSTS=a,b,c",
		}
		if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), want+" ./pi") {
			t.Errorf("with cpu %s, got %q and %v, want %q", cpu, output, err, want)
		}
	}
}
