package scheduler

import (
	"cmp"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// cost is how much a new task raises the floor of a node's budgets.
func (c *Core) cost(n *Node, reserve units.Watts) units.Watts {
	if c.steers(n) {
		return max(c.capFloor(n, n.power.wanted+reserve)-n.power.floor, 0)
	}
	return reserve
}

// reserveFor is what a budget sets aside for a task on a node. With nothing else
// running the margin is waived, so that a tight budget still makes progress.
func (c *Core) reserveFor(l *limit, f *figure, n *Node) units.Watts {
	if l.tenants == 0 {
		return c.leastReserve(f, n)
	}
	return units.Watts(f.reserve)
}

// leastReserve is nothing for a mere guess, if a cap will hold the task while it is measured.
func (c *Core) leastReserve(f *figure, n *Node) units.Watts {
	if f.unproven && c.steers(n) {
		return 0
	}
	return units.Watts(f.least)
}

// leastCost is what a task takes of a budget above idle when nothing else runs.
func (c *Core) leastCost(f *figure, n *Node) units.Watts {
	least := c.leastReserve(f, n)
	if c.steers(n) {
		return c.capFloor(n, least) - n.meter.Idle
	}
	return least
}

// affords is the part of the admission check for a node under a budget.
func (c *Core) affords(t *Task, f *figure, n *Node) Cause {
	cause := Fits
	for _, l := range n.limits {
		if c.cost(n, c.reserveFor(l, f, n)) > l.roomUntil(c.now+units.Seconds(f.runTime))-l.favoured(t)+epsilon {
			return OverBudget
		}
		if due := t.family.launchedAt + staggerTime; c.now < due && f.phased && !c.steers(n) && l.room() < tight*(l.allowed()-l.idle) {
			c.offers.retryAt, cause = min(c.offers.retryAt, due), Staggered
		}
	}
	return cause
}

// barred reports whether a budget would refuse a task that had the cluster to itself.
func (c *Core) barred(t *Task, n *Node) bool {
	if !c.governed(n) || n.kind == nil {
		return false
	}
	f := &t.figures[n.kind.index]
	least := c.leastCost(f, n)
	return slices.ContainsFunc(n.limits, func(l *limit) bool {
		return least > l.lowestUntil(c.now+units.Seconds(f.runTime)).Watts-l.idle+epsilon
	})
}

// mostReserve bounds the reserve of any task that affords would pass, so that
// the index can skip the others. It is negative if none would.
func (c *Core) mostReserve(n *Node) units.Watts {
	most := units.Watts(math.MaxFloat32)
	for _, l := range n.limits {
		room := l.room() + 2*epsilon
		switch {
		case c.cost(n, 0) > room:
			return -1
		case l.tenants == 0 || c.cost(n, n.span()) <= room:
		case c.steers(n):
			most = min(most, (room+n.power.floor-n.meter.Idle)/c.leastShare()-n.power.wanted)
		default:
			most = min(most, room)
		}
	}
	return most
}

// commit enters a newly admitted attempt in its node's accounts.
func (c *Core) commit(a *attempt) {
	n := a.node
	if !c.governed(n) {
		return
	}
	reserve := units.Watts(a.figure.reserve)
	for _, l := range n.limits {
		reserve = min(reserve, c.reserveFor(l, &a.figure, n))
	}
	if reserve < units.Watts(a.figure.reserve) && c.cost(n, units.Watts(a.figure.reserve)) > n.leastRoom() {
		if !c.steers(n) {
			// What margin there is goes to it, so that it runs alone until it is measured.
			reserve = max(reserve, 0.999*n.leastRoom())
		}
		a.figure.reserve = float32(reserve)
	}
	reserve = units.Watts(a.figure.reserve)
	cost := c.cost(n, reserve)
	n.power.floor, n.power.wanted = n.power.floor+cost, n.power.wanted+reserve
	for _, l := range n.limits {
		l.floor, l.wanted, l.tenants = l.floor+cost, l.wanted+units.Watts(a.figure.top), l.tenants+1
		if l.admitted = true; c.spares() && c.steers(n) {
			l.favour(a.spec.Priority, units.Watts(a.figure.top)-cost)
		}
	}
	c.powerChanged()
}

func (n *Node) leastRoom() units.Watts {
	return slices.MinFunc(n.limits, func(a, b *limit) int { return cmp.Compare(a.room(), b.room()) }).room()
}

// expose reports whether a node's staged tasks may start now, and if so counts
// them as started. Where caps keep the budget, the node's must be confirmed first.
func (c *Core) expose(n *Node) bool {
	if !n.bound() {
		return true
	}
	if !c.steers(n) {
		return n.raiseExposure(n.power.planned)
	}
	// Under max_slowdown the cap must also have risen far enough.
	if k := &n.cap; k.ceiling == 0 || k.confirmed.watts < n.easedFloor()-capStep {
		return false
	}
	if !n.raiseExposure(max(n.most(), n.power.exposed)) {
		return false
	}
	n.power.active = true
	return true
}

// raiseExposure counts a node at more watts, if all its budgets have them.
func (n *Node) raiseExposure(to units.Watts) bool {
	rise := to - n.power.exposed
	for _, l := range n.limits {
		// Noise above the caps does not hold up a start that the caps already cover.
		if over := l.exposed + rise - l.allowed() - epsilon; over > 0 && (rise > 0 || over > l.excess) {
			return false
		}
	}
	n.power.exposed = to
	for _, l := range n.limits {
		l.exposed += rise
	}
	return true
}

// worstSlowdown is how many times as long caps could make a task take on a node.
func (c *Core) worstSlowdown(n *Node) float64 {
	worst := 1.0
	if !c.steers(n) {
		return worst
	}
	for _, l := range n.limits {
		worst = max(worst, l.slowdown(l.span))
	}
	if c.cfg.MaxSlowdown >= 1 {
		worst = min(worst, c.cfg.MaxSlowdown)
	}
	return worst
}
