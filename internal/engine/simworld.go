package engine

import (
	"context"
	"slices"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/sim"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// simWorld is the simulator as a world.
type simWorld struct {
	*sim.Sim
	// posted collects events while handed is being read.
	posted, handed []scheduler.Event
	// frozen is set once nothing more will ever happen.
	frozen, left bool
	// gpus is set if nodes that have GPUs are offered.
	gpus bool
	// stuckAt is when to give up on tasks that wait while nothing goes on, or 0.
	stuckAt units.Seconds
}

func newSimWorld(s *session, in inputs, nodes func(scheduler.NodeInfo) bool) *simWorld {
	firsts, next := make([]scheduler.TaskID, len(in.Tasks)), scheduler.TaskID(1)
	for i := range in.Tasks {
		firsts[i], next = next, next+scheduler.TaskID(in.Tasks[i].Inst)
	}
	s.noteUnknownDraws(in)
	w, truths := &simWorld{gpus: s.asksForGPUs(in)}, in.Truths
	w.Sim = sim.New(in.cluster, sim.Options{
		Seed: s.settings.Seed, Nodes: nodes, Names: in.names,
		Role: s.settings.Mesos.Role, GPUs: w.gpus,
		Lease: s.settings.Capper.Lease, Hold: s.config.CapsHold,
		Truth: func(id scheduler.TaskID) *workload.Truth {
			if int(next) == len(firsts)+1 { // a row for each task, as in a trace
				return &truths[id-1]
			}
			after, _ := slices.BinarySearch(firsts, id+1)
			return &truths[after-1]
		},
		OnPower: func(row scheduler.Sample) { s.log.Sample(row) },
		OnRestart: func() {
			w.posted = slices.DeleteFunc(w.posted, func(e scheduler.Event) bool {
				_, repeated := e.(scheduler.Update)
				return !repeated
			})
			s.restart()
		},
	})

	// A task that fits no node waits only if one may yet join or grow.
	s.config.Patience = 0
	for _, g := range in.cluster.Nodes {
		s.config.Patience = max(s.config.Patience, 2*g.Joins)
	}
	for _, f := range in.cluster.Faults {
		if f.Kind == configs.NodeResize || f.Kind == configs.NodeLeave {
			s.config.Patience = max(s.config.Patience, f.At+f.For+1)
		}
		s.remembers = s.remembers || f.Kind == configs.SchedulerCrash
	}
	return w
}

// asksForGPUs reports whether a simulated run wants nodes that have GPUs, which Mesos
// keeps for the frameworks that ask. It tells the user if that leaves some unused.
func (s *session) asksForGPUs(in inputs) bool {
	hasGPUs := func(g configs.NodeGroup) bool { return g.GPUs > 0 }
	hasNone := func(g configs.NodeGroup) bool { return g.GPUs == 0 }
	if s.settings.Mesos.GPUs || needsGPUs(in.Tasks) || !slices.ContainsFunc(in.cluster.Nodes, hasNone) {
		return true
	}
	if slices.ContainsFunc(in.cluster.Nodes, hasGPUs) {
		s.options.Notice("no task needs a GPU, so as on Mesos the nodes that have them are not offered, and only idle; --mesos-gpus uses them too")
	}
	return false
}

// noteUnknownDraws tells the user of tasks that will cost the simulation no energy.
func (s *session) noteUnknownDraws(in inputs) {
	for i, t := range in.Tasks {
		if t.Watts == 0 && len(t.ClassToWatts) == 0 && len(in.Truths[i].Phases) == 0 {
			s.options.Notice("some tasks, such as " + t.Name + ", have neither watts nor draw, and so draw nothing above idle")
			return
		}
	}
}

func (w *simWorld) survey(context.Context) ([]scheduler.Event, error) { return w.Survey(), nil }

func (w *simWorld) start(ctx context.Context, _ string, _ []scheduler.Launch) error {
	return w.Start(ctx, cluster.Run{Now: w.Now, Post: func(events ...scheduler.Event) { w.posted = append(w.posted, events...) }})
}

func (w *simWorld) now() units.Seconds { return w.Now() }
func (w *simWorld) nudge()             {}
func (w *simWorld) abort()             {}

func (w *simWorld) wait(until units.Seconds) []scheduler.Event {
	if w.left {
		return nil
	}
	w.frozen = !w.Advance(until)
	w.posted, w.handed = w.handed[:0], w.posted
	return w.handed
}

func (w *simWorld) do(orders *scheduler.Orders) {
	w.Do(orders)
	w.Cap(orders.Caps)
}

func (w *simWorld) leave(ctx context.Context, detach, _ bool) error {
	w.left = true
	return w.Close(ctx, detach)
}
