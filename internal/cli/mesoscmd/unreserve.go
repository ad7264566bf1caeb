// Package mesoscmd is the command that tidies a Mesos cluster after a run.
package mesoscmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/cluster/mesos"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platforms"
	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/logs"
)

// Unreserve returns the command "rheostat unreserve".
func Unreserve() *cobra.Command {
	var kill bool
	cmd := &cobra.Command{
		Use:   "unreserve [RUN_DIR | RUN_ID]",
		Short: "Clear the Mesos reservations of an abandoned run",
		Long: `Clear the Mesos reservations of a run that was abandoned, and no others.

A run directory supplies the master and the other settings; with a run's id, give
them as flags. With neither, list what every run has reserved.`,
		Example: `  rheostat unreserve runs/last-night
  rheostat unreserve --master head:5050`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, driver, err := resolve(args, cmd.Flags())
			switch {
			case err != nil:
				return fault.Input(err)
			case run == "" && kill:
				return fault.Inputf("--kill needs a run; name its directory or id")
			case run == "":
				return list(cmd, driver)
			}
			cleared, err := driver.Unreserve(cmd.Context(), run, kill)
			if err != nil {
				return err
			}
			if kill {
				fmt.Fprintln(cmd.ErrOrStderr(), "rheostat: any cap that the run has on hold stays; 'rheostat run --resume DIR --stop' lifts those too")
			}
			return show(cmd.OutOrStdout(), cleared, "Unreserved:", "Run "+run+" has no reservations.")
		},
	}
	cmd.Flags().BoolVar(&kill, "kill", false, "first end the run's tasks, if it has left any running")
	addConnectionFlags(cmd.Flags())
	return cmd
}

// addConnectionFlags adds those of a run's flags that say how to reach the master.
func addConnectionFlags(flags *pflag.FlagSet) {
	all := pflag.NewFlagSet("run", pflag.ContinueOnError)
	runfile.AddFlags(all)
	for _, name := range []string{"master", "mesos-principal", "mesos-secret-file", "mesos-tls", "mesos-ca-file"} {
		flags.AddFlag(all.Lookup(name))
	}
	master := flags.Lookup("master")
	master.Usage, master.DefValue = "HOST:PORT[,...] or zk://HOST:PORT/PATH", ""
}

// resolve returns the id of the run that args name, or "" for none, and a
// driver for its cluster.
func resolve(args []string, flags *pflag.FlagSet) (string, *mesos.Driver, error) {
	run, settings, err := settingsOf(strings.Join(args, ""), flags)
	if err != nil {
		return "", nil, err
	}
	if !platforms.Mesos.Accepts(settings.Master) {
		return "", nil, errors.New("only Mesos has reservations; give --master, or the directory of a run on Mesos")
	}
	driver, err := mesos.New(settings.Master, settings.Mesos, mesos.Options{})
	return run, driver, err
}

func settingsOf(run string, flags *pflag.FlagSet) (string, configs.Run, error) {
	if _, err := os.Stat(run); err != nil && !strings.ContainsRune(run, filepath.Separator) {
		settings, err := runfile.Load("", flags)
		return run, settings, err
	}
	meta, err := logs.Identity(run)
	if err != nil {
		return "", configs.Run{}, err
	}
	settings, err := runfile.Reload(filepath.Join(run, "run.json"), meta.LatestSettings(), flags)
	return meta.ID, settings, err
}

func list(cmd *cobra.Command, driver *mesos.Driver) error {
	survey, err := driver.Probe(cmd.Context())
	if err != nil {
		return err
	}
	return show(cmd.OutOrStdout(), survey.Reservations, "Reserved (name a run to clear its reservations):", "No run has reservations.")
}

func show(out io.Writer, reservations []mesos.Reservation, heading, none string) error {
	if len(reservations) == 0 {
		_, err := fmt.Fprintln(out, none)
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\nRUN\tHOST\tCPU\tRAM (MiB)\tGPUS\tWATTS\n", heading)
	for _, r := range reservations {
		fmt.Fprintf(table, "%s\t%s\t%v\t%v\t%v\t%v\n", r.Run, r.Host, r.CPU, r.RAM, r.GPUs, r.Watts)
	}
	return table.Flush()
}
