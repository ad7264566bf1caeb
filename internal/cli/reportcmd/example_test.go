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
