package configs

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// write makes files in a new directory, from names and contents in turn, and
// returns the path of the first.
func write(t testing.TB, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, files[0])
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v; want an error with %q", err, want)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestWith(t *testing.T) {
	run, want := Default(), Default()
	want.Capper.Name, want.Capper.Hi, want.Budget.Limit, want.Mesos.Role = "extrema", "900W", "2kW", "lab"
	for _, change := range [][2]string{{"capper", "{name: extrema, hi: 900W}"}, {"budget", "2kW"}, {"mesos.role", "lab"}} {
		var err error
		if run, err = run.With(change[0], change[1]); err != nil {
			t.Fatal(err)
		}
	}
	wantEqual(t, run, want)
	_, err := run.With("mesos.rol", "x")
	wantError(t, err, `did you mean "mesos.role"?`)
}

func TestNodeSelector(t *testing.T) {
	nodes := []scheduler.NodeInfo{
		{Name: "n08", Host: "N08.lab", Class: "A", Attributes: map[string]string{"rack": "r1"}},
		{Name: "n10", Host: "n10", Attributes: map[string]string{"rack": "r1"}},
		{Name: "n100", Host: "n100"},
		{Name: "gpu-1", Host: "10.0.0.1"},
	}
	for setting, want := range map[string]string{
		"": "n08 n10 n100 gpu-1", "n[08-10]": "n08 n10", "n[1-4]*": "n10 n100", "n[8-999999999]": "n10 n100", "n[0,1][0-8]": "n08 n10", "n08.lab,gpu*": "n08 gpu-1",
		"rack=r1": "n08 n10", "rack=r1 class=A": "n08", "rack=r2": "",
	} {
		run, err := Default().With("nodes", setting)
		if err != nil {
			t.Fatal(err)
		}
		picks, err := run.NodeSelector()
		if err != nil {
			t.Fatal(err)
		}
		var picked []string
		for _, node := range nodes {
			if picks(node) {
				picked = append(picked, node.Name)
			}
		}
		wantEqual(t, setting+": "+strings.Join(picked, " "), setting+": "+want)
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("capper: {name: extrema, hi: 1kW}\nnodes: ['n[1-3]*', rack=r1]\nbudget: {groups: [{where: a=b, limit: 1}]}")
	f.Add(clusterFile)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := settings.ParseFile("f.yaml", []byte(text))
		if err != nil {
			return
		}
		_, _ = settings.Decode[Cluster](file)
		if run, err := settings.Decode[Run](file); err == nil {
			stored, _ := json.Marshal(run)
			if file.Root, err = tree.ParseJSON(stored); err == nil {
				_, err = settings.Decode[Run](file)
			}
			if err != nil {
				t.Errorf("%q is stored as %s: %v", text, stored, err)
			}
		}
	})
}
