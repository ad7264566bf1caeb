package rheostat_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/rheostat-sched/rheostat/"

// layers has the project's packages from the bottom up. An entry stands for a
// folder and all below it.
var layers = [][]string{
	{"units"},
	{"internal/plumbing", "internal/httpapi", "internal/read"}, // These know nothing of tasks or nodes.
	{"workload", "grid", "rapl", "pcp"},
	{"scheduler"},
	{"schedulers", "configs", "client", "internal/allocator"},
	{"cluster", "logs"},
	{"agent", "internal/study/report", "internal/study/influx", "internal/study/elektron", "internal/study/replay"},
	{"internal/engine"},
	{"internal/study"}, // What is left of it makes runs.
	{"internal/cli"},
}

// layerOf returns -1 for a package that is in no layer, such as a test rig.
func layerOf(path string) int {
	return slices.IndexFunc(layers, func(folders []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", module+folder+"/") })
	})
}

func TestImportsPointOneWay(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/cli").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := slices.DeleteFunc(strings.Fields(line), func(path string) bool { return !strings.HasPrefix(path, module) })
		if len(paths) == 0 {
			continue
		}
		layer := layerOf(paths[0])
		if layer < 0 {
			t.Errorf("%s is part of the program, but in no layer", paths[0])
			continue
		}
		for _, imported := range paths[1:] {
			if layerOf(imported) > layer {
				t.Errorf("%s imports %s, which is above it", paths[0], imported)
			}
		}
	}
}
