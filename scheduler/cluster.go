package scheduler

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/scheduler/internal/supply"
)

// What follows passes on what the cluster says of nodes and offers.

func (c *Core) nodeUp(info NodeInfo) {
	n := c.roster.byName[info.Name]
	if n == nil {
		n = &Node{}
		n.pool.Node = len(c.roster.nodes)
		c.roster.byName[info.Name], c.roster.nodes = n, append(c.roster.nodes, n)
		c.ledger.Join(&n.power)
	} else if n.Up() && n.info.Total == info.Total && n.info.Host == info.Host && n.info.Address == info.Address &&
		n.info.Class == info.Class && reflect.DeepEqual(n.info.Sleep, info.Sleep) && maps.Equal(n.info.Attributes, info.Attributes) {
		return
	}
	if !n.power.Awake() {
		info.Sleep = n.info.Sleep // It has to be woken, whatever is now said of it.
	}
	returned := n.power.Down
	n.info = info
	c.out.record(Record{Kind: KindNode, Node: info.Name, Info: &info})
	c.backlog.queue.SetNode(n.pool.Node, info.Host, info.Class)
	c.describe(n, func(d *power.Description) { d.Down, d.Gone = false, false })
	if c.stock(n); returned {
		c.expect(n) // Its offers may still be filtered.
	}
	c.sleeper.idled(n)
}

func (c *Core) nodeDown(e NodeDown) {
	n := c.roster.byName[e.Node]
	// A cluster misses a node that we have switched off.
	if n == nil || !n.Up() && n.power.Gone == e.Gone || !n.power.Awake() {
		return
	}
	c.out.record(Record{Kind: KindNodeDown, Node: e.Node, Gone: e.Gone, Reason: e.Reason})
	c.void(n)
	c.describe(n, func(d *power.Description) { d.Down, d.Gone = true, e.Gone })
	if n.awaited(c.clock.Now()) {
		n.overdue.Ring = c.backlog.reconsiderAll
		c.clock.Set(&n.overdue, n.pool.Window().Back+offerPatience)
	}
	if e.Gone {
		c.silenced(Silent{e.Node, e.Reason})
	}
}

func (c *Core) metered(e Metered) {
	n := c.roster.byName[e.Node]
	if n == nil || n.power.Metered && n.meter.equal(e.Meter) {
		return
	}
	if was, is := n.meter.Scope(), e.Scope(); is != "" && is != was && (was != "" || n.meter.Source == SourceModel) {
		c.out.Warn("the watts of %s now cover %s, where they were for %s, so its figures before and after do not compare", e.Node, is, cmp.Or(was, "an estimate"))
		n.leastCap = 0
	}
	if n.meter = e.Meter; n.meter.MinCap > 0 {
		n.leastCap = min(cmp.Or(n.leastCap, n.meter.MinCap), n.meter.MinCap)
	}
	c.out.record(Record{Kind: KindMeter, Node: e.Node, Meter: &e.Meter})
	c.describe(n, func(d *power.Description) { d.Metered = true })
	c.sleeper.idled(n)
}

func (m Meter) equal(o Meter) bool {
	return m.Source == o.Source && m.Idle == o.Idle && m.Max == o.Max && m.Watts == o.Watts &&
		m.CanCap == o.CanCap && m.MinCap == o.MinCap && m.GPUWatts == o.GPUWatts && m.GPUFloor == o.GPUFloor && slices.Equal(m.Domains, o.Domains)
}

// forgetPeaks puts each node's lowest cap back to the least that it has been, if a task then
// fits. That cap covers the most that DRAM or fans have ever drawn, and a moment's rise
// must not cost a task that would otherwise never start.
func (c *Core) forgetPeaks(fits func() bool) bool {
	raised := slices.DeleteFunc(slices.Clone(c.roster.nodes), func(n *Node) bool { return n.meter.MinCap <= n.leastCap })
	for _, n := range raised {
		c.describe(n, func(d *power.Description) { d.MinCap = n.leastCap })
	}
	helps := len(raised) > 0 && fits()
	for _, n := range raised {
		if meter := n.meter; helps {
			meter.MinCap = n.leastCap
			c.metered(Metered{Node: n.info.Name, Meter: meter})
		} else {
			c.describe(n, func(*power.Description) {})
		}
	}
	return helps
}

// describe tells the accounts of a change to a node.
func (c *Core) describe(n *Node, change func(*power.Description)) {
	d, m := n.power.Description, &n.meter
	d.Name, d.Attributes = n.info.Name, n.info.Attributes
	d.Idle, d.Max, d.MinCap, d.Span, d.CanCap = m.Idle, m.Max, m.MinCap, n.span(), m.CanCap
	d.GPUFloor = m.GPUFloor
	change(&d)
	c.ledger.Describe(&n.power, d)
	c.roster.changed = true
	c.limitsChanged()
}

func (c *Core) connected() {
	c.supply.Connect()
	c.misfits.recheck = true
	for _, n := range c.roster.nodes {
		c.stock(n)
	}
	c.backlog.reconsiderAll() // Nodes that are asleep bring no offer to call for a round.
}

func (c *Core) disconnected(reason string) {
	if _, connected := c.supply.Connected(); connected {
		c.out.Warn("lost the cluster: %s", reason)
	}
	c.supply.Disconnect()
	for _, n := range c.roster.nodes {
		c.void(n)
	}
}

// stock gives a node that makes no offers what no task on it has taken: one of an
// inventory, or one that is switched off.
func (c *Core) stock(n *Node) {
	if !n.power.Awake() || c.cfg.Inventory && n.Up() {
		c.expect(n)
	}
}

// expect counts on all of a node that no task has taken.
func (c *Core) expect(n *Node) {
	if _, connected := c.supply.Connected(); !connected {
		return
	}
	free := n.info.Total.Minus(n.occupied)
	for _, p := range n.parts {
		if p.live() {
			free = free.Minus(p.take)
		}
	}
	c.supply.Stock(&n.pool, free)
	c.roster.touch(n)
}

func (c *Core) occupied(e Occupied) {
	n := c.roster.byName[e.Node]
	if n == nil || n.occupied == e.Resources {
		return
	}
	if !n.occupied.Holds(e.Resources) {
		c.work.unstageOn(n)
	}
	n.occupied = e.Resources
	c.stock(n)
}

func (c *Core) offered(offers Offers) {
	for i := range offers {
		o := &offers[i]
		n := c.roster.byName[o.Node]
		if n == nil {
			c.out.Replies = append(c.out.Replies, Reply{Node: o.Node, Offers: []OfferID{o.ID}})
			continue
		}
		c.supply.Add(&n.pool, supply.Offer{ID: uint64(o.ID), Resources: o.Resources}, supply.Window{Until: o.Until, Back: o.Back})
		c.backlog.timed = c.backlog.timed || o.Until != 0
		c.roster.touch(n)
	}
}

func (c *Core) rescinded(e Rescind) {
	if n := c.roster.byName[e.Node]; n != nil && c.supply.Rescind(&n.pool, uint64(e.ID)) {
		c.work.unstageOn(n)
		c.stock(n) // A node may be offered once more before it is drained.
		c.roster.touch(n)
	}
}

func (c *Core) void(n *Node) {
	c.work.unstageOn(n)
	c.supply.Void(&n.pool)
	c.roster.touch(n)
}
