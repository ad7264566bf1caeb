// Package doctorcmd is the command that checks a node and a cluster.
package doctorcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platforms"
	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
)

// Command returns the command "rheostat doctor".
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [RUN.yaml]",
		Short: "Check this node and, given a run file or --master, the cluster",
		Long: `Check this node's RAPL zones, permissions, power limits and PCP. Given a run file or
a run's flags, also check the master, each node's power agent, InfluxDB and the inputs.
It launches nothing and sets no cap.

A warning is something that a run would go on without. A failure is something that
would stop it, or keep it from doing what its settings ask.

Exit status: 0 a run would work, 1 it would not, 2 bad input.`,
		Example: `  sudo rheostat doctor
  rheostat doctor run.yaml
  rheostat doctor --master head:5050 --agents-token-file agent.token`,
		Args: cobra.MaximumNArgs(1),
		RunE: execute,
	}
	flags := cmd.Flags()
	runfile.AddFlags(flags)
	// These two set the run's own flags, under the names that the agent gives them.
	for _, name := range []string{"sysfs", "state-dir"} {
		local := flags.Lookup("local-" + name)
		flags.Func(name, local.Usage, func(text string) error { return flags.Set(local.Name, text) })
	}
	return cmd
}

func execute(cmd *cobra.Command, args []string) error {
	file := ""
	if len(args) > 0 {
		file = args[0]
	}
	settings, err := runfile.Load(file, cmd.Flags())
	if err != nil {
		return fault.Input(err)
	}
	kind, err := platforms.For(settings.Master)
	if err != nil {
		return err
	}
	ctx, c := cmd.Context(), &chart{out: cmd.OutOrStdout()}
	checkNode(ctx, c, settings, kind.ThisMachine)
	if kind.Diagnose != nil {
		checkSleepers(c, checkCluster(ctx, c, kind, settings))
	} else {
		checkSleepers(c, nil)
	}
	if file != "" || describesARun(settings) {
		checkRun(ctx, c, settings)
	}
	checkInflux(ctx, c, settings.Influx)

	if c.failures == 0 {
		fmt.Fprintf(c.out, "\nA run would work (warnings: %d).\n", c.warnings)
		return nil
	}
	err = fmt.Errorf("a run would not work as it is set up (failures: %d, warnings: %d)", c.failures, c.warnings)
	if c.badInput {
		return fault.Input(err)
	}
	return err
}

// describesARun reports whether anything is set besides how to check this node.
func describesARun(settings configs.Run) bool {
	plain := configs.Default()
	plain.Local, plain.PCP.Port, plain.Agents.Port = settings.Local, settings.PCP.Port, settings.Agents.Port
	return settings.YAML() != plain.YAML()
}
