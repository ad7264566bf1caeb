package experiment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/internal/testkit/madeup"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	inSimulator = "master: sim\ncluster: cluster.yaml\nworkload: tasks.json\n"
	onHardware  = "master: local\nworkload: tasks.json\n"
	threeByTwo  = "repeats: 2\nvary: {policy: [first-fit, max-min, spread]}\n"
)

// rig runs experiments on made-up runs.
type rig struct {
	*testing.T
	home string
	// during is called in each run, with its number, and may change its log or fail it.
	during   func(call int, settings configs.Run, l *madeup.Log) error
	stop     context.CancelFunc
	mu       sync.Mutex
	calls    []configs.Run
	settles  []units.Seconds
	progress strings.Builder
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, home: t.TempDir(), during: func(int, configs.Run, *madeup.Log) error { return nil }}
	for _, name := range []string{"tasks.json", "more.json", "cluster.yaml"} {
		r.write(name, name)
	}
	return r
}

func (r *rig) dir() string { return filepath.Join(r.home, "out") }

func (r *rig) write(name, text string) string {
	path := filepath.Join(r.home, name)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		r.Fatal(err)
	}
	return path
}

func (r *rig) runOne(_ context.Context, settings configs.Run, settle units.Seconds) (*logs.Run, error) {
	r.mu.Lock()
	r.calls, r.settles = append(r.calls, settings), append(r.settles, settle)
	call := len(r.calls)
	r.mu.Unlock()
	if settings.Resume != "" {
		w, _, err := logs.Resume(settings.Resume)
		if err != nil {
			return nil, err
		}
		return w.Finish()
	}
	shape := madeup.Small()
	shape.Settings = settings
	l := shape.Log()
	l.Meta.WorkloadHash = settings.Workload
	if err := r.during(call, settings, l); err != nil {
		return nil, err
	}
	return l.Write(settings.Out)
}

func (r *rig) carryOut(plan Plan) (*report.Comparison, error) {
	var ctx context.Context
	ctx, r.stop = context.WithCancel(r.Context())
	r.calls, r.settles = nil, nil
	return Run(ctx, plan, Options{Dir: r.dir(), Run: r.runOne, Jobs: 3, Progress: &r.progress})
}

func (r *rig) run(file string) (*report.Comparison, error) {
	r.Helper()
	plan, err := ReadPlan(r.write("experiment.yaml", file), nil)
	if err != nil {
		r.Fatal(err)
	}
	return r.carryOut(plan)
}

// mustRun runs an experiment that must succeed with so many new runs.
func (r *rig) mustRun(file string, calls int) *report.Comparison {
	r.Helper()
	comparison, err := r.run(file)
	if err != nil || len(r.calls) != calls {
		r.Fatalf("%d runs ended with %v, want %d runs\n%s", len(r.calls), err, calls, &r.progress)
	}
	return comparison
}

// groups writes each group as "name<baseline:seeds".
func (r *rig) groups(c *report.Comparison) string {
	var text strings.Builder
	var decoded struct{ Groups []report.Group }
	if err := errors.Join(c.WriteJSON(&text), json.Unmarshal([]byte(text.String()), &decoded)); err != nil {
		r.Fatal(err)
	}
	var groups []string
	for _, g := range decoded.Groups {
		seeds := ""
		for _, result := range g.Results {
			seeds += fmt.Sprint(result.Seed)
		}
		groups = append(groups, g.Name+"<"+g.Baseline+":"+seeds)
	}
	return strings.Join(groups, ", ")
}

func (r *rig) expect(c *report.Comparison, want string) {
	r.Helper()
	if got := r.groups(c); got != want {
		r.Errorf("groups = %s\nwant     %s", got, want)
	}
}

