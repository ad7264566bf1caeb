// Package runcmd is the commands that run a workload: run and policies.
package runcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/cli/terminal"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/engine/platforms"
	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/study/experiment"
	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/workload"
)

// Run returns the run command.
func Run() *cobra.Command {
	var stop bool
	cmd := &cobra.Command{
		Use:   "run [RUN.yaml]",
		Short: "Run a workload to its end, with power logged beside every task",
		Long: `Run a workload to its end. With no arguments, a built-in example on this machine.

Every flag is also a key in the run file and a RHEOSTAT_* variable.
Ctrl-C kills the tasks and completes the run directory; --resume runs what is left.
A second Ctrl-C exits at once.
Ctrl-\ detaches: the tasks run on, and --resume takes them up again.

Exit status: 0 every task finished, 1 a task or the run failed, 2 bad input, 130 interrupted.`,
		Example: `  rheostat run --workload tasks.csv --policy bin-packing
  rheostat run --master head:5050 --workload tasks.json --budget 900W
  rheostat run --master sim --workload runs/last-night --policy max-min`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := Settings(args, cmd.Flags())
			if err != nil {
				return err
			}
			if stop && settings.Resume == "" {
				return fault.Inputf("--stop clears up after a run that is named by --resume")
			}
			return execute(cmd, settings, stop)
		},
	}
	runfile.AddFlags(cmd.Flags())
	cmd.Flags().BoolVar(&stop, "stop", false, "with --resume: kill the run's tasks, give back all that it holds and complete its directory")
	return cmd
}

// Settings loads the run file in args, if there is one, under the flags. For a
// resume it loads the settings that the run stored instead.
func Settings(args []string, flags *pflag.FlagSet) (configs.Run, error) {
	given, err := Given(args, flags)
	if err != nil || given.Resume == "" {
		return given, err
	}
	meta, err := logs.Identity(given.Resume)
	if err != nil {
		return given, fault.Input(err)
	}
	return Stored(given, filepath.Join(given.Resume, "run.json"), meta.LatestSettings(), flags)
}

// Given loads the run file in args, if there is one, under the flags.
func Given(args []string, flags *pflag.FlagSet) (configs.Run, error) {
	file := ""
	if len(args) > 0 {
		file = args[0]
	}
	settings, err := runfile.Load(file, flags)
	if err != nil && file != "" {
		if _, notTasks := workload.Read(file, workload.Options{}); notTasks == nil {
			return settings, fault.Inputf("%s is a workload, not a run file; give it as --workload %[1]s", file)
		}
		if _, notExperiment := experiment.ReadPlan(file, flags); notExperiment == nil {
			return settings, fault.Inputf("%s is an experiment, not a run file; run it with 'rheostat experiment %[1]s'", file)
		}
	}
	return settings, fault.Input(err)
}

// Stored returns the settings that a file of given.Resume stored, under the flags.
func Stored(given configs.Run, file string, stored []byte, flags *pflag.FlagSet) (configs.Run, error) {
	settings, err := runfile.Reload(file, stored, flags)
	settings.Resume, settings.JSON = given.Resume, given.JSON
	// Secrets are never stored, so those of a run file given now still count.
	for stored, secret := range map[*string]string{
		&settings.Agents.Token: given.Agents.Token, &settings.Mesos.Secret: given.Mesos.Secret, &settings.Influx.Token: given.Influx.Token,
	} {
		if secret != "" {
			*stored = secret
		}
	}
	return settings, fault.Input(err)
}

func execute(cmd *cobra.Command, settings configs.Run, stop bool) error {
	if settings.DryRun {
		return dryRun(cmd, settings)
	}
	// A simulation keeps all its figures in memory. This takes a quarter off its peak.
	if platforms.TraitsOf(settings.Master).Simulated && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	if settings.Resume != "" {
		if meta, err := logs.Identity(settings.Resume); err == nil && meta.LongLived && !stop {
			return fault.Inputf("%s is a server's directory; carry it on with 'rheostat serve --resume', or 'rheostat govern --resume'", settings.Resume)
		}
	}
	run, err := Attend(cmd, engine.Options{Stop: stop}, func(ctx context.Context, options engine.Options) (*logs.Run, error) {
		return engine.Run(ctx, settings, options)
	})
	if run == nil {
		return err
	}
	if errors.Is(err, engine.ErrDetached) {
		return fmt.Errorf("%w\nThe tasks run on; take them up with 'rheostat run --resume %s', or add --stop to end them", err, run.Dir)
	}
	err = errors.Join(err, printSummary(cmd.OutOrStdout(), run, settings.JSON))
	switch total := run.Summary.Tasks(); {
	case stop || run.Summary.Finished == total:
	case errors.Is(err, fault.ErrInterrupted) && !run.Summary.Simulated:
		return fmt.Errorf("%w\nTo run what is left: rheostat run --resume %s", err, run.Dir)
	case err == nil:
		return fmt.Errorf("%d of %d tasks did not finish; %s says why", total-run.Summary.Finished, total, filepath.Join(run.Dir, "tasks.csv"))
	}
	return err
}

func printSummary(w io.Writer, run *logs.Run, asJSON bool) error {
	if !asJSON {
		return report.WriteSummary(w, run)
	}
	return terminal.PrintJSON(w, run.Summary)
}
