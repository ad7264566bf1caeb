package allocator

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Offer is a part of an agent that is a framework's until it answers or the
// offer is rescinded.
type Offer struct {
	// ID is never 0, and rises with every offer.
	ID        scheduler.OfferID
	Framework FrameworkID
	Agent     AgentID
	Amount
}

// errInvalidOffers is the answer to offers that are not all outstanding, for one
// framework and of one agent.
var errInvalidOffers = errors.New("the offers are no longer valid")

// Offer returns an offer, if it is outstanding.
func (a *Allocator) Offer(id scheduler.OfferID) (Offer, bool) {
	if o := a.offers.find(id); o != nil {
		return *o, true
	}
	return Offer{}, false
}

// Accept spends offers of one agent. The framework keeps the amount used until
// [Allocator.Release], and the rest is refused for a time. On an error it keeps
// nothing, and those offers that were valid are spent without a filter.
func (a *Allocator) Accept(now units.Seconds, offers []scheduler.OfferID, used Amount, refuse units.Seconds) error {
	var (
		ag    *agent
		f     *framework
		left  Amount
		valid = len(offers) > 0
	)
	for _, id := range offers {
		o := a.offers.find(id)
		if o == nil {
			valid = false
			continue
		}
		if ag == nil {
			ag, f = &a.agents[o.Agent], a.frameworks[o.Framework]
		}
		valid = valid && o.Agent == ag.id && o.Framework == f.id
		left.Unreserved = left.Unreserved.Plus(o.Unreserved)
		if used.Reserved == nothing || used.ReservedFor == o.ReservedFor {
			left.Reserved = left.Reserved.Plus(o.Reserved)
		}
		a.withdraw(o)
	}
	if !valid {
		return errInvalidOffers
	}
	if !left.holds(&used) {
		return errNotFree
	}
	left.Unreserved, left.Reserved = left.Unreserved.Minus(used.Unreserved), left.Reserved.Minus(used.Reserved)
	c := ag.claim(f)
	a.charge(ag, c, &used)
	a.addFilter(now, c, &left, refuse)
	a.schedule(ag)
	return nil
}

// Decline spends offers and refuses each for a time; 0 means until the next
// round. As in Mesos each has a filter of its own, so two offers of one agent
// come back merged at once. Offers that are not outstanding are ignored.
func (a *Allocator) Decline(now units.Seconds, offers []scheduler.OfferID, refuse units.Seconds) {
	for _, id := range offers {
		if o := a.offers.find(id); o != nil {
			a.addFilter(now, a.agents[o.Agent].claim(a.frameworks[o.Framework]), &o.Amount, refuse)
			a.withdraw(o)
		}
	}
}

// Rescind takes back an agent's offers and returns them.
func (a *Allocator) Rescind(id AgentID) []Offer {
	var rescinded []Offer
	for ag := &a.agents[id]; len(ag.offers) > 0; {
		o := a.offers.find(ag.offers[0])
		rescinded = append(rescinded, *o)
		a.withdraw(o)
	}
	return rescinded
}

// rescindWhere takes back the offers that match, trying the oldest first.
func (a *Allocator) rescindWhere(match func(*Offer) bool) []Offer {
	var rescinded []Offer
	for _, o := range a.offers.all() {
		if match(&o) {
			rescinded = append(rescinded, o)
			a.withdraw(a.offers.find(o.ID))
		}
	}
	return rescinded
}

// withdraw ends an outstanding offer and frees its resources.
func (a *Allocator) withdraw(o *Offer) {
	ag := &a.agents[o.Agent]
	i := slices.Index(ag.offers, o.ID)
	ag.offers = append(ag.offers[:i], ag.offers[i+1:]...)
	o.negate()
	a.charge(ag, ag.claim(a.frameworks[o.Framework]), &o.Amount)
	a.offers.remove(o)
	a.schedule(ag)
}

// offerTable holds the outstanding offers. The low bits of an id are the offer's
// slot, which spares a map; the rest are a serial number.
type offerTable struct {
	slots  []Offer
	vacant []scheduler.OfferID
	serial scheduler.OfferID
	// deadlines is in order of time, and empty unless offers time out.
	deadlines []deadline
}

type deadline struct {
	offer scheduler.OfferID
	at    units.Seconds
}

const (
	slotBits = 24
	slotMask = 1<<slotBits - 1
)

// add returns a slot that has a new id. It is good until the next add.
func (t *offerTable) add() *Offer {
	slot := scheduler.OfferID(len(t.slots))
	if last := len(t.vacant) - 1; last >= 0 {
		slot, t.vacant = t.vacant[last], t.vacant[:last]
	} else {
		t.slots = append(t.slots, Offer{})
	}
	t.serial++
	t.slots[slot].ID = t.serial<<slotBits | slot
	return &t.slots[slot]
}

func (t *offerTable) find(id scheduler.OfferID) *Offer {
	if slot := int(id & slotMask); id != 0 && slot < len(t.slots) && t.slots[slot].ID == id {
		return &t.slots[slot]
	}
	return nil
}

func (t *offerTable) remove(o *Offer) {
	t.vacant = append(t.vacant, o.ID&slotMask)
	o.ID = 0
}

// all returns a copy of the outstanding offers, oldest first.
func (t *offerTable) all() []Offer {
	all := slices.DeleteFunc(slices.Clone(t.slots), func(o Offer) bool { return o.ID == 0 })
	slices.SortFunc(all, func(o, p Offer) int { return cmp.Compare(o.ID, p.ID) })
	return all
}

// firstDeadline returns when the offer at the head of deadlines times out,
// having dropped those that were answered.
func (t *offerTable) firstDeadline() units.Seconds {
	for ; len(t.deadlines) > 0; t.deadlines = t.deadlines[1:] {
		if t.find(t.deadlines[0].offer) != nil {
			return t.deadlines[0].at
		}
	}
	return units.Never
}
