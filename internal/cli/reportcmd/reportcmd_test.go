package reportcmd

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/study/elektron"
	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/internal/testkit/madeup"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func invent(_ context.Context, settings configs.Run, _ units.Seconds) (*logs.Run, error) {
	shape := madeup.Small()
	shape.Settings = settings
	return shape.Log().Write(settings.Out)
}

// makeRun makes a run in a directory named like "max-min-2".
func makeRun(t *testing.T, policy string, seed int64) *logs.Run {
	settings := madeup.Small().Settings
	settings.Policy, settings.Seed, settings.Out = policy, seed, fmt.Sprint(policy, "-", seed)
	run, err := invent(t.Context(), settings, 0)
	must(t, err)
	return run
}

// expect runs a command, which must end with a status and say some things. It returns the standard output.
func expect(t *testing.T, cmd *cobra.Command, args string, status int, wanted ...string) string {
	t.Helper()
	var out strings.Builder
	cmd.SilenceUsage = true
	cmd.SetArgs(strings.Fields(args))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.Execute()
	if fault.Status(err) != status {
		t.Fatalf("%q ended with %v, want status %d", args, err, status)
	}
	said := strings.Join(strings.Fields(fmt.Sprint(&out, " ", err)), " ")
	for _, want := range wanted {
		if !strings.Contains(said, want) {
			t.Errorf("%q did not say %q:\n%s", args, want, said)
		}
	}
	return out.String()
}

func mustExist(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		_, err := os.Stat(path)
		must(t, err)
	}
}

func TestReportOnOneRun(t *testing.T) {
	t.Chdir(t.TempDir())
	run := makeRun(t, "spread", 1)
	expect(t, Report(), "spread-1", 0, "Energy "+run.Summary.Energy.String()+" simulated", "Report spread-1/report.html")
	var summary logs.Summary
	must(t, json.Unmarshal([]byte(expect(t, Report(), "spread-1 --json --out elsewhere", 0)), &summary))
	if *summary.Energy != *run.Summary.Energy {
		t.Errorf("energy = %v, want %v", summary.Energy, run.Summary.Energy)
	}
	mustExist(t, "spread-1/report.html", "elsewhere/report.html")
}

func TestReportRebuildsACrashedRunButNotALiveOne(t *testing.T) {
	t.Chdir(t.TempDir())
	makeRun(t, "spread", 1)
	must(t, os.Remove("spread-1/summary.json"))
	must(t, os.Remove("spread-1/tasks.csv"))
	journal, err := os.Stat("spread-1/events.jsonl")
	must(t, err)
	must(t, os.Truncate("spread-1/events.jsonl", journal.Size()-9))

	scheduler, _, err := logs.Resume("spread-1")
	must(t, err)
	expect(t, Report(), "spread-1", 0, "1 unfinished")
	if logs.Finished("spread-1") {
		t.Error("the report finished a run that a scheduler holds")
	}
	must(t, scheduler.Close())
	expect(t, Report(), "spread-1", 0, "59 finished, 1 unfinished")
	mustExist(t, "spread-1/summary.json", "spread-1/tasks.csv")
}

func TestReportReadsElektronsLogs(t *testing.T) {
	t.Chdir(t.TempDir())
	old, err := elektron.Export(makeRun(t, "first-fit", 1), ".", "old")
	must(t, err)
	expect(t, Report(), old, 0, "Tasks 60")
	mustExist(t, filepath.Join(old, report.PageFile))
	expect(t, Report(), "first-fit-1 --baseline "+old, 0, "Not comparable: the workload was not recorded")
}

func TestReportCompares(t *testing.T) {
	t.Chdir(t.TempDir())
	for seed := range int64(4) {
		makeRun(t, []string{"spread", "max-min"}[seed/2], seed)
	}
	const all = "spread-0 spread-1 max-min-2 max-min-3"
	expect(t, Report(), all, 0, "spread 2 ", "max-min 2 ", "±", "Report comparison/comparison.html")
	mustExist(t, "comparison/comparison.html", "comparison/comparison.csv", "comparison/comparison.svg", "comparison/runs.csv")
	expect(t, Report(), all+" --separate", 0, "spread-1 (spread) 1 ", "A single run")
	for _, baseline := range []string{"max-min", "./max-min-3/"} {
		var decoded struct{ Groups []report.Group }
		must(t, json.Unmarshal([]byte(expect(t, Report(), all+" --json --baseline "+baseline, 0)), &decoded))
		if len(decoded.Groups) != 2 || decoded.Groups[0].Baseline != "max-min" {
			t.Errorf("with the baseline %s the groups are %v", baseline, decoded.Groups)
		}
	}
	expect(t, Report(), all+" --baseline best", 2, "one of: spread; max-min")
	expect(t, Report(), "spread-0 ./spread-0/", 2, "named twice")
	expect(t, Report(), "spread-0 missing", 2, "missing")
}

func TestExperimentCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("trial.yaml", []byte("master: sim\ncluster: c.yaml\nworkload: w.json\nvary: {policy: [spread, max-min]}"), 0o666))
	runs := 0
	command := func() *cobra.Command {
		return Experiment(func(ctx context.Context, settings configs.Run, settle units.Seconds) (*logs.Run, error) {
			runs++
			return invent(ctx, settings, settle)
		}, func(context.Context, configs.Run) error { return nil })
	}
	expect(t, command(), "trial.yaml --dry-run --repeats 3", 0, "policy=max-min (against policy=spread) 2 cells × 3 repeats")
	expect(t, command(), "trial.yaml --repeats 3 --jobs 1", 0, "spread 3 ", "Report runs/trial/comparison.html")
	if out := expect(t, command(), "--resume runs/trial --json", 0); !json.Valid([]byte(out)) || runs != 6 {
		t.Errorf("after %d runs it printed %s", runs, out)
	}
	expect(t, command(), "", 2, "name an experiment file")
	expect(t, command(), "trial.yaml --resume nowhere", 2, "no experiment")
	expect(t, command(), "--resume runs/trial --repeats 9", 2, "name its file")

	// A report needs neither the experiment's file nor its first place.
	must(t, os.CopyFS("copy", os.DirFS("runs/trial")))
	must(t, os.Rename("runs/trial", "moved"))
	expect(t, Report(), "moved copy", 0, "moved: spread 3 ", "copy: max-min 3 ", "12 runs")
	expect(t, Report(), "moved --table markdown --columns wait,energy", 0, "| | n | mean wait (s) | change | energy (kJ) | change |", "| max-min | 3 |", "Simulated")
	expect(t, Report(), "moved --table LaTeX --columns peak", 0, `\begin{tabular}{lrrr}`, `max-min & 3 &`)
	expect(t, Report(), "moved --columns enrgy", 2, `did you mean "energy"`)
	expect(t, Report(), "moved --columns cost", 2, "no run has a figure for cost")
	expect(t, Report(), "moved --table html", 2, "markdown, latex")
	expect(t, Report(), "moved copy --out moved", 2, "own comparison")
	must(t, os.Remove("copy/comparison.json"))
	expect(t, Report(), "copy", 2, "--resume copy")
}
