package scheduler

import (
	"math"

	"github.com/rheostat-sched/rheostat/units"
)

const (
	// probation is how long a task runs before its own record counts for more than
	// that of its name.
	probation = 120
	// swing is the ratio of peak to mean from which a task is taken to have phases.
	swing = 1.1
	// staggerTime is the least time between two launches of a name that has phases,
	// on nodes without caps, once less than tight of a budget's watts are left.
	staggerTime = 1
	tight       = 0.25
	// epsilon absorbs the error of adding up floats.
	epsilon = 1e-6
)

// ledger is the one account of watts that admission and capping share.
type ledger struct {
	limits []*limit
	// binds is set while the core keeps some limit, and dirty when the accounts are old.
	binds, dirty bool
	cohorts      []*cohort
}

// account is how a limit's watts are spoken for.
type account struct {
	// exposed is the most that its nodes could be drawing now. floor is the least
	// that they could be held to, staged tasks included. Both include risk, the
	// allowance for tasks on nodes without caps rising toward their peaks.
	exposed, floor, risk units.Watts
	// excess is what its nodes are seen to draw above their caps. Both include it too.
	excess, idle units.Watts
	// comfort is the part of floor that is there for max_slowdown, above the lowest caps.
	comfort units.Watts
	// span is its nodes' watts above idle, and wanted what their tasks would take of that.
	span, wanted units.Watts
	// favours are what a capper that spares priorities would give to each above floor.
	favours []favour
	// lowestPriority is the queue's when they were tallied.
	lowestPriority int
	// tenants counts attempts, staged or launched.
	tenants int
	// offeredRoom and offeredKept are the room, and the favours, that the policy last knew of.
	offeredRoom, offeredKept units.Watts
	// shortSince is when floor last rose above the limit; short is set while it is.
	short, reported bool
	shortSince      units.Seconds
	// debt counts shortfalls that began after a launch under this limit, which admitted records.
	debt     debt
	admitted bool
	// Each of these is set once it has been warned of.
	squeezed, wasteful bool
}

func (l *limit) room() units.Watts { return l.allowed() - l.floor }

// ease is the share of its comfort that the limit can pay for.
func (l *limit) ease() units.Watts {
	if l.room() >= 0 || l.comfort == 0 {
		return 1
	}
	return max(1+l.room()/l.comfort, 0)
}

// slowdown is at most how many times as long tasks take that want so many watts
// above idle between them.
func (l *limit) slowdown(wanted units.Watts) float64 {
	return max(math.Cbrt(float64(wanted/max(l.allowed()-l.idle, 1))), 1)
}

// roomUntil is the least room there will be up to a time, if nothing ends before.
func (l *limit) roomUntil(end units.Seconds) units.Watts { return l.lowestUntil(end).Watts - l.floor }

// lowestUntil returns the lowest step up to a time. The one in force has no At.
func (l *limit) lowestUntil(end units.Seconds) BudgetStep {
	lowest := BudgetStep{Watts: l.allowed()}
	for _, step := range l.Steps[l.taken:] {
		if step.At >= end {
			break
		}
		if step.Watts > 0 && step.Watts < lowest.Watts {
			lowest = step
		}
	}
	return lowest
}

func (c *Core) powerChanged() { c.ledger.dirty, c.caps.dirty = true, true }

// tally brings the accounts up to date.
func (c *Core) tally() {
	if !c.ledger.dirty || !c.ledger.binds {
		return
	}
	c.ledger.dirty = false
	for _, n := range c.roster.nodes {
		if c.governed(n) {
			c.weigh(n)
		}
	}
	for _, l := range c.ledger.limits {
		l.risk = c.risk(l)
		l.exposed, l.floor, l.excess, l.comfort, l.wanted, l.tenants = l.risk, l.risk, 0, 0, 0, 0
		for _, n := range l.nodes {
			if n.power.active && c.steers(n) {
				l.excess += n.power.excess
			}
			l.exposed, l.floor = l.exposed+n.power.exposed, l.floor+n.power.floor
			l.comfort, l.wanted = l.comfort+n.power.comfort, l.wanted+n.power.other+n.power.wanted
			l.tenants += len(n.attempts) + len(n.staged)
		}
		l.exposed, l.floor = l.exposed+l.excess, l.floor+l.excess
	}
	for _, l := range c.ledger.limits {
		if c.tallyFavours(l); l.room() > l.offeredRoom+1 || l.tenants == 0 && l.room() > l.offeredRoom || l.kept() < l.offeredKept-1 {
			l.offeredRoom, l.offeredKept = l.room(), l.kept()
			c.loosen(Resources{})
		}
	}
	c.ledger.noteRoom()
}

