package engine

import (
	"crypto/sha256"
	_ "embed" // the built-in example
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/study/replay"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

//go:embed example.yaml
var example []byte

func readInputs(settings configs.Run, traits platform.Traits, options Options) (in platform.Scenario, err error) {
	simulated := traits.Simulated
	if simulated && settings.Cluster != "" {
		if in.Cluster, err = configs.ReadCluster(settings.Cluster); err != nil {
			return in, err
		}
	}
	switch info, statErr := os.Stat(settings.Workload); {
	case options.Workload != nil:
		in.Workload = *options.Workload
		in.Tasks = slices.Clone(in.Tasks)
	case settings.Workload == "" && options.Service != nil:
	case settings.Workload == "" && traits.ThisMachine:
		in.Workload, err = builtInExample(settings.Local.CPU)
	case settings.Workload == "":
		err = errors.New("there is no workload; name one with --workload or in the run file")
	case statErr == nil && info.IsDir():
		err = readRun(&in, settings.Workload, simulated)
	default:
		in.Workload, err = workload.Read(settings.Workload, traceOptions(simulated, in.Cluster))
	}
	if err == nil && simulated && len(in.Cluster.Nodes) == 0 {
		err = errors.New("the simulator needs a cluster; name a cluster file with --cluster, or a finished run's directory with --workload")
	}
	if err == nil && simulated && options.Workload == nil {
		err = arrange(&in.Workload, settings)
	}
	return in, err
}

func traceOptions(simulated bool, cluster configs.Cluster) workload.Options {
	options := workload.Options{Simulated: simulated, Zone: time.Local}
	for _, g := range cluster.Nodes {
		options.Machines = append(options.Machines, workload.Machine{
			Count: g.Count, CPU: g.CPU, GPUs: g.GPUs, RAM: g.RAM, Idle: g.IdleWatts, Max: g.MaxWatts,
		})
	}
	return options
}

// builtInExample sizes the example to the cores on offer.
func builtInExample(cores float64) (workload.Workload, error) {
	w, err := workload.Parse("example.yaml", example, workload.Options{})
	if cores == 0 {
		cores = float64(runtime.NumCPU())
	}
	for i := range w.Tasks {
		w.Tasks[i].Inst *= max(int(cores), 1)
		w.Tasks[i].CPU = min(w.Tasks[i].CPU, cores)
	}
	w.Hash = workload.Hash(w.Tasks, nil)
	w.Notes = append(w.Notes, "no workload was given, so this is the built-in example: about ten seconds of real work")
	return w, err
}

// readRun takes a finished run's tasks and, unless there is a cluster file, its nodes.
func readRun(in *platform.Scenario, dir string, simulated bool) error {
	run, err := logs.Open(dir)
	if err != nil {
		return err
	}
	if !simulated {
		for _, s := range run.Submissions {
			if err := workload.Check(*s.Spec); err != nil {
				return fmt.Errorf("%s: task %s: %w", dir, s.Spec.Name, err)
			}
			in.Tasks = append(in.Tasks, *s.Spec)
		}
		in.Hash = workload.Hash(in.Tasks, nil)
		return nil
	}
	rerun, err := replay.Of(run)
	if in.Workload = rerun.Workload; err != nil || len(in.Cluster.Nodes) > 0 {
		return err
	}
	if in.Cluster, err = replay.Cluster(run); err != nil {
		return err
	}
	for i, n := range rerun.Nodes {
		// Caps can be tried in the simulator even where the real node took none.
		g := &in.Cluster.Nodes[i]
		g.CanCap, in.Names = g.CanCap || n.Meter.Source != scheduler.SourceSim, append(in.Names, n.NodeInfo)
		if err := g.Complete(); err != nil {
			return fmt.Errorf("%s: node %s: %w", dir, n.Name, err)
		}
	}
	return nil
}

func needsGPUs(tasks []workload.Task) bool {
	return slices.ContainsFunc(tasks, func(t workload.Task) bool { return t.GPUs > 0 })
}

// inputsHash identifies what is in the files that a run reads besides its workload.
// Profiles count only in a simulation, since real repeats may well share and update them.
func inputsHash(settings configs.Run, simulated bool) string {
	paths := []string{settings.Switching.File, settings.Budget.Limit}
	for _, group := range settings.Budget.Groups {
		paths = append(paths, group.Limit)
	}
	if simulated {
		paths = append(paths, settings.Cluster, settings.Profiles, settings.Grid.Carbon, settings.Grid.Price, settings.Grid.Forecast)
	}
	hash := sha256.New()
	for _, path := range paths {
		// A limit may be a figure, which the settings have, and a pipe can be read only once.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			content, _ := os.ReadFile(path) // Its reader reports any error.
			hash.Write(content)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}
