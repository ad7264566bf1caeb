package experiment

import (
	"flag"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/schedulers"
)

func planFile(t *testing.T, text string) string {
	return filepath.Join(testenv.DirWith(t, map[string]string{"e.yaml": text}), "e.yaml")
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestAnExperimentIsEveryCombination(t *testing.T) {
	path := planFile(t, `
master: sim
capper: {hi: 300W}
repeats: 3
vary:
  workload: [a.json]
  policy: [first-fit, max-min]
  capper: [{name: none, lo: 1W}, {name: extrema, lo: 200W}]
baseline: {policy: max-min}
`)
	e, err := ReadPlan(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, []int{len(e.Cells), e.Baseline, e.Repeats, e.Warmup}, []int{4, 2, 3, 1})
	wantEqual(t, e.Keys, []string{"workload", "policy", "capper"})
	want := configs.Default()
	want.Master, want.Workload, want.Policy = "sim", filepath.Join(filepath.Dir(path), "a.json"), "first-fit"
	want.Capper.Name, want.Capper.Hi, want.Capper.Lo = "extrema", "300W", "200W"
	want.Variation.Mode = "on"
	wantEqual(t, e.Cells[1], Cell{
		Label:  "workload=a.json policy=first-fit capper={name:extrema,lo:200W}",
		Values: []string{"a.json", "first-fit", "{name:extrema,lo:200W}"},
		Run:    want,
	})
}

func TestABaselineMayBeALabelOrAValue(t *testing.T) {
	for baseline, want := range map[string]int{"": 0, "spread": 2, "budget=9kW": 1, "policy=spread budget=9kW": 3} {
		e, err := ReadPlan(planFile(t, "vary: {policy: [max-min, spread], budget: [none, 9kW]}\nbaseline: "+baseline), nil)
		if err != nil || e.Baseline != want {
			t.Errorf("baseline %q is cell %d, %v; want %d", baseline, e.Baseline, err, want)
		}
	}
}

func TestSettingsMayBePairedAndCellsLeftOut(t *testing.T) {
	e, err := ReadPlan(planFile(t, `
vary:
  site:
    small: {workload: a.json, budget: 1kW}
    large: {workload: b.json, budget: 9kW}
  way:
    usual:
    lean: {policy: easy, capper: uniform}
    plain: {policy: fcfs}
exclude:
  - {site: large, way: [lean]}
`), nil)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for i, baseline := range Baselines(e) {
		c := e.Cells[i]
		got = append(got, fmt.Sprint(c.Values, filepath.Base(c.Run.Workload), " ", c.Run.Budget.Limit, " ", c.Run.Policy, " ", baseline))
	}
	wantEqual(t, got, []string{
		"[small usual]a.json 1kW efficient 0", "[small lean]a.json 1kW easy 0", "[small plain]a.json 1kW fcfs 0",
		"[large usual]b.json 9kW efficient 3", "[large plain]b.json 9kW fcfs 3",
	})
}

type tunable struct{ scheduler.Policy }

func (tunable) Params(flags *flag.FlagSet) {
	flags.Int("depth", 1, "a count")
	flags.Int("width", 1, "a count")
}

var registerTunable = sync.OnceFunc(func() { schedulers.Register("tunable", "", func() scheduler.Policy { return tunable{} }) })

func TestAPolicysOwnSettingsCanBeSwept(t *testing.T) {
	registerTunable()
	e, err := ReadPlan(planFile(t, "policy: tunable\nparams: {width: 7}\nvary: {params.depth: [2, 3]}"), nil)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, []map[string]string{e.Cells[0].Run.Params, e.Cells[1].Run.Params}, []map[string]string{{"width": "7", "depth": "2"}, {"width": "7", "depth": "3"}})
}

func TestMistakesInAnExperiment(t *testing.T) {
	ten := "[1,2,3,4,5,6,7,8,9,10]\n"
	for text, want := range map[string]string{
		"vary:\n  polcy: [a]":                             `e.yaml:2: unknown key "polcy"; did you mean "policy"?`,
		"vary:\n  policy: a":                              "e.yaml:2: vary: policy: expected a list",
		"vary: {policy: [a, a]}":                          "a is there twice",
		"vary:\n  capper.hi:\n  - 900\n  - 9":             "e.yaml:4: capper.hi: 9 W is below",
		"vary: {policy: [spread]}\nbaseline: b":           "e.yaml:2: baseline: no cell has b",
		"vary: {policy: [spread]}\nbaseline: {capper: b}": "is not varied",
		"vary:\n  policy:\n  - spread\n  - sprad":         `e.yaml:4: policy: unknown policy "sprad"`,
		"\ncapper: shar\nvary: {seed: [1]}":               `e.yaml:2: capper.name: unknown capper "shar"`,
		"vary: {lever: {a: 1}}":                           "or named sets of settings",
		"vary: {params.zzz: [1]}":                         `"zzz"`,
		"vary: {seed: [1]}\nexclude: [{seed: 2}]":         "e.yaml:2: exclude: no cell has 2",
		"vary: {seed: [1]}\nexclude: {seed: 1}":           "leaves no cell",
		"vary: {policy: [fcfs, easy], capper: [none, share]}\nexclude: [{policy: fcfs, capper: share}]": "policy=easy capper=share would be compared with is excluded",
		"# nothing yet": "the file has no settings",
		"repeats: 0":    "give at least 1",
		"vary:\n" + strings.Join([]string{" a: ", " b: ", " c: ", " d: ", " e: ", ""}, ten): "more than 10000 cells",
	} {
		_, err := ReadPlan(planFile(t, text), nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want an error with %q", err, want)
		}
	}
}
