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
	"strconv"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

//go:embed example.yaml
var example []byte

// inputs is what a run's files hold.
type inputs struct {
	workload.Workload
	// cluster is for the simulator, and names are its nodes' if it is a real run's.
	cluster configs.Cluster
	names   []scheduler.NodeInfo
}

func readInputs(settings configs.Run, options Options) (in inputs, err error) {
	simulated := settings.Master == onSim
	if simulated && settings.Cluster != "" {
		if in.cluster, err = configs.ReadCluster(settings.Cluster); err != nil {
			return in, err
		}
	}
	switch info, statErr := os.Stat(settings.Workload); {
	case options.Workload != nil:
		in.Workload = *options.Workload
		in.Tasks = slices.Clone(in.Tasks)
	case settings.Workload == "" && options.Service != nil:
	case settings.Workload == "" && settings.Master == onLocal:
		in.Workload, err = builtInExample(settings.Local.CPU)
	case settings.Workload == "":
		err = errors.New("there is no workload; name one with --workload or in the run file")
	case statErr == nil && info.IsDir():
		err = in.readRun(settings.Workload, simulated)
	default:
		in.Workload, err = workload.Read(settings.Workload, traceOptions(simulated, in.cluster))
	}
	if err == nil && simulated && len(in.cluster.Nodes) == 0 {
		err = errors.New("the simulator needs a cluster; name a cluster file with --cluster, or a finished run's directory with --workload")
	}
	return in, err
}

// traceOptions cuts a trace's jobs to the cluster's smallest node, so that they fit any.
func traceOptions(simulated bool, cluster configs.Cluster) workload.Options {
	options := workload.Options{Simulated: simulated}
	for _, g := range cluster.Nodes {
		if options.CoresPerNode == 0 || g.CPU < options.CoresPerNode {
			options.CoresPerNode, options.IdleWatts = g.CPU, g.IdleWatts
		}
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
func (in *inputs) readRun(dir string, simulated bool) error {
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
	rerun, err := run.Rerun()
	if in.Workload = rerun.Workload; err != nil || len(in.cluster.Nodes) > 0 {
		return err
	}
	in.cluster = configs.Cluster{AllocationInterval: 1, SampleInterval: 1, CapDelay: 0.1}
	if run.Meta.Master == onLocal {
		in.cluster.AllocationInterval, in.cluster.SampleInterval = 0.01, configs.Default().Local.Interval
	}
	for i, n := range rerun.Nodes {
		m := n.Meter
		g := configs.NodeGroup{
			Name: strconv.Itoa(i), Count: 1, Class: n.Class, Attributes: n.Attributes, Domains: m.Domains, Speed: n.Speed(),
			CPU: n.Total.CPU.Float(), RAM: units.MiB(n.Total.RAM.Float()), GPUs: n.Total.GPUs.Float(), IdleWatts: m.Idle, MaxWatts: m.Max,
			// Caps can be tried in the simulator even where the real node took none.
			CanCap: m.CanCap || m.Source != scheduler.SourceSim,
		}
		if m.CanCap && m.MinCap > m.Idle && m.MinCap <= m.Max {
			g.MinWatts = m.MinCap
		}
		if err := g.Complete(); err != nil {
			return fmt.Errorf("%s: node %s: %w", dir, n.Name, err)
		}
		in.cluster.Nodes, in.names = append(in.cluster.Nodes, g), append(in.names, n.NodeInfo)
	}
	return nil
}

func needsGPUs(tasks []workload.Task) bool {
	return slices.ContainsFunc(tasks, func(t workload.Task) bool { return t.GPUs > 0 })
}

// inputsHash identifies what is in the files that a run reads besides its workload.
// Profiles count only in a simulation, since real repeats may well share and update them.
func inputsHash(settings configs.Run) string {
	paths := []string{settings.Switching.File, settings.Budget.Limit}
	for _, group := range settings.Budget.Groups {
		paths = append(paths, group.Limit)
	}
	if settings.Master == onSim {
		paths = append(paths, settings.Cluster, settings.Profiles)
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
