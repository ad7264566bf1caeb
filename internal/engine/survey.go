package engine

import (
	"context"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/engine/platforms"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

// ReadWorkload reads the settings' workload file as a run would, but keeps what
// only the simulator uses, so that the workload can be written back whole.
func ReadWorkload(settings configs.Run) (w workload.Workload, err error) {
	var cluster configs.Cluster
	simulated := platforms.TraitsOf(settings.Master).Simulated
	if simulated && settings.Cluster != "" {
		if cluster, err = configs.ReadCluster(settings.Cluster); err != nil {
			return w, fault.Input(err)
		}
	}
	options := traceOptions(simulated, cluster)
	options.KeepTruths = true
	w, err = workload.Read(settings.Workload, options)
	return w, fault.Input(err)
}

// MeasuredNodes returns the nodes whose power a run of these tasks could read now.
func MeasuredNodes(ctx context.Context, settings configs.Run, tasks []workload.Task) ([]scheduler.NodeInfo, error) {
	settings.DryRun = true
	s, err := newSession(settings, Options{Workload: &workload.Workload{}, gpus: needsGPUs(tasks)})
	if err != nil {
		return nil, err
	}
	defer s.release()
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	var nodes []scheduler.NodeInfo
	for _, n := range s.core.Nodes() {
		if n.Meter().Source != "" {
			nodes = append(nodes, n.Info())
		}
	}
	return nodes, nil
}

// Diagnose tells findings of the settings' cluster, and returns its nodes. It is for
// a kind that has a Diagnose.
func Diagnose(ctx context.Context, kind platform.Kind, settings configs.Run, findings platform.Findings) ([]scheduler.NodeInfo, error) {
	nodes, err := settings.NodeSelector()
	if err != nil {
		return nil, fault.Input(err)
	}
	w, _ := ReadWorkload(settings) // a dry run reports a bad one
	return kind.Diagnose(ctx, platform.Run{Settings: settings, Nodes: nodes, GPUs: needsGPUs(w.Tasks), Scenario: platform.Scenario{Workload: w}}, findings)
}
