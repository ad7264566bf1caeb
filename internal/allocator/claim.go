package allocator

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// claim is all that there is between one framework and one agent.
type claim struct {
	framework *framework
	// unreserved and reserved are what it is offered or has taken. reserved
	// follows the agent's reservations, and may be shorter.
	unreserved scheduler.Resources
	reserved   []scheduler.Resources

	// filters and askAgain hold only while revivals equals the framework's.
	revivals int
	filters  []filter
	// asked is set while an inverse offer is outstanding. The next is not made
	// before the tick askAgain.
	asked    bool
	askAgain int64
}

// filter hides an agent while what it would offer is within what was refused.
type filter struct {
	refused Amount
	expires int64
}

// maxFilters bounds the cost of checking an offer. The oldest filter makes way
// for a further one, which at worst brings an offer sooner.
const maxFilters = 16

// maxRefusal is the year to which Mesos shortens any longer filter.
const maxRefusal units.Seconds = 365 * 24 * 60 * 60

// findClaim returns nil if there is none. The pointer is good until the agent's
// claims change.
func (ag *agent) findClaim(f *framework) *claim {
	for i := range ag.claims {
		if c := &ag.claims[i]; c.framework == f {
			c.dropRevived()
			return c
		}
	}
	return nil
}

func (ag *agent) claim(f *framework) *claim {
	if c := ag.findClaim(f); c != nil {
		return c
	}
	ag.claims = append(ag.claims, claim{framework: f, revivals: f.revivals})
	return &ag.claims[len(ag.claims)-1]
}

func (c *claim) dropRevived() {
	if c.revivals != c.framework.revivals {
		c.revivals, c.filters, c.askAgain = c.framework.revivals, c.filters[:0], soonest
	}
}

// Take counts resources as taken by a framework without an offer, as for the
// tasks that an agent brings along when it returns.
func (a *Allocator) Take(id FrameworkID, from AgentID, m Amount) { a.transfer(id, from, &m) }

// Release gives back resources that a framework took, as when a task ends.
func (a *Allocator) Release(id FrameworkID, to AgentID, m Amount) {
	m.negate()
	a.transfer(id, to, &m)
}

func (m *Amount) negate() {
	m.Unreserved, m.Reserved = nothing.Minus(m.Unreserved), nothing.Minus(m.Reserved)
}

func (a *Allocator) transfer(id FrameworkID, agent AgentID, m *Amount) {
	if f, ag := a.frameworks[id], &a.agents[agent]; !f.removed && !ag.removed {
		a.charge(ag, ag.claim(f), m)
		a.schedule(ag)
	}
}

// charge adds an amount, which may be negative, to every account that it concerns.
func (a *Allocator) charge(ag *agent, c *claim, m *Amount) {
	f := c.framework
	c.unreserved = c.unreserved.Plus(m.Unreserved)
	ag.used = ag.used.Plus(m.Unreserved)
	f.unreserved = f.unreserved.Plus(m.Unreserved)
	a.consume(f.role, m.Unreserved)
	sum := m.Unreserved.Plus(m.Reserved)
	f.held = f.held.Plus(sum)
	f.role.held = f.role.held.Plus(sum)

	balanced := c.unreserved.Holds(nothing)
	if m.Reserved != nothing {
		i := ag.reservationFor(m.ReservedFor)
		for len(c.reserved) <= i {
			c.reserved = append(c.reserved, nothing)
		}
		c.reserved[i] = c.reserved[i].Plus(m.Reserved)
		ag.reservations[i].used = ag.reservations[i].used.Plus(m.Reserved)
		balanced = balanced && c.reserved[i].Holds(nothing)
	}
	if !balanced {
		panic("allocator: a framework gave back more of " + ag.host + " than it had")
	}
}

func (a *Allocator) releaseAll(ag *agent, c *claim) {
	a.charge(ag, c, &Amount{Unreserved: nothing.Minus(c.unreserved)})
	for i, r := range c.reserved {
		a.charge(ag, c, &Amount{Reserved: nothing.Minus(r), ReservedFor: ag.reservations[i].role.name})
	}
}

func (c *claim) holdsAnything() bool {
	return c.unreserved != nothing || slices.ContainsFunc(c.reserved, func(r scheduler.Resources) bool { return r != nothing })
}

// Refuse keeps an agent from a framework for a time, for as long as its offer
// would be no more than the amount refused. Accept and Decline do this themselves.
func (a *Allocator) Refuse(now units.Seconds, id FrameworkID, agent AgentID, m Amount, refuse units.Seconds) {
	if f, ag := a.frameworks[id], &a.agents[agent]; !f.removed && !ag.removed {
		a.addFilter(now, ag.claim(f), &m, refuse)
		a.schedule(ag)
	}
}

func (a *Allocator) addFilter(now units.Seconds, c *claim, refused *Amount, refuse units.Seconds) {
	if refuse <= 0 || refused.Sum() == nothing {
		return
	}
	expires := a.expiry(now, refuse)
	kept := c.filters[:0]
	for i := range c.filters {
		old := &c.filters[i]
		if old.expires > a.tick && (old.expires > expires || !refused.holds(&old.refused)) {
			kept = append(kept, *old)
		}
	}
	if len(kept) == maxFilters {
		kept = slices.Delete(kept, 0, 1)
	}
	kept = append(kept, filter{*refused, expires})
	c.filters = kept
}

// expiry returns the first tick after a refusal, which lasts at least one interval.
func (a *Allocator) expiry(now, refuse units.Seconds) int64 {
	return a.tickAt(now+min(max(refuse, a.config.Interval), maxRefusal)) + 1
}

// filteredUntil returns the first tick at which no filter hides an offer.
func (c *claim) filteredUntil(m *Amount) int64 {
	until := soonest
	for i := range c.filters {
		if f := &c.filters[i]; f.expires > until && f.refused.holds(m) {
			until = f.expires
		}
	}
	return until
}
