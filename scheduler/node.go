package scheduler

import (
	"iter"
	"math"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/scheduler/internal/supply"
	"github.com/rheostat-sched/rheostat/units"
)

// plenty stands for an amount that limits nothing.
const plenty = units.Milli(math.MaxInt64 / 4)

// Node is one machine of the run, as policies see it.
type Node struct {
	info  NodeInfo
	meter Meter
	// leastCap is the lowest MinCap that its meter has had.
	leastCap units.Watts
	pool     supply.Pool
	power    power.Node
	gate     nodeGate

	// parts are those that are staged or launched on it, and used what they hold.
	parts []*part
	used  Resources
	// occupied is the last [Occupied].
	occupied Resources
	// launching is what the launches of this decision take of its offers.
	launching Resources
	replying  bool
	// studied counts the parts whose samples are learned from.
	studied int

	// kind is nil while the node may not be used. slot is its place in the kind.
	kind *NodeKind
	slot int
	// stale is set while the kind's index has an old figure for it, and open if it has
	// some cpu available.
	stale, open bool
	// exhaustedIn is the backlog's era in which no task was found to fit it.
	exhaustedIn uint64
	// noFitIn is the epoch in which none was found to fit even its next offer.
	noFitIn  uint64
	forecast forecast
	sleep    nodeSleep
	// overdue is for when it is no longer awaited.
	overdue alarm.Alarm
}

// Info returns the node as its cluster describes it.
func (n *Node) Info() NodeInfo { return n.info }

// Meter returns what the node's power agent has said of it, if anything.
func (n *Node) Meter() Meter { return n.meter }

// Kind returns the group of nodes that are like this one.
func (n *Node) Kind() *NodeKind { return n.kind }

// Up reports whether the node is part of the cluster now.
func (n *Node) Up() bool { return !n.power.Down }

// awaited reports whether the node is down for a maintenance whose end has been announced.
func (n *Node) awaited(now units.Seconds) bool {
	w := n.pool.Window()
	return !n.Up() && n.kind != nil && w.Back != 0 && w.Until <= now && now < w.Back+offerPatience
}

// Total returns all that the node has for tasks. Its watts come from the cluster,
// or else from the power agent; they are 0 if neither knows any.
func (n *Node) Total() Resources {
	total := n.info.Total
	if total.Watts == 0 {
		total.Watts = units.ToMilli(n.meter.Watts)
	}
	return total
}

// Unused returns the total less what this run's tasks hold. Other frameworks may
// hold some of it.
func (n *Node) Unused() Resources { return n.Total().Minus(n.used) }

// Free returns what the node's offers have left for new tasks.
func (n *Node) Free() Resources { return n.withWatts(n.pool.Free()) }

// available is Free with what the node's next offer should bring.
func (n *Node) available() Resources { return n.withWatts(n.pool.Available()) }

// withWatts fills in the watts where the cluster's offers have none.
func (n *Node) withWatts(r Resources) Resources {
	if n.info.Total.Watts == 0 {
		r.Watts = n.spareWatts()
	}
	return r
}

// spareWatts are the watts not held by this run's tasks.
func (n *Node) spareWatts() units.Milli {
	if total := n.Total().Watts; total > 0 {
		return max(total-n.used.Watts, 0)
	}
	return plenty
}

// indexed is a free amount as indexes must see it. A learned figure is never more than
// the node has, so a node with all its watts free takes any.
func (n *Node) indexed(free Resources) Resources {
	if free.Watts >= n.Total().Watts {
		free.Watts = plenty
	}
	return free
}

// taken returns the part of what a task holds that comes from the cluster.
func (n *Node) taken(holds Resources) Resources {
	if n.info.Total.Watts == 0 {
		holds.Watts = 0
	}
	return holds
}

// span is the node's watts between idle and full load.
func (n *Node) span() units.Watts {
	if n.meter.Max > n.meter.Idle {
		return n.meter.Max - n.meter.Idle
	}
	return units.Watts(n.Total().Watts.Float())
}

// Tenant is one of this run's tasks on a node.
type Tenant struct {
	Holds Resources
	// Since is when it started, and Ends when it is expected to end, or
	// [units.Never] if that is unknown.
	Since, Ends units.Seconds
}

// Tenants returns this run's tasks on the node, those of this round included.
func (n *Node) Tenants() iter.Seq[Tenant] {
	return func(yield func(Tenant) bool) {
		for _, p := range n.parts {
			if !yield(Tenant{p.holds, p.since, p.ends()}) {
				return
			}
		}
	}
}
