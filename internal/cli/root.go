// Package cli is the command line. Each group of commands is a sub-package.
package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	_ "time/tzdata" // Where the system has no zones, TZ would silently mean UTC.

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/cli/agentcmd"
	"github.com/rheostat-sched/rheostat/internal/cli/doctorcmd"
	"github.com/rheostat-sched/rheostat/internal/cli/elektronline"
	"github.com/rheostat-sched/rheostat/internal/cli/exportcmd"
	"github.com/rheostat-sched/rheostat/internal/cli/mesoscmd"
	"github.com/rheostat-sched/rheostat/internal/cli/profilecmd"
	"github.com/rheostat-sched/rheostat/internal/cli/reportcmd"
	"github.com/rheostat-sched/rheostat/internal/cli/runcmd"
	"github.com/rheostat-sched/rheostat/internal/cli/servecmd"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/engine/guard"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/plumbing/version"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
)

// Main runs a command line and returns its exit status.
func Main(args []string) int {
	root := NewRoot()
	if elektronline.Is(args) {
		args = append([]string{"elektron"}, args...)
	}
	root.SetArgs(args)
	// An error from before a command's own work began is a mistake in the command line.
	began := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		began = true
		// These read no setting, and a supervisor has its task's variables.
		if slices.Contains([]string{local.SupervisorCommand, guard.Command, "help", cobra.ShellCompRequestCmd}, cmd.Name()) {
			return nil
		}
		return fault.Input(checkVariables(os.Environ()))
	}
	err := root.Execute()
	if err != nil {
		fmt.Fprintln(os.Stderr, "rheostat:", err)
	}
	if !began {
		err = fault.Input(err)
	}
	return fault.Status(err)
}

// NewRoot returns the tree of commands.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "rheostat",
		Short:         "An energy-aware scheduler for Apache Mesos and Slurm",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		runcmd.Run(),
		runcmd.Policies(),
		runcmd.Elektron(),
		servecmd.Serve(),
		servecmd.Govern(),
		servecmd.Submit(),
		servecmd.Status(),
		servecmd.Logs(),
		servecmd.Kill(),
		servecmd.Set(),
		reportcmd.Experiment(runQuietly, checkQuietly),
		superviseCommand(),
		guardCommand(),
		agentcmd.Agent(),
		agentcmd.Measure(),
		exportcmd.Command(),
		reportcmd.Report(),
		reportcmd.Reproduce(),
		mesoscmd.Unreserve(),
		doctorcmd.Command(),
		profilecmd.Command(),
	)
	completeValues(root)
	return root
}

// runQuietly makes one of an experiment's runs.
func runQuietly(ctx context.Context, settings configs.Run, settle units.Seconds) (*logs.Run, error) {
	return engine.Run(ctx, settings, engine.Options{Settle: settle, Stop: settings.Resume != ""})
}

// checkQuietly makes the checks of one of an experiment's runs.
func checkQuietly(ctx context.Context, settings configs.Run) error {
	_, err := engine.DryRun(ctx, settings, engine.Options{})
	return err
}
