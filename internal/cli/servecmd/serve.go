// Package servecmd is the long-lived scheduler and its clients: serve, submit,
// status, kill and set.
package servecmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/internal/cli/runcmd"
	"github.com/rheostat-sched/rheostat/internal/cli/terminal"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/engine/platforms"
	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/engine/server"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/study/report"
)

// Serve returns the serve command.
func Serve() *cobra.Command {
	return service(false, &cobra.Command{
		Use:   "serve [RUN.yaml]",
		Short: "Run the scheduler as a service that takes jobs",
		Long: `Run the scheduler until it is told to stop, taking jobs over an HTTP API.
Its clients are submit, status, kill and set. It has the settings of 'rheostat run'.

Started again with the same --out, or with --resume, it carries on.
SIGTERM and Ctrl-\ leave the tasks running for that next start.
Ctrl-C kills them and completes the run directory.`,
		Example: `  rheostat serve --out runs/service
  rheostat serve --master zk://head:2181/mesos --budget 12kW --out /var/lib/rheostat/service`,
	})
}

// service completes the command of a server, which either takes jobs or governs others'.
func service(governs bool, cmd *cobra.Command) *cobra.Command {
	var stop bool
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		service, err := load(cmd, args, stop, governs)
		if err != nil {
			return fault.Input(err)
		}
		if governs {
			service.Govern()
		}
		return serve(cmd, service, stop, governs)
	}
	runfile.AddFlags(cmd.Flags())
	cmd.Flags().BoolVar(&stop, "stop", false, "kill the tasks that a server left running, give back all that it holds and complete its directory")
	return cmd
}

// load returns a server whose settings are those of its last start, if it has had one,
// under what has been edited in the run file since, the variables and the flags.
func load(cmd *cobra.Command, args []string, stop, governs bool) (*server.Server, error) {
	settings, err := runcmd.Given(args, cmd.Flags())
	if err != nil {
		return nil, err
	}
	start := server.Start{Flags: []string{}}
	cmd.Flags().Visit(func(f *pflag.Flag) { start.Flags = append(start.Flags, f.Name) })
	if len(args) > 0 {
		file, err := runfile.Load(args[0], nil)
		if err != nil {
			file = settings // It is whole only with the flags.
		}
		if start.File, err = json.Marshal(file); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(filepath.Join(settings.Out, "run.json")); err == nil && settings.Resume == "" {
		settings.Resume = settings.Out
	}
	var last server.Start
	if settings.Resume != "" {
		if last, err = server.FirstStart(settings.Resume, governs); err != nil {
			return nil, err
		}
		dryRun := last.DryRun
		if governs && dryRun != settings.DryRun && !stop {
			return nil, fmt.Errorf("a dry run and a real one cannot share %s; choose another directory with --out", settings.Resume)
		}
		if last, err = last.Latest(); err != nil && !stop {
			return nil, err
		}
		stored, edited := last.Settings, []string(nil)
		if start.File == nil {
			start.File = last.File
		} else if stored, edited = last.Edited(start.File); len(edited) > 0 {
			warn(cmd, "%s has changed since the last start: %s", args[0], strings.Join(edited, ", "))
		}
		if settings, err = runcmd.Stored(settings, last.Path, stored, cmd.Flags()); err != nil {
			return nil, err
		}
		settings.DryRun = dryRun || settings.DryRun && !governs
	}
	switch {
	case governs && (settings.Workload != "" || settings.Budget.Kill):
		err = errors.New("a governor neither starts nor ends jobs; leave out workload and budget.kill")
	case stop && settings.Resume == "":
		err = errors.New("--stop clears up after a server whose directory is named by --out or --resume")
	case platforms.TraitsOf(settings.Master).Simulated:
		err = errors.New("the simulator cannot serve; name a real cluster with --master")
	case settings.DryRun && !governs:
		err = errors.New("a server has no dry run; 'rheostat doctor' checks its settings")
	case settings.FailFast:
		err = errors.New("fail_fast would let one job's failure end every other; leave it out of a server's settings")
	}
	return server.New(settings, start, last), err
}

func serve(cmd *cobra.Command, service *server.Server, stop, governs bool) error {
	var dir string
	options := engine.Options{Service: service, Stop: stop, Began: func(began string, _ func()) { dir = began }}
	run, err := runcmd.Attend(cmd, options, service.Run)
	if errors.Is(err, engine.ErrDetached) {
		if governs {
			warn(cmd, "any caps and closed nodes will lapse; take them up with 'rheostat govern --resume %s', or add --stop to lift them now", dir)
		} else {
			warn(cmd, "the tasks run on; take them up with 'rheostat serve --resume %s', or add --stop to end them", dir)
		}
		if err.Error() == engine.ErrDetached.Error() {
			return nil
		}
	}
	switch {
	case run == nil:
		return err
	case service.Settings.JSON:
		return cmp.Or(err, terminal.PrintJSON(cmd.OutOrStdout(), run.Summary))
	}
	return errors.Join(err, report.WriteSummary(cmd.OutOrStdout(), run))
}

func warn(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), "rheostat:", terminal.Printable(fmt.Sprintf(format, args...)))
}
