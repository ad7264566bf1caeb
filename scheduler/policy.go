package scheduler

import (
	"iter"

	"github.com/rheostat-sched/rheostat/scheduler/internal/queue/kdtree"
	"github.com/rheostat-sched/rheostat/units"
)

// Policy chooses where tasks run. Given the same views it must do the same, or
// simulations stop being repeatable.
type Policy interface {
	// Place proposes launches for one round. A round is held when offers have come
	// or something that kept a task waiting has changed.
	Place(v View)
}

// Order is a way to line up waiting tasks. Each puts higher priorities first, and
// breaks ties by order of arrival.
type Order int

// The orders.
const (
	Oldest = Order(kdtree.Oldest)
	// Lightest and Heaviest go by [Task.Weight].
	Lightest = Order(kdtree.Lightest)
	Heaviest = Order(kdtree.Heaviest)
	// Longest goes by expected run time, unknown ones first, and then by size.
	Longest = Order(kdtree.Longest)
	// Smallest goes by expected area: the nodes that a task takes, times what its name
	// has lately needed of them.
	Smallest = Order(kdtree.Smallest)
)

// Query asks for a waiting task.
type Query struct {
	Order Order
	// Spare is what the task must leave free on the node.
	Spare Resources
	// Within, if set, asks for a task known to take no longer.
	Within units.Seconds
}

// View is the cluster and the queue during one round. It reflects each launch at
// once, and a nil task, node or kind fits nothing. Only the core implements it, so it
// may gain methods; to change how one behaves, embed it.
//
// A job on several nodes fits a node if one part does and the core can find nodes for
// the rest. Unless the policy makes reservations of its own, the oldest such job has
// one against the tasks that came after it, so that it cannot starve.
type View interface {
	// Now returns the time on the run's clock.
	Now() units.Seconds
	// Offers yields the nodes with offers that are worth a look: those that are
	// new, or all if tasks have arrived. It stops when nothing is waiting.
	Offers() iter.Seq[*Node]
	// Nodes returns every node, and Kinds the groups of nodes that are alike.
	Nodes() []*Node
	Kinds() []*NodeKind
	// Waiting yields every waiting task in order of arrival. Find is much faster.
	Waiting() iter.Seq[*Task]
	// Edits counts the changes to the queue that were not launches. A policy that
	// keeps what it found in Waiting need not look again until it moves.
	Edits() uint64
	// Backlog returns the core-seconds of the waiting tasks whose length is known.
	Backlog() float64
	// Surprise returns how wrong expected run times have lately been, as a mean
	// share from 0 to 1.
	Surprise() float64
	// Budgeted reports whether the core is keeping a budget.
	Budgeted() bool
	// Capping reports whether that or a capper may slow tasks.
	Capping() bool

	// Find returns the first task in the query's order that Launch would accept on
	// the node, or nil.
	Find(n *Node, q Query) *Task
	// First returns the first waiting task that some node could ever hold, or nil.
	First(o Order) *Task
	// FirstFor returns the first waiting task that could start on the node if
	// nothing else ran, or nil.
	FirstFor(n *Node, o Order) *Task
	// Offered returns the first node of a kind on which Launch would accept the
	// task, or nil. It sees all offers, not only the new ones.
	Offered(k *NodeKind, t *Task) *Node
	// Check returns why Launch would refuse the task on the node, or [Fits].
	Check(t *Task, n *Node) Cause
	// Squeeze returns how many times as long the task may take on the node, because
	// the budget of a group that it is in is tighter than the cluster's.
	Squeeze(t *Task, n *Node) float64
	// Launch starts one instance of a task on a node, and reports whether the core
	// accepted that.
	Launch(t *Task, n *Node) bool

	// Start is Launch on nodes that the core picks, and Backfill returns the first task
	// that it would accept, or nil.
	Start(t *Task) bool
	Backfill(o Order) *Task
	// Reserve books the nodes and the watts for one instance, at the earliest time that
	// estimates, budgets and this round's earlier reservations allow. Until the round
	// ends, nothing is accepted that would delay it.
	Reserve(t *Task)
	// Reserved returns the time of a task's last reservation, or [units.Never] if it has
	// none or that hangs on a task of unknown length.
	Reserved(t *Task) units.Seconds
	// Wide reports whether any job on several nodes has arrived in this run.
	Wide() bool

	// Later asks for a round over all offers after a time, even if nothing changes.
	Later(after units.Seconds)
	// Switched logs that another policy places the next window of instances.
	Switched(policy string, window int, reason string)

	sealed()
}
