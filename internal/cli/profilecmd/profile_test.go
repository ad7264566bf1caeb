package profilecmd_test

import (
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

type byClass = map[string]units.Watts

// The budget would cap every node, and class B can give a task only 60 W.
var simulated = map[string]string{
	"run.yaml": "master: sim\ncluster: nodes.yaml\nbudget: 330W\ncapper: uniform\n",
	"nodes.yaml": `nodes:
  - {name: a, count: 3, class: A, cpu: 16, ram: 4096, idle_watts: 60, max_watts: 260}
  - {name: b, count: 2, class: B, cpu: 4, ram: 4096, idle_watts: 30, max_watts: 90}
  - {name: plain, cpu: 1, ram: 4096, idle_watts: 30, max_watts: 40}`,
	"tasks.yaml": `
- {name: hot, cpu: 4, ram: 16, inst: 50, watts: 5, class_to_watts: {Z: 7}, duration: 30, draw: 100, sensitivity: 0.5}
- {name: hot, cpu: 8, ram: 16, submit: 1h, draw: [[10, 100], [30, 200]]}
- {name: hot, cpu: 4, ram: 16, job: again, duration: 5, draw: 100}
- {name: tiny, cpu: 1, ram: 16, duration: 5, draw: 20}
- {name: fussy, cpu: 1, ram: 16, host: b-2, duration: 5, draw: 9}`,
}

func parse(t *testing.T, name, text string) workload.Workload {
	t.Helper()
	w, err := workload.Parse(name, []byte(text), workload.Options{Simulated: !strings.Contains(text, "cmd"), KeepTruths: true})
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	return w
}

func contents(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEachKindRunsAloneAndUncappedOnEachClass(t *testing.T) {
	t.Parallel()
	dir := testenv.DirWith(t, simulated)
	out := testenv.Invoke(t, dir, "profile", "tasks.yaml", "--config", "run.yaml", "--profiles", "known.json", "--out", "runs").Expect(t, 0, "simulated")
	want := parse(t, "tasks.yaml", simulated["tasks.yaml"])
	for i, figures := range []struct {
		watts   units.Watts
		classes byClass
	}{
		{80, byClass{"A": 100, "B": 60, "Z": 7}},
		{175, byClass{"A": 175}},
		{80, byClass{"A": 100, "B": 60}},
		{10, byClass{"A": 20, "B": 20}},
		{9, byClass{"B": 9}},
	} {
		want.Tasks[i].Watts, want.Tasks[i].ClassToWatts, want.Tasks[i].WattsSource = figures.watts, figures.classes, "sim"
	}
	if got := parse(t, "tasks.yaml", out.Stdout); !reflect.DeepEqual(got.Tasks, want.Tasks) || !reflect.DeepEqual(got.Truths, want.Truths) {
		t.Errorf("got\n%s\nwant %+v", out.Stdout, want)
	}
	for _, name := range []string{"hot", "tiny", "fussy"} {
		if !strings.Contains(contents(t, dir, "known.json"), name) {
			t.Errorf("the profiles file lacks %s", name)
		}
	}
}

func TestNoFileIsLostByAccident(t *testing.T) {
	t.Parallel()
	dir := testenv.DirWith(t, simulated)
	profile := func(args ...string) testenv.Outcome {
		return testenv.Invoke(t, dir, append([]string{"profile", "tasks.yaml", "--config", "run.yaml"}, args...)...)
	}
	profile("-o", "./tasks.yaml").Expect(t, 2, "--force")
	profile("-o", "out.swf").Expect(t, 2, "cannot hold a workload")
	profile("-o", "tasks.yaml/below.yaml").Expect(t, 1, "went to standard output", "watts_source: sim")
	profile("-o", "out.csv", "--for", "10s").Expect(t, 0)
	if got := parse(t, "out.csv", contents(t, dir, "out.csv")).Tasks[1]; got.Watts != 100 || got.Timeout != 0 {
		t.Errorf("over its first 10 s, got %+v, want 100 W and no timeout", got)
	}
	if contents(t, dir, "tasks.yaml") != simulated["tasks.yaml"] {
		t.Error("the original was changed")
	}
	profile("-o", "tasks.yaml", "--force").Expect(t, 0)
	if got := parse(t, "tasks.yaml", contents(t, dir, "tasks.yaml")).Tasks[0].Watts; got != 80 {
		t.Errorf("the replaced file has %v, want 80 W", got)
	}
}

func TestOnThisMachine(t *testing.T) {
	t.Parallel()
	dir := testenv.DirWith(t, map[string]string{"tasks.json": `[
		{"name": "spin", "cmd": "while :; do :; done", "cpu": 1, "ram": 16},
		{"name": "broken", "cmd": "exit 3", "cpu": 1, "ram": 16, "watts": 12},
		{"name": "huge", "cmd": "true", "cpu": 9999, "ram": 16}]`})
	out := testenv.Invoke(t, dir, "profile", "tasks.json", "--for", "2s", "--settle", "0", "--local-sysfs", t.TempDir(), "--local-class", "mine").
		Expect(t, 1, "modelled from CPU use", "exit status 3", "no measured node can hold it", "2 of 3 figures")
	got := parse(t, "tasks.json", out.Stdout).Tasks
	if spin := got[0]; spin.Watts <= 0.01 || !maps.Equal(spin.ClassToWatts, byClass{"mine": spin.Watts}) || spin.WattsSource != "model" {
		t.Errorf("got %+v, want modelled watts for its class", spin)
	}
	if broken := got[1]; broken.Watts != 12 || broken.WattsSource != "" {
		t.Errorf("got %+v, want it unchanged", broken)
	}
}

// The test master's tasks have no processes to attribute energy to, so this is also
// the case of a figure that is read from the node's power.
func TestOnMesos(t *testing.T) {
	t.Parallel()
	var options mesostest.Options
	want := byClass{"A": 70, "B": 30}
	for class, watts := range want {
		m, port := fakesys.New(t, fakesys.Xeon), testenv.FreePort(t)
		m.SetDemand(40+watts, 8)
		testenv.Serve(t, "http://127.0.0.1:"+port+"/healthz", testenv.Program(t), "agent", "--listen", "127.0.0.1:"+port,
			"--sysfs", m.Animate().Dir(), "--state-dir", t.TempDir(), "--idle-watts", "48")
		options.Agents = append(options.Agents, mesostest.Agent{Host: "127.0.0.1", Attributes: map[string]string{"class": class, "rheostat_port": port}})
	}
	dir := testenv.DirWith(t, map[string]string{"tasks.csv": "name,cmd,cpu,ram,inst\nsteady,sleep 4,1,16,9\n"})
	out := testenv.Invoke(t, dir, "profile", "tasks.csv", "--master", mesostest.Start(t, options).Addr(), "--settle", "0", "--out", "runs").Expect(t, 0)
	got := parse(t, "tasks.csv", out.Stdout).Tasks[0]
	for class, watts := range want {
		if math.Abs(float64(got.ClassToWatts[class]/watts-1)) > 0.25 || got.WattsSource != "rapl" {
			t.Errorf("class %s: got %+v, want about %v from rapl", class, got, watts)
		}
	}
	if run, err := logs.Open(filepath.Join(dir, "runs", "1")); err != nil || len(run.Attempts) != 2 || run.Attempts[0].Node == run.Attempts[1].Node {
		t.Errorf("got %+v (%v), want one attempt on each node", run, err)
	}
}

// The curve has the node at 90 W above idle from a quarter load up, and the task is
// charged its share of that by CPU time.
func TestOnRealMesos(t *testing.T) {
	t.Parallel()
	port := testenv.FreePort(t)
	cluster := mesostest.StartReal(t, mesostest.Options{Agents: []mesostest.Agent{
		{Host: "127.0.0.1", Attributes: map[string]string{"class": "A", "rheostat_port": port}},
	}})
	testenv.Serve(t, "http://127.0.0.1:"+port+"/healthz", testenv.Program(t), "agent", "--listen", "127.0.0.1:"+port,
		"--sysfs", t.TempDir(), "--state-dir", t.TempDir(), "--curve", "10,100,100,100,100", "--mesos-agent", cluster.Node(0).Addr())
	dir := testenv.DirWith(t, map[string]string{"tasks.yaml": `[{name: spin, cmd: "while :; do :; done", cpu: 1, ram: 32}]`})
	out := testenv.Invoke(t, dir, "profile", "tasks.yaml", "--master", cluster.Addr(), "--for", "5s", "--settle", "0").Expect(t, 0, "modelled")
	if got := parse(t, "tasks.yaml", out.Stdout).Tasks[0]; got.ClassToWatts["A"] <= 0.01 || got.Watts > 100 {
		t.Errorf("got %+v, want a share of the node's 90 W", got)
	}
}

var swept = map[string]string{
	"run.yaml":   "{master: sim, cluster: nodes.yaml, profiles: known.json}",
	"nodes.yaml": "nodes: [{name: n, count: 2, cpu: 8, ram: 4096, idle_watts: 50, max_watts: 250}]",
	"fixed.yaml": "nodes: [{name: n, cpu: 8, ram: 4096, idle_watts: 50, max_watts: 250, can_cap: false}]",
	"tasks.yaml": `
- {name: knee, cpu: 8, ram: 1, duration: 100, draw: 200, response: [[0.4, 2], [0.6, 1.05]]}
- {name: steep, cpu: 8, ram: 1, duration: 100, draw: 200, response: [[0.7, 2]]}
- {name: tiny, cpu: 1, ram: 1, duration: 100, draw: 5}`,
	"uneven.yaml": `
- {name: uneven, cpu: 8, ram: 1, duration: 100, draw: 200, response: [[0.9, 1.6]]}
- {name: uneven, cpu: 4, ram: 1, duration: 900, draw: 100, response: [[0.9, 1.6]]}
- {name: uneven, cpu: 6, ram: 1, duration: 400, draw: 150, response: [[0.9, 1.6]]}`,
}

func TestASweepTeachesEcoItsCapBeforeTheFirstRun(t *testing.T) {
	t.Parallel()
	dir := testenv.DirWith(t, swept)
	testenv.Invoke(t, dir, "profile", "tasks.yaml", "--config", "run.yaml", "--sweep", "--out", "runs").Expect(t, 0,
		"knee, 8 cpu, on n-1 (simulated)", "+5.0 %", "-28.6 %", "+52.5 %", "eco would cap it at 170 W", "eco would not cap it", "too little for any cap")
	if picture := contents(t, dir, "runs/response.svg"); !strings.Contains(picture, "cap, 170 W") || strings.Count(picture, "Simulated") != 2 {
		t.Errorf("the picture is %s", picture)
	}
	testenv.Invoke(t, dir, "run", "run.yaml", "--workload", "tasks.yaml", "--capper", "eco", "--policy", "first-fit", "--out", "eco").Expect(t, 0)
	run, err := logs.Open(filepath.Join(dir, "eco"))
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range run.Attempts {
		if want := map[string]float64{"knee": 105, "steep": 100, "tiny": 100}[a.Spec.Name]; math.Abs(float64(a.End-a.Start)-want) > 0.1 {
			t.Errorf("%s takes %v, want %v s", a.Spec.Name, a.End-a.Start, want)
		}
	}
}

func TestASweepSaysWhatItCannotDo(t *testing.T) {
	t.Parallel()
	sweep := func(tasks string, args ...string) testenv.Outcome {
		return testenv.Invoke(t, testenv.DirWith(t, swept), append([]string{"profile", tasks, "--master", "sim", "--sweep", "--cluster"}, args...)...)
	}
	sweep("tasks.yaml", "nodes.yaml", "--for", "1m").Expect(t, 2, "leave out --for")
	sweep("tasks.yaml", "fixed.yaml").Expect(t, 1, "n-1 cannot be capped", "watts_source: sim")
	sweep("uneven.yaml", "nodes.yaml").Expect(t, 1, "differ in their work")
	sweep("tasks.yaml", "nodes.yaml", "--capper-max-slowdown", "1.03").Expect(t, 0, "eco would cap it at 210 W", "profiles.json")
}
