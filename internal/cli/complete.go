package cli

import (
	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/internal/engine/platforms"
	"github.com/rheostat-sched/rheostat/schedulers"
)

// completeValues has shells offer the values of the flags that have few.
func completeValues(root *cobra.Command) {
	values := map[string][]string{
		"policy": namesOf(schedulers.Policies()), "capper": namesOf(schedulers.Cappers()),
		"watts": {"declared", "learned", "ignore"}, "master": platforms.Keywords(), "to": {"influx", "elektron"},
	}
	for _, command := range root.Commands() {
		for name, choices := range values {
			// The agent's --watts is a figure. An error only says that there is no such flag.
			if command.Name() != "agent" {
				_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
			}
		}
	}
}

func namesOf(listed []schedulers.Entry) (names []string) {
	for _, info := range listed {
		names = append(names, info.Name)
	}
	return names
}
