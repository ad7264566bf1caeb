package engine

import (
	"context"
	"errors"
	"go/build"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestTheEngineImportsNoCluster(t *testing.T) {
	for _, dir := range []string{".", "platform", "server"} {
		pkg, err := build.ImportDir(dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			if strings.Contains(path, "/rheostat/cluster") {
				t.Errorf("package %s imports %s", pkg.Name, path)
			}
		}
	}
}

func TestARunOnAPlatformOfItsOwn(t *testing.T) {
	r := newRig(t)
	run, err := r.session(t.Context(), Options{})
	if err != nil || run.Summary.Finished != 3 || run.Meta.Master != "rig" || len(run.Power["n"]) != 1 {
		t.Fatalf("%+v, %v", run, err)
	}
	r.wantCalls("launch 1.1, launch 2.1, launch 3.1, give back")
}

// interrupt runs a session until an attempt is launched.
func (r *rig) interrupt(task scheduler.TaskID) {
	r.t.Helper()
	ctx, stop := context.WithCancel(r.t.Context())
	defer stop()
	r.onLaunch = func(l scheduler.Launch) {
		if l.Attempt.Task == task {
			stop()
		}
	}
	if _, err := r.session(ctx, Options{}); !errors.Is(err, fault.ErrInterrupted) {
		r.t.Fatal(err)
	}
}

// detach leaves a run with two tasks running, as a crash would.
func (r *rig) detach() {
	r.t.Helper()
	detach := make(chan struct{})
	r.onLaunch = func(l scheduler.Launch) {
		if l.Attempt.Task == 2 {
			close(detach)
		}
	}
	if _, err := r.session(r.t.Context(), Options{Detach: detach}); !errors.Is(err, ErrDetached) {
		r.t.Fatal(err)
	}
	r.wantCalls("launch 1.1, launch 2.1, detach")
}

func TestAnInterruptedRunDoesWhatIsLeft(t *testing.T) {
	r := newRig(t)
	r.interrupt(2)
	r.wantCalls("launch 1.1, launch 2.1, kill 1.1, kill 2.1, give back")
	r.interrupt(3)
	r.wantCalls("launch 1.2, launch 2.2, launch 3.1, kill 3.1, give back")
	run, err := r.session(t.Context(), Options{})
	if err != nil || run.Summary.Finished != 3 || run.Summary.Tasks() != 3 || len(run.Attempts) != 6 {
		t.Fatalf("%v\n%s", err, r.read("tasks.csv"))
	}
	r.wantCalls("launch 3.2, give back")
	if queue := run.Queue(); queue[len(queue)-1].Waiting != 0 || queue[len(queue)-1].Running != 0 {
		t.Errorf("the queue ends as %+v", queue[len(queue)-1])
	}
}

func TestTasksThatCouldNotBeKilledKeepTheirCaps(t *testing.T) {
	for cutOff, want := range map[bool]string{false: ", kill 1.1, kill 2.1, give back", true: ""} {
		r := newRig(t)
		r.settings.Budget.Limit, r.cutOff = "200W", cutOff
		r.interrupt(2)
		r.wantCalls("launch 1.1, launch 2.1" + want)
	}
}

func TestAStoppedRunStaysStopped(t *testing.T) {
	r := newRig(t)
	r.detach()
	for _, options := range []Options{{Stop: true}, {}} {
		if run, err := r.session(t.Context(), options); err != nil || run.Summary.Killed != 2 || run.Summary.Unscheduled != 1 {
			t.Fatalf("%v\n%s", err, r.read("tasks.csv"))
		}
	}
	r.wantCalls("kill 1.1, kill 2.1, give back, give back")
}

func TestAResumeWithBadSettingsLosesNothing(t *testing.T) {
	r := newRig(t)
	r.interrupt(2)
	good, journal := r.settings, r.read("events.jsonl")
	r.settings.Budget.Limit = "5W"
	_, err := r.session(t.Context(), Options{})
	wantError(t, err, "below the 50 W")
	r.settings.Budget.Limit, r.settings.Serve.Listen = "", "localhost:1"
	_, err = r.session(t.Context(), Options{Stop: true})
	wantError(t, err, "cannot change serve.listen")
	if r.read("events.jsonl") != journal {
		t.Error("the journal was changed")
	}
	r.settings = good
	if run, err := r.session(t.Context(), Options{}); err != nil || run.Summary.Finished != 3 {
		t.Fatalf("%v\n%s", err, r.read("tasks.csv"))
	}
}

func TestAResumesSettingsLastUntilTheNextChangesThem(t *testing.T) {
	r := newRig(t)
	r.settings.Budget.Limit = "900W"
	r.interrupt(2)
	r.settings.Budget.Limit = "500W"
	r.interrupt(3)
	meta, err := logs.ReadMeta(r.settings.Out)
	if first, latest := valueAt(meta.Settings, "budget.limit"), valueAt(meta.LatestSettings(), "budget.limit"); first != `"900W"` || latest != `"500W"` {
		t.Errorf("the run began with %s and goes on with %s (%v)", first, latest, err)
	}
}

func TestAClassInAnotherLetterCaseIsRefused(t *testing.T) {
	task := workload.Task{Name: "t", CPU: 1, RAM: 1, Inst: 1, ClassToWatts: map[string]units.Watts{"A": 90}}
	_, err := newRig(t).session(t.Context(), Options{Workload: &workload.Workload{Tasks: []workload.Task{task}}})
	wantError(t, err, `figures for "A", but the nodes' class is "a"`)
}

func TestDamageIsNamedAndBlocksNoClearingUp(t *testing.T) {
	replace := func(pattern, with string) func(string) string {
		return func(text string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, with) }
	}
	nuls := strings.Repeat("\x00", 20)
	for _, c := range []struct {
		file string
		// damage is nil for a file that is missing.
		damage func(string) string
		want   string
	}{
		{"run.json", replace(`"id": "[^"]*",`, ""), `its id is ""); copy`},
		{"run.json", replace(`"id": "`, `"id": "9`), "the run began as"},
		{"run.json", replace(`"start":`, `"stark":`), "no start"},
		{"run.json", replace(`"settings":`, `"sittings":`), "no settings"},
		{"run.json", replace(`(?s)"nodes".*`, ""), "run.json.bak over it"},
		{"run.json", nil, "is missing; copy"},
		{"events.jsonl", replace(`(?s)"spec".*`, ""), "ends inside the run's workload"},
		{"events.jsonl", replace(`(?s)"launch","task":2.*`, ""), "lacks the launch of tasks/2.1"},
		{"events.jsonl", replace(`"launch","task":2`, nuls), "events.jsonl, line"},
		{"events.jsonl", replace(`("launch",.*"node":)"n"`, `$1"m"`), "does not add up"},
		{"events.jsonl", nil, "is missing; restore"},
		{"power.csv", replace(`,n,50`, nuls), "power.csv, line 2"},
		{"power.csv", nil, "is missing; restore"},
		{"profiles.json", replace(`"format"`, nuls), "remove it, and the run learns afresh"},
	} {
		t.Run(c.file+" "+c.want, func(t *testing.T) {
			r := newRig(t)
			r.detach()
			var err error
			if whole := r.read(c.file); c.damage == nil {
				err = os.Remove(r.path(c.file))
			} else {
				err = os.WriteFile(r.path(c.file), []byte(c.damage(whole)), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			files := func() string {
				return r.read("run.json") + r.read("events.jsonl") + r.read("power.csv") + r.read("tasks.csv") + r.read("summary.json") + r.read("profiles.json")
			}
			before := files()

			_, err = r.session(t.Context(), Options{})
			wantError(t, err, c.want)
			r.wantCalls("")
			_, err = r.session(t.Context(), Options{Stop: true})
			wantError(t, err, c.want, "tasks are ended")
			r.wantCalls("kill 1.1, kill 2.1, give back")
			if files() != before {
				t.Error("the directory was changed")
			}
		})
	}
}

func TestStopLeavesALiveRunAlone(t *testing.T) {
	r := newRig(t)
	r.detach()
	holder, _, err := logs.Resume(r.settings.Out)
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	// The damage is found before the lock is tried.
	if err := os.WriteFile(r.path("run.json"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := r.session(t.Context(), Options{Stop: true}); !errors.Is(err, logs.ErrHeld) {
		t.Error(err)
	}
	r.wantCalls("")
}
