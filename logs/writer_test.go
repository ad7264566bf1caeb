package logs_test

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/runtest"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func read(t testing.TB, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	check(t, err)
	return string(text)
}

func write(t testing.TB, dir, name, text string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
}

func TestDerivedFiles(t *testing.T) {
	dir := runtest.Eventful("mesos").Run(t).Dir
	for name, want := range map[string]string{
		"tasks.csv": `task_id,name,job,attempt,node,state,submit_s,launch_s,start_s,end_s,cpu,ram,watts,predicted_watts,joules,message
dgemm-1,dgemm,,1,a,finished,0,1,1,7,1,64,40,38.5,440,
dgemm-2,dgemm,,1,a,failed,0,1,1,5,1,64,40,38.5,200,"exit 1, ""oops""
�\"
dgemm-2,dgemm,,2,b,finished,0,5,5,11,1,64,40,38.5,240,
'=1+1-3,'=1+1,,1,b,finished,3,5,5,11,1,64,40,38.5,120,
huge-4,huge,,1,,unscheduled,0,,,9,1,64,,,,no node has the cpu
`,
		"summary.json": `{
  "format": 1,
  "simulated": false,
  "modelled": false,
  "makespan_s": 10,
  "energy_j": 2000,
  "peak_w": 240,
  "mean_w": 200,
  "p95_w": 240,
  "p99_w": 240,
  "seconds_over_budget": 1,
  "tasks_finished": 3,
  "tasks_failed": 0,
  "tasks_lost": 0,
  "tasks_killed": 0,
  "tasks_unscheduled": 1,
  "tasks_unfinished": 0,
  "jobs": 4,
  "wait_mean_s": 1.333333,
  "wait_p95_s": 2,
  "wait_max_s": 2,
  "bounded_slowdown_mean": 1.033333,
  "turnaround_mean_s": 8.666667,
  "job_energy_mean_j": 333.333,
  "utilisation": 0.1375,
  "boots": 0,
  "boots_per_node_day": 0,
  "power_sources": [
    "rapl"
  ],
  "coverage": 1
}
`} {
		if got := read(t, dir, name); got != want {
			t.Errorf("%s is\n%s\nwant\n%s", name, got, want)
		}
	}
	if got := read(t, dir, "power.csv"); !strings.HasPrefix(got, "start_s,end_s,node,watts,cap_watts,source\n0,1,a,50,,rapl\n") || !strings.Contains(got, "\n5,6,a,90,125,rapl\n") {
		t.Errorf("power.csv is\n%s", got)
	}
}

func TestOpenEqualsLive(t *testing.T) {
	for _, master := range []string{"mesos", "sim"} {
		story := runtest.Eventful(master)
		story.Power("-never, described", -1.0/3, 1.0/7, 10.0/3, 20.0/3)
		live := story.Run(t)
		opened, err := logs.Open(live.Dir)
		check(t, err)
		if !reflect.DeepEqual(live, opened) {
			t.Errorf("%s: live\n%+v\nopened\n%+v", master, live, opened)
		}
		again := story.Run(t)
		for _, name := range []string{"run.json", "events.jsonl", "power.csv", "metrics.csv", "tasks.csv", "summary.json"} {
			if read(t, live.Dir, name) != read(t, again.Dir, name) {
				t.Errorf("%s: %s differs between two identical runs", master, name)
			}
		}
	}
}

