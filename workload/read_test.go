package workload

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rheostat-sched/rheostat/units"
)

var simulated = Options{Simulated: true}

func parse(t testing.TB, name, text string, opts Options) Workload {
	t.Helper()
	w, err := Parse(name, []byte(text), opts)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

var spellings = map[string]string{
	"w.json": `[{"Name": "a", "cmd": "-x 'y'", "cpu": 1.5, "ram": "4GiB", "inst": 2, "taskID": "", "host": null,
		"class_to_watts": {"A": 90, "a": "0.1 kW"}, "env": {"Path": "007"}, "submit": "1m", "draw": [[2, 0], [3, 50]]},
		{"name": "b", "cpu": 1, "ram": 32, "duration": 0, "draw": 0, "sensitivity": 0, "priority": -1}]`,
	"w.yml": `
- {name: a, cmd: -x 'y', cpu: 1.5, ram: 4096, inst: 2, class_to_watts: {A: 90, a: 100}, env: {Path: 007},
   submit: 60, duration: 5, draw: [[2s, 0], [3s, 50W]]}
- {name: b, cpu: 1, ram: 32MB, duration: 0, draw: 0, sensitivity: 0, priority: -1}`,
	"w.CSV": "\ufeffTuesday's jobs\r\n\r\n" +
		"NAME;cmd;cpu;RAM (GiB);inst;Class To Watts;env.Path;submit;duration;draw;sensitivity;priority\r\n" +
		"a;'-x 'y';1,5;4;2;A=90,a=100;007;00:01:00;;[[2,0],[3,50]]\r\n;;\r\n" +
		"b;;1;32MiB;;;;;0;0;0;-1\r\n",
}

func TestEveryFormatSpellsTheSameWorkload(t *testing.T) {
	tasks := []Task{
		{
			Name: "a", Cmd: "-x 'y'", CPU: 1.5, RAM: 4096, Inst: 2, Submit: 60,
			ClassToWatts: map[string]units.Watts{"A": 90, "a": 100}, Env: map[string]string{"Path": "007"},
		},
		{Name: "b", CPU: 1, RAM: 32, Inst: 1, Priority: -1},
	}
	truths := []Truth{{Duration: 5, Phases: []Phase{{2, 0}, {3, 50}}, Sensitivity: 1}, {Phases: []Phase{{0, 0}}}}
	want := Workload{Tasks: tasks, Truths: truths, Hash: Hash(tasks, truths)}
	for name, text := range spellings {
		for _, name := range []string{name, "/dev/stdin"} {
			if got := parse(t, name, text, simulated); !reflect.DeepEqual(got, want) {
				t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
			}
		}
	}
}

func TestTheHashIsTheOneThatStoredRunsHave(t *testing.T) {
	const stored = "13fdf1a8e123a0c93486a780c8a6636caf147aee796445b4ac02e5b850d71da3"
	w := parse(t, "w.csv", "name,cpu,ram,duration,draw,env.A,class_to_watts.B\na,1,32,5,20,x,9\n", simulated)
	if w.Tasks[0].Nodes = 2; w.Hash != stored || Hash(w.Tasks, w.Truths) == stored {
		t.Errorf("got %s on one node, and %s on two", w.Hash, Hash(w.Tasks, w.Truths))
	}
}

func TestOnlyMapsThatDifferCountTowardTheMemoryLimit(t *testing.T) {
	b := builder{latest: map[string]int{}}
	row := func(value string) Task { return Task{Name: "a", Inst: 1, Env: map[string]string{"A": value}} }
	err := b.add(row("x"), Truth{})
	b.memory = maxMemory - 2*rowBytes
	if err := cmp.Or(err, b.add(row("x"), Truth{})); err != nil {
		t.Errorf("the same variables again gave %v", err)
	}
	if err := b.add(row("y"), Truth{}); err == nil || !strings.Contains(err.Error(), "2 GiB of memory") {
		t.Errorf("other variables gave %v", err)
	}
}

func TestOnlyTheSimulatorGetsTruths(t *testing.T) {
	const text = "cmd,cpu,ram,duration\nN=1 ./bin/solve -x,1,1,9\n"
	forReal, forSim := parse(t, "w.csv", text, Options{}), parse(t, "w.csv", text, simulated)
	if forReal.Truths != nil || forReal.Hash != forSim.Hash || forReal.Tasks[0].Name != "solve" {
		t.Errorf("for a real cluster: %+v", forReal)
	}
	if want := []Truth{{Duration: 9, Sensitivity: 1}}; !reflect.DeepEqual(forSim.Truths, want) {
		t.Errorf("truths are %+v; want %+v", forSim.Truths, want)
	}
}

func TestMistakesNameFileLineTaskAndField(t *testing.T) {
	const ok = "name: a, cmd: x, cpu: 1, ram: 1"
	for _, c := range []struct {
		name, text, want string
		opts             Options
	}{
		{"w.json", "[{\"cpus\": 1,\n\"name\": \"a\"}]", `w.json:1: task 1 ("a"): unknown field "cpus"; did you mean "cpu"?`, Options{}},
		{"w.json", "[{\"name\": \"a\",\n\"ram\": -1}]", `w.json:2: task 1 ("a"): ram: "-1" is negative`, Options{}},
		{"w.json", `[{"cpu": 1, "CPU": 2}]`, "cpu is there twice", Options{}},
		{"w.json", `[{"cpu": [1]}]`, "cpu: expected a single value, found a list", Options{}},
		{"w.json", `[3]`, "task 1: expected fields", Options{}},
		{"w.json", ` `, "there are no tasks", Options{}},
		{"w.json.gz", "\x1f\x8bxx", "cannot be unpacked", Options{}},
		{"w.yaml", "policy: x", "expected a list", Options{}},
		{"w.yaml", "- {" + ok + "}\n- {name: b, cpu: 1, ram: 1}", `w.yaml:2: task 2 ("b"): cmd is missing`, Options{}},
		{"w.yaml", "- {cmd: x, ram: 1}", "cpu is missing", Options{}},
		{"w.yaml", "- {cmd: x, cpu: 1, ram: 0}", "ram is missing or 0", Options{}},
		{"w.yaml", "- {" + ok + ", inst: 0}", "inst: 0 is out of range", Options{}},
		{"w.yaml", "- {" + ok + ", inst: 1.5}", "not a whole number", Options{}},
		{"w.yaml", "- &a {" + ok + ", inst: 15000000}\n- *a", "past the limit", Options{}},
		{"w.yaml", "- {" + ok + ", watts: .nan}", "watts: \".nan\" is not a power", Options{}},
		{"w.yaml", "- {" + ok + ", gpus: 0.5}", "a GPU cannot be shared", Options{}},
		{"w.yaml", "- {" + ok + ", image: --privileged}", "not an image name", Options{}},
		{"w.yaml", "- {" + ok + ", env: {A=B: c}}", "cannot name a variable", Options{}},
		{"w.yaml", "- {" + ok + ", job: \"a\\eb\"}", "job: must be one line", Options{}},
		{"w.yaml", "- {" + ok + ", draw: 5}", "duration is missing", simulated},
		{"w.yaml", "- {" + ok + ", duration: 9, draw: [[1, 5]]}", "differs from", simulated},
		{"w.yaml", "- {" + ok + ", draw: [1, 5]}", "phase 1: expected [seconds, watts]", simulated},
		{"w.yaml", "- {" + ok + ", duration: 1, sensitivity: 2}", "above 1", simulated},
		{"w.csv", "x\nname,cpu,wats\n", `w.csv:2: unknown field "wats"; did you mean "watts"?`, Options{}},
		{"w.csv", "name,cpu,\na,1,2\n", "column 3 holds \"2\" but has no title", Options{}},
		{"w.csv", "nodes,runtime_s\n1,1\n", "--master sim", Options{}},
		{"w.csv", "nodes,runtime_s,submit\n1,1,2024-01-01\n1,1,5\n", "w.csv:3: submit: some jobs have a date", simulated},
		{"w.csv", "nodes,runtime_s,submit\n1,1,45483.3\n1,1,45490\n", "day numbers", simulated},
		{"w.csv", "name,cpu,ram,duration\na,1,1,1\nb,2,1,1\nTotal,3,2,2\n", "w.csv:4: task 3 (\"Total\"): this row is the total", simulated},
		{"w.csv", "name,cpu,ram,duration\na,1,1,9e11\n", `w.csv:2: task 1 ("a"): duration: "9e11" is past the limit of 100 years`, simulated},
		{"w.yaml", "- {" + ok + ", draw: [[3e9, 5], [3e9, 9]]}", "draw: 6e+09 seconds is out of range", simulated},
		{"w.csv", "nodes,runtime_s,submit\n1,1,1900-01-01\n1,1,2024-01-01\n", "w.csv:3: submit:", simulated},
		{"w.swf", "1 0 0 9e11 1" + strings.Repeat(" -1", 13), "w.swf:1: run time:", simulated},
		{"w.csv", "user,nodes,runtime_s\na,1,5\nb,2,5\nTotal,3,10\n", "w.csv:4: this row is the total", simulated},
		{"w.csv", "nodes|runtime_s|comment\n1|5|\"a\n2|6|b\n3|7|c\"\n", "w.csv:2: a quotation mark opens here and closes on line 4", simulated},
		{"w.csv", "cpu,ram,draw (kW)\n1,1,\"[[5,0.2]]\"\n", `the title's unit "kW" does not reach`, simulated},
		{"w.csv", "cpu,ram,duration,nodes\n1,1,1,0\n", "w.csv:2: task 1: nodes: 0 is out of range", simulated},
		{"w.csv", "cpu,ram,duration,nodes\n1,1,1,1.5\n", "nodes:", simulated},
		{"w.csv", "cpu,ram,duration,inst,nodes\n1,1,1,1e6,21\n", "nodes: 21 is out of range; give from 1 to 20", simulated},
		{"w.swf", "; log\n1 0 0 5\n", "w.swf:2: 4 fields", simulated},
	} {
		if _, err := Parse(c.name, []byte(c.text), c.opts); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gave %v; want %q in it", c.text, err, c.want)
		}
	}
}

