package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/influxtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/logs"
)

// TestQueriesOnRunsOfTheProgram streams a run on this machine and a simulated one.
func TestQueriesOnRunsOfTheProgram(t *testing.T) {
	t.Parallel()
	server, dir := influxtest.Start(t), t.TempDir()
	database := server.Database("power")
	for name, text := range map[string]string{
		"tasks.yaml":   "[{name: nap, cmd: sleep 1.5, cpu: 1, ram: 16, watts: 20, inst: 4, duration: 30, draw: 150}]",
		"grid.csv":     "elapsed,gco2_per_kwh,eur_per_mwh\n0,300,50\n2,100,-20\n1000,200,10\n",
		"cluster.yaml": "nodes: [{name: a, count: 2, cpu: 1, ram: 64, idle_watts: 60, max_watts: 260}]",
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	rheostat := func(args ...string) {
		t.Helper()
		cmd := exec.Command(testenv.Program(t), args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "RHEOSTAT_INFLUX_URL="+database.URL, "RHEOSTAT_INFLUX_TOKEN="+database.Token)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("rheostat %v: %v\n%s", args, err, output)
		}
	}
	machine := fakesys.New(t, fakesys.Xeon)
	machine.SetDemand(120, 10)
	for out, flags := range map[string][]string{
		"local": {"--local-cpu", "2", "--local-sysfs", machine.Animate().Dir(), "--local-state-dir", t.TempDir()},
		"sim":   {"--master", "sim", "--cluster", "cluster.yaml"},
	} {
		rheostat(append([]string{"run", "--workload", "tasks.yaml", "--budget", "300W", "--capper", "uniform",
			"--grid-carbon", "grid.csv", "--grid-price", "grid.csv", "--out", out}, flags...)...)
		run, err := logs.Open(filepath.Join(dir, out))
		check(t, err)
		checkQueries(t, server, run)

		const everything = "SELECT * FROM /.*/ GROUP BY *"
		streamed := server.Query("power", everything)
		rheostat("export", out, "--to", "influx")
		if exported := server.Query("power", everything); !reflect.DeepEqual(exported, streamed) {
			t.Errorf("exporting the %s run changed the database from\n%v\nto\n%v", out, streamed, exported)
		}
	}
}
