package schedulers_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
)

// simulate keeps four nodes busy, which draw 120 W when idle and 440 W at most.
func simulate(t *testing.T, settings string) (*logs.Run, error) {
	dir := testenv.DirWith(t, map[string]string{
		"cluster.yaml": "nodes: [{name: n, count: 4, cpu: 1, ram: 1, idle_watts: 30, max_watts: 110}]",
		"tasks.yaml":   "[{name: a, cpu: 1, ram: 1, watts: 80, duration: 300, inst: 4}]",
		"cut.csv":      "time,watts\n0,1000\n100,400\n200,1000\n",
		"late.csv":     "time,watts\n100,400\n",
	})
	file := filepath.Join(dir, "run.yaml")
	if err := os.WriteFile(file, []byte("{master: sim, cluster: cluster.yaml, workload: tasks.yaml, out: run, "+settings+"}"), 0o600); err != nil {
		t.Fatal(err)
	}
	run, err := runfile.Load(file, nil)
	if err != nil {
		t.Fatal(err)
	}
	return engine.Run(t.Context(), run, engine.Options{})
}

func TestThresholdsFollowTheBudget(t *testing.T) {
	// The first cap comes within 6 s after from, and the last is lifted within 10 s after until.
	for settings, want := range map[string]struct{ from, until units.Seconds }{
		"budget: 400W, capper: extrema":                     {0, units.Never},
		"budget: 400W, capper: prog-extrema":                {0, units.Never},
		"budget: 450W, capper: {name: extrema, hi: 90 %}":   {0, units.Never},
		"budget: 900W, capper: {name: extrema, hi: 400W}":   {0, units.Never},
		"budget: late.csv, capper: extrema":                 {100, units.Never},
		"budget: cut.csv, capper: {name: extrema, lo: 50%}": {100, 200},
		"budget: 900W, capper: extrema":                     {units.Never, units.Never},
	} {
		run, err := simulate(t, settings)
		if err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		first, last := units.Never, units.Seconds(0)
		for _, caps := range run.Caps {
			first, last = min(first, caps[0].At), max(last, caps[len(caps)-1].At)
		}
		if first < want.from || first > want.from+6 || want.until != units.Never && (last < want.until || last > want.until+10) {
			t.Errorf("%s: caps changed from %v until %v, want %+v", settings, first, last, want)
		}
	}
}

func TestThresholdsOutOfReachAreRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"capper: extrema": "capper.hi is 700 W, but the nodes draw at most 440 W",
		"budget: 200W, capper: {name: extrema, hi: 700W}":    "at most 440 W",
		"budget: 400W, capper: {name: extrema, hi: 120%}":    "capper.hi is 480 W",
		"budget: 200W, capper: {name: extrema, hi: 50%}":     "always be capped",
		"budget: cut.csv, capper: {name: extrema, lo: 25%}":  "capper.lo is 100 W, but the nodes draw 120 W when idle",
		"budget: cut.csv, capper: {name: extrema, lo: 420W}": "below capper.lo",
		"capper: {name: prog-extrema, hi: 300W, lo: 0W}":     "no cap would ever be lifted",
		"capper: {name: extrema, hi: 90%}":                   "the cluster has none",
	} {
		if _, err := simulate(t, settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
