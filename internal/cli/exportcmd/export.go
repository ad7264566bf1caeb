// Package exportcmd is the command "rheostat export".
package exportcmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/study/elektron"
	"github.com/rheostat-sched/rheostat/internal/study/influx"
	"github.com/rheostat-sched/rheostat/internal/study/replay"
	"github.com/rheostat-sched/rheostat/logs"
)

// Command returns the command "rheostat export".
func Command() *cobra.Command {
	var to, out, prefix string
	settings := influxFlags()
	cmd := &cobra.Command{
		Use:   "export DIR --to influx|elektron|cluster",
		Short: "Send a run to InfluxDB, or write it as Elektron's logs or a cluster file",
		Long: `Send a run to InfluxDB, or write it as Elektron's logs or a cluster file.

--to influx sends the points that streaming would have, so sending twice changes
nothing. The address, bucket and organisation default to the run's own. A token
comes only from --influx-token-file or RHEOSTAT_INFLUX_TOKEN.

--to elektron writes the .pcplog, schedule trace, console log and switching logs
into a directory named as Elektron names them.

--to cluster writes the run's nodes as a cluster file for the simulator.`,
		Example: `  rheostat export runs/night --to influx --influx-url http://head:8086
  rheostat export runs/night --to elektron --out old-style
  rheostat export runs/night --to cluster --out nodes.yaml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch strings.ToLower(to) {
			case "influx", "influxdb":
				return toInflux(cmd, args[0], settings)
			case "elektron":
				return toElektron(cmd, args[0], cmp.Or(out, args[0]), prefix)
			case "cluster":
				return toCluster(cmd, args[0], out)
			}
			return fault.Inputf("say where the run goes, with --to influx, --to elektron or --to cluster")
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&to, "to", "", "influx, elektron or cluster")
	flags.StringVar(&out, "out", "", "where Elektron's log directory is made (default: in DIR), or the cluster file (default: standard output)")
	flags.StringVar(&prefix, "prefix", "", "prefix of Elektron's log directory and files (default: the policy)")
	flags.AddFlagSet(settings)
	flags.SetNormalizeFunc(settings.GetNormalizeFunc())
	return cmd
}

// influxFlags returns the flags of a run's influx settings.
func influxFlags() *pflag.FlagSet {
	all, flags := new(pflag.FlagSet), new(pflag.FlagSet)
	runfile.AddFlags(all)
	flags.SetNormalizeFunc(all.GetNormalizeFunc())
	all.VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, "influx") {
			flags.AddFlag(flag)
		}
	})
	return flags
}

func toInflux(cmd *cobra.Command, dir string, flags *pflag.FlagSet) error {
	client, err := clientFor(dir, flags)
	if err != nil {
		return fault.Input(err)
	}
	run, err := logs.Open(dir)
	if err != nil {
		return fault.Input(err)
	}
	warn := func(message string) { cmd.PrintErrln("warning:", message) }
	if warning := client.Warning(); warning != "" {
		warn(warning)
	}
	points, err := client.Export(cmd.Context(), run, warn)
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Sent run %s to %v: %d points\n", run.Meta.ID, client, points)
	} else if points > 0 {
		fmt.Fprintf(cmd.OutOrStdout(), "Sent part of run %s to %v: %d points\n", run.Meta.ID, client, points)
	}
	return err
}

func clientFor(dir string, flags *pflag.FlagSet) (*influx.Client, error) {
	meta, err := logs.ReadMeta(dir)
	if err != nil {
		return nil, err
	}
	// Run directories are passed around, so one never names a file to be sent as a token.
	var stored struct {
		Influx struct {
			URL    string `json:"url,omitempty"`
			Bucket string `json:"bucket,omitempty"`
			Org    string `json:"org,omitempty"`
		} `json:"influx"`
	}
	if len(meta.Settings) > 0 {
		if err := json.Unmarshal(meta.Settings, &stored); err != nil {
			return nil, fmt.Errorf("the settings in %s: %w", dir, err)
		}
	}
	text, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	settings, err := runfile.Reload(dir, text, flags)
	if err != nil {
		return nil, err
	}
	if settings.Influx.URL == "" {
		return nil, fmt.Errorf("%s was not streamed to a database; name one, as in --influx-url http://head:8086", dir)
	}
	client, err := influx.New(settings.Influx)
	// Nor does it decide where a token goes that happens to be in the environment.
	chosen := flags.Changed("influx-url") || flags.Changed("influx-token-file") || os.Getenv("RHEOSTAT_INFLUX_URL") != ""
	if err == nil && !chosen && client.SendsTokenAway() {
		return nil, fmt.Errorf("%s names the database %q; to send your token there, give that as --influx-url", dir, settings.Influx.URL)
	}
	return client, err
}

func toElektron(cmd *cobra.Command, dir, out, prefix string) error {
	run, err := logs.Open(dir)
	if err != nil {
		return fault.Input(err)
	}
	made, err := elektron.Export(run, out, cmp.Or(prefix, elektron.Prefix(run)))
	if made == "" {
		return fault.Input(err)
	} else if err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), made)
	return nil
}

func toCluster(cmd *cobra.Command, dir, out string) error {
	run, err := logs.Open(dir)
	if err != nil {
		return fault.Input(err)
	}
	text, err := replay.ClusterFile(run)
	if err != nil {
		return fault.Input(err)
	} else if out == "" {
		_, err = fmt.Fprint(cmd.OutOrStdout(), text)
		return err
	}
	file, err := os.OpenFile(out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fault.Inputf("%w; name a new file with --out", err)
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
