package reportcmd

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/schedulers"
)

func TestTheExampleComparesEveryPolicyAndCapper(t *testing.T) {
	dir, file := t.TempDir(), filepath.Join(testenv.Root(), "configs", "examples", "experiment.yaml")
	out, err := exec.Command(testenv.Program(t), "experiment", file, "--out", dir, "--repeats", "1", "--json").Output()
	must(t, err)
	var comparison struct {
		Warnings []string
		Groups   []report.Group
	}
	must(t, json.Unmarshal(out, &comparison))
	if want := len(schedulers.Policies()) * len(schedulers.Cappers()); len(comparison.Groups) != want || len(comparison.Warnings) > 0 {
		t.Errorf("%d cells, want %d; warnings: %q", len(comparison.Groups), want, comparison.Warnings)
	}
	for _, g := range comparison.Groups {
		reactive := g.Settings[1].Value == "extrema" || g.Settings[1].Value == "prog-extrema"
		if over := *g.Results[0].Summary.OverBudget; over > 0 && !reactive {
			t.Errorf("%s was over budget for %s", g.Name, over)
		}
	}
	mustExist(t, filepath.Join(dir, "comparison.svg"))
}

func TestAThresholdOutOfReachStopsAnExperimentBeforeItsFirstRun(t *testing.T) {
	dir, file := filepath.Join(t.TempDir(), "out"), filepath.Join(testenv.Root(), "configs", "examples", "experiment.yaml")
	out, err := exec.Command(testenv.Program(t), "experiment", file, "--out", dir, "--capper-hi", "90kW").CombinedOutput()
	if _, missing := os.Stat(dir); err == nil || missing == nil || !strings.Contains(string(out), "none would ever be capped") {
		t.Errorf("%v, %v: %s", err, missing, out)
	}
}

func TestEachLeverSavesAndAllThreeSaveMost(t *testing.T) {
	t.Parallel()
	file := filepath.Join(testenv.Root(), "examples", "savings", "experiment.yaml")
	var comparison struct {
		Warnings []string
		Answer   []struct{ Metric, Best string }
		Groups   []struct {
			Name    string
			Figures map[string]struct{ Change struct{ Value float64 } }
		}
	}
	must(t, json.Unmarshal([]byte(testenv.Invoke(t, t.TempDir(), "experiment", file, "--repeats", "2", "--json").Expect(t, 0).Stdout), &comparison))
	if len(comparison.Groups) != 5 || len(comparison.Answer) != 6 || len(comparison.Warnings) > 0 {
		t.Fatalf("the comparison is %+v", comparison)
	}
	for _, verdict := range comparison.Answer[:3] {
		if verdict.Best != "all three" {
			t.Errorf("the best for %s is %s", verdict.Metric, verdict.Best)
		}
	}
	for _, g := range comparison.Groups[1:] {
		// Running later moves energy, and must not seem to save any.
		joules := g.Figures["span_energy_j"].Change.Value
		if saves := joules < -3.6e6; g.Figures["span_co2_g"].Change.Value >= 0 || saves == (g.Name == "follow grid") {
			t.Errorf("%s has the changes %+v", g.Name, g.Figures)
		}
	}
}
