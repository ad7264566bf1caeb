package platforms

import (
	"context"

	"github.com/rheostat-sched/rheostat/cluster/slurm"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// Slurm is the cluster that Slurm's commands on the PATH reach.
var Slurm = platform.Kind{
	Name:     "slurm",
	Traits:   slurmTraits,
	Forms:    []string{"slurm"},
	Check:    slurm.Check,
	Diagnose: diagnoseSlurm,
	Govern:   governSlurm,
	Open:     openSlurm,
}

var slurmTraits = platform.Traits{Inventory: true, AgentsOptional: true}

func openSlurm(run platform.Run) (platform.Platform, error) {
	p := newLive(run)
	p.settings.Agents.AllowUnmeasured = !slurmTraits.NeedsAgents(run.Settings)
	tasks, err := slurm.New(run.Settings.Slurm, run.Nodes, p.resumed.Nodes)
	if err != nil {
		return nil, fault.Input(err)
	}
	p.cluster, p.list = tasks, tasks.Probe
	return p, nil
}

func diagnoseSlurm(ctx context.Context, run platform.Run, c platform.Findings) ([]scheduler.NodeInfo, error) {
	tasks, err := slurm.New(run.Settings.Slurm, run.Nodes, nil)
	if err != nil {
		return nil, fault.Input(err)
	}
	return tasks.Diagnose(ctx, c)
}
