package scheduler

import (
	"iter"

	"github.com/rheostat-sched/rheostat/units"
)

// Capper chooses the nodes' caps. Given the same views it must do the same.
type Capper interface {
	// Cap proposes caps. It is called whenever power, caps or budgets change, and before a launch.
	Cap(v PowerView)
	// Reactive reports whether the capper ignores budgets. The core then neither
	// admits by them nor delays a raise for them: they only score the run.
	Reactive() bool
}

// PriorityCapper is a capper that gives higher priorities their watts first. The core
// then admits no task whose node would need those.
type PriorityCapper interface {
	Capper
	SparesPriority()
}

// SavingCapper is a capper that caps nodes where no budget calls for it.
type SavingCapper interface {
	Capper
	SavesEnergy()
}

// PowerView is the cluster's power at one moment. Only the core implements it,
// so it may gain methods.
type PowerView interface {
	// Now returns the time on the run's clock.
	Now() units.Seconds
	// Nodes returns every node, and Power what is known of one.
	Nodes() []*Node
	Power(n *Node) Power
	// Response returns how the node's tasks answer to caps. It is valid until the next call.
	Response(n *Node) Response
	// Changed yields the nodes of which anything has changed since the last call, which
	// at the first is all. A capper that goes by it costs the same on any size of cluster.
	Changed() iter.Seq[*Node]
	// Limits returns the budgets in force. It is empty for a reactive capper. The caller
	// does not change or keep the slices.
	Limits() []Limit
	// Budget returns the limit in force on the whole cluster, or 0.
	Budget() units.Watts
	// Quiet reports whether no task is running or waiting.
	Quiet() bool

	// Cap proposes a cap on a node's total; 0 releases it. The core clamps it to
	// what the node takes. It ignores a raise until the cuts that pay for it are
	// confirmed, so propose it again on the next call.
	Cap(n *Node, watts units.Watts, reason string)
	// CapPercent caps each package at a share of its maximum; 100 releases it. It
	// is for reactive cappers.
	CapPercent(n *Node, percent float64, reason string)
	// Later asks to be called after a time, even if nothing changes.
	Later(after units.Seconds)

	sealed()
}

// Limit is a budget in force.
type Limit struct {
	// Name is empty for the budget of the whole cluster.
	Name  string
	Watts units.Watts
	// Size is the number of nodes under it.
	Size int
	// Nodes are those under it whose caps can be moved now. Fixed is what the rest
	// count for: those that cannot cap, are silent, or are failing to confirm, and
	// whatever any node is seen to draw above its cap.
	Nodes []*Node
	Fixed units.Watts
}

// Power is what is known of one node's power. Watts are totals, idle included.
type Power struct {
	Meter Meter
	// Watts is the last sample's mean. Silent is set if that is out of date.
	Watts  units.Watts
	Silent bool
	// Throttled is set if the cap held the node down in that sample, and Settled if
	// no task had come or gone and no cap had changed since it began.
	Throttled, Settled bool

	// Cap or Percent is the last cap ordered; both are 0 for none. It is in force
	// unless Pending or Failed is set.
	Cap             units.Watts
	Percent         float64
	Pending, Failed bool

	// Bound is set for a node under one of the [PowerView.Limits]. The rest is known only then.
	Bound bool

	// Limits names those that have it among their [Limit.Nodes].
	Limits iter.Seq[string]
	// Busy is set if the node has tasks, is about to, or draws more than idle. A
	// budget counts such a node at its cap, and any other at Floor.
	Busy bool
	// Floor is the lowest cap that a busy node may get, or what an empty one draws.
	Floor units.Watts
	// Wanted is the most that the node is expected to draw without a cap.
	Wanted units.Watts
	// Starting is set if it has a task that no sample has covered yet.
	Starting bool
	// Load is the share of its cores and GPUs that this run's tasks hold, weighted by
	// their watts, and Priority the highest of theirs.
	Load     float64
	Priority int
	// Gang is the first task of a job on several nodes, if that is all the node runs.
	// The job goes at the pace of its slowest node. Expected is what its part on this
	// node was expected to draw above idle, and Stranded the watts of a cap that it cannot
	// use, such as the lowest limits of idle GPUs.
	Gang               TaskID
	Expected, Stranded units.Watts
}
