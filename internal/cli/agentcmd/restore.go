package agentcmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/engine/guard"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
)

func restore() *cobra.Command {
	var force, wait bool
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Restore the power limits that a dead agent left behind",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, loadErr := load(cmd)
			if loadErr != nil {
				// A mistake in the settings file must not keep a node capped.
				metering, err := settings.Load[agent.Metering]("", cmd.Flags())
				if err != nil {
					return loadErr
				}
				s = agent.Settings{Metering: metering}
			}
			if wait {
				return errors.Join(loadErr, agent.GuardLimits(cmd.Context(), s, nil))
			}
			left, err := agent.RestoreLimits(cmd.Context(), s, force)
			switch out := cmd.OutOrStdout(); {
			case err != nil:
			case left == nil:
				fmt.Fprintln(out, "No cap is left.")
			case left.Request.OnExpiry == agent.Hold:
				fmt.Fprintf(out, "A cap of %v is on hold, and stays. Lift it with --force.\n", left.Watts)
			default:
				fmt.Fprintf(out, "A cap of %v stays until the tasks of run %s have ended. Lift it now with --force.\n", left.Watts, left.Request.Holder)
				err = guard.Leave(s)
			}
			return errors.Join(loadErr, err)
		},
	}
	addSettings[agent.Metering](cmd)
	cmd.Flags().BoolVar(&force, "force", false, "lift any cap, even one on hold or one that keeps a budget")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for a budget's lease to lapse and its tasks to end, then lift its cap")
	cmd.MarkFlagsMutuallyExclusive("force", "wait")
	return cmd
}
