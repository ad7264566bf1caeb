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
}

type reservation struct {
	task *Task
	// at is [plan.Far] if it hangs on work of unknown length, and [units.Never] if the
	// end of our own work would not do.
	at units.Seconds
	// up is the soonest that its nodes could all be awake.
	up units.Seconds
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
	if r.nodes(); n.forecast.version == r.version && n.forecast.holder.task != nil && n.forecast.holder.at < plan.Far {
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

// book finds the earliest time at which a job has both its nodes and their watts.
func (r *reservations) book(v *reservation) {
	t, now := v.task, r.clock.Now()
	if v.at = units.Never; !t.waits() {
		return
	}
	r.search.Reset()
	for _, i := range t.entry.Line().Nodes() {
		if n := r.roster.nodes[i]; r.usable(n) || n.awaited(now) {
			r.search.Add(i, r.forecastOf(n).Profile, t.charge(n), planned(t.length(t.figure(n.kind))))
		}
	}
	var chosen []plan.Window
	var tab power.Tab
	var length units.Seconds
	for after := now; v.at != after; {
		if v.at = r.search.Earliest(after, t.spec.Width()); v.at == units.Never {
			return
		}
		chosen, tab, length, after = r.search.Choose(v.at, t.spec.Width()), tab[:0], 0, v.at
		for _, w := range chosen {
			n := r.roster.nodes[w.Node]
			f := t.figure(n.kind)
			tab, length = tab.Add(&n.power, func(b *power.Budget) units.Watts { return r.ledger.LaterCost(b, &n.power, f) }), max(length, planned(t.length(f)))
		}
		for _, c := range tab {
			// A job that needs a budget's margin waived has to wait for all else to end.
			after = max(after, min(r.budgetForecast(c.Budget).Earliest(v.at, length, inWatts(c.Watts)), plan.Far))
		}
	}
	from, until := v.at, v.at+length
	if v.at >= plan.Far {
		from, until = now, units.Never // Nothing can be known to end in time, so its nodes drain.
	}
	v.up = now
	for _, w := range chosen {
		v.up = max(v.up, r.roster.nodes[w.Node].readyAt(now))
	}
	for _, w := range chosen {
		n := r.roster.nodes[w.Node]
		if n.forecast.Take(from, until, t.charge(n)); n.forecast.holder.task == nil {
			n.forecast.holder, r.taken = *v, append(r.taken, n)
		}
	}
	for _, c := range tab {
		r.budgets[c.Budget].Take(from, until, inWatts(c.Watts))
	}
}

func (r *reservations) forecastOf(n *Node) *forecast {
	k, now := &n.forecast, r.clock.Now()
	if k.version == r.version {
		return k
	}
	free := n.available()
	r.changes = append(r.changes[:0], n.releases(now)...)
	if w := n.pool.Window(); n.awaited(now) {
		free, r.changes = Resources{}, append(r.changes[:0], plan.Step{At: w.Back, Free: n.Total()})
	} else if n.pool.TimeLeft(now) != units.Never {
		all := Resources{CPU: plenty}
		if r.changes = append(r.changes, plan.Step{At: w.Until, Free: Resources{}.Minus(all)}); w.Back != 0 {
			r.changes = append(r.changes, plan.Step{At: w.Back, Free: all})
		}
	}
	k.Profile, k.version, k.holder = k.Build(plan.Step{At: now, Free: free}, r.changes), r.version, reservation{}
	return k
}

// releases returns what each of a node's parts gives back, and by when. Every reservation
// asks this of every node, so the answer is kept until a part comes, starts, goes or is due.
func (n *Node) releases(now units.Seconds) []plan.Step {
	k := &n.forecast
	if now < k.releasesUntil {
		return k.releases
	}
	k.releases, k.releasesUntil = k.releases[:0], units.Never
	for _, p := range n.parts {
		at := p.endsBy(now)
		if k.releases, k.releasesUntil = append(k.releases, plan.Step{At: at, Free: p.holds}), min(k.releasesUntil, at); p.load.Length == 0 {
			k.releasesUntil = now // Its length may be learned at any time.
		}
	}
	return k.releases
}

func (r *reservations) budgetForecast(b *power.Budget) *plan.Profile {
	if p := r.budgets[b]; p != nil {
		return p
	}
	now := r.clock.Now()
	var was Resources
	r.changes = r.changes[:0]
	for at, room := range b.Rooms() {
		r.changes, was = append(r.changes, plan.Step{At: at, Free: inWatts(room).Minus(was)}), inWatts(room)
	}
	for _, n := range r.roster.nodes {
		if !slices.Contains(n.power.Budgets(), b) {
			continue
		}
		if at, watts := r.emptying(n); watts > 0 {
			r.changes = append(r.changes, plan.Step{At: at, Free: inWatts(watts)})
			continue
		}
		for i, release := range n.releases(now) {
			r.changes = append(r.changes, plan.Step{At: release.At, Free: inWatts(r.ledger.Relief(&n.parts[i].load))})
		}
	}
	if r.budgets == nil {
		r.budgets = map[*power.Budget]*plan.Profile{}
	}
	r.budgets[b] = new(plan.Profile(nil).Build(plan.Step{At: now}, r.changes))
	return r.budgets[b]
}
