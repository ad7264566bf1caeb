package report

import (
	"fmt"
	"html"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/testkit/madeup"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// hostile are names that would do harm if they were taken for markup or formulas.
var hostile = []string{`<script>window.hacked=1</script>`, `=1+1`, `"><img src=x onerror="window.hacked=1">`, "</script><!--\x00\x1b[2J]]>&amp;"}

// eventful returns a run that has something for every part of the page.
func eventful(names ...string) *madeup.Log {
	shape := madeup.Small()
	shape.Nodes, shape.Tasks, shape.Budget, shape.Names = 6, 120, 900, names
	l := shape.Log()
	l.End(7, scheduler.Failed, "exit status 3: "+names[0])
	l.Add(
		scheduler.Record{At: 30, Kind: scheduler.KindBudget, Watts: 1100},
		scheduler.Record{Kind: scheduler.KindBudget, Name: names[0], Where: map[string]string{"rack": "r0"}, Watts: 600},
		scheduler.Record{At: 1, Kind: scheduler.KindWait, Count: 96, Cause: "cpu", Reason: names[0] + " waits: 6 nodes lack cpu"},
		scheduler.Record{At: 20, Kind: scheduler.KindWait, Count: 50, Cause: "watts", Reason: names[1] + " waits: 6 nodes lack watts"},
		scheduler.Record{At: 12, Kind: scheduler.KindGap, Node: "node-2", Reason: "connection refused"},
		scheduler.Record{At: 12, Kind: scheduler.KindWarning, Reason: names[0] + " draws half of what it declares"},
		scheduler.Record{At: 25, Kind: scheduler.KindCap, Node: "node-3", Watts: 180},
	)
	l.Power["node-2"] = slices.Delete(l.Power["node-2"], 4, 7)
	for i := 8; i < 14; i++ {
		l.Power["node-3"][i].Cap = units.Watts(150 + 5*i)
	}
	return l
}

func pageOf(t testing.TB, run *logs.Run) (path, text string) {
	t.Helper()
	dir := t.TempDir()
	if err := Save(run, dir); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, PageFile), read(t, dir, PageFile)
}

func read(t testing.TB, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustContain(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%.3000s", want, text)
		}
	}
}

func TestPageHasEveryPart(t *testing.T) {
	run := eventful("stream", "dgemm", "minife").Run(t)
	_, text := pageOf(t, run)
	mustContain(t, text, run.Summary.Energy.String(), "Peak "+run.Summary.Peak.String(), "Cluster power", "Power of stream", "Tasks by node",
		"Caps by node", "Energy by use", "drew 10 W, 50 % of the 20 W declared", "dgemm waits: 6 nodes lack watts",
		"connection refused", "some nodes not measured", "exit status 3", "Only 119 of 120 tasks finished")
}

func TestSettingsOnThePageLoadAsARunFile(t *testing.T) {
	shape := madeup.Small()
	shape.Settings.Master, shape.Settings.Policy, shape.Settings.Local.Class = "local", "max-min", "007"
	shape.Settings.Agents.Token = "hunter2"
	_, text := pageOf(t, shape.Log().Run(t))
	if strings.Contains(text, "hunter2") {
		t.Error("the page shows a secret")
	}
	file := filepath.Join(t.TempDir(), "run.yaml")
	shown := regexp.MustCompile(`(?s)<pre>(.*)</pre>`).FindStringSubmatch(text)[1]
	if err := os.WriteFile(file, []byte(html.UnescapeString(shown)), 0o666); err != nil {
		t.Fatal(err)
	}
	loaded, err := runfile.Load(file, nil)
	if err != nil || loaded.YAML() != shape.Settings.YAML() {
		t.Errorf("loaded %s (%v), want %s", loaded.YAML(), err, shape.Settings.YAML())
	}
}

func TestEveryChartSaysWhenPowerIsNotMeasured(t *testing.T) {
	for _, c := range []struct {
		master       string
		source       scheduler.Source
		mark, inText string
	}{
		{"sim", scheduler.SourceSim, "Simulated", "simulated"},
		{"local", scheduler.SourceModel, "Modelled power", "modelled"},
		{"local", scheduler.SourceRAPL, "", ""},
	} {
		shape := madeup.Small()
		shape.Settings.Master, shape.Source = c.master, c.source
		run := shape.Log().Run(t)
		_, text := pageOf(t, run)
		for _, figure := range strings.Split(text, "<figure>")[1:] {
			if got := regexp.MustCompile(`Simulated|Modelled power`).FindString(figure); got != c.mark {
				t.Errorf("from %s, a chart is marked %q, want %q", c.source, got, c.mark)
			}
		}
		var summary strings.Builder
		if err := WriteSummary(&summary, run); err != nil {
			t.Fatal(err)
		}
		for _, line := range strings.Split(summary.String(), "\n")[1:4] {
			if got := regexp.MustCompile(`simulated|modelled`).FindString(line); got != c.inText {
				t.Errorf("from %s, %q is marked %q, want %q", c.source, line, got, c.inText)
			}
		}
	}
}

