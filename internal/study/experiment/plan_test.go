package experiment

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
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
		"# nothing yet":                                   "the file has no settings",
		"repeats: 0":                                      "give at least 1",
		"vary:\n" + strings.Join([]string{" a: ", " b: ", " c: ", " d: ", " e: ", ""}, ten): "more than 10000 cells",
	} {
		_, err := ReadPlan(planFile(t, text), nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want an error with %q", err, want)
		}
	}
}
