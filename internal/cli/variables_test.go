package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func TestAMisspeltVariableIsRefused(t *testing.T) {
	for entry, want := range map[string]string{
		"RHEOSTAT_BUGDET=900W":        "did you mean RHEOSTAT_BUDGET?",
		"rheostat_budget=900W":        "did you mean RHEOSTAT_BUDGET?",
		"RHEOSTAT_AGENT_TOKEN=900W":   "did you mean RHEOSTAT_AGENTS_TOKEN?",
		"RHEOSTAT_QQQQQQQQQQQQQ=900W": "unset or rename it",
		"RHEOSTAT_BUGDET=":            "<nil>",
		"rheostat_checkout=/src":      "<nil>",
	} {
		if got := fmt.Sprint(checkVariables([]string{"HOME=/", entry})); !strings.Contains(got, want) || strings.Contains(got, "900W") {
			t.Errorf("%s gave %q; want %q, and never the value", entry, got, want)
		}
	}
}

func TestEveryVariableInTheManualIsKnown(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(testenv.Root(), "docs", "*", "*.md"))
	found := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range regexp.MustCompile(`RHEOSTAT_[A-Z_]+`).FindAllString(string(text), -1) {
			found++
			if err := checkVariables([]string{name + "=1"}); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
	if found == 0 {
		t.Error("the manual names no variable")
	}
}

func TestATaskMayRunTheProgramAndHaveVariablesOfItsOwn(t *testing.T) {
	dir := testenv.DirWith(t, map[string]string{"w.yaml": fmt.Sprintf(`
- {cmd: %s policies, cpu: 0.1, ram: 1}
- {cmd: test $RHEOSTAT_MINE = 1, cpu: 0.1, ram: 1, env: {RHEOSTAT_MINE: 1}}`, testenv.Program(t))})
	args := []string{"run", "--workload", "w.yaml", "--local-sysfs", dir, "--local-state-dir", dir}
	testenv.Invoke(t, dir, args...).Expect(t, 0)
	t.Setenv("RHEOSTAT_BUGDET", "900W")
	testenv.Invoke(t, dir, args...).Expect(t, 2, "unknown variable RHEOSTAT_BUGDET")
}
