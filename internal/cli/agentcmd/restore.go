package agentcmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
)

func restore() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Restore the power limits that a dead agent left behind",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := load(cmd)
			if err != nil {
				// A mistake in the settings file must not keep a node capped.
				if s, flagErr := settings.Load[agent.Metering]("", cmd.Flags()); flagErr == nil {
					_, restoreErr := agent.RestoreLimits(s, force)
					return errors.Join(err, restoreErr)
				}
				return err
			}
			held, err := agent.RestoreLimits(s.Metering, force)
			switch {
			case err != nil:
			case held != nil:
				fmt.Fprintf(cmd.OutOrStdout(), "A cap of %v is on hold, and stays. Lift it with --force.\n", held.Watts)
			default:
				fmt.Fprintln(cmd.OutOrStdout(), "No cap is left.")
			}
			return err
		},
	}
	addSettings[agent.Metering](cmd)
	cmd.Flags().BoolVar(&force, "force", false, "lift a cap that is on hold too")
	return cmd
}
