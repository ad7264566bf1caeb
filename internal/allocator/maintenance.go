package allocator

import "github.com/rheostat-sched/rheostat/units"

// Window is a time in which an agent is to be unavailable. End is 0 if unknown.
// Its start does nothing by itself: an operator takes the agent down.
type Window struct{ Start, End units.Seconds }

// InverseOffer asks a framework to give back what it has of an agent.
type InverseOffer struct {
	Framework FrameworkID
	Agent     AgentID
	Window
}

// SetMaintenance schedules an agent's maintenance, or cancels it with nil. It
// voids the agent's inverse offers, and returns the offers that it rescinds.
func (a *Allocator) SetMaintenance(id AgentID, window *Window) []Offer {
	ag := &a.agents[id]
	ag.maintenance = nil
	if window != nil {
		ag.maintenance = new(*window)
	}
	for i := range ag.claims {
		ag.claims[i].asked, ag.claims[i].askAgain = false, soonest
	}
	a.schedule(ag)
	a.urgent = true
	return a.Rescind(id)
}

// Maintenance returns an agent's window, which is zero if it has none.
func (a *Allocator) Maintenance(id AgentID) Window {
	if window := a.agents[id].maintenance; window != nil {
		return *window
	}
	return Window{}
}

// AnswerInverse records that a framework accepted or declined an inverse offer.
// Either way it is asked again after refuse, if it still has a part of the agent.
func (a *Allocator) AnswerInverse(now units.Seconds, id FrameworkID, agent AgentID, refuse units.Seconds) {
	ag := &a.agents[agent]
	c := ag.findClaim(a.frameworks[id])
	if c == nil || !c.asked {
		return
	}
	c.asked, c.askAgain = false, soonest
	if refuse > 0 {
		c.askAgain = a.expiry(now, refuse)
	}
	a.schedule(ag)
}

// inverseDue returns the first tick at which a claim on an agent under
// maintenance gets an inverse offer.
func (c *claim) inverseDue() int64 {
	if c.asked || !c.framework.active || !c.holdsAnything() {
		return never
	}
	c.dropRevived()
	return c.askAgain
}

func (a *Allocator) makeInverseOffers(ag *agent) {
	for i := range ag.claims {
		if c := &ag.claims[i]; c.inverseDue() <= a.tick {
			c.asked = true
			a.round.Inverse = append(a.round.Inverse, InverseOffer{c.framework.id, ag.id, *ag.maintenance})
		}
	}
}
