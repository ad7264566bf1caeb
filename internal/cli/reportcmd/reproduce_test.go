package reportcmd

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func fidelityOf(t *testing.T, dir string, args ...string) (errors map[string]float64) {
	t.Helper()
	var f report.Fidelity
	must(t, json.Unmarshal([]byte(testenv.Invoke(t, dir, append([]string{"reproduce", "--json"}, args...)...).Expect(t, 0).Stdout), &f))
	errors = map[string]float64{"curve": *f.Curve}
	for _, m := range f.Figures {
		if m.Error != nil {
			errors[m.Metric] = *m.Error
		}
	}
	return errors
}

func TestASimulationIsReproducedExactlyAndAWrongModelIsNot(t *testing.T) {
	t.Parallel()
	dir := testenv.DirWith(t, map[string]string{
		"nodes.yaml":  "nodes: [{name: n, count: 2, class: A, cpu: 2, ram: 99, idle_watts: 50, max_watts: 150, speed: 2, sleep: {watts: 5, boot: 9}}]",
		"hungry.yaml": "nodes: [{name: n, count: 2, class: A, cpu: 2, ram: 99, idle_watts: 60, max_watts: 160, speed: 2}]",
		"tasks.yaml":  "[{name: a, cpu: 2, ram: 1, watts: 50, duration: 200, inst: 6}]",
	})
	testenv.Invoke(t, dir, "run", "--master", "sim", "--cluster", "nodes.yaml", "--workload", "tasks.yaml", "--policy", "fcfs", "--out", "run").Expect(t, 0)
	for figure, off := range fidelityOf(t, dir, "run") {
		if math.Abs(off) > 1e-6 {
			t.Errorf("%s is off by %v %%", figure, off)
		}
	}
	if off := fidelityOf(t, dir, "run", "--cluster", "hungry.yaml"); math.Abs(off["energy_j"]-10) > 1e-6 || math.Abs(off["curve"]-10) > 1e-6 || off["makespan_s"] != 0 {
		t.Errorf("with 110 W for 100, the errors are %v", off)
	}
	testenv.Invoke(t, dir, "export", "run", "--to", "cluster").Expect(t, 0, "was simulated", "boot: 9s")
	testenv.Invoke(t, dir, "export", "run", "--to", "cluster", "--out", "nodes.yaml").Expect(t, 2, "exists")
}

func TestARealRunAndItsProfileCanBeSimulated(t *testing.T) {
	t.Parallel()
	dir := testenv.DirWith(t, map[string]string{"tasks.yaml": "[{name: nap, cmd: sleep 1.2, cpu: 0.1, ram: 1}]"})
	testenv.Invoke(t, dir, "profile", "tasks.yaml", "-o", "profiled.yaml", "--settle", "0", "--out", "runs").Expect(t, 0)
	must(t, os.WriteFile(filepath.Join(dir, "nodes.yaml"), []byte(testenv.Invoke(t, dir, "export", "runs/1", "--to", "cluster").Expect(t, 0).Stdout), 0o600))
	if off := fidelityOf(t, dir, "runs/1", "--cluster", "nodes.yaml", "--workload", "profiled.yaml"); math.Abs(off["makespan_s"]) > 5 {
		t.Errorf("the errors are %v", off)
	}
	testenv.Invoke(t, dir, "reproduce", "runs/1").Expect(t, 0, "its simulation", "makespan (s)", "this run's own")
}