func TestANamesAccentsHaveOneCoding(t *testing.T) {
	for _, text := range []string{"name,cpu,ram,duration\ne\u0301,1,1,1", "user,nodes,runtime_s\ne\u0301,1,1"} {
		if got := parse(t, "w.csv", text, simulated).Tasks[0].Name; got != "\u00e9" {
			t.Errorf("%q gave the name %+q", text, got)
		}
	}
}

func TestCheckRefusesWhatNoFileCouldHold(t *testing.T) {
	good := Task{Name: "a", Cmd: "true", Inst: 1, CPU: 1, RAM: 1}
	if err := Check(good); err != nil {
		t.Fatal(err)
	}
	for field, spoil := range map[string]func(*Task){
		"cpu":            func(t *Task) { t.CPU = math.NaN() },
		"timeout":        func(t *Task) { t.Timeout = -1 },
		"nodes":          func(t *Task) { t.Nodes = -1 },
		"name":           func(t *Task) { t.Name = "" },
		"cmd":            func(t *Task) { t.Cmd = "a\x00" },
		"class_to_watts": func(t *Task) { t.ClassToWatts = map[string]units.Watts{"A": units.Watts(math.Inf(1))} },
	} {
		task := good
		spoil(&task)
		if err := Check(task); err == nil || !strings.HasPrefix(err.Error(), field) {
			t.Errorf("a bad %s gave %v", field, err)
		}
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	text := rapid.OneOf(
		rapid.StringMatching(`[a-z=+@'"<#;,:é-]([a-z ,;"'\\]{0,6}[a-z'"])?`),
		rapid.SampledFrom([]string{"null", "1e3", "~", "<<", "yes", "1,5", "[x]"}))
	amount := rapid.Float64Range(0.001, 1e6)
	rapid.Check(t, func(t *rapid.T) {
		task := Task{
			Name: text.Draw(t, "name"), Cmd: text.Draw(t, "cmd") + "\necho", Inst: rapid.IntRange(1, 9).Draw(t, "inst"),
			CPU: amount.Draw(t, "cpu"), RAM: units.MiB(amount.Draw(t, "ram")), Priority: rapid.IntRange(-2, 2).Draw(t, "priority"),
			Env:          map[string]string{"Key": text.Draw(t, "env")},
			ClassToWatts: map[string]units.Watts{text.Draw(t, "class"): units.Watts(amount.Draw(t, "watts"))},
		}
		truths := []Truth{
			{Duration: units.Never, Sensitivity: 1}, {Duration: 0, Sensitivity: 0.5},
			{Duration: 3, Phases: []Phase{{3, 0}}}, {Duration: 3, Phases: []Phase{{1, 5}, {2, 0}}, Sensitivity: 1},
		}
		want := Workload{Tasks: []Task{task, task, task, task}, Truths: truths}
		want.Hash = Hash(want.Tasks, truths)
		name := rapid.SampledFrom([]string{"w.json", "w.yaml", "w.csv", "w.tsv", "w.csv.gz", "-"}).Draw(t, "file")
		var file bytes.Buffer
		if err := Write(&file, name, want); err != nil {
			t.Fatal(err)
		}
		if got, err := Parse(name, file.Bytes(), Options{KeepTruths: true}); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s\n got %+v, %v\nwant %+v", &file, got, err, want)
		}
	})
}

