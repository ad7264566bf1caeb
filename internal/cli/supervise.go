package cli

import (
	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/internal/engine/guard"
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

// guardCommand is how a local run or a stopping agent leaves someone behind to lift its cap.
func guardCommand() *cobra.Command {
	return &cobra.Command{
		Use:    guard.Command,
		Short:  "Lift this machine's cap when its agent cannot",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return guard.Run(cmd.Context(), cmd.InOrStdin()) },
	}
}
