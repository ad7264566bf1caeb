package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/study/experiment"
)

const variablePrefix = "RHEOSTAT_"

// checkVariables refuses a variable that has our prefix and that no command
// reads. One shell serves them all, and a task may run them too.
func checkVariables(environ []string) error {
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		key, ours := strings.CutPrefix(strings.ToUpper(name), variablePrefix)
		if !ours || value == "" || name == cluster.KeyVariable || strings.HasPrefix(name, variablePrefix+"TASK_") {
			continue
		}
		known := variableKeys()
		// Another letter case is the user's own, unless it spells one of ours.
		if upper := name == variablePrefix+key; upper == slices.Contains(known, key) {
			continue
		}
		if nearest := input.Nearest(key, known); nearest != "" {
			return fmt.Errorf("unknown variable %.80s; did you mean %s%s? If it is your own, rename it", name, variablePrefix, nearest)
		}
		return fmt.Errorf("unknown variable %.80s; no command reads it, so unset or rename it", name)
	}
	return nil
}

// variableKeys lists the variables of every command, less their prefix.
func variableKeys() []string {
	keys := []string{"CONFIG", "SERVER", "SERVE_CA_FILE"} // These are not settings.
	for _, field := range slices.Concat(settings.Fields[experiment.File](), settings.Fields[agent.Settings]()) {
		for _, name := range field.Variables() {
			keys = append(keys, strings.TrimPrefix(name, variablePrefix))
		}
	}
	return keys
}
