package configs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testenv"
)

func TestElektronsCommandLinesAreToldFromOurs(t *testing.T) {
	for line, want := range map[string]bool{
		"-m h:5050 -w x.json": true, "run -master=h:5050": true, "--master h:5050 --workload x.json": true,
		"run --workload x.json --waar": true, "-lsp": true,
		"": false, "run": false, "--version": false, "-h": false, "run --master sim --workload x.json": false,
		"measure -- ls -m": false, "run --policy m": false,
	} {
		if got := IsElektron(strings.Fields(line)); got != want {
			t.Errorf("IsElektron(%q) = %v", line, got)
		}
	}
}

func TestElektronsFlagsGiveTheEquivalentRunFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"-m h:5050 -w /w.json -cmw -ht 1": "class_to_watts: false master: h:5050 policy: first-fit watts: ignore workload: /w.json",
		"run --workload=/w.json -waar -classMapWatts -sp max-min -pc extrema -lt 500 --seed 7": "" +
			"capper: lo: 500W name: extrema policy: max-min seed: 7 workload: /w.json",
		"-w /w.json -waar -cmw=false -ssp -spConfig /s.json -spsCriteria round-robin -fixSw -pcpCF /pcp": "" +
			"class_to_watts: false pcp: config: /pcp policy: first-fit " +
			"switching: criteria: round-robin file: /s.json window: 200 workload: /w.json",
	} {
		e, err := ParseElektron(strings.Fields(line), evening)
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, strings.Join(strings.Fields(e.Run.YAML()), " "), want)
		wantEqual(t, load(t, write(t, "run.yaml", e.Run.YAML())), e.Run)
	}
}

func TestElektronsOtherDefaults(t *testing.T) {
	t.Chdir(filepath.Dir(write(t, "config", "n1:kernel.all.load\n")))
	dir, _ := os.Getwd()
	e, err := ParseElektron(strings.Fields("-w w.json -p night -cmw"), evening)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, e.Run.Out, filepath.Join(dir, "night_2026-March-27_21-0-0"))
	wantEqual(t, e.Run.PCP.Config, filepath.Join(dir, "config"))
	wantEqual(t, e.Notes[0], "-cmw has no effect without -waar")
	if e, err := ParseElektron([]string{"-lsp"}, evening); !e.ListPolicies || err != nil {
		t.Errorf("-lsp gave %+v, %v", e, err)
	}
}

func TestMistakesInElektronsFlags(t *testing.T) {
	for line, want := range map[string]string{
		"-m h:5050":                               "no workload",
		"-w x -warr":                              `did you mean "-waar"?`,
		"-w x -waar true":                         "is not a flag",
		"-w x -p a/b":                             "cannot hold a /",
		"-w x -ssp":                               "needs the switching file",
		"-w x -ssp -spConfig s -fixSw -swSize 0":  "must be above 0",
		"-w x -pc extrema -ht 300":                "is below capper.lo",
		"-w x -ssp -spConfig s -spsCriteria dice": "unknown value",
	} {
		_, err := ParseElektron(strings.Fields(line), evening)
		wantError(t, err, want)
	}
}

func TestSwitchingFile(t *testing.T) {
	got, err := ReadSwitching(write(t, "s.json", `{"max-min": {"taskDist": 0.5, "varCpuShare": 1}, "first-fit": {"taskDist": 0}}`))
	if wantEqual(t, got, map[string]float64{"max-min": 0.5}); err != nil {
		t.Error(err)
	}
	_, err = ReadSwitching(write(t, "s.json", "{\n\"max-min\": {\"taskDist\": -1}}"))
	wantError(t, err, "s.json:2: max-min: taskdist: \"-1\" is negative")
	_, err = ReadSwitching(write(t, "s.json", "{\n\"maxmin\": {\"taskDist\": 1}}"))
	wantError(t, err, `s.json:2: unknown policy "maxmin"; did you mean "max-min"?`)
	_, err = ReadSwitching(write(t, "s.json", "{}"))
	wantError(t, err, "no policy has a taskDist")

	got, err = ReadSwitching(testenv.Shared(t, "data/elektron/schedPolConfig.json"))
	if wantEqual(t, got, map[string]float64{"max-min": 0.416, "max-greedymins": 6.667, "bin-packing": 10}); err != nil {
		t.Error(err)
	}
}