func TestDirectoryIsNeverOverwrittenOrShared(t *testing.T) {
	story, dir := runtest.Eventful("local"), t.TempDir()
	w, err := logs.Create(dir, story.Meta, story.Records)
	check(t, err)
	_, err = logs.Create(dir, story.Meta, nil)
	wantError(t, err, "never overwritten")
	if _, _, err = logs.Resume(dir); !errors.Is(err, logs.ErrHeld) {
		t.Errorf("resuming a held directory: %v", err)
	}
	if run, err := logs.Open(dir); err != nil || run.Summary.Finished != 3 {
		t.Errorf("opening a held directory: %+v, %v", run, err)
	}
	check(t, w.Close())
	w, _, err = logs.Resume(dir)
	check(t, err)
	check(t, w.Close())
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ file, old, changed, want string }{
		{"run.json", `"format": 1`, `"format": 2`, "upgrade rheostat"},
		{"run.json", `"seed": 0`, `"seed": "x"`, "is damaged"},
		{"events.jsonl", `"event":"meter"`, `"event":`, "events.jsonl, line 2"},
		{"events.jsonl", `"launch","task":1`, `"launch","task":9`, "never submitted"},
		{"events.jsonl", `"launch","task":2`, `"launch","task":1`, "launched twice"},
		{"power.csv", "1,2,a,190", "1,2,a,NaN", "power.csv, line 3: watts"},
		{"power.csv", "1,2,a,190", "2,1,a,190", "an end after its start"},
		{"power.csv", "2,3,a,190", "0,1,a,190", "had been sorted"},
		{"power.csv", "watts,cap_watts", "cap_watts,watts", "the columns must be"},
	} {
		dir := runtest.Eventful("mesos").Run(t).Dir
		damaged := strings.Replace(read(t, dir, c.file), c.old, c.changed, 1)
		write(t, dir, c.file, damaged)
		_, err := logs.Open(dir)
		wantError(t, err, c.want)
		_, _, err = logs.Resume(dir)
		wantError(t, err, c.want)
		if read(t, dir, c.file) != damaged {
			t.Errorf("Resume changed a damaged %s", c.file)
		}
	}
	dir := runtest.Eventful("mesos").Run(t).Dir
	write(t, dir, "power.csv", strings.TrimSpace(read(t, dir, "power.csv")))
	_, err := logs.Open(dir)
	wantError(t, err, "cut short")

	dir = t.TempDir()
	_, err = logs.Open(dir)
	wantError(t, err, "not a run directory")
	write(t, dir, "events.jsonl", `{"t":0,"ev`)
	_, _, err = logs.Resume(dir)
	wantError(t, err, "nothing was launched")
}

func TestResumeAfterACrashAnywhere(t *testing.T) {
	story := runtest.Eventful("sim")
	story.Records[5].More = true
	whole := story.Run(t)
	files := map[string]string{}
	for _, name := range []string{"events.jsonl", "power.csv", "metrics.csv", "tasks.csv", "summary.json"} {
		files[name] = read(t, whole.Dir, name)
	}
	journal := files["events.jsonl"]
	for cut := 0; cut < len(journal); cut += 7 {
		check(t, os.RemoveAll(filepath.Join(whole.Dir, "summary.json")))
		for _, name := range []string{"events.jsonl", "power.csv", "metrics.csv"} {
			write(t, whole.Dir, name, files[name][:cut*len(files[name])/len(journal)])
		}
		want := strings.Count(journal[:cut], "\n")
		if want == 6 {
			want = 5 // The submission's last record is missing.
		}
		w, resumed, err := logs.Resume(whole.Dir)
		if want < 5 {
			// No crash leaves this, since run.json is written after the first submission.
			if wantError(t, err, "inside the run's workload"); read(t, whole.Dir, "events.jsonl") != journal[:cut] {
				t.Fatalf("cut at byte %d: Resume changed the journal", cut)
			}
			continue
		}
		check(t, err)
		if len(resumed.Records) != want {
			t.Fatalf("cut at byte %d: resumed %d records, want %d", cut, len(resumed.Records), want)
		}
		// The agents give all their samples again.
		(&runtest.Story{Records: story.Records[want:], Samples: story.Samples}).Tell(t, w)
		_, err = w.Finish()
		check(t, err)
		for name, text := range files {
			if got := read(t, whole.Dir, name); got != text {
				t.Fatalf("cut at byte %d: %s is\n%s\nwant\n%s", cut, name, got, text)
			}
		}
	}
}

func TestResumeKeepsASummaryThatTheLogsFallShortOf(t *testing.T) {
	for name, want := range map[string]string{"events.jsonl": "3 in summary.json", "power.csv": "less energy"} {
		dir := runtest.Eventful("mesos").Run(t).Dir
		whole := read(t, dir, name)
		write(t, dir, name, whole[:len(whole)*2/3])
		_, _, err := logs.Resume(dir)
		wantError(t, err, want)

		write(t, dir, name, whole)
		w, _, err := logs.Resume(dir)
		check(t, err)
		check(t, w.Append([]scheduler.Record{{At: 12, Kind: scheduler.KindResume}}))
		if check(t, w.Close()); logs.Finished(dir) {
			t.Error("the summary from before the resume still marks the run as finished")
		}
	}
}

