package scheduler

import (
	"github.com/rheostat-sched/rheostat/scheduler/internal/learn"
	"github.com/rheostat-sched/rheostat/scheduler/internal/shapes"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// row is what all instances of one submitted row share.
type row struct {
	spec  *workload.Task
	first TaskID
	// need is all that an instance takes but watts.
	need Resources
	// place numbers rows in the order in which they arrived.
	place  uint64
	lesson *learn.Row
	family *family
	// drew is, by class, the most that an instance has drawn under a budget with a
	// node to itself. Unlike a share of a node's power, that is beyond doubt.
	drew map[string]units.Watts
	// overruns is the most times, after the first, that a budget has killed one instance.
	overruns int
}

func (r *row) noteAlone(class string, watts units.Watts) {
	if r.drew == nil {
		r.drew = map[string]units.Watts{}
	}
	r.drew[class] = max(r.drew[class], watts)
}

// past is what an instance has been through.
type past struct{ tries, failures int }

// Task is waiting work, as policies see it: one or more instances that are alike.
type Task struct {
	*row
	past
	// The instances are the ids from next up to, and not including, end.
	next, end TaskID

	// figures has an entry for each kind of node.
	figures []figure
	rank    shapes.Rank
	line    *line
	item    shapes.Item[*Task]
	// older and newer link the queue in order of arrival. sibling is the task's
	// position in its family's list, or -1.
	older, newer *Task
	sibling      int
	// misfit is set while no node could ever hold the task.
	misfit bool
}

// Spec returns the task as it was submitted. The caller does not change it.
func (t *Task) Spec() *workload.Task { return t.spec }

// ID returns the id of the instance that is next to launch.
func (t *Task) ID() TaskID { return t.next }

// Left returns the number of instances that are waiting.
func (t *Task) Left() int { return int(t.end - t.next) }

// Weight returns the watts that [Lightest] and [Heaviest] go by: the declared
// ones whatever the class, or else those expected on an average kind of node.
func (t *Task) Weight() units.Watts { return units.Watts(t.rank.Weight) }

// Before reports whether t comes before u in an order.
func (t *Task) Before(u *Task, o Order) bool { return t.rank.Before(&u.rank, shapes.Order(o)) }

// Needs returns what an instance would be admitted with on a kind of node.
func (t *Task) Needs(k *NodeKind) Resources {
	need := t.need
	need.Watts = t.figures[k.index].charge
	return need
}

// Watts returns what an instance is expected to draw above idle on a kind of node.
func (t *Task) Watts(k *NodeKind) units.Watts { return units.Watts(t.figures[k.index].watts) }

// RunTime returns how long an instance is expected to take on a kind of node, by
// its estimate or by what has been learned. It is 0 if neither says.
func (t *Task) RunTime(k *NodeKind) units.Seconds { return units.Seconds(t.figures[k.index].runTime) }

// Speed returns how fast the kind's nodes are, by their "speed" attribute.
func (k *NodeKind) Speed() float64 { return k.key.speed }

func popLast[T any](list *[]*T) *T {
	end := len(*list) - 1
	last := (*list)[end]
	(*list)[end], *list = nil, (*list)[:end]
	return last
}
