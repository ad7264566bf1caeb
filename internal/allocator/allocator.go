// Package allocator decides which framework is offered which agent's resources,
// by the rules of Mesos's hierarchical allocator.
//
// It is a state machine with no I/O, clock or goroutine, and is not safe for
// concurrent use. Its caller reports what changes, asks [Allocator.Next] when a
// round is due, and runs [Allocator.Allocate] then. Time never goes backwards.
//
// # Rules that it shares with Mesos
//
//   - A round is held each interval, and at once when a framework joins or revives or
//     an agent joins.
//   - Agent by agent, the role with the lowest dominant share over its weight goes
//     first, then its framework with the lowest share. Watts count unless excluded.
//   - An offer is all that is free on an agent. One that is held never grows.
//   - A filter hides an agent only while its offer would be within what was refused.
//   - A role's quota limits count its reservations, offers and tasks, and offers are
//     chopped to fit. They do not bind the roles below it.
//   - Reservations are offered to their role and the roles below it, and agents with
//     GPUs only to frameworks that ask.
//   - A framework with an offer or a task on an agent that is due for maintenance gets
//     an inverse offer, and another after each answer.
//
// # Where it differs
//
//   - It counts only cpus, memory, GPUs and watts. It has no quota guarantees,
//     revocable or shared resources, or offer constraints.
//   - Roles compete side by side, not as a tree, and an offer holds one role's reservation.
//   - With one framework and no quota, offers come in the order of the agents.
//     Otherwise the seed shuffles them.
//   - A framework has at most 16 filters on an agent; a further one replaces the oldest.
//   - A round that comes at once serves every agent that is due, not only a new one.
package allocator

import (
	"math/rand/v2"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Config holds the master flags that concern allocation. Its zero value has
// Mesos's defaults.
type Config struct {
	// Interval is the time between rounds; 0 means 1 s.
	Interval units.Seconds
	// Seed decides the order of agents where it matters.
	Seed int64
	// MinAllocatable lists amounts of which an offer must hold at least one; nil
	// means 0.01 cpus or 32 MiB.
	MinAllocatable []scheduler.Resources
	// FairnessExcludes names the resources that do not count in a dominant
	// share, out of "cpus", "mem", "gpus" and "watts".
	FairnessExcludes []string
	// OfferTimeout is how long an offer may go unanswered; 0 means for ever.
	OfferTimeout units.Seconds
}

// Allocator makes offers, and keeps count of them and of what they were used for.
type Allocator struct {
	config Config
	random *rand.Rand
	// counted says which resources count in a dominant share.
	counted [len(resourceNames)]bool

	agents    []agent
	total     scheduler.Resources
	whitelist map[string]bool

	frameworks []*framework
	// wanting lists the frameworks that are active and not suppressed.
	wanting []*framework
	roles   map[string]*role
	// limited is set once any role has a quota.
	limited bool

	offers offerTable

	// calendar files each agent under the first tick at which it may be offered.
	calendar calendar
	// tick is that of the last round.
	tick int64
	// urgent is set when a round should not wait for the next tick.
	urgent bool
	// starved is set while quota keeps an agent from being offered, and relieved
	// once a limited role has given something back since.
	starved, relieved bool

	round Round
	due   []AgentID
}

// New returns an allocator with no agents and no frameworks.
func New(config Config) *Allocator {
	if config.Interval <= 0 {
		config.Interval = 1
	}
	if config.MinAllocatable == nil {
		config.MinAllocatable = []scheduler.Resources{{CPU: units.ToMilli(0.01)}, {RAM: units.ToMilli(32.0)}}
	}
	a := &Allocator{
		config:   config,
		random:   rand.New(rand.NewPCG(uint64(config.Seed), 0)),
		roles:    map[string]*role{},
		tick:     -1,
		calendar: calendar{byTick: map[int64]*page{}},
	}
	for i, name := range resourceNames {
		a.counted[i] = !slices.Contains(config.FairnessExcludes, name)
	}
	return a
}

// Next returns the time, no earlier than now, of the next round that could
// offer or rescind anything, or [units.Never]. Any other call may change it.
//
// Rounds fall on multiples of the interval, and at once after a framework has
// joined or revived or an agent has joined. A caller on a real clock wakes late,
// and should run the round that it was told of: asked then, Next names the one after.
func (a *Allocator) Next(now units.Seconds) units.Seconds {
	next := max(now, a.offers.firstDeadline())
	first := a.calendar.first()
	if a.relieved {
		first = soonest
	}
	switch {
	case first == never:
		return next
	case a.urgent && first <= a.tickAt(now):
		return now
	}
	roundedUp := -a.tickAt(-now)
	tick := max(first, a.tick+1, roundedUp)
	return min(next, max(now, units.Seconds(tick)*a.config.Interval))
}

// tickAt returns the last tick that is not after t.
func (a *Allocator) tickAt(t units.Seconds) int64 { return t.Intervals(a.config.Interval) }
