package scheduler

import (
	"cmp"

	"github.com/rheostat-sched/rheostat/internal/plumbing/minheap"
	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/scheduler/internal/queue"
	"github.com/rheostat-sched/rheostat/scheduler/internal/queue/kdtree"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// row is what all instances of one submitted row share.
type row struct {
	spec  *workload.Task
	first TaskID
	// need is all that an instance takes of each of its nodes but watts.
	need Resources
	// place numbers rows in the order in which they arrived.
	place uint64
	model *estimate.Row
	// heldUntil is the end of its hold, as last journalled.
	heldUntil units.Seconds
}

func newRow(spec *workload.Task, first TaskID) *row {
	need := Resources{CPU: units.ToMilli(spec.CPU), RAM: units.ToMilli(spec.RAM), GPUs: units.ToMilli(spec.GPUs)}
	return &row{spec: spec, first: first, need: need}
}

func (r *row) constraint() queue.Constraint {
	return queue.Constraint{Host: r.spec.Host, Class: r.spec.Class}
}

// length is how long an instance is taken to run when that matters to others: its run
// time, or else its time limit, or else for ever.
func (r *row) length(f *estimate.Figure) units.Seconds {
	return cmp.Or(units.Seconds(f.RunTime), r.spec.Timeout, units.Never)
}

func (r *row) demand(f *estimate.Figure) power.Demand {
	return power.Demand{Figure: f, Name: r.model.Name, Priority: r.spec.Priority, Length: r.length(f)}
}

// Task is waiting work, as policies see it: one or more instances that are alike, each
// on Spec().Width() nodes at once.
type Task struct {
	*row
	past
	// The instances have the ids from next up to, and not including, end.
	next, end TaskID

	// figures has an entry for each kind of node.
	figures  []estimate.Figure
	rank     kdtree.Rank
	entry    queue.Entry[*Task]
	follower estimate.Follower[*Task]
	// wide is its place among the jobs on several nodes, if it is one.
	wide *minheap.Entry[*Task]
	// misfit is set while the nodes could never hold it.
	misfit bool
}

// Spec returns the task as it was submitted. The caller does not change it.
func (t *Task) Spec() *workload.Task { return t.spec }

// ID returns the id of the instance that is next to launch.
func (t *Task) ID() TaskID { return t.next }

// Left returns the number of instances that are waiting.
func (t *Task) Left() int { return t.tasks() / t.spec.Width() }

func (t *Task) tasks() int { return int(t.end - t.next) }

func (t *Task) waits() bool { return t != nil && t.entry.Line() != nil }

// Weight returns the watts that [Lightest] and [Heaviest] go by: the declared
// ones whatever the class, or else those expected on an average kind of node.
func (t *Task) Weight() units.Watts { return units.Watts(t.rank.Weight) }

// Before reports whether t comes before u in an order.
func (t *Task) Before(u *Task, o Order) bool { return t.rank.Before(&u.rank, kdtree.Order(o)) }

// Needs returns what an instance would be admitted with on a node of a kind.
func (t *Task) Needs(k *NodeKind) Resources {
	need := t.need
	need.Watts = t.figure(k).Charge
	return need
}

// Watts returns what an instance is expected to draw above idle on a node of a kind.
func (t *Task) Watts(k *NodeKind) units.Watts { return units.Watts(t.figure(k).Watts) }

// RunTime returns how long an instance is expected to take on a kind of node, by
// its estimate or by what has been learned. It is 0 if neither says.
func (t *Task) RunTime(k *NodeKind) units.Seconds { return units.Seconds(t.figure(k).RunTime) }

// figure returns an empty one for a kind that the task knows nothing of.
func (t *Task) figure(k *NodeKind) *estimate.Figure {
	if k == nil || k.index >= len(t.figures) {
		return &estimate.Figure{}
	}
	return &t.figures[k.index]
}

// charge returns what an instance takes of a node.
func (t *Task) charge(n *Node) Resources {
	need, f := t.need, t.figure(n.kind)
	if need.Watts = f.Charge; f.Learned {
		if total := n.Total().Watts; total > 0 {
			need.Watts = min(need.Watts, total)
		}
	}
	return need
}

// work is the core-seconds of each of its tasks, or 0 if its length is unknown.
func (t *Task) work() float64 {
	if t.rank.Time == unknownTime {
		return 0
	}
	return float64(t.rank.Time) * t.spec.CPU
}
