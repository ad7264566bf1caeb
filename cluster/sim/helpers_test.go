package sim_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// simulate runs a YAML workload on a YAML cluster, with settings as "key=value".
func simulate(t testing.TB, cluster, tasks string, settings ...string) *logs.Run {
	t.Helper()
	return simulateFiles(t, write(t, "cluster.yaml", cluster), write(t, "tasks.yaml", tasks), settings...)
}

func simulateFiles(t testing.TB, cluster, tasks string, settings ...string) *logs.Run {
	t.Helper()
	run, err := tryFiles(t, cluster, tasks, settings...)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func tryFiles(t testing.TB, cluster, tasks string, settings ...string) (*logs.Run, error) {
	t.Helper()
	config := configs.Default()
	config.Master, config.Cluster, config.Workload, config.Out = "sim", cluster, tasks, t.TempDir()
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		var err error
		if config, err = config.With(key, value); err != nil {
			t.Fatal(err)
		}
	}
	return engine.Run(t.Context(), config, engine.Options{})
}

func near[T ~float64](t *testing.T, what string, got, want, tolerance T) {
	t.Helper()
	if got < want-tolerance || got > want+tolerance {
		t.Errorf("%s is %.3f, want %.3f ± %g", what, float64(got), float64(want), float64(tolerance))
	}
}

func allFinished(t testing.TB, run *logs.Run) {
	t.Helper()
	if s := run.Summary; s.Finished != s.Tasks() {
		t.Fatalf("%d of %d tasks finished; warnings: %s", s.Finished, s.Tasks(), warnings(run))
	}
}

func warnings(run *logs.Run) string {
	var text strings.Builder
	for _, r := range run.Records {
		if r.Kind == scheduler.KindWarning {
			text.WriteString(r.Reason + "\n")
		}
	}
	return text.String()
}

// mostAtOnce returns the most attempts that ran at one time from a moment on.
func mostAtOnce(run *logs.Run, from units.Seconds) int {
	most := 0
	for _, depth := range run.Queue() {
		if depth.At >= from {
			most = max(most, depth.Running)
		}
	}
	return most
}

// nodes is a cluster file of so many nodes that draw from 50 W to 250 W, with more keys for them.
func nodes(count, more string) string {
	return "nodes:\n  - {name: n, count: " + count + ", cpu: 8, ram: 8192, idle_watts: 50, max_watts: 250" + more + "}\n"
}