func TestSimulationsRunAtOnce(t *testing.T) {
	r := newRig(t)
	var together sync.WaitGroup
	together.Add(3)
	r.during = func(call int, _ configs.Run, _ *madeup.Log) error {
		if call <= 3 {
			together.Done()
			together.Wait()
		}
		return nil
	}
	r.expect(r.mustRun(inSimulator+threeByTwo+"baseline: spread\n", 6), "first-fit<spread:12, max-min<spread:12, spread<spread:12")
	if slices.Max(r.settles) != 0 || !strings.Contains(r.progress.String(), "[6/6]") {
		t.Errorf("settled for %v, and showed:\n%s", r.settles, &r.progress)
	}
}

func TestRealRunsAreWarmedUpSettledAndShuffled(t *testing.T) {
	r := newRig(t)
	var alone sync.Mutex
	r.during = func(int, configs.Run, *madeup.Log) error {
		if !alone.TryLock() {
			return errors.New("two runs at once")
		}
		alone.Unlock()
		return nil
	}
	c := r.mustRun(onHardware+"repeats: 4\nsettle: 20s\nvary: {policy: [first-fit, max-min, spread]}\n", 13)
	r.expect(c, "first-fit<first-fit:1234, max-min<first-fit:1234, spread<first-fit:1234")
	orders := map[string]bool{}
	for round := range slices.Chunk(r.calls[1:], 3) {
		orders[round[0].Policy+round[1].Policy] = true
		if round[0].Seed != round[2].Seed {
			t.Errorf("a round has seeds %d and %d", round[0].Seed, round[2].Seed)
		}
	}
	if len(orders) < 2 || !strings.Contains(r.calls[0].Out, "warm-up") || slices.Min(r.settles) != 20 {
		t.Errorf("orders %v, first run in %s, settling for %v", orders, r.calls[0].Out, r.settles)
	}
	if !strings.Contains(r.progress.String(), " left") {
		t.Errorf("no time left in:\n%s", &r.progress)
	}
}

func TestOnlyWhatChangedRunsAgain(t *testing.T) {
	r := newRig(t)
	first := r.groups(r.mustRun(inSimulator+threeByTwo, 6))
	r.expect(r.mustRun(inSimulator+threeByTwo, 0), first)
	r.mustRun(inSimulator+strings.Replace(threeByTwo, "spread", "spread, efficient", 1), 2)
	r.mustRun(inSimulator+strings.Replace(threeByTwo, "2", "3", 1), 3)
	r.mustRun(inSimulator+threeByTwo+"watts: ignore\n", 6)
	r.write("tasks.json", "other tasks")
	r.mustRun(inSimulator+threeByTwo, 6)
}

func TestRepeatsThatCannotDifferAreRunOnce(t *testing.T) {
	const cluster = "nodes: [{name: n, cpu: 1, ram: 1, idle_watts: 1, max_watts: 2}]\n"
	r := newRig(t)
	r.write("cluster.yaml", cluster)
	r.mustRun(inSimulator+threeByTwo, 6)
	r.mustRun(inSimulator+threeByTwo+"variation: off\n", 3)
	r.mustRun(inSimulator+"repeats: 2\nvariation: off\nwindow: {length: 100, from: 5}\n", 2)
	if first, second := r.calls[0].Window.From, r.calls[1].Window.From; min(first, second) != 5 || max(first, second) != 105 {
		t.Errorf("the windows start at %v and %v", first, second)
	}
	r.write("cluster.yaml", cluster+"faults: [{at: 1, kind: caps_fail, node: n-1}]")
	r.mustRun(inSimulator+threeByTwo+"variation: off\n", 6)
}

