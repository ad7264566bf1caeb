package engine

import (
	"context"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

// ReadWorkload reads the settings' workload file as a run would, but keeps what
// only the simulator uses, so that the workload can be written back whole.
func ReadWorkload(settings configs.Run) (w workload.Workload, err error) {
	var cluster configs.Cluster
	simulated := settings.Master == onSim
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
	settings.DryRun, settings.Mesos.GPUs = true, settings.Mesos.GPUs || needsGPUs(tasks)
	s, err := prepare(ctx, settings, Options{Workload: &workload.Workload{}})
	if err != nil {
		return nil, err
	}
	defer s.release()
	measured := map[string]bool{}
	for _, event := range s.surveyed {
		if e, ok := event.(scheduler.Metered); ok {
			measured[e.Node] = true
		}
	}
	var nodes []scheduler.NodeInfo
	for _, n := range s.core.Nodes() {
		if measured[n.Info().Name] {
			nodes = append(nodes, n.Info())
		}
	}
	return nodes, nil
}
