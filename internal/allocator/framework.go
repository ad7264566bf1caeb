package allocator

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// FrameworkID numbers frameworks from 0 in the order in which they were added.
type FrameworkID int32

// Framework is a scheduler in one role. One with several roles joins once for each.
type Framework struct {
	// Role is "*" if empty.
	Role string
	// GPUs is the GPU_RESOURCES capability. Without it, no agent that has GPUs is
	// offered at all.
	GPUs bool
}

type framework struct {
	id   FrameworkID
	role *role
	gpus bool
	account
	// unreserved is the part of its account that counts against quota.
	unreserved scheduler.Resources

	active, suppressed, removed bool
	// revivals voids the filters that were set under a lower count.
	revivals int
}

// AddFramework adds a framework that wants offers.
func (a *Allocator) AddFramework(info Framework) FrameworkID {
	id := FrameworkID(len(a.frameworks))
	a.frameworks = append(a.frameworks, &framework{id: id, role: a.role(info.Role), gpus: info.GPUs})
	a.ActivateFramework(id)
	return id
}

// UpdateFramework changes a framework. A change of role rescinds its offers,
// which are returned, and moves what it has taken to the new role's account.
func (a *Allocator) UpdateFramework(id FrameworkID, info Framework) []Offer {
	f := a.frameworks[id]
	var rescinded []Offer
	if role := a.role(info.Role); role != f.role {
		rescinded = a.rescindWhere(func(o *Offer) bool { return o.Framework == id })
		f.role.held, role.held = f.role.held.Minus(f.held), role.held.Plus(f.held)
		a.consume(f.role, nothing.Minus(f.unreserved))
		a.consume(role, f.unreserved)
		f.role = role
		f.revivals++
	}
	f.gpus = info.GPUs
	a.demandChanged()
	return rescinded
}

// DeactivateFramework is for a framework that has disconnected. It keeps what
// it has taken, and loses its filters and its offers, which are returned.
func (a *Allocator) DeactivateFramework(id FrameworkID) []Offer {
	f := a.frameworks[id]
	f.active = false
	f.revivals++
	for i := range a.agents {
		if c := a.agents[i].findClaim(f); c != nil {
			c.asked = false
		}
	}
	rescinded := a.rescindWhere(func(o *Offer) bool { return o.Framework == id })
	a.demandChanged()
	return rescinded
}

// ActivateFramework is for a framework that has subscribed again. It starts
// with no filters and is not suppressed.
func (a *Allocator) ActivateFramework(id FrameworkID) {
	f := a.frameworks[id]
	f.active = !f.removed
	a.Revive(id)
}

// RemoveFramework gives back all that a framework was offered or has taken.
// Later calls about the framework do nothing.
func (a *Allocator) RemoveFramework(id FrameworkID) {
	a.DeactivateFramework(id)
	f := a.frameworks[id]
	f.removed = true
	for i := range a.agents {
		ag := &a.agents[i]
		if c := ag.findClaim(f); c != nil {
			a.releaseAll(ag, c)
			ag.claims = slices.DeleteFunc(ag.claims, func(c claim) bool { return c.framework == f })
			a.schedule(ag)
		}
	}
}

// Suppress stops a framework's offers until [Allocator.Revive]. Those that it
// holds stay valid.
func (a *Allocator) Suppress(id FrameworkID) {
	if f := a.frameworks[id]; !f.suppressed {
		f.suppressed = true
		a.demandChanged()
	}
}

// Revive clears a framework's filters and ends its suppression.
func (a *Allocator) Revive(id FrameworkID) {
	f := a.frameworks[id]
	f.suppressed = false
	f.revivals++
	a.demandChanged()
	a.urgent = true
}

// demandChanged files anew the agents that have something to spare. Full agents
// are not in the calendar, and cost nothing.
func (a *Allocator) demandChanged() {
	a.wanting = a.wanting[:0]
	for _, f := range a.frameworks {
		if f.active && !f.suppressed {
			a.wanting = append(a.wanting, f)
		}
	}
	a.reschedule()
}