func TestCarriesOnAfterAnInterruption(t *testing.T) {
	r := newRig(t)
	r.during = func(call int, _ configs.Run, _ *madeup.Log) error {
		if call == 4 {
			r.stop()
		}
		return nil
	}
	if c, err := r.run(onHardware + threeByTwo); c != nil || fault.Status(err) != 130 || len(r.calls) != 4 {
		t.Fatalf("%d runs ended with %v", len(r.calls), err)
	}
	// As if the program had been killed before it could finish the run.
	cut := r.calls[3].Out
	if err := os.Remove(filepath.Join(cut, "summary.json")); err != nil {
		t.Fatal(err)
	}
	r.during = newRig(t).during
	plan, err := Load(r.dir())
	if err != nil {
		t.Fatal(err)
	}
	c, err := r.carryOut(plan)
	if err != nil || len(r.calls) != 1+1+4 || r.calls[0].Resume != cut || r.calls[2].Out != cut {
		t.Fatalf("%d runs ended with %v\n%s", len(r.calls), err, &r.progress)
	}
	r.expect(c, "first-fit<first-fit:12, max-min<first-fit:12, spread<first-fit:12")
}

func TestSurvivesFailedCells(t *testing.T) {
	r := newRig(t)
	r.during = func(_ int, settings configs.Run, _ *madeup.Log) error {
		if settings.Policy == "spread" {
			panic("a bug in the policy")
		} else if settings.Policy == "max-min" && settings.Seed == 1 {
			return fault.Inputf("no such thing")
		}
		return nil
	}
	c, err := r.run(inSimulator + threeByTwo)
	if fault.Status(err) != 1 || len(c.Warnings) != 2 || !strings.Contains(c.Warnings[0], "max-min has 1 of its 2 runs: no such thing") {
		t.Fatalf("ended with %v and %q", err, c.Warnings)
	}
	r.expect(c, "first-fit<first-fit:12, max-min<first-fit:2")
	r.during = newRig(t).during
	r.mustRun(inSimulator+threeByTwo, 3)
}

func TestBadInputInEveryCellIsBadInput(t *testing.T) {
	r := newRig(t)
	r.during = func(int, configs.Run, *madeup.Log) error { return fault.Inputf("a broken workload") }
	if c, err := r.run(inSimulator + threeByTwo); c != nil || fault.Status(err) != 2 {
		t.Errorf("ended with %v", err)
	}
}

func TestInvalidRepeatsAreSetAside(t *testing.T) {
	r := newRig(t)
	r.during = func(call int, _ configs.Run, l *madeup.Log) error {
		switch call {
		case 1:
			l.End(5, scheduler.Lost, "the node died")
		case 2, 4, 5, 6:
			l.Power["node-1"] = l.Power["node-1"][:9]
		}
		return nil
	}
	c, err := r.run(onHardware + "warmup: 0\nrepeats: 3\n")
	aside, _ := filepath.Glob(filepath.Join(r.dir(), "runs", "*", "*.aside-*"))
	if err == nil || len(r.calls) != 7 || len(aside) != 5 || !strings.Contains(c.Warnings[0], "set aside 3 times, lastly because coverage") {
		t.Fatalf("%d runs, %d set aside, ended with %v and %q", len(r.calls), len(aside), err, c.Warnings)
	}
	r.expect(c, "base<base:13")
}

func TestEveryRunStartsFromTheSameProfiles(t *testing.T) {
	r := newRig(t)
	path := r.write("profiles.json", "at the start")
	r.during = func(_ int, settings configs.Run, _ *madeup.Log) error {
		if text, _ := os.ReadFile(settings.Profiles); string(text) != "at the start" || settings.Profiles == path {
			return fmt.Errorf("%s has %q", settings.Profiles, text)
		}
		return os.WriteFile(settings.Profiles, []byte("learned"), 0o666)
	}
	r.mustRun(inSimulator+"profiles: profiles.json\n"+threeByTwo, 6)
	r.write("profiles.json", "changed meanwhile")
	r.mustRun(inSimulator+"profiles: profiles.json\n"+strings.Replace(threeByTwo, "2", "3", 1), 3)
}

func TestEachWorkloadHasItsOwnBaseline(t *testing.T) {
	r := newRig(t)
	c := r.mustRun(inSimulator+"baseline: spread\nvary: {workload: [tasks.json, more.json], policy: [max-min, spread]}\n", 4)
	r.expect(c, "tasks.json / max-min<tasks.json / spread:1, tasks.json / spread<tasks.json / spread:1, "+
		"more.json / max-min<more.json / spread:1, more.json / spread<more.json / spread:1")
	if err := c.Save(r.dir()); err != nil || len(c.Warnings) > 0 {
		t.Errorf("saved with %v, and warnings %q", err, c.Warnings)
	}
}

