// Package servecmd is the long-lived scheduler and its clients: serve, submit,
// status, kill and set.
package servecmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/cli/runcmd"
	"github.com/rheostat-sched/rheostat/internal/cli/terminal"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/engine/platforms"
	"github.com/rheostat-sched/rheostat/internal/engine/server"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/logs"
)

// Serve returns the serve command.
func Serve() *cobra.Command {
	var stop bool
	cmd := &cobra.Command{
		Use:   "serve [RUN.yaml]",
		Short: "Run the scheduler as a service that takes jobs",
		Long: `Run the scheduler until it is told to stop, taking jobs over an HTTP API.
Its clients are submit, status, kill and set. It has the settings of 'rheostat run'.

Started again with the same --out, or with --resume, it carries on.
SIGTERM and Ctrl-\ leave the tasks running for that next start.
Ctrl-C kills them and completes the run directory.`,
		Example: `  rheostat serve --out runs/service
  rheostat serve --master zk://head:2181/mesos --budget 12kW --out /var/lib/rheostat/service`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := load(cmd, args)
			if err != nil {
				return err
			}
			if stop && settings.Resume == "" {
				return fault.Inputf("--stop clears up after a server whose directory is named by --out or --resume")
			}
			return serve(cmd, settings, stop)
		},
	}
	configs.AddFlags(cmd.Flags())
	cmd.Flags().BoolVar(&stop, "stop", false, "kill the tasks that a server left running, give back all that it holds and complete its directory")
	return cmd
}

// load returns the settings, which are the stored ones if the server has run before.
func load(cmd *cobra.Command, args []string) (configs.Run, error) {
	settings, err := runcmd.Settings(args, cmd.Flags())
	if err != nil {
		return settings, err
	}
	if _, err := os.Stat(filepath.Join(settings.Out, "run.json")); err == nil && settings.Out != "" && settings.Resume == "" {
		given := settings
		given.Resume = given.Out
		if settings, err = runcmd.Stored(given, cmd.Flags()); err != nil {
			return settings, err
		}
		if len(args) > 0 && given.YAML() != settings.YAML() {
			warn(cmd, "%s differs from the settings that %s began with, and those stand; a flag or 'rheostat set' changes one", args[0], given.Out)
		}
	}
	if settings.Resume != "" {
		if meta, err := logs.ReadMeta(settings.Resume); err == nil && !meta.LongLived {
			return settings, fault.Inputf("%s is the directory of a run, not of a server; choose another with --out", settings.Resume)
		}
	}
	switch {
	case platforms.TraitsOf(settings.Master).Simulated:
		err = errors.New("the simulator cannot serve; name a real cluster with --master")
	case settings.DryRun:
		err = errors.New("a server has no dry run; 'rheostat doctor' checks its settings")
	case settings.FailFast:
		err = errors.New("fail_fast would let one job's failure end every other; leave it out of a server's settings")
	}
	return settings, fault.Input(err)
}

func serve(cmd *cobra.Command, settings configs.Run, stop bool) error {
	dir, service := settings.Resume, server.New(settings)
	options := engine.Options{Service: service, Stop: stop, Began: func(began string, _ func()) { dir = began }}
	run, err := runcmd.Attend(cmd, options, service.Run)
	if errors.Is(err, engine.ErrDetached) {
		warn(cmd, "the tasks run on; take them up with 'rheostat serve --resume %s', or add --stop to end them", dir)
		if err.Error() == engine.ErrDetached.Error() {
			return nil
		}
	}
	switch {
	case run == nil:
		return err
	case settings.JSON:
		return cmp.Or(err, terminal.PrintJSON(cmd.OutOrStdout(), run.Summary))
	}
	return errors.Join(err, report.WriteSummary(cmd.OutOrStdout(), run))
}

func warn(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), "rheostat:", terminal.Printable(fmt.Sprintf(format, args...)))
}
