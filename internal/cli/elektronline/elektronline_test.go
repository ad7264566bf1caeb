package elektronline

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

var evening = time.Date(2026, 3, 27, 21, 0, 0, 0, time.UTC)

func TestElektronsCommandLinesAreToldFromOurs(t *testing.T) {
	for line, want := range map[string]bool{
		"-m h:5050 -w x.json": true, "run -master=h:5050": true, "--master h:5050 --workload x.json": true,
		"run --workload x.json --waar": true, "-lsp": true,
		"": false, "run": false, "--version": false, "-h": false, "run --master sim --workload x.json": false,
		"measure -- ls -m": false, "run --policy m": false,
	} {
		if got := Is(strings.Fields(line)); got != want {
			t.Errorf("Is(%q) = %v", line, got)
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
		e, err := Parse(strings.Fields(line), evening)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(strings.Fields(e.Run.YAML()), " "); got != want {
			t.Errorf("%s gave %q; want %q", line, got, want)
		}
		dir := testenv.DirWith(t, map[string]string{"run.yaml": e.Run.YAML()})
		if again, err := runfile.Load(filepath.Join(dir, "run.yaml"), nil); !reflect.DeepEqual(again, e.Run) || err != nil {
			t.Errorf("the run file of %s gave %+v, %v", line, again, err)
		}
	}
}

func TestElektronsOtherDefaults(t *testing.T) {
	t.Chdir(testenv.DirWith(t, map[string]string{"config": "n1:kernel.all.load\n"}))
	dir, _ := os.Getwd()
	e, err := Parse(strings.Fields("-w w.json -p night -cmw"), evening)
	if err != nil {
		t.Fatal(err)
	}
	if e.Run.Out != filepath.Join(dir, "night_2026-March-27_21-0-0") || e.Run.PCP.Config != filepath.Join(dir, "config") ||
		e.Notes[0] != "-cmw has no effect without -waar" {
		t.Errorf("got %+v", e)
	}
	if e, err := Parse([]string{"-lsp"}, evening); !e.ListPolicies || err != nil {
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
		if _, err := Parse(strings.Fields(line), evening); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %q in it", line, err, want)
		}
	}
}