// noteRoom records that the policy has had its chance at the room there is.
func (g *ledger) noteRoom() {
	for _, l := range g.limits {
		l.offeredRoom, l.offeredKept = min(l.offeredRoom, l.room()), max(l.offeredKept, l.kept())
	}
}

// weigh works out what a node counts for: exposed now, planned once its staged
// tasks have started, and floor if its cap were as low as it may go.
func (c *Core) weigh(n *Node) {
	p, m := &n.power, &n.meter
	measured := max(p.watts, m.Idle)
	stray := c.now < p.strayUntil
	if stray {
		c.caps.retryAt = min(c.caps.retryAt, p.strayUntil)
	}
	// Others' work counts at its draw for as long as no cap could lower that.
	p.active = len(n.attempts) > 0 || n.down || stray || p.throttled || measured > max(m.Idle+max(2, 0.03*n.span()), nearCap*m.MinCap)
	sums := n.sumTenants(c.now)
	p.wanted, p.comfort = sums.tops+sums.staged, 0

	switch {
	case p.silent && n.metered && (m.Max > 0 || n.cap.ceiling > 0):
		p.exposed = n.most()
		p.planned, p.floor = p.exposed, p.exposed
	case c.steers(n):
		if p.exposed = measured; p.active {
			p.exposed = n.most()
		}
		p.planned, p.floor = p.exposed, p.exposed
		if (p.active || len(n.staged) > 0) && !c.stuck(n) {
			p.floor = c.capFloor(n, p.wanted)
			p.comfort = p.floor - c.capFloor(n, 0)
		}
	default:
		// A sample from before a task ended still has that task in it.
		if p.exposed = m.Idle + p.other + sums.levels; p.start >= p.endedAt {
			p.exposed = max(p.exposed, measured)
		}
		p.planned = p.exposed + sums.staged
		if m.Max > 0 {
			p.exposed, p.planned = min(p.exposed, max(m.Max, measured)), min(p.planned, max(m.Max, measured))
		}
		p.floor = p.planned
	}
}

// tenantSums is what a node's attempts add up to.
type tenantSums struct {
	// current is cleared whenever one of them comes, goes or is measured.
	current bool
	// levels and tops are of the launched, and staged the levels of the rest.
	levels, tops, staged units.Watts
	starting             bool
	priority             int
}

func (n *Node) sumTenants(now units.Seconds) *tenantSums {
	s := &n.power.sums
	if s.current {
		return s
	}
	*s = tenantSums{}
	for _, a := range n.attempts {
		s.levels, s.tops = s.levels+a.level(), s.tops+max(a.top(now), a.level())
	}
	for _, a := range n.staged {
		s.staged += a.level()
	}
	for a := range n.all {
		if !s.current || a.spec.Priority > s.priority {
			s.priority = a.spec.Priority
		}
		s.current, s.starting = true, s.starting || !a.trace.Measured()
	}
	s.current = true
	return s
}

// most is the most that a node could draw under the caps that may be in force.
func (n *Node) most() units.Watts {
	if n.cap.ceiling > 0 {
		return n.cap.ceiling
	}
	return n.meter.Max
}

// capFloor is the lowest cap for a node whose tasks want so many watts.
func (c *Core) capFloor(n *Node, wanted units.Watts) units.Watts {
	m := &n.meter
	return min(max(m.MinCap, m.Idle+wanted*c.leastShare()), m.Max)
}

// easedFloor is the lowest cap that a node may get now. max_slowdown keeps tasks
// from starting, but gives way to the budget for those that have.
func (n *Node) easedFloor() units.Watts {
	ease := units.Watts(1)
	for _, l := range n.limits {
		ease = min(ease, l.ease())
	}
	return n.power.floor - (1-ease)*n.power.comfort
}

// leastShare is the least part of what they want that tasks may be held to. Run
// time goes at worst with the inverse cube root of that part.
func (c *Core) leastShare() units.Watts {
	if s := c.cfg.MaxSlowdown; s >= 1 {
		return units.Watts(1 / (s * s * s))
	}
	return 0
}
