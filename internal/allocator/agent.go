package allocator

import (
	"errors"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// AgentID numbers agents from 0 in the order in which they were added.
type AgentID int32

type agent struct {
	id AgentID
	// total includes the reservations; unreserved is the rest of it.
	total, unreserved scheduler.Resources
	// used is the part of unreserved that is offered or taken.
	used         scheduler.Resources
	reservations []reservation
	claims       []claim
	// offers are the outstanding ones, oldest first.
	offers []scheduler.OfferID

	active, listed, removed bool
	maintenance             *Window
	host                    string
}

// reservation stays on its agent once made, so that its index is stable.
type reservation struct {
	role        *role
	total, used scheduler.Resources
}

// AddAgent adds an agent, with nothing reserved.
func (a *Allocator) AddAgent(host string, total scheduler.Resources) AgentID {
	id := AgentID(len(a.agents))
	a.agents = append(a.agents, agent{id: id, host: host, active: true, listed: a.isListed(host)})
	a.calendar.addAgent()
	a.SetTotal(id, total)
	a.urgent = true
	return id
}

// SetTotal changes an agent's resources, reservations included. The total may
// fall below what is in use. Outstanding offers stay; see [Allocator.Rescind].
func (a *Allocator) SetTotal(id AgentID, total scheduler.Resources) {
	ag := &a.agents[id]
	if ag.removed {
		return
	}
	a.total = a.total.Minus(ag.total).Plus(total)
	ag.total, ag.unreserved = total, total
	for _, r := range ag.reservations {
		ag.unreserved = spare(ag.unreserved, r.total)
	}
	a.schedule(ag)
}

// RemoveAgent forgets an agent and all that is taken from it, and returns the
// offers that this rescinds. Later calls about the agent do nothing.
func (a *Allocator) RemoveAgent(id AgentID) []Offer {
	ag := &a.agents[id]
	rescinded := a.DeactivateAgent(id)
	for i := range ag.claims {
		a.releaseAll(ag, &ag.claims[i])
	}
	for _, r := range ag.reservations {
		a.consume(r.role, nothing.Minus(r.total))
	}
	a.total = a.total.Minus(ag.total)
	*ag = agent{id: id, removed: true}
	return rescinded
}

// DeactivateAgent stops offering an agent, and returns the offers that this
// rescinds. What is taken from it stays so.
func (a *Allocator) DeactivateAgent(id AgentID) []Offer {
	a.agents[id].active = false
	a.calendar.remove(id)
	return a.Rescind(id)
}

// ActivateAgent undoes [Allocator.DeactivateAgent].
func (a *Allocator) ActivateAgent(id AgentID) {
	ag := &a.agents[id]
	ag.active = !ag.removed
	a.schedule(ag)
}

// SetWhitelist keeps future offers to the agents on these hosts; nil lifts that.
func (a *Allocator) SetWhitelist(hosts []string) {
	a.whitelist = nil
	if hosts != nil {
		a.whitelist = map[string]bool{}
		for _, host := range hosts {
			a.whitelist[host] = true
		}
	}
	for i := range a.agents {
		ag := &a.agents[i]
		ag.listed = a.isListed(ag.host)
		a.schedule(ag)
	}
}

func (a *Allocator) isListed(host string) bool { return a.whitelist == nil || a.whitelist[host] }

// errNotFree is the answer to a call that needs more than is there.
var errNotFree = errors.New("the resources are not available")

// Reserve sets resources that are neither offered nor taken aside for a role
// and the roles below it. It is all or nothing.
func (a *Allocator) Reserve(id AgentID, role string, r scheduler.Resources) error {
	ag := &a.agents[id]
	if !spare(ag.unreserved, ag.used).Holds(r) {
		return errNotFree
	}
	i := ag.reservationFor(role)
	if i < 0 {
		i = len(ag.reservations)
		ag.reservations = append(ag.reservations, reservation{role: a.role(role)})
	}
	a.growReservation(ag, &ag.reservations[i], r)
	return nil
}

// Unreserve undoes [Allocator.Reserve], for resources that are neither offered
// nor taken.
func (a *Allocator) Unreserve(id AgentID, role string, r scheduler.Resources) error {
	ag := &a.agents[id]
	i := ag.reservationFor(role)
	if i < 0 || !spare(ag.reservations[i].total, ag.reservations[i].used).Holds(r) {
		return errNotFree
	}
	a.growReservation(ag, &ag.reservations[i], nothing.Minus(r))
	return nil
}

func (a *Allocator) growReservation(ag *agent, r *reservation, by scheduler.Resources) {
	r.total = r.total.Plus(by)
	a.consume(r.role, by)
	a.SetTotal(ag.id, ag.total)
}

func (ag *agent) reservationFor(role string) int {
	return slices.IndexFunc(ag.reservations, func(r reservation) bool { return r.role.name == role })
}