func TestACellIsComparedWithTheBaselineThatSharesItsOtherSettings(t *testing.T) {
	const perBudget = "200W / first-fit<200W / first-fit:1, 200W / max-min<200W / first-fit:1, " +
		"300W / first-fit<300W / first-fit:1, 300W / max-min<300W / first-fit:1"
	const onlyOne = "200W / first-fit<300W / first-fit:1, 200W / max-min<300W / first-fit:1, " +
		"300W / first-fit<300W / first-fit:1, 300W / max-min<300W / first-fit:1"
	r, runs := newRig(t), 4
	for baseline, want := range map[string]string{
		"": perBudget, "first-fit": perBudget, "{policy: first-fit}": perBudget, "policy=first-fit": perBudget,
		"{policy: first-fit, budget: 300W}": onlyOne, "budget=300W policy=first-fit": onlyOne,
		"300W": "200W / first-fit<300W / first-fit:1, 200W / max-min<300W / max-min:1, " +
			"300W / first-fit<300W / first-fit:1, 300W / max-min<300W / max-min:1",
	} {
		r.expect(r.mustRun(inSimulator+"vary: {budget: [200W, 300W], policy: [first-fit, max-min]}\nbaseline: "+baseline, runs), want)
		plan, err := Load(r.dir())
		if runs = 0; err != nil {
			t.Fatal(err)
		}
		c, err := r.carryOut(plan)
		if err != nil {
			t.Fatal(err)
		}
		r.expect(c, want)
	}
}

// The sample has runs on a real machine, of which none may be lost or made again.
func TestAnExperimentOfTheLastRelease(t *testing.T) {
	const sample, want = "testdata/release-88d8fe5", "first-fit / 1s<first-fit / 1s:1, first-fit / 2s<first-fit / 2s:1, " +
		"max-min / 1s<first-fit / 1s:1, max-min / 2s<first-fit / 2s:1"
	for _, resume := range []bool{false, true} {
		r := &rig{T: t, home: t.TempDir(), during: func(int, configs.Run, *madeup.Log) error { return errors.New("a run was made again") }}
		stored, err := os.ReadFile(filepath.Join(sample, "out", manifestFile))
		if err := errors.Join(err, os.CopyFS(r.home, os.DirFS(sample))); err != nil {
			t.Fatal(err)
		}
		r.write(filepath.Join("out", manifestFile), strings.ReplaceAll(string(stored), "/tmp/sample", r.home))
		// The second time, the manifest is this program's.
		for range 2 {
			plan, err := ReadPlan(filepath.Join(r.home, "experiment.yaml"), nil)
			if resume {
				plan, err = Load(r.dir())
			}
			if err != nil {
				t.Fatal(err)
			}
			c, err := r.carryOut(plan)
			if err != nil {
				t.Fatalf("with resume %v: %v; if a setting's default has changed, means must know", resume, err)
			}
			r.expect(c, want)
		}
	}
}

func TestRefusesDirectoriesThatItCannotUse(t *testing.T) {
	for want, files := range map[string][2]string{
		"neither empty": {"notes.txt", "mine"},
		"upgrade":       {manifestFile, `{"format": 3}`},
		"damaged":       {manifestFile, `{"format": 1, "repeats": 1, "baseline": 3}`},
		"is running":    {},
	} {
		r := newRig(t)
		held, err := lock(r.dir())
		if err != nil {
			t.Fatal(err)
		}
		if files[0] != "" {
			held.Close()
			r.write(filepath.Join("out", files[0]), files[1])
		}
		if _, err := r.run(inSimulator + threeByTwo); fault.Status(err) != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("ended with %v, want %q", err, want)
		}
		held.Close()
	}
}
