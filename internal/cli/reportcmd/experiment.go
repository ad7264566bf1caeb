package reportcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/study/experiment"
	"github.com/rheostat-sched/rheostat/schedulers"
)

// Checker makes the checks that come before a run, and launches nothing.
type Checker func(ctx context.Context, settings configs.Run) error

// Experiment returns the command "rheostat experiment", which makes its runs with
// run, or for --dry-run only checks each cell.
func Experiment(run experiment.Runner, check Checker) *cobra.Command {
	options := experiment.Options{Run: run}
	cmd := &cobra.Command{
		Use:   "experiment FILE",
		Short: "Run a matrix of settings with repeats, and compare the results",
		Long: `Run a matrix of settings with repeats, and compare the results.

The file is a run file with vary, repeats and baseline. Every flag of
'rheostat run' applies too. The same command again carries on where it stopped,
and keeps each run whose settings and inputs have not changed.`,
		Example: `  rheostat experiment configs/examples/experiment.yaml
  rheostat experiment --resume runs/experiment`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, dir, err := planOf(args, cmd.Flags())
			if err != nil {
				return fault.Input(err)
			} else if plan.Base.DryRun {
				return cmp.Or(dryRun(cmd.Context(), cmd.OutOrStdout(), plan, check), checkWindows(cmd.Context(), plan, check))
			} else if err := cmp.Or(checkThresholds(cmd.Context(), plan, check), checkWindows(cmd.Context(), plan, check)); err != nil {
				return err
			}
			options.Dir, options.Progress = dir, cmd.ErrOrStderr()
			ctx, stop := untilStopped(cmd.Context())
			defer stop()
			comparison, err := experiment.Run(ctx, plan, options)
			if comparison == nil {
				return err
			}
			comparison.Title = titleOf(plan)
			return errors.Join(show(cmd.OutOrStdout(), comparison, dir, plan.Base.JSON), err)
		},
	}
	addFlags(cmd.Flags(), &options)
	return cmd
}

// untilStopped ends a context on the signals that would otherwise end the program
// with caps in place. Only a second Ctrl-C or SIGTERM ends it at once.
func untilStopped(ctx context.Context) (context.Context, func()) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	patient := []os.Signal{syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) {
		patient = append(patient, syscall.SIGHUP)
	}
	ctx, stopPatient := signal.NotifyContext(ctx, patient...)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stopPatient
}

// addFlags adds a flag for every setting, and shows those that an experiment gives a meaning of its own.
func addFlags(flags *pflag.FlagSet, options *experiment.Options) {
	settings.AddFlags[experiment.File](flags)
	own := map[string]string{
		"out":     "directory of the experiment (default: runs/ and the file's name)",
		"resume":  "directory of an experiment to carry on; the file may then be left out",
		"json":    "print the comparison as JSON, and nothing else, on standard output",
		"dry-run": "list the cells and check each, without running any",
		"repeats": "", "warmup": "", "settle": "", "baseline": "", "seed": "", "window": "", "variation": "",
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		usage, shown := own[flag.Name]
		flag.Usage, flag.Hidden = cmp.Or(usage, flag.Usage), !shown
	})
	flags.UintVar(&options.Jobs, "jobs", 0, "simulations to run at once (default: one for each core)")
}

// planOf returns the experiment that the command line asks for, and its directory.
func planOf(args []string, flags *pflag.FlagSet) (plan experiment.Plan, dir string, err error) {
	if len(args) == 0 {
		return stored(flags)
	}
	if plan, err = experiment.ReadPlan(args[0], flags); err != nil {
		return plan, "", err
	}
	if dir = plan.Base.Resume; dir != "" && !experiment.In(dir) {
		return plan, "", fmt.Errorf("%s holds no experiment to carry on; start one there with --out", dir)
	}
	name := strings.TrimSuffix(filepath.Base(args[0]), filepath.Ext(args[0]))
	return plan, cmp.Or(dir, plan.Base.Out, filepath.Join("runs", name)), nil
}

// stored returns the experiment in the directory that --resume names.
func stored(flags *pflag.FlagSet) (plan experiment.Plan, dir string, err error) {
	if !flags.Changed("resume") {
		return plan, "", errors.New("name an experiment file, or an experiment's directory with --resume")
	}
	flags.Visit(func(flag *pflag.Flag) {
		if flag.Name != "resume" && flag.Name != "json" && flag.Name != "jobs" {
			err = fmt.Errorf("--%s would change the experiment; name its file as well", flag.Name)
		}
	})
	if err != nil {
		return plan, "", err
	}
	dir = flags.Lookup("resume").Value.String()
	plan, err = experiment.Load(dir)
	plan.Base.JSON = flags.Lookup("json").Value.String() == "true"
	return plan, dir, err
}

func titleOf(plan experiment.Plan) string {
	if len(plan.Keys) == 0 {
		return "Repeats of one run"
	}
	return strings.Join(plan.Keys, " × ")
}

// dryRun lists the cells as they pass their checks, and stops at the first that does not.
func dryRun(ctx context.Context, w io.Writer, plan experiment.Plan, check Checker) error {
	for i, baseline := range experiment.Baselines(plan) {
		cell := plan.Cells[i]
		if err := check(ctx, cell.Repeat(0)); err != nil {
			return fmt.Errorf("%s: %w", cell.Label, err)
		}
		if baseline == i {
			fmt.Fprintf(w, "%s (baseline)\n", cell.Label)
		} else {
			fmt.Fprintf(w, "%s (against %s)\n", cell.Label, plan.Cells[baseline].Label)
		}
	}
	_, err := fmt.Fprintf(w, "%d cells × %d repeats\n", len(plan.Cells), plan.Repeats)
	return err
}

// checkThresholds refuses an experiment in which a reactive capper could not act.
// Any other fault may pass, and is left to its cell.
func checkThresholds(ctx context.Context, plan experiment.Plan, check Checker) error {
	for _, cell := range plan.Cells {
		if capper, _, _ := schedulers.NewCapper(cell.Run.Capper.Name, schedulers.CapperOptions(cell.Run.Thresholds())); capper == nil || !capper.Reactive() {
			continue
		}
		if err := check(ctx, cell.Repeat(0)); errors.Is(err, schedulers.ErrThreshold) {
			return fmt.Errorf("%s: %w", cell.Label, err)
		}
	}
	return nil
}

// checkWindows refuses an experiment whose last repeat would be past the end of its trace.
func checkWindows(ctx context.Context, plan experiment.Plan, check Checker) error {
	for i, baseline := range experiment.Baselines(plan) {
		if cell := plan.Cells[i]; baseline == i && cell.Run.Window.Length > 0 {
			if err := check(ctx, cell.Repeat(plan.Repeats-1)); errors.Is(err, engine.ErrEmptyWindow) {
				return fault.Inputf("repeat %d: %w, or repeat less", plan.Repeats, err)
			}
		}
	}
	return nil
}
