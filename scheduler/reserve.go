package scheduler

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/plan"
	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/units"
)

// launchDelay is how much shorter work is taken to be when it is fitted around
// reservations. Without it, the moments that launches take would keep a job out of a
// gap of exactly its length.
const launchDelay = 0.5

// reservations are the starts that have been booked for tasks that wait. They are asked
// for in a round and stand until the next, but are worked out only when they matter.
type reservations struct {
	*accounts
	// list is in the order asked for, and the first booked of them are worked out.
	list   []reservation
	booked int
	// byAge is set for the core's own reservation, which holds back only later tasks.
	byAge bool

	// version moves on whenever the forecasts are out of date.
	version uint64
	taken   []*Node
	budgets map[*power.Budget]*plan.Profile
	search  plan.Search
	changes []plan.Step
	chosen  []*Node
}

type reservation struct {
	task *Task
	// at is [plan.Far] if it hangs on work of unknown length, and [units.Never] if the
	// end of our own work would not do.
	at units.Seconds
	// up is the soonest that its nodes could all be awake.
	up units.Seconds
	// overrun is set if one of them has work that should have ended, so that at is a guess.
	overrun bool
}

// forecast is what a node will have free, as of a version of the reservations.
type forecast struct {
	plan.Profile
	version uint64
	// holder is the first reservation that has the node, if any.
	holder   reservation
	pickedIn uint64
	// releases is the answer of [Node.releases], which holds until releasesUntil.
	releases      []plan.Step
	releasesUntil units.Seconds
}

// clear drops all reservations.
func (r *reservations) clear() {
	r.list, r.byAge = r.list[:0], false
	r.outdate()
}

// outdate has them worked out again, since time has passed or tasks have ended.
func (r *reservations) outdate() {
	r.version++
	r.booked, r.taken = 0, r.taken[:0]
	clear(r.budgets)
}

func (r *reservations) add(t *Task) { r.list = append(r.list, reservation{task: t}) }

// first returns the task that has the first, if any does.
func (r *reservations) first() *Task {
	if len(r.list) == 0 {
		return nil
	}
	return r.list[0].task
}

func (r *reservations) pending() bool { return r.booked < len(r.list) }

// nodes returns the nodes that are reserved.
func (r *reservations) nodes() []*Node {
	for ; r.pending(); r.booked++ {
		r.book(&r.list[r.booked])
	}
	return r.taken
}

// of returns a task's last reservation, if it has one.
func (r *reservations) of(t *Task) (last reservation, found bool) {
	for i := len(r.list) - 1; i >= 0; i-- {
		if r.list[i].task == t {
			r.nodes()
			return r.list[i], true
		}
	}
	return reservation{at: units.Never}, false
}

// from returns when a node's first reservation begins, or [units.Never] if that is not known.
func (r *reservations) from(n *Node) units.Seconds {
	if r.nodes(); n.forecast.version == r.version && n.forecast.holder.task != nil && n.forecast.holder.at < plan.Far && !n.forecast.holder.overrun {
		return n.forecast.holder.at
	}
	return units.Never
}

// gap returns the longest that a task may take to be gone before a node's reservation,
// and what is free beside that.
func (r *reservations) gap(n *Node) (units.Seconds, Resources) {
	k := &n.forecast
	if r.nodes(); k.version != r.version || k.holder.task == nil || r.byAge {
		return unknownTime, Resources{CPU: plenty, RAM: plenty, GPUs: plenty, Watts: plenty}
	}
	from := k.holder.at
	if from >= plan.Far {
		from = r.clock.Now()
	}
	beside := k.At(from)
	beside.Watts = plenty // A learned figure may be charged as less than it is indexed at.
	return from - r.clock.Now() + 2*launchDelay, beside
}

// bind reports whether there are reservations that a task must not delay.
func (r *reservations) bind(t *Task) bool {
	return len(r.list) > 0 && (!r.byAge || r.list[0].task.Before(t, Oldest))
}

// allowAll is what is left of allow once all of a job's nodes are known.
func (r *reservations) allowAll(t *Task, nodes []*Node, tab power.Tab) bool {
	until := r.clock.Now() + planned(t.length(t.figure(nodes[0].kind)))
	return !r.bind(t) || !slices.ContainsFunc(tab, func(c power.Charge) bool { return !r.spares(c.Budget, c.Watts, until, nodes...) })
}

// allow reports whether one more part of a job, beside a tab, delays no reservation.
func (r *reservations) allow(t *Task, n *Node, tab power.Tab) bool {
	if !r.bind(t) {
		return true
	}
	r.nodes()
	f, now := t.figure(n.kind), r.clock.Now()
	length := planned(t.length(f))
	if k := &n.forecast; k.version == r.version && k.holder.task != nil && k.Earliest(now, length, t.charge(n)) > now {
		return false
	}
	return !slices.ContainsFunc(n.power.Budgets(), func(b *power.Budget) bool {
		return r.budgets[b] != nil && !r.spares(b, tab.Of(b)+r.ledger.Cost(b, &n.power, f), now+length, n)
	})
}

// spares reports whether a budget's reservations leave some watts until a time, beside
// those that work on some nodes would keep them from giving back.
func (r *reservations) spares(b *power.Budget, watts units.Watts, until units.Seconds, nodes ...*Node) bool {
	p, now := r.budgets[b], r.clock.Now()
	if p == nil {
		return true
	}
	from, later := now, watts
	for _, n := range nodes {
		if at, kept := r.emptying(n); at < until && kept > 0 && slices.Contains(n.power.Budgets(), b) {
			from, later = max(from, at), later+kept
		}
	}
	return p.Earliest(now, until-now, inWatts(watts)) == now && (later == watts || p.Earliest(from, until-from, inWatts(later)) == from)
}

// emptying returns when a capped node's last task ends, and the watts that it gives back
// only then.
func (r *reservations) emptying(n *Node) (at units.Seconds, watts units.Watts) {
	if !r.ledger.Capped(&n.power) {
		return 0, 0
	}
	if len(n.parts) == 0 && n.power.Awake() && !n.power.Steady() {
		// That has just happened, and counts once a reading has shown it.
		return r.clock.Now() + 1, max(n.power.Account().Floor-n.meter.Idle, 0)
	}
	for i, release := range n.releases(r.clock.Now()) {
		at, watts = max(at, release.At), watts+r.ledger.Relief(&n.parts[i].load)
	}
	return at, watts
}

// staging takes a part that is about to be staged out of the forecasts.
func (r *reservations) staging(t *Task, n *Node) {
	f, now := t.figure(n.kind), r.clock.Now()
	until := now + planned(t.length(f))
	if r.booked == 0 {
		return
	}
	if n.forecast.version == r.version {
		n.forecast.Take(now, until, t.charge(n))
	}
	for _, b := range n.power.Budgets() {
		if p := r.budgets[b]; p != nil {
			p.Take(now, until, inWatts(r.ledger.Cost(b, &n.power, f)))
			if at, kept := r.emptying(n); at < until && kept > 0 {
				p.Take(at, until, inWatts(kept))
			}
		}
	}
}

func planned(length units.Seconds) units.Seconds { return max(length-launchDelay, length/2) }

func inWatts(watts units.Watts) Resources { return Resources{Watts: units.ToMilli(watts)} }