func TestFullDisk(t *testing.T) {
	w, dir := runtest.New("mesos").Create(t)
	warn := func(reason string) []scheduler.Record {
		return []scheduler.Record{{Kind: scheduler.KindWarning, Reason: reason}}
	}
	// The limit is on every file of the process, so it is put beyond the others.
	check(t, w.Append(warn(strings.Repeat("x", 4<<20))))
	before := read(t, dir, "events.jsonl")
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(len(before) + 10), Max: limit.Max}))
	failures := []error{w.Append(warn("first")), w.Append(warn("second")), w.Sync()}
	during := read(t, dir, "events.jsonl")
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	for _, err := range failures {
		wantError(t, err, "make room")
	}
	if during != before {
		t.Errorf("a failed write left %q", during[len(before):])
	}
	check(t, w.Append(warn("third")))
	check(t, w.Sync())
	run, err := logs.Open(dir)
	check(t, err)
	var reasons []string
	for _, r := range run.Records[1:] {
		reasons = append(reasons, r.Reason)
	}
	if got := strings.Join(reasons, " "); got != "first second third" {
		t.Errorf("the journal goes on with %q", got)
	}
}

func TestLongLivedRunResumesFromItsCheckpoint(t *testing.T) {
	story := runtest.Eventful("mesos")
	story.Meta.LongLived = true
	w, dir := story.Create(t)
	story.Tell(t, w)
	state := scheduler.Record{At: 12, Kind: scheduler.KindBudget, Watts: 220}
	tail := scheduler.Record{At: 13, Kind: scheduler.KindStop}
	check(t, w.Checkpoint([]scheduler.Record{state}))
	check(t, w.Append([]scheduler.Record{tail}))
	w.Sample(scheduler.Sample{Node: "a", Start: 12, End: 14, Watts: 50, Source: scheduler.SourceRAPL})
	check(t, w.Close())

	// What the checkpoint stands for is not read, so it may as well be unreadable.
	journal, power := read(t, dir, "events.jsonl"), read(t, dir, "power.csv")
	write(t, dir, "events.jsonl", "?"+journal[1:])
	write(t, dir, "power.csv", "?"+power[1:])
	w, resumed, err := logs.Resume(dir)
	check(t, err)
	if !reflect.DeepEqual(resumed.Records, []scheduler.Record{state, tail}) || len(resumed.Meta.Nodes) != 2 ||
		!reflect.DeepEqual(resumed.LastPower, map[string]units.Seconds{"a": 14, "b": 12}) {
		t.Errorf("resumed %+v", resumed)
	}
	write(t, dir, "events.jsonl", journal)
	write(t, dir, "power.csv", power)
	if run, err := w.Finish(); err != nil || run.Summary.Finished != 3 {
		t.Errorf("finished %+v, %v", run, err)
	}
}

func TestSamplesThatCannotBeTrueLeaveNoRow(t *testing.T) {
	story := runtest.New("local")
	story.Power("a", 0, 1, 10, units.Watts(math.NaN()), -1, units.Watts(math.Inf(1)), 20)
	story.Power("a", 4.5, 1, 30)
	story.Power("a", 5.5, 0, 40)
	want := "start_s,end_s,node,watts,cap_watts,source\n0,1,a,10,,rapl\n4,5,a,20,,rapl\n5,5.5,a,30,,rapl\n"
	if got := read(t, story.Run(t).Dir, "power.csv"); got != want {
		t.Errorf("power.csv is\n%s", got)
	}
}

func FuzzOpen(f *testing.F) {
	dir := runtest.Eventful("mesos").Run(f).Dir
	meta := read(f, dir, "run.json")
	f.Add([]byte(read(f, dir, "events.jsonl")), []byte(read(f, dir, "power.csv")))
	f.Fuzz(func(t *testing.T, journal, power []byte) {
		dir := t.TempDir()
		write(t, dir, "run.json", meta)
		write(t, dir, "events.jsonl", string(journal))
		write(t, dir, "power.csv", string(power))
		if run, err := logs.Open(dir); err == nil {
			run.Queue()
			if len(run.Attempts) > bytes.Count(journal, []byte("\n")) {
				t.Errorf("%d attempts from fewer records", len(run.Attempts))
			}
		}
	})
}
