package reportcmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/cli/terminal"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/study/replay"
	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/logs"
)

type reproduction struct {
	cluster, workload, out string
	json                   bool
}

// Reproduce returns the command "rheostat reproduce".
func Reproduce() *cobra.Command {
	var r reproduction
	cmd := &cobra.Command{
		Use:   "reproduce DIR",
		Short: "Simulate a finished run, and say how close the simulation comes",
		Long: `Simulate a finished run with its own policy, capper and budget, and say how close
the simulation comes. A what-if is no more accurate than this.

By default the nodes and the tasks' durations and watts are the run's own, which
tests the simulator alone. To test the files that your what-ifs use, name them.`,
		Example: `  rheostat reproduce runs/last-night
  rheostat reproduce runs/last-night --cluster nodes.yaml --workload profiled.yaml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return r.execute(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&r.cluster, "cluster", "", "cluster file to simulate (default: as 'export --to cluster' writes it)")
	flags.StringVar(&r.workload, "workload", "", "workload to simulate (default: the run's tasks, as they ran)")
	flags.StringVar(&r.out, "out", "", "run directory in which to keep the simulation")
	flags.BoolVar(&r.json, "json", false, "print the figures as JSON, and nothing else, on standard output")
	return cmd
}

func (r reproduction) execute(cmd *cobra.Command, dir string) error {
	run, err := logs.Open(dir)
	if err != nil {
		return fault.Input(err)
	}
	ctx, stop := untilStopped(cmd.Context())
	defer stop()
	simulation, err := r.simulate(ctx, run, func(note string) { cmd.PrintErrln("note:", terminal.Printable(note)) })
	if err != nil {
		return err
	}
	fidelity := report.FidelityOf(run, simulation)
	if r.json {
		return terminal.PrintJSON(cmd.OutOrStdout(), fidelity)
	}
	if err := fidelity.WriteText(cmd.OutOrStdout()); err != nil || r.workload != "" {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "\nThe tasks' durations and watts are this run's own, so expect larger errors for other work.")
	return err
}

func (r reproduction) simulate(ctx context.Context, run *logs.Run, notice func(string)) (*logs.Run, error) {
	settings, err := simulatedSettings(run)
	if err != nil {
		return nil, fault.Input(err)
	}
	scratch, err := os.MkdirTemp("", "rheostat-reproduce-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	settings.Workload, settings.Cluster = cmp.Or(r.workload, run.Dir), cmp.Or(r.cluster, filepath.Join(scratch, "cluster.yaml"))
	settings.Out = cmp.Or(r.out, filepath.Join(scratch, "run"))
	if r.cluster == "" {
		file, err := replay.ClusterFile(run)
		if err != nil {
			return nil, fault.Input(err)
		} else if err := os.WriteFile(settings.Cluster, []byte(file), 0o600); err != nil {
			return nil, err
		}
	}
	return engine.Run(ctx, settings, engine.Options{Notice: notice})
}

// simulatedSettings returns a run's settings less those that reach its cluster, write to its
// files or vary its tasks. They may name secrets and nodes that are not to be had here.
func simulatedSettings(run *logs.Run) (configs.Run, error) {
	var stored map[string]json.RawMessage
	var mesos struct{ GPUs bool }
	if json.Unmarshal(run.Meta.LatestSettings(), &stored) != nil || stored == nil {
		return configs.Run{}, fmt.Errorf("%s recorded no settings to simulate it with; name a run that Rheostat made", run.Dir)
	}
	_ = json.Unmarshal(stored["mesos"], &mesos) // Without it, the default holds.
	for _, key := range []string{"agents", "pcp", "local", "mesos", "influx", "serve", "profiles", "nodes", "variation", "window"} {
		delete(stored, key)
	}
	stored["master"] = json.RawMessage(`"sim"`)
	text, _ := json.Marshal(stored) // It was just read.
	settings, err := runfile.Reload(filepath.Join(run.Dir, "run.json"), text, nil)
	settings.Master, settings.Resume, settings.Profiles, settings.Influx = "sim", "", "", configs.Influx{}
	settings.Capper.Name, settings.Mesos.GPUs = run.Meta.Capper, mesos.GPUs || !run.Meta.Simulated()
	if !run.Meta.Simulated() {
		settings.Grid.Start = run.Meta.Start.Format(time.RFC3339)
	}
	return settings, err
}
