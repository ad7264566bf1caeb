// Package coretest drives a core by hand, on a cluster that offers whatever is
// free when it is told to. It fails the test if the core overcommits a node or
// launches an attempt twice.
package coretest

import (
	"slices"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Rig is a core and its cluster.
type Rig struct {
	*scheduler.Core
	Now units.Seconds
	// Journal has every record so far, unless Forgetful is set.
	Journal   []scheduler.Record
	Forgetful bool
	// Orders are from the last decision, and Launched are its launches.
	Orders   *scheduler.Orders
	Launched []scheduler.Launch
	// InCore is the time that Send has spent in the core, for benchmarks.
	InCore time.Duration

	t      testing.TB
	nodes  []*node
	byName map[string]*node
	// tries is the number of attempts of each task so far, and live the latest.
	tries []int
	live  map[scheduler.TaskID]scheduler.Launch
	offer scheduler.OfferID
}

type node struct {
	name string
	// free is neither offered nor in use.
	free, offered scheduler.Resources
}

// Node describes a node with ample memory.
func Node(name string, cpu, watts float64) scheduler.NodeInfo {
	return scheduler.NodeInfo{Name: name, Host: name, Total: scheduler.Resources{CPU: units.ToMilli(cpu), RAM: units.ToMilli(65536.0), Watts: units.ToMilli(watts)}}
}

// Task describes a row that needs little memory.
func Task(name string, cpu float64, watts units.Watts, inst int) workload.Task {
	return workload.Task{Name: name, CPU: cpu, RAM: 1, Watts: watts, Inst: inst}
}

// New returns a connected core. Its nodes idle at 50 W and can be capped.
func New(t testing.TB, config scheduler.Config, nodes ...scheduler.NodeInfo) *Rig {
	r := &Rig{Core: scheduler.New(config), t: t, byName: map[string]*node{}, live: map[scheduler.TaskID]scheduler.Launch{}}
	for _, info := range nodes {
		r.Join(info)
	}
	r.Handle(0, scheduler.Connected{})
	return r
}

// Join adds a node.
func (r *Rig) Join(info scheduler.NodeInfo) {
	n := &node{name: info.Name, free: info.Total}
	r.nodes, r.byName[n.name] = append(r.nodes, n), n
	watts := units.Watts(info.Total.Watts.Float())
	r.Handle(r.Now, scheduler.NodeUp{NodeInfo: info})
	r.Handle(r.Now, scheduler.Metered{Node: n.name, Meter: scheduler.Meter{
		Source: scheduler.SourceSim, Idle: 50, Max: 50 + watts, Watts: watts, CanCap: true, MinCap: 50 + watts/4,
	}})
	r.Handle(r.Now, scheduler.Sample{Node: n.name, Watts: 50})
}

// Add submits tasks.
func (r *Rig) Add(tasks ...workload.Task) { r.Submit(r.Now, tasks, "") }

// Send hands the core events, and has it decide.
func (r *Rig) Send(events ...scheduler.Event) *scheduler.Orders {
	began := time.Now()
	for _, e := range events {
		r.Handle(r.Now, e)
	}
	r.Orders, r.Launched = r.Decide(r.Now), r.Launched[:0]
	r.InCore += time.Since(began)
	if !r.Forgetful {
		r.Journal = append(r.Journal, r.Orders.Records...)
	}
	for _, reply := range r.Orders.Replies {
		n := r.byName[reply.Node]
		for _, l := range reply.Launches {
			if !n.offered.Holds(l.Take) {
				r.t.Fatalf("%v takes %+v of %s, which has %+v on offer", l.Attempt, l.Take, n.name, n.offered)
			}
			for len(r.tries) <= int(l.Attempt.Task) {
				r.tries = append(r.tries, 0)
			}
			if _, running := r.live[l.Attempt.Task]; running || l.Attempt.Try != r.tries[l.Attempt.Task]+1 {
				r.t.Fatalf("%v is launched out of turn, or twice", l.Attempt)
			}
			r.tries[l.Attempt.Task]++
			n.offered, r.live[l.Attempt.Task], r.Launched = n.offered.Minus(l.Take), l, append(r.Launched, l)
		}
		r.Void(n.name)
	}
	return r.Orders
}

// Void takes back a node's offers, without telling the core.
func (r *Rig) Void(name string) {
	n := r.byName[name]
	n.free, n.offered = n.free.Plus(n.offered), scheduler.Resources{}
}

// Offers returns offers of all that is free on some nodes, or on all if none is named.
func (r *Rig) Offers(names ...string) scheduler.Offers {
	nodes := r.nodes
	if len(names) > 0 {
		nodes = nil
		for _, name := range names {
			nodes = append(nodes, r.byName[name])
		}
	}
	var offers scheduler.Offers
	for _, n := range nodes {
		if n.free != (scheduler.Resources{}) {
			r.offer++
			offers = append(offers, scheduler.Offer{ID: r.offer, Node: n.name, Resources: n.free})
			n.free, n.offered = scheduler.Resources{}, n.offered.Plus(n.free)
		}
	}
	return offers
}

// Round lets a second pass, offers what is free, and returns the launches.
func (r *Rig) Round(names ...string) []scheduler.Launch {
	r.Now++
	r.Send() // a revive comes before the offers that answer it
	early := slices.Clone(r.Launched)
	r.Send(r.Offers(names...))
	r.Launched = slices.Insert(r.Launched, 0, early...)
	return r.Launched
}

// Update returns an update of a task's live attempt, whose resources a final one frees.
func (r *Rig) Update(id scheduler.TaskID, state scheduler.State) scheduler.Update {
	l, ok := r.live[id]
	if !ok {
		r.t.Fatalf("task %d is not running", id)
	}
	if state.Final() {
		n := r.byName[l.Node]
		n.free = n.free.Plus(l.Take)
		delete(r.live, id)
	}
	return scheduler.Update{Attempt: l.Attempt, State: state}
}

// Records returns the journal's records of one kind.
func (r *Rig) Records(kind scheduler.Kind) []scheduler.Record {
	var found []scheduler.Record
	for _, record := range r.Journal {
		if record.Kind == kind {
			found = append(found, record)
		}
	}
	return found
}
