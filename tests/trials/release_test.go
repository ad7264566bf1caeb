package trials

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// simulatedByRelease has random workloads, and what the last release made of them.
const simulatedByRelease = "testdata/simulated-88d8fe5/"

// A line of placements.txt has a run's settings, and then each task's id, node and launch.
func TestElektronsPoliciesPlaceAsInTheLastRelease(t *testing.T) {
	text, err := os.ReadFile(simulatedByRelease + "placements.txt")
	must(t, err)
	for line := range strings.Lines(string(text)) {
		given, want, _ := strings.Cut(strings.TrimSpace(line), ": ")
		settings := configs.Default()
		for setting := range strings.FieldsSeq("master=sim cluster=nodes.yaml " + given) {
			key, value, _ := strings.Cut(setting, "=")
			if filepath.Ext(value) != "" {
				value = simulatedByRelease + value
			}
			settings, err = settings.With(key, value)
			must(t, err)
		}
		settings.Out = t.TempDir()
		run, err := engine.Run(t.Context(), settings, engine.Options{})
		must(t, err)
		got := make([]string, len(run.Attempts))
		for _, a := range run.Attempts {
			got[a.Task-1] = fmt.Sprintf("%d/%s/%g", a.Task, a.Node, float64(a.Launch))
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s:\n got %s\nwant %s", given, strings.Join(got, " "), want)
		}
	}
}

// That run has caps, a schedule, a node that leaves, a timeout, a retry, a crash and a task that fits nowhere.
func TestAJournalOfTheLastReleaseReplaysWhereverItIsCut(t *testing.T) {
	dir := simulatedByRelease + "run"
	var journal []scheduler.Record
	must(t, logs.ReadJournal(dir, func(r *scheduler.Record) error {
		journal = append(journal, *r)
		return nil
	}))
	var core *scheduler.Core
	for end := range len(journal) + 1 {
		var err error
		if core, err = scheduler.Restore(scheduler.Config{}, slices.Values(journal[:end])); err != nil {
			t.Fatalf("cut after %d records: %v", end, err)
		}
	}
	if got := core.Counts(); got != (scheduler.Counts{Finished: 4, Killed: 1, Unscheduled: 1}) {
		t.Errorf("the core counts %+v", got)
	}

	// Without its summary, the figures have to be worked out again.
	bare := t.TempDir()
	must(t, os.CopyFS(bare, os.DirFS(dir)))
	must(t, os.Remove(filepath.Join(bare, "summary.json")))
	run, err := logs.Open(bare)
	must(t, err)
	text, err := json.Marshal(run.Summary)
	must(t, err)
	var got, want map[string]any
	must(t, json.Unmarshal(text, &got))
	must(t, json.Unmarshal([]byte(contents(dir+"/summary.json")), &want))
	for key := range want {
		if !reflect.DeepEqual(got[key], want[key]) {
			t.Errorf("%s is %v, and was %v", key, got[key], want[key])
		}
	}
}
