package runcmd

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/schedulers"
)

// Policies returns the policies command.
func Policies() *cobra.Command {
	return &cobra.Command{
		Use:   "policies",
		Short: "List the placement policies and cappers",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return listPolicies(cmd.OutOrStdout()) },
	}
}

func listPolicies(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	list := func(title string, entries []schedulers.Entry) {
		fmt.Fprintln(table, title)
		for _, e := range entries {
			fmt.Fprintf(table, "  %s\t%s\n", e.Name, e.Summary)
		}
	}
	list("Policies (--policy; the default is efficient):", schedulers.Policies())
	list("\nCappers (--capper; the default is share under a budget, else none):", schedulers.Cappers())
	return table.Flush()
}
