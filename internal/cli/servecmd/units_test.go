package servecmd_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func TestTheServicesOutliveAPanicAndAGreedyTask(t *testing.T) {
	for service, lines := range map[string][]string{
		"agent":  {"\nRestart=on-failure\n"},
		"govern": {"\nRestart=on-failure\n"},
		"serve":  {"\nRestart=on-failure\n", "\nKillMode=process\n", "\nOOMPolicy=continue\n"},
	} {
		unit, _ := os.ReadFile(filepath.Join(testenv.Root(), "configs/systemd/rheostat-"+service+".service"))
		if contains(t, string(unit), lines...); strings.Contains(string(unit), "RestartPreventExitStatus") {
			t.Errorf("some failures of %s are not restarted", service)
		}
	}
}
