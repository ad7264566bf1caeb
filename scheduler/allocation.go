package scheduler

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/scheduler/internal/plan"
	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/units"
)

// allocation is one try at running a job: a part on each of its nodes, which start
// together or not at all. It may be ours or someone else's.
type allocation struct {
	*row
	// past is as it was before this try.
	past
	parts []part
	// gang is nil for a job on one node.
	gang    *Gang
	foreign bool
	// staged is set from its admission until it is launched or put back.
	staged bool
	// open counts the parts that have been launched and have not ended.
	open int
}

// part is an allocation's attempt on one node.
type part struct {
	Attempt
	job  *allocation
	node *Node
	// holds is what it was admitted with, and take the part that came from the cluster.
	holds, take Resources
	load        power.Load
	// since is when its nodes were or will be ready, and then when it was launched or started.
	since, killedAt units.Seconds
	// unsent is set from its launch until the reply that carries it.
	unsent, studied, proven bool
	timer                   *alarm.Alarm
	// slowing is its [Attempt.Slowdown], where that has grown since it was journalled.
	slowing *Slowdown
}

func (p *part) live() bool { return !p.job.staged && !p.State.Final() }

// timeFrom has a part's length count from a time.
func (p *part) timeFrom(at units.Seconds) { p.since, p.node.forecast.releasesUntil = at, 0 }

// length returns the run time that a part was admitted with, or else the one that has
// been learned since, or 0.
func (p *part) length() units.Seconds {
	if p.load.Length > 0 || p.node.kind == nil {
		return p.load.Length
	}
	return p.load.Name.RunTime(p.node.kind.model.Host)
}

// ends returns when a part is expected to end, or [units.Never].
func (p *part) ends() units.Seconds {
	return p.since + min(cmp.Or(p.length(), units.Never), cmp.Or(p.Spec.Timeout, units.Never))
}

// endsBy is ends for planning. A part that has overrun, as under a cap, gets up to as long
// again. Giving up on it would move a reservation from node to node, and none would drain.
func (p *part) endsBy(now units.Seconds) units.Seconds {
	ends := p.ends()
	if ends >= now {
		return min(ends, plan.Far)
	}
	_, doublings := math.Frexp(float64(now - ends))
	return min(ends+units.Seconds(math.Ldexp(1, doublings)), p.latestEnd(now))
}

// latestEnd returns when its time limit ends a part, or [plan.Far].
func (p *part) latestEnd(now units.Seconds) units.Seconds {
	return min(max(p.since+cmp.Or(p.Spec.Timeout, plan.Far), now), plan.Far)
}

func (p *part) launch() Launch {
	return Launch{Attempt: p.AttemptID, Node: p.node.info.Name, Task: p.Spec, Take: p.take, Ends: p.ends(), Gang: p.job.gang}
}

// allocations are those that have been admitted and have not ended.
type allocations struct {
	*admission
	staged []*allocation
	// live has the parts of launched allocations, and foreign those of others by their job's id.
	live    map[TaskID]*part
	foreign map[string]*allocation
	// placing is the name of the policy at work, which switching changes.
	placing string
	// stopped has the Cause and Reason for which the run is ending, if it is.
	stopped  Record
	warnings int

	// emptied is told of a node that has nothing left to run.
	emptied func(*Node)

	stageLimit, nextRound alarm.Alarm
	// These are scratch space.
	ready    []*allocation
	replying []*Node
	loads    []*power.Load
	traces   []*estimate.Trace
}

func (w *allocations) init(a *admission) {
	w.admission, w.placing, w.live, w.foreign = a, a.cfg.PolicyName, map[TaskID]*part{}, map[string]*allocation{}
}

// allocate returns an allocation whose parts have their nodes, but hold nothing yet.
func (w *allocations) allocate(r *row, before past, first TaskID, nodes []*Node) *allocation {
	a := &allocation{row: r, past: before, parts: make([]part, len(nodes))}
	if w.hold(r); len(nodes) > 1 {
		a.gang = &Gang{First: first}
	}
	var since units.Seconds
	for _, n := range nodes {
		since = max(since, n.readyAt(w.clock.Now()))
	}
	for rank, n := range nodes {
		p := &a.parts[rank]
		p.Attempt, p.job, p.node, p.since = newAttempt(AttemptID{first + TaskID(rank), a.tries + 1}, r.spec, rank), a, n, since
		if a.gang != nil {
			a.gang.Nodes, a.gang.Hosts = append(a.gang.Nodes, n.info.Name), append(a.gang.Hosts, n.info.Host)
		}
	}
	return a
}

// occupy puts a part on its node.
func (w *allocations) occupy(p *part, holds Resources, f *estimate.Figure) {
	n, model := p.node, p.job.model
	host := estimate.Host{Class: n.info.Class, Speed: 1}
	if n.kind != nil {
		host = n.kind.model.Host
	}
	p.holds, p.take = holds, n.taken(holds)
	p.load = power.Load{Figure: *f, Trace: model.Trace(host), Name: model.Name, Length: units.Seconds(f.RunTime), Priority: p.Spec.Priority}
	p.load.GPUShare = float32(holds.GPUs) / float32(max(n.info.Total.GPUs, 1))
	n.parts, n.used, n.forecast.releasesUntil = append(n.parts, p), n.used.Plus(holds), 0
}

// vacate takes a part off its node at some time.
func (w *allocations) vacate(p *part, at units.Seconds) {
	n := p.node
	n.parts, n.used = slices.DeleteFunc(n.parts, func(q *part) bool { return q == p }), n.used.Minus(p.holds)
	n.forecast.releasesUntil = 0
	if p.studied {
		n.studied--
	}
	if p.timer != nil {
		p.timer.Clear()
	}
	w.ledger.Remove(&p.load, at, p.State == Lost && p.started())
	if w.roster.touch(n); len(n.parts) == 0 {
		w.emptied(n)
	}
}

// adopt takes on an allocation that is running already. Its attempts say how far it has come.
func (w *allocations) adopt(a *allocation) {
	if a.foreign {
		w.foreign[a.spec.Job] = a
	} else {
		w.counts.Running += len(a.parts)
	}
	for i := range a.parts {
		p := &a.parts[i]
		if w.live[p.Task] = p; p.State.Final() {
			continue
		}
		n, holds := p.node, a.need
		var f estimate.Figure
		if n.kind != nil {
			f = w.model.Figure(a.model, &n.kind.model)
		}
		holds.Watts = units.ToMilli(p.Watts)
		w.occupy(p, holds, &f)
		if a.foreign && !w.cfg.Inventory {
			p.take = Resources{} // The offers leave it out already.
		} else if n.pool.Held() {
			w.supply.Stage(&n.pool, p.take)
			w.supply.Spend(&n.pool, p.take, false)
		}
		if p.since, p.killedAt = p.Launch, -killAgain; p.started() {
			p.since = p.Start
		}
		a.open++
		p.study()
		w.ledger.Adopt(&n.power, &p.load)
		w.roster.touch(n)
		w.setTimer(p)
	}
}

// liveParts returns the parts of launched allocations, ended or not, by id.
func (w *allocations) liveParts() []*part {
	return slices.SortedFunc(maps.Values(w.live), func(p, q *part) int { return cmp.Compare(p.Task, q.Task) })
}

// Live returns the run's own attempts that have been launched and have not ended, by id.
func (c *Core) Live() []Launch {
	var live []Launch
	for _, p := range c.work.liveParts() {
		if p.live() && !p.job.foreign {
			live = append(live, p.launch())
		}
	}
	return live
}
