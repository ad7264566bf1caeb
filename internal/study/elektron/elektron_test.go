package elektron_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rheostat-sched/rheostat/internal/study/elektron"
	"github.com/rheostat-sched/rheostat/internal/testkit/runtest"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func init() { time.Local = time.FixedZone("EST", -5*3600) }

func export(t *testing.T, run *logs.Run) string {
	t.Helper()
	dir, err := elektron.Export(run, t.TempDir(), elektron.Prefix(run))
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestExport(t *testing.T) {
	dir := export(t, runtest.Eventful("mesos").Run(t))
	if filepath.Base(dir) != "first-fit_2025-March-4_0-6-7" {
		t.Errorf("the directory is %s", dir)
	}
	for ending, parts := range map[string][]string{
		".pcplog": {
			`[INFO]: 2025-03-04 00:06:07 a:kernel.all.load["5 minute"],a:perfevent.hwcounters.rapl__RAPL_ENERGY_PKG.value["cpu0"],a:perfevent.hwcounters.rapl__RAPL_ENERGY_DRAM.value["cpu0"],b:`,
			"\n[INFO]: 2025-03-04 00:06:08 1.500,171798691840.000,42949672960.000,1.500,171798691840.000,42949672960.000  \n",
		},
		"_schedTrace.log":        {"[INFO]: 2025-03-04 00:06:08   a=electron-dgemm-2\n[INFO]: 2025-03-04 00:06:08   a=electron-dgemm-1\n"},
		"_console.log":           {"00:06:14 Task Status received  task=electron-dgemm-2, state=TASK_FINISHED\n", "00:06:12 Capped host[a] at 50.000000  \n"},
		"_schedPolicySwitch.log": {"[INFO]: 2025-03-04 00:06:12   Name=max-min\n"},
		"_schedWindow.log":       {"[INFO]: 2025-03-04 00:06:07   Window size=2, Name=first-fit\n"},
	} {
		text, err := os.ReadFile(filepath.Join(dir, "first-fit_20250304000607"+ending))
		for _, part := range parts {
			if !strings.Contains(string(text), part) {
				t.Errorf("%s lacks %q (%v):\n%s", ending, part, err, text)
			}
		}
	}
	if text, err := os.ReadFile(filepath.Join(dir, "first-fit_20250304000607_classificationOverhead.log")); len(text) > 0 || err != nil {
		t.Errorf("the overhead log, for which nothing was timed, has %q, %v", text, err)
	}
}

func figures(run *logs.Run) string {
	s := run.Summary
	return fmt.Sprintf("%v %v %v, %d finished, coverage %v", *s.Makespan, *s.Energy, *s.Peak, s.Finished, *s.Coverage)
}

func TestRoundTrip(t *testing.T) {
	for _, master := range []string{"mesos", "sim"} {
		run := runtest.Eventful(master).Run(t)
		back, err := elektron.Open(export(t, run))
		if err != nil {
			t.Fatal(err)
		}
		if figures(back) != figures(run) || len(back.Attempts) != 4 || back.Summary.Simulated != run.Summary.Simulated || back.Meta.Policy != "first-fit" {
			t.Errorf("%s: read back %s, want %s\n%+v", master, figures(back), figures(run), back)
		}
	}
}

// oneTask draws 15 W on a node, which idles at 5 W before and after.
func oneTask(start time.Time, node, name string, launch, length units.Seconds) *runtest.Story {
	story := runtest.New("sim")
	story.Meta.Start = start
	story.Node(node, "r1")
	story.Submit(name, 1, 0)
	story.Launch(launch, runtest.ID(1, 1), node)
	story.End(launch+length, runtest.ID(1, 1), scheduler.Finished)
	story.Power(node, 0, launch, 5)
	story.Power(node, launch, length, 15)
	story.Power(node, launch+length, 2, 5)
	return story
}

func wantRoundTrip(t *testing.T, story *runtest.Story) {
	t.Helper()
	run := story.Run(t)
	back, err := elektron.Open(export(t, run))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := back.Attempts[0], run.Attempts[0]; figures(back) != figures(run) || got.Node != want.Node || got.Spec.Name != want.Spec.Name {
		t.Errorf("from %v on %s: read back %s of %s on %s, want %s", run.Meta.Start, want.Node, figures(back), got.Spec.Name, got.Node, figures(run))
	}
}

func TestFiguresDoNotDependOnWhereInASecondARunBegan(t *testing.T) {
	for phase := time.Duration(0); phase < time.Second; phase += 199999999 {
		for _, times := range [][2]units.Seconds{{0, 3}, {0.3, 3}, {1.7, 3.4}, {0.1, 0.2}} {
			wantRoundTrip(t, oneTask(time.Unix(1.7e9, 0).Add(phase), "a", "job", times[0], times[1]))
		}
	}
}

func TestOddNamesReadBack(t *testing.T) {
	for node, name := range map[string]string{"n:a": "job", "fe80::1": "a:b", "n:electron-a": "job-2", "b": "TASK_FAILED"} {
		wantRoundTrip(t, oneTask(time.Unix(1.7e9, 0), node, name, 0, 3))
	}
}

func TestTheHourThatAutumnRepeats(t *testing.T) {
	defer func(zone *time.Location) { time.Local = zone }(time.Local)
	var err error
	if time.Local, err = time.LoadLocation("Europe/Berlin"); err != nil {
		t.Fatal(err)
	}
	wantRoundTrip(t, oneTask(time.Date(2025, time.October, 26, 0, 55, 0, 0, time.UTC), "a", "job", 0, 600))
}

func directory(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for ending, text := range files {
		if err := os.WriteFile(filepath.Join(dir, "old_20170601100000"+ending), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// stamped gives each line the stamp of its second.
func stamped(stamp string, seconds []int, lines ...string) (text string) {
	for i, line := range lines {
		if stamp != "" {
			text += fmt.Sprintf(stamp, seconds[i])
		}
		text += line + "  \r\n"
	}
	return text
}

const (
	modern = "[INFO]: 2017-06-01 10:00:%02d "
	older  = "2017/06/01 10:00:%02d "
	header = `n1:kernel.all.load["5 minute"],n1:perfevent.hwcounters.rapl__RAPL_ENERGY_PKG.value["cpu0"],n1:perfevent.hwcounters.rapl__RAPL_ENERGY_DRAM.value["cpu0"]`
	row50  = "0.5,171798691840.000,42949672960.000"
)

func TestVintages(t *testing.T) {
	// The stamps jitter, one reading is missing, and the last row is torn.
	power := func(stamp string) string {
		return stamped(stamp, []int{0, 1, 1, 3, 5, 5}, header, row50, row50, "0.5,?,42949672960.000", row50, "0.5,1717")
	}
	console := stamped(modern, []int{1, 2, 4},
		"Task Status received  state=TASK_RUNNING, task=electron-mini-fe-1", "Capping Victim n1", "Task Status received  task=electron-mini-fe-1, state=TASK_FINISHED")
	for want, files := range map[string]map[string]string{
		"4 s 150 J 50 W, 1 finished, coverage 0.75 modern": {".pcplog": power(modern), "_schedTrace.log": stamped(modern, []int{0}, "  n1.example.org=electron-mini-fe-1"), "_console.log": console},
		"4 s 150 J 50 W, 0 finished, coverage 0.75 older":  {".pcplog": power(older), "_schedTrace.log": stamped(older, []int{0}, "n1:electron-mini-fe-1")},
		"4 s 150 J 50 W, 0 finished, coverage 0.75 bare":   {".pcplog": power("")},
	} {
		run, err := elektron.Open(directory(t, files))
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(want, figures(run)) || len(run.Meta.Nodes) != 1 || run.Summary.Sources[0] != scheduler.SourcePCP ||
			run.Meta.Start.Format(time.DateTime) != "2017-06-01 15:00:00" {
			t.Errorf("got %s, want %s\n%+v", figures(run), want, run)
		}
		if len(files) > 1 && run.Attempts[0].Spec.Name != "mini-fe" {
			t.Errorf("%s: the task is called %q", want, run.Attempts[0].Spec.Name)
		}
	}
}

func TestAPackageIsNotCountedOnceForEachCPU(t *testing.T) {
	const column = `n1:perfevent.hwcounters.rapl__RAPL_ENERGY_PKG.value["cpu0"],`
	run, err := elektron.Open(directory(t, map[string]string{".pcplog": strings.Repeat(column, 16) + "n1:load\n" + strings.Repeat("171798691840,", 16) + "1"}))
	if err != nil || run.Summary.Energy != nil || !strings.Contains(run.Records[0].Reason, "one column for each socket") {
		t.Errorf("got %+v, %v", run, err)
	}
}

func TestRefusals(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"has no .pcplog":        {},
		"no task and no power":  {".pcplog": ""},
		"must name the columns": {".pcplog": row50},
		"4 values":              {".pcplog": header + "\n" + row50 + ",1"},
		"not a placement":       {"_schedTrace.log": "what is this"},
		"logs of 2 runs":        {".pcplog": header, "b.pcplog": header},
	} {
		if _, err := elektron.Open(directory(t, files)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(header+"\n"+row50, stamped(older, []int{0}, "n1:electron-a-1"), "task=electron-a-1, state=TASK_LOST\nCapped host[n1] at 25.0")
	f.Fuzz(func(t *testing.T, power, trace, console string) {
		run, err := elektron.Open(directory(t, map[string]string{".pcplog": power, "_schedTrace.log": trace, "_console.log": console}))
		if err == nil && run.Summary.Unfinished < 0 {
			t.Errorf("more tasks ended than there are: %+v", run.Summary)
		}
	})
}
