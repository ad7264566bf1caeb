package platforms

import (
	"context"
	"slices"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/sim"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Sim is the simulator.
var Sim = platform.Kind{
	Name:   "sim",
	Traits: platform.Traits{Simulated: true},
	Forms:  []string{"sim"},
	Open:   openSim,
}

type simulation struct {
	sim     *sim.Sim
	outlook platform.Outlook
	// posted collects events while handed is being read.
	posted, handed  []scheduler.Event
	running, halted bool
}

func openSim(run platform.Run) (platform.Platform, error) {
	in, settings := run.Scenario, run.Settings
	noteUnknownDraws(run)
	p, restart := &simulation{outlook: outlookOf(in.Cluster)}, run.Restart
	p.outlook.GPUNodesWithheld = !asksForGPUs(run)
	p.sim = sim.New(in.Cluster, sim.Options{
		Seed: settings.Seed, Variation: settings.Variation, Nodes: run.Nodes, Names: in.Names,
		Role: settings.Mesos.Role, GPUs: !p.outlook.GPUNodesWithheld,
		Lease: settings.Capper.Lease,
		Truth: truthsOf(in.Workload), OnPower: run.Power,
		OnRestart: func() {
			p.posted = slices.DeleteFunc(p.posted, func(e scheduler.Event) bool {
				_, repeated := e.(scheduler.Update)
				return !repeated
			})
			restart()
		},
	})
	return p, nil
}

// outlookOf lets a task that fits no node wait only while one may yet join or grow.
func outlookOf(c configs.Cluster) (o platform.Outlook) {
	for _, g := range c.Nodes {
		o.Patience = max(o.Patience, 2*g.Joins)
	}
	for _, f := range c.Faults {
		if f.Kind == configs.NodeResize || f.Kind == configs.NodeLeave {
			o.Patience = max(o.Patience, f.At+f.For+1)
		}
		o.Restarts = o.Restarts || f.Kind == configs.SchedulerCrash
	}
	o.NodesExpected = o.Patience > 0
	return o
}

// truthsOf finds a task's row by its id. The core numbers a run's instances from 1.
func truthsOf(w workload.Workload) func(scheduler.TaskID) *workload.Truth {
	firsts, next, truths := make([]scheduler.TaskID, len(w.Tasks)), scheduler.TaskID(1), w.Truths
	for i := range w.Tasks {
		firsts[i], next = next, next+scheduler.TaskID(w.Tasks[i].Tasks())
	}
	if int(next) == len(firsts)+1 { // a row for each task, as in a trace
		return func(id scheduler.TaskID) *workload.Truth { return &truths[id-1] }
	}
	return func(id scheduler.TaskID) *workload.Truth {
		after, _ := slices.BinarySearch(firsts, id+1)
		return &truths[after-1]
	}
}

// asksForGPUs reports whether a simulated run wants nodes that have GPUs, which Mesos
// keeps for the frameworks that ask. It tells the user if that leaves some unused.
func asksForGPUs(run platform.Run) bool {
	hasGPUs := func(g configs.NodeGroup) bool { return g.GPUs > 0 }
	hasNone := func(g configs.NodeGroup) bool { return g.GPUs == 0 }
	groups := run.Scenario.Cluster.Nodes
	if run.Settings.Mesos.GPUs || run.GPUs || !slices.ContainsFunc(groups, hasNone) {
		return true
	}
	if slices.ContainsFunc(groups, hasGPUs) {
		run.Notice("no task needs a GPU, so as on Mesos the nodes that have them are not offered, and only idle; --mesos-gpus uses them too")
	}
	return false
}

// noteUnknownDraws tells the user of tasks that will cost the simulation no energy.
func noteUnknownDraws(run platform.Run) {
	for i, t := range run.Scenario.Tasks {
		if t.Watts == 0 && len(t.ClassToWatts) == 0 && len(run.Scenario.Truths[i].Phases) == 0 && !run.Scenario.Truths[i].Busy {
			run.Notice("some tasks, such as " + t.Name + ", have neither watts nor draw, and so draw nothing above idle")
			return
		}
	}
}

func (p *simulation) Outlook() platform.Outlook { return p.outlook }
func (p *simulation) Now() units.Seconds        { return p.sim.Now() }
func (p *simulation) Notify()                   {}
func (p *simulation) Abort()                    {}

func (p *simulation) EnergyDue(scheduler.AttemptID, string) bool { return false }

func (p *simulation) Survey(context.Context) ([]scheduler.Event, error) {
	events := p.sim.Survey()
	if len(events) == 0 && !p.outlook.NodesExpected {
		return nil, fault.Inputf("the nodes setting picks none of the cluster's nodes")
	}
	return events, nil
}

func (p *simulation) Start(ctx context.Context, _ string, _ []scheduler.Launch) error {
	p.running = true
	return p.sim.Start(ctx, cluster.Run{Now: p.Now, Post: func(events ...scheduler.Event) { p.posted = append(p.posted, events...) }})
}

func (p *simulation) Wait(until units.Seconds) []scheduler.Event {
	if !p.running {
		return nil
	}
	p.halted = !p.sim.Advance(until)
	p.posted, p.handed = p.handed[:0], p.posted
	return p.handed
}

func (p *simulation) Activity() platform.Activity {
	switch {
	case p.halted:
		return platform.Halted
	case p.sim.Still():
		return platform.Idle
	}
	return platform.Active
}

func (p *simulation) Do(orders *scheduler.Orders) {
	p.sim.Do(orders)
	p.sim.Cap(orders.Caps)
}

func (p *simulation) Leave(ctx context.Context, detach, _ bool) error {
	if !p.running {
		return nil
	}
	p.running = false
	return p.sim.Close(ctx, detach)
}
