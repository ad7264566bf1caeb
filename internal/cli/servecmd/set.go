package servecmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/units"
)

// Set returns the set command.
func Set() *cobra.Command {
	var (
		change        client.Settings
		budget, group string
	)
	cmd := &cobra.Command{
		Use:     "set",
		Short:   "Change a server's budget, policy or capper while it runs",
		Long:    "Change a server's budget, policy or capper. The change is journalled, and outlasts\na restart, unless that asks for something else.",
		Example: "  rheostat set --budget 9kW\n  rheostat set --budget none --group rack1\n  rheostat set --policy spread --capper uniform\n  rheostat set --reset",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringVar(&budget, "budget", "", "power budget, such as 12kW, or none; it replaces any schedule")
	cmd.Flags().StringVar(&group, "group", "", "the budget group that --budget is for (default: the whole cluster)")
	cmd.Flags().StringVar(&change.Policy, "policy", "", "placement policy; see 'rheostat policies'")
	cmd.Flags().StringVar(&change.Capper, "capper", "", "capper; see 'rheostat policies'")
	cmd.Flags().BoolVar(&change.Reset, "reset", false, "put the rest back to the run file's and the flags', schedules included")
	return asClient(cmd, func(ctx context.Context, c call) error {
		switch watts, err := parseLimit(budget); {
		case budget == "" && (group != "" || change.Policy == "" && change.Capper == "" && !change.Reset):
			return fault.Inputf("say what to change, with --budget, --policy, --capper or --reset")
		case budget == "":
		case err != nil:
			return err
		case group != "":
			change.Groups = map[string]units.Watts{group: watts}
		default:
			change.Budget = &watts
		}
		now, err := c.Set(ctx, change)
		if err != nil {
			return err
		}
		return show(c, now, writeSettings)
	})
}

// parseLimit takes "none" for no limit, and refuses 0 W, which could mean the opposite.
func parseLimit(text string) (units.Watts, error) {
	if strings.EqualFold(text, "none") {
		return 0, nil
	}
	watts, err := input.ParseWatts(text)
	if err != nil || watts <= 0 {
		return 0, fault.Inputf("--budget: %q is not a limit; give watts above 0, such as 12kW, or none; --reset brings a schedule back", text)
	}
	return watts, nil
}