func FuzzParse(f *testing.F) {
	for name, text := range spellings {
		f.Add(name, text)
	}
	f.Add("w.swf", smallLog)
	f.Add("w.csv", jobTrace)
	f.Add("w.txt", sharedNode)
	f.Fuzz(func(t *testing.T, name, text string) {
		w, _ := Parse(name, []byte(text), simulated)
		for i, task := range w.Tasks {
			if err := checkRequest(task); err != nil || !(w.Truths[i].Duration >= 0 && w.Truths[i].Duration <= units.Longest) {
				t.Errorf("accepted %+v, %+v: %v", task, w.Truths[i], err)
			}
		}
	})
}

// The baselines are the standard library on the same bytes, with no checks or units.
func BenchmarkMillionRows(b *testing.B) {
	var asCSV, asJSON bytes.Buffer
	asCSV.WriteString("job,name,inst,cpu,ram,submit,estimate,duration,draw\n")
	for i := range 1_000_000 {
		fmt.Fprintf(&asCSV, "j%d,user%d,3,20,32768,%[1]d,85800,%[3]d,139.5\n", i, i%300, i%9000)
		fmt.Fprintf(&asJSON, `,{"job":"j%d","name":"user%d","inst":3,"cpu":20,"ram":32768,"submit":%[1]d,`+
			`"estimate":85800,"duration":%[3]d,"draw":139.5}`+"\n", i, i%300, i%9000)
	}
	asJSON.WriteString("]")
	asJSON.Bytes()[0] = '['
	run := func(name string, read func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := read(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("csv", func() error { _, err := Parse("w.csv", asCSV.Bytes(), simulated); return err })
	run("csv-baseline", func() error { _, err := csv.NewReader(bytes.NewReader(asCSV.Bytes())).ReadAll(); return err })
	run("json", func() error { _, err := Parse("w.json", asJSON.Bytes(), simulated); return err })
	run("json-baseline", func() error { return json.Unmarshal(asJSON.Bytes(), new([]Task)) })
}

func TestOnlyADirThatWasAskedForIsPartOfAWorkload(t *testing.T) {
	plain := Task{Name: "n", Cmd: "true", Inst: 1, CPU: 1, RAM: 1}
	submitted, placed := plain, plain
	submitted.SubmitDir, placed.SubmitDir, placed.Dir = "/home/me", "/home/me", "build"
	if hash := Hash([]Task{plain}, nil); Hash([]Task{submitted}, nil) != hash || Hash([]Task{placed}, nil) == hash {
		t.Error("the hash should follow dir, and not the submitter's directory")
	}
	var text bytes.Buffer
	if err := Write(&text, "w.json", Workload{Tasks: []Task{placed}}); err != nil {
		t.Fatal(err)
	}
	read, err := Parse("w.json", text.Bytes(), Options{})
	if placed.SubmitDir = ""; err != nil || !reflect.DeepEqual(read.Tasks, []Task{placed}) {
		t.Errorf("read back %+v, %v", read.Tasks, err)
	}
}