func TestRunsWithLittleInThem(t *testing.T) {
	unmeasured, unlaunched, crashed := madeup.Small().Log(), madeup.Small().Log(), madeup.Small().Log()
	clear(unmeasured.Power)
	unlaunched.Journal = slices.DeleteFunc(unlaunched.Journal, func(r scheduler.Record) bool { return r.Try > 0 })
	crashed.Journal = slices.DeleteFunc(crashed.Journal, func(r scheduler.Record) bool { return r.At > 20 })
	for want, l := range map[string]*madeup.Log{
		"No power was recorded": unmeasured, "No task ran": unlaunched, "unfinished": crashed, "No task was submitted": {},
	} {
		run := l.Run(t)
		_, text := pageOf(t, run)
		words := regexp.MustCompile(`(?s)<script.*?</script>`).ReplaceAllString(text, "")
		if mustContain(t, words, want); strings.Contains(words, "NaN") || strings.Contains(words, "+Inf") {
			t.Errorf("the page that says %q has a figure that is not a number", want)
		}
		if err := Compare(Singles([]*Result{ResultOf(run), ResultOf(crashed.Run(t))})).Save(t.TempDir()); err != nil {
			t.Error(err)
		}
	}
	if got := warningsOf(&unlaunched.Run(t).Summary); !strings.HasPrefix(got[0], "No task finished") {
		t.Errorf("with no task finished, the warnings are %q", got)
	}
	if got := headlines(unmeasured.Run(t))[1]; got.Value != unknown {
		t.Errorf("energy that was not measured is %q", got.Value)
	}
}

func TestEnergySharesAddUp(t *testing.T) {
	shape := madeup.Small()
	shape.Names, shape.Tasks = numbered("kind", 30), 90
	l := shape.Log()
	for i := range l.Power["node-1"] {
		l.Power["node-1"][i].Watts += 7
	}
	run := l.Run(t)
	shares, span, total := newRunView(run).energyShares(), float64(*run.Summary.Makespan), 0.0
	for _, s := range shares {
		total += s.amount
	}
	near(t, "the total", total, float64(*run.Summary.Energy))
	near(t, "idle", shares[0].amount, 3*float64(madeup.Idle)*span)
	near(t, "other", shares[len(shares)-1].amount, 7*span)
	if got := shares[len(shares)-2].name; got != "10 more names" {
		t.Errorf("the last names are %q", got)
	}
}

func TestCausesAccountForAllWaiting(t *testing.T) {
	run := eventful("a", "b").Run(t)
	got := map[string]float64{}
	for _, c := range newRunView(run).causes(run.Queue()) {
		got[c.name] = c.waited
	}
	var cpu, watts units.Seconds
	for _, a := range run.Attempts {
		cpu, watts = cpu+min(a.Launch, 20)-1, watts+max(a.Launch-20, 0)
	}
	near(t, "waiting for cpu", got["cpu"], float64(cpu))
	near(t, "waiting for watts", got["watts"], float64(watts))
	near(t, "waiting before the first record", got["not recorded"], 120)
}

func TestGapsAreFoundFromTheRows(t *testing.T) {
	whole, run := madeup.Small().Log().Run(t), eventful("a", "b").Run(t)
	if got := newRunView(whole).absences(); len(got) > 0 {
		t.Errorf("a whole run has gaps: %v", got)
	}
	rows, got := run.Power["node-2"], newRunView(run).absences()
	if len(got) != 1 || got[0].node != "node-2" || got[0].gaps != 1 || got[0].first != rows[3].End {
		t.Fatalf("gaps = %v", got)
	}
	near(t, "the gap", float64(got[0].total), float64(rows[4].Start-rows[3].End))
}

func TestTheBudgetHasACard(t *testing.T) {
	var summary strings.Builder
	if err := WriteSummary(&summary, eventful("a", "b").Run(t)); err != nil {
		t.Fatal(err)
	}
	mustContain(t, summary.String(), "Budget       900 W to 1100 W for the cluster, and 1 budget for groups")
}

func TestLargePagesStaySmallAndKeepTheirPeak(t *testing.T) {
	var long []string
	for _, name := range numbered("", 2000) {
		long = append(long, name+strings.Repeat("<", 500))
	}
	for _, size := range []struct{ nodes, tasks int }{{160, maxDrawnJobs}, {1000, maxDrawnJobs + 2000}} {
		shape := madeup.Small()
		shape.Nodes, shape.Tasks, shape.Names = size.nodes, size.tasks, long
		l := shape.Log()
		rows := l.Power["node-1"]
		spike := logs.Row{Start: rows[9].Start, End: rows[9].Start + 0.0001, Watts: 9e5, Source: scheduler.SourceSim}
		rows[9].Start = spike.End
		l.Power["node-1"] = slices.Insert(rows, 9, spike)
		run := l.Run(t)
		_, text := pageOf(t, run)
		if mustContain(t, text, "Peak "+run.Summary.Peak.String()); len(text) > 5e6 {
			t.Errorf("%d tasks make a page of %d bytes", size.tasks, len(text))
		}
	}
}

func numbered(stem string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(stem, i)
	}
	return names
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-5*math.Abs(want)) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// BenchmarkSave renders pages. Its baseline is summing the run's power once,
// which any report must do.
func BenchmarkSave(b *testing.B) {
	for _, size := range []struct{ nodes, tasks int }{{3, 60}, {10_000, 1_000_000}} {
		b.Run(fmt.Sprint(size.tasks, "-tasks"), func(b *testing.B) {
			shape := madeup.Small()
			shape.Nodes, shape.Tasks, shape.Names = size.nodes, size.tasks, numbered("kind", 20)
			run := shape.Log().Run(b)
			b.Run("baseline", func(b *testing.B) {
				for b.Loop() {
					run.ClusterPower()
				}
			})
			b.Run("page", func(b *testing.B) {
				b.ReportAllocs()
				var text string
				for b.Loop() {
					_, text = pageOf(b, run)
				}
				b.ReportMetric(float64(len(text)), "page-bytes")
			})
		})
	}
}
