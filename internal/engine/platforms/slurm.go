package platforms

import (
	"context"

	"github.com/rheostat-sched/rheostat/cluster/slurm"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/engine/sleep"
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

var errOwnSwitches = fault.Inputf("sleep: Slurm switches its nodes with its SuspendProgram and ResumeProgram; leave out power_off, power_on and bmc")

func openSlurm(run platform.Run) (platform.Platform, error) {
	p := newLive(run)
	p.settings.Agents.AllowUnmeasured = !slurmTraits.NeedsAgents(run.Settings)
	tasks, err := slurm.New(run.Settings.Slurm, run.Nodes, p.resumed.Nodes)
	if err != nil {
		return nil, fault.Input(err)
	}
	run.Settings.Agents = p.settings.Agents
	if s := &run.Settings.Sleep; s.BMC != "" || len(s.PowerOff)+len(s.PowerOn) > 0 {
		return nil, errOwnSwitches
	}
	run.Settings.Sleep.PowerOff, run.Settings.Sleep.PowerOn = slurm.PowerOff, slurm.PowerOn
	if p.board, err = sleep.New(run, p.run, tasks); err != nil {
		return nil, fault.Input(err)
	} else if p.board != nil {
		p.run.Post = p.board.Post
	}
	p.cluster = tasks
	p.list = func(ctx context.Context) ([]scheduler.NodeInfo, error) {
		if p.board != nil {
			if err := slurm.CheckSleep(ctx); err != nil {
				return nil, err
			}
		}
		return tasks.Probe(ctx)
	}
	return p, nil
}

func diagnoseSlurm(ctx context.Context, run platform.Run, c platform.Findings) ([]scheduler.NodeInfo, error) {
	tasks, err := slurm.New(run.Settings.Slurm, run.Nodes, nil)
	if err != nil {
		return nil, fault.Input(err)
	}
	return tasks.Diagnose(ctx, c)
}
