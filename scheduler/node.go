package scheduler

import (
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// plenty stands for an amount that limits nothing.
const plenty = units.Milli(math.MaxInt64 / 4)

// Node is one machine of the run, as policies see it.
type Node struct {
	info       NodeInfo
	meter      Meter
	metered    bool
	down, gone bool

	// kind is nil while the node may not be used. slot is its place in the kind.
	kind *NodeKind
	slot int
	// reindex is set while the kind's index has an old figure for the node.
	reindex bool
	// lines are the parts of the queue whose constraints the node meets.
	lines  []*line
	limits []*limit

	pool   pool
	answer answer
	// used is what attempts and staged were admitted with.
	used     Resources
	attempts []*attempt
	// staged are admitted, and launch as soon as the budget is ready for them.
	staged []*attempt
	// studied counts the attempts whose samples are learned from.
	studied int

	power nodePower
	cap   nodeCap
}

// Info returns the node as its cluster describes it.
func (n *Node) Info() NodeInfo { return n.info }

// Meter returns what the node's power agent has said of it, if anything.
func (n *Node) Meter() Meter { return n.meter }

// Kind returns the group of nodes that are like this one.
func (n *Node) Kind() *NodeKind { return n.kind }

// Up reports whether the node is part of the cluster now.
func (n *Node) Up() bool { return !n.down }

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
func (n *Node) Free() Resources {
	free := n.pool.left
	if n.info.Total.Watts == 0 {
		free.Watts = n.spareWatts()
	}
	return free
}

// spareWatts are the watts not held by this run's tasks.
func (n *Node) spareWatts() units.Milli {
	if total := n.Total().Watts; total > 0 {
		return max(total-n.used.Watts, 0)
	}
	return plenty
}

// reach is Free as indexes must see it. A learned figure is never more than the
// node has, so a node with all its watts free takes any.
func (n *Node) reach() Resources {
	free := n.Free()
	if free.Watts >= n.Total().Watts {
		free.Watts = plenty
	}
	return free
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
		for a := range n.all {
			tenant := Tenant{Holds: a.holds, Since: max(a.launchedAt, a.startedAt), Ends: a.ends}
			if length := a.expectedLength(); length > 0 {
				tenant.Ends = min(a.ends, tenant.Since+length)
			}
			if !yield(tenant) {
				return
			}
		}
	}
}

// all yields the launched attempts and then the staged ones.
func (n *Node) all(yield func(*attempt) bool) {
	for _, list := range [...][]*attempt{n.attempts, n.staged} {
		for _, a := range list {
			if !yield(a) {
				return
			}
		}
	}
}

// span is the node's watts between idle and full load.
func (n *Node) span() units.Watts {
	if n.meter.Max > n.meter.Idle {
		return n.meter.Max - n.meter.Idle
	}
	return units.Watts(n.Total().Watts.Float())
}

// roster is the run's nodes.
type roster struct {
	byName map[string]*Node
	nodes  []*Node
	kinds  []*NodeKind
	// changed is set when the kinds must be worked out again.
	changed bool
}

func (c *Core) nodeUp(info NodeInfo) {
	n := c.roster.byName[info.Name]
	if n == nil {
		// Room for a few tasks saves growing these on every node of a large cluster.
		n = &Node{attempts: make([]*attempt, 0, 8), staged: make([]*attempt, 0, 8)}
		n.power.silent = true
		c.roster.byName[info.Name] = n
		c.roster.nodes = append(c.roster.nodes, n)
	} else if !n.down && n.info.Total == info.Total && n.info.Host == info.Host &&
		n.info.Class == info.Class && maps.Equal(n.info.Attributes, info.Attributes) {
		return
	}
	if n.down {
		n.power.strayUntil, n.power.changedAt = c.now+strayTime, c.now
	}
	n.info, n.down, n.gone = info, false, false
	c.record(Record{Kind: KindNode, Node: info.Name, Info: &info})
	c.queue.enrol(n)
	c.nodeChanged()
}

func (c *Core) nodeDown(e NodeDown) {
	n := c.roster.byName[e.Node]
	if n == nil || n.down && n.gone == e.Gone {
		return
	}
	n.down, n.gone = true, e.Gone
	c.record(Record{Kind: KindNodeDown, Node: e.Node, Gone: e.Gone, Reason: e.Reason})
	c.dropOffers(n)
	if e.Gone {
		c.silenced(Silent{e.Node, e.Reason})
	}
	c.nodeChanged()
}

func (c *Core) metered(e Metered) {
	n := c.roster.byName[e.Node]
	if n == nil || n.metered && n.meter.equal(e.Meter) {
		return
	}
	// What the last sample put down to others may now count as idle.
	n.power.other = max(n.power.other-max(e.Idle-n.meter.Idle, 0), 0)
	n.meter, n.metered = e.Meter, true
	c.record(Record{Kind: KindMeter, Node: e.Node, Meter: &e.Meter})
	c.nodeChanged()
}

func (m Meter) equal(o Meter) bool {
	return m.Source == o.Source && m.Idle == o.Idle && m.Max == o.Max && m.Watts == o.Watts &&
		m.CanCap == o.CanCap && m.MinCap == o.MinCap && slices.Equal(m.Domains, o.Domains)
}

func (c *Core) nodeChanged() {
	c.roster.changed, c.misfits.recheck = true, true
	c.powerChanged()
	c.loosen(Resources{})
}
