package sim

import (
	"cmp"

	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// aYear is the longest refusal that Mesos takes.
const aYear = 365 * 24 * 3600

// master is the Mesos master.
type master struct {
	allocator *allocator.Allocator
	// agents and frameworks are indexed by their ids in the allocator.
	agents     []*node
	frameworks []*framework
	us         *framework
	// outages counts the faults that keep the scheduler from the master.
	outages int
	// offers and spent are scratch space.
	offers scheduler.Offers
	spent  []allocator.Amount
}

// framework is the run itself, or a neighbour if it has one.
type framework struct {
	id        allocator.FrameworkID
	neighbour *neighbour
}

func (s *Sim) startMaster() {
	config := allocator.Config{Interval: s.config.AllocationInterval, Seed: s.options.Seed}
	for _, least := range s.config.MinAllocatable {
		config.MinAllocatable = append(config.MinAllocatable, least.Resources())
	}
	for _, name := range s.config.FairnessExcluded {
		config.FairnessExcludes = append(config.FairnessExcludes, cmp.Or(map[string]string{"cpu": "cpus", "ram": "mem"}[name], name))
	}
	a := allocator.New(config)
	for _, role := range s.config.Roles {
		a.SetWeight(role.Name, role.Weight)
		if quota, none := role.Quota.Resources(), allocator.NoLimits(); quota != (scheduler.Resources{}) {
			a.SetQuota(role.Name, scheduler.Resources{
				CPU: cmp.Or(quota.CPU, none.CPU), RAM: cmp.Or(quota.RAM, none.RAM),
				GPUs: cmp.Or(quota.GPUs, none.GPUs), Watts: cmp.Or(quota.Watts, none.Watts),
			})
		}
	}
	if len(s.config.Whitelist) > 0 {
		a.SetWhitelist(s.config.Whitelist)
	}
	s.master.allocator = a
	s.master.us = s.addFramework(allocator.Framework{Role: s.options.Role, GPUs: s.options.GPUs}, nil)
}

func (s *Sim) addFramework(info allocator.Framework, n *neighbour) *framework {
	f := &framework{s.master.allocator.AddFramework(info), n}
	s.master.frameworks = append(s.master.frameworks, f)
	return f
}

// allocate runs a round, and hands out its offers.
func (s *Sim) allocate(at units.Seconds) {
	m := &s.master
	round := m.allocator.Allocate(at)
	for _, inverse := range round.Inverse {
		m.allocator.AnswerInverse(at, inverse.Framework, inverse.Agent, aYear)
	}
	// The core is done with the last round's offers before time moves on.
	m.offers = m.offers[:0]
	for i := range round.Offers {
		o := &round.Offers[i]
		switch n, f := m.agents[o.Agent], m.frameworks[o.Framework]; {
		case f.neighbour != nil:
			s.neighbourOffered(f, n, o)
		case !n.ours:
			m.allocator.Decline(at, []scheduler.OfferID{o.ID}, aYear)
		default:
			window := m.allocator.Maintenance(o.Agent)
			m.offers = append(m.offers, scheduler.Offer{ID: o.ID, Node: n.info.Name, Resources: o.Sum(), Until: window.Start, Back: window.End})
		}
	}
	if len(m.offers) > 0 {
		s.post(m.offers)
	}
}

func (s *Sim) rescind(offers []allocator.Offer) {
	for _, o := range offers {
		if o.Framework == s.master.us.id {
			s.post(scheduler.Rescind{ID: o.ID, Node: s.master.agents[o.Agent].info.Name})
		}
	}
}

// Do implements [cluster.Cluster].
func (s *Sim) Do(orders *scheduler.Orders) {
	m := &s.master
	for i := range orders.Replies {
		if r := &orders.Replies[i]; len(r.Launches) == 0 {
			m.allocator.Decline(s.now, r.Offers, r.Refuse)
		} else {
			s.accept(r)
		}
	}
	for _, order := range orders.Switches {
		s.turn(order)
	}
	if m.outages > 0 {
		return
	}
	for _, k := range orders.Kills {
		s.kill(k)
	}
	if orders.Revive {
		m.allocator.Revive(m.us.id)
	}
	if orders.Suppress {
		m.allocator.Suppress(m.us.id)
	}
}

func (s *Sim) accept(r *scheduler.Reply) {
	m, n := &s.master, s.byName[r.Node]
	var offered, used allocator.Amount
	for _, id := range r.Offers {
		o, _ := m.allocator.Offer(id)
		offered = add(offered, o.Amount)
	}
	m.spent = m.spent[:0]
	var wanted scheduler.Resources
	for _, l := range r.Launches {
		amount := subtract(offered, used).Take(l.Take)
		used, wanted, m.spent = add(used, amount), wanted.Plus(l.Take), append(m.spent, amount)
	}
	err := m.allocator.Accept(s.now, r.Offers, used, r.Refuse)
	if err == nil && used.Sum() != wanted {
		panic("sim: the core launched more than " + r.Node + " offered")
	}
	s.catchUp(n)
	for i, l := range r.Launches {
		if err != nil {
			s.post(scheduler.Update{Attempt: l.Attempt, State: scheduler.Lost, Message: err.Error()})
			continue
		}
		draw := cmp.Or(l.Task.ClassToWatts[n.info.Class], l.Task.Watts)
		if s.options.Truth(l.Attempt.Task).Busy {
			draw = (cmp.Or(n.group.BusyWatts, n.group.MaxWatts) - n.group.IdleWatts) * units.Watts(l.Task.CPU/n.group.CPU)
		}
		truth := s.truthOf(&l, n, &draw)
		s.start(n, task{attempt: l.Attempt, owner: m.us, amount: m.spent[i], draw: draw, gang: s.joinGang(&l)}, truth)
		s.report(n, scheduler.Update{Attempt: l.Attempt, State: scheduler.Running})
	}
	s.settle(n)
}

func add(a, b allocator.Amount) allocator.Amount {
	return allocator.Amount{Unreserved: a.Unreserved.Plus(b.Unreserved), Reserved: a.Reserved.Plus(b.Reserved), ReservedFor: cmp.Or(a.ReservedFor, b.ReservedFor)}
}

func subtract(a, b allocator.Amount) allocator.Amount {
	a.Unreserved, a.Reserved = a.Unreserved.Minus(b.Unreserved), a.Reserved.Minus(b.Reserved)
	return a
}

func (s *Sim) kill(k scheduler.Kill) {
	nodes := s.master.agents
	if n := s.byName[k.Node]; n != nil {
		nodes = []*node{n}
	}
	match := func(t *task) bool { return t.attempt == k.Attempt }
	for _, n := range nodes {
		for i := range n.tasks {
			if match(&n.tasks[i]) && n.link.cuts == 0 {
				s.remove(n, match, scheduler.Killed, "")
				return
			}
		}
	}
}

// ended gives back a task's resources and reports its end.
func (s *Sim) ended(n *node, t *task, state scheduler.State, message string) {
	if t.owner != nil {
		s.master.allocator.Release(t.owner.id, n.agent, t.amount)
	}
	s.leaveGang(t.gang)
	if t.ours() {
		joules := t.joules
		s.report(n, scheduler.Update{Attempt: t.attempt, State: state, Message: message, Joules: &joules})
	}
}

// report sends an update, or keeps it until it can get through.
func (s *Sim) report(n *node, u scheduler.Update) {
	if n.link.cuts > 0 || s.master.outages > 0 {
		u.At = s.now
		n.link.unsent = append(n.link.unsent, u)
		return
	}
	s.post(u)
}

// reconcile sends a node's updates that could not get through, and the state of
// what runs there.
func (s *Sim) reconcile(n *node) {
	if s.master.outages > 0 || !n.ours {
		return
	}
	if n.link.cuts > 0 {
		if n.link.reportedDown {
			s.reportDown(n)
		}
		return
	}
	for _, u := range n.link.unsent {
		s.post(u)
	}
	n.link.unsent = nil
	for i := range n.tasks {
		if t := &n.tasks[i]; t.ours() {
			s.post(scheduler.Update{Attempt: t.attempt, State: scheduler.Running, At: t.startedAt})
		}
	}
}
