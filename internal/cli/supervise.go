package cli

import (
	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/cluster/local"
)

// superviseCommand is how the embedded cluster runs this program again, once for each task.
func superviseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:    local.SupervisorCommand,
		Short:  "Supervise one task of a run on this machine",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(*cobra.Command, []string) error { return local.Supervise() },
	}
	command.Flags().String("attempt", "", "the attempt's key, to tell supervisors apart in a list of processes")
	return command
}
