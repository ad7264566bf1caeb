package allocator

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Round is the result of one allocation. Its slices are valid until the next.
type Round struct {
	// Offers are in the order of their agents, unless frameworks compete or a
	// role has a quota: then the seed shuffles the agents.
	Offers  []Offer
	Inverse []InverseOffer
	// Expired are the offers rescinded for going unanswered. They come before Offers.
	Expired []Offer
}

// Allocate runs a round. It looks only at agents that may have something to
// offer, so its cost does not grow with those that are full or refused.
func (a *Allocator) Allocate(now units.Seconds) Round {
	a.round = Round{a.round.Offers[:0], a.round.Inverse[:0], a.round.Expired[:0]}
	a.tick, a.urgent = a.tickAt(now), false
	for a.offers.firstDeadline() <= now {
		o := a.offers.find(a.offers.deadlines[0].offer)
		a.round.Expired = append(a.round.Expired, *o)
		a.withdraw(o)
	}
	if a.relieved {
		a.reschedule()
	}

	a.due = a.calendar.take(a.due[:0], a.tick)
	if len(a.wanting) > 1 || a.limited {
		a.random.Shuffle(len(a.due), func(i, j int) { a.due[i], a.due[j] = a.due[j], a.due[i] })
	} else {
		slices.Sort(a.due)
	}
	for _, id := range a.due {
		ag := &a.agents[id]
		a.makeOffers(now, ag)
		if ag.maintenance != nil {
			a.makeInverseOffers(ag)
		}
		a.schedule(ag)
	}
	return a.round
}

func (a *Allocator) makeOffers(now units.Seconds, ag *agent) {
	if len(a.wanting) > 1 {
		a.sortByShare()
	}
	var m Amount
	for _, f := range a.wanting {
		if a.offerable(ag, f, &m) > a.tick {
			continue
		}
		a.charge(ag, ag.claim(f), &m)
		f.offered++
		f.role.offered++

		o := a.offers.add()
		o.Framework, o.Agent, o.Amount = f.id, ag.id, m
		ag.offers = append(ag.offers, o.ID)
		a.round.Offers = append(a.round.Offers, *o)
		if a.config.OfferTimeout > 0 {
			a.offers.deadlines = append(a.offers.deadlines, deadline{o.ID, now + a.config.OfferTimeout})
		}
	}
}

// offerable sets m to what a framework would be offered of an agent, and returns
// the first tick at which it may be, or never.
func (a *Allocator) offerable(ag *agent, f *framework, m *Amount) int64 {
	if ag.total.GPUs > 0 && !f.gpus {
		return never
	}
	*m = Amount{Unreserved: spare(ag.unreserved, ag.used)}
	if f.role.limited {
		allowed := least(m.Unreserved, spare(f.role.limits, f.role.consumed))
		a.starved = a.starved || allowed != m.Unreserved
		m.Unreserved = allowed
	}
	// An offer has room for one reservation: the first that is not refused.
	due := never
	for i := range ag.reservations {
		r := &ag.reservations[i]
		if free := spare(r.total, r.used); free != nothing && f.role.within(r.role) {
			m.Reserved, m.ReservedFor = free, r.role.name
			if due = min(due, a.welcome(ag, f, m)); due <= a.tick {
				break
			}
		}
	}
	if m.Reserved == nothing {
		return a.welcome(ag, f, m)
	}
	return due
}

// welcome returns the first tick at which a framework would be offered an amount.
func (a *Allocator) welcome(ag *agent, f *framework, m *Amount) int64 {
	if !a.allocatable(m.Sum()) {
		return never
	}
	if c := ag.findClaim(f); c != nil {
		return c.filteredUntil(m)
	}
	return soonest
}

func (a *Allocator) allocatable(r scheduler.Resources) bool {
	if r == nothing {
		return false
	}
	return len(a.config.MinAllocatable) == 0 || slices.ContainsFunc(a.config.MinAllocatable, r.Holds)
}

// schedule files an agent under the first tick at which a round would do
// anything with it. Whatever changes an agent ends by calling this.
func (a *Allocator) schedule(ag *agent) {
	full := len(ag.reservations) == 0 && !a.allocatable(spare(ag.unreserved, ag.used))
	if !ag.active || !ag.listed || full && ag.maintenance == nil {
		a.calendar.remove(ag.id)
		return
	}
	due := never
	var m Amount
	for _, f := range a.wanting {
		if due = min(due, a.offerable(ag, f, &m)); due <= a.tick {
			break
		}
	}
	if ag.maintenance != nil {
		for i := range ag.claims {
			due = min(due, ag.claims[i].inverseDue())
		}
	}
	if due <= a.tick {
		due = soonest
	}
	a.calendar.file(ag.id, due)
}

// reschedule files anew every agent in the calendar.
func (a *Allocator) reschedule() {
	a.starved, a.relieved = false, false
	a.due = a.calendar.take(a.due[:0], never)
	for _, id := range a.due {
		a.schedule(&a.agents[id])
	}
}
