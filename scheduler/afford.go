package scheduler

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// shortGrace is how long a shortfall lasts before it is reported or tasks are killed.
const shortGrace = 2

// cost is how much a new task raises the floor of a node's budgets.
func (c *Core) cost(n *Node, reserve units.Watts) units.Watts {
	if c.steers(n) {
		return max(c.capFloor(n, n.power.wanted+reserve)-n.power.floor, 0)
	}
	return reserve
}

// reserveFor is what a budget sets aside for a task. With nothing else running
// the margin is waived, so that a tight budget still makes progress.
func (l *limit) reserveFor(f *figure) units.Watts {
	if l.tenants == 0 {
		return units.Watts(f.least)
	}
	return units.Watts(f.reserve)
}

// affords is the part of the admission check for a node under a budget.
func (c *Core) affords(t *Task, f *figure, n *Node) Cause {
	cause := Fits
	for _, l := range n.limits {
		if c.cost(n, l.reserveFor(f)) > l.roomUntil(c.now+units.Seconds(f.runTime))+epsilon {
			return OverBudget
		}
		if due := t.family.launchedAt + staggerTime; c.now < due && f.phased && !c.steers(n) && l.room() < tight*(l.watts-l.idle) {
			c.offers.retryAt, cause = min(c.offers.retryAt, due), Staggered
		}
	}
	return cause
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
	reserve := units.Watts(0)
	for _, l := range n.limits {
		reserve = max(reserve, l.reserveFor(&a.figure))
	}
	if reserve < units.Watts(a.figure.reserve) && c.cost(n, units.Watts(a.figure.reserve)) > n.leastRoom() {
		a.figure.reserve = float32(reserve)
	}
	reserve = units.Watts(a.figure.reserve)
	cost := c.cost(n, reserve)
	n.power.floor, n.power.wanted = n.power.floor+cost, n.power.wanted+reserve
	for _, l := range n.limits {
		l.floor, l.tenants = l.floor+cost, l.tenants+1
	}
	c.powerChanged()
}

func (n *Node) leastRoom() units.Watts {
	return slices.MinFunc(n.limits, func(a, b *limit) int { return cmp.Compare(a.room(), b.room()) }).room()
}

// expose reports whether a node's staged tasks may start now, and if so counts
// them as started. Where caps keep the budget, the node's must be confirmed first.
func (c *Core) expose(n *Node) bool {
	if !c.governed(n) {
		return true
	}
	if !c.steers(n) {
		return n.raiseExposure(n.power.planned)
	}
	// Under max_slowdown the cap must also have risen far enough.
	if k := &n.cap; k.ceiling == 0 || k.confirmed.watts < n.power.floor-capStep {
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
		if over := l.exposed + rise - l.watts - epsilon; over > 0 && (rise > 0 || over > l.excess) {
			return false
		}
	}
	n.power.exposed = to
	for _, l := range n.limits {
		l.exposed += rise
	}
	return true
}

// watchShortfall reports a budget that cannot be kept, and kills tasks if it may.
func (c *Core) watchShortfall(l *limit) {
	var drawn, missing units.Watts
	if missing = l.floor - l.risk - l.watts; l.watts > 0 && missing > epsilon {
		for _, n := range l.nodes {
			if n.power.silent {
				drawn += n.power.exposed
			} else {
				drawn += n.power.watts
			}
		}
	}
	if drawn <= l.watts {
		l.short, l.reported = false, false
		return
	}
	if !l.short {
		l.short, l.shortSince = true, c.now
	}
	if due := l.shortSince + shortGrace; c.now < due {
		c.caps.retryAt = min(c.caps.retryAt, due)
		return
	}
	if !l.reported {
		l.reported = true
		c.warn("%s is %s short, and no cap can make that up; nothing more is launched under it for now", l, missing)
	}
	if c.cfg.KillOverBudget {
		c.shed(l, min(missing, drawn-l.watts))
	}
}

// shed kills tasks that stand for so many watts: the lowest priorities first, and
// of those the ones that lose the least work.
func (c *Core) shed(l *limit, watts units.Watts) {
	relief := func(a *attempt) units.Watts {
		if n := a.node; c.steers(n) {
			return (n.power.floor - n.meter.Idle) / units.Watts(len(n.attempts))
		}
		return a.level()
	}
	var victims []*attempt
	for _, n := range l.nodes {
		if n.power.silent || n.down {
			continue
		}
		if n.power.endedAt > n.power.start {
			return // the samples do not yet show what the last to end has freed
		}
		for _, a := range n.attempts {
			if a.killed == "" {
				victims = append(victims, a)
			} else {
				watts -= relief(a)
			}
		}
	}
	slices.SortStableFunc(victims, func(a, b *attempt) int {
		return cmp.Or(cmp.Compare(a.spec.Priority, b.spec.Priority), cmp.Compare(b.launchedAt, a.launchedAt))
	})
	for _, a := range victims {
		if watts <= 0 {
			return
		}
		watts -= relief(a)
		c.kill(a, fmt.Sprintf("killed to keep %s", l), requeued)
	}
}
