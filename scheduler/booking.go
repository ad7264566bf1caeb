package scheduler

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/plan"
	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/units"
)

// What follows works out reservations, from forecasts of the nodes and the budgets.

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
	var tab power.Tab
	var length units.Seconds
	for after := now; v.at != after; {
		if v.at = r.search.Earliest(after, t.spec.Width()); v.at == units.Never {
			return
		}
		r.chosen, after = r.chosen[:0], v.at
		for _, w := range r.search.Choose(v.at, t.spec.Width()) {
			r.chosen = append(r.chosen, r.roster.nodes[w.Node])
		}
		tab, length = r.price(t, tab[:0])
		for _, c := range tab {
			after = max(after, r.budgetForecast(c.Budget).Earliest(v.at, length, inWatts(c.Watts)))
		}
		if after == units.Never {
			// It may yet fit once all else has ended: on other nodes, or with the margin waived.
			if v.at = units.Never; !r.chooseAlone(t) {
				return
			}
			tab, length = r.price(t, tab[:0])
			v.at, after = plan.Far, plan.Far
		}
	}
	from, until := v.at, v.at+length
	if v.at >= plan.Far {
		from, until = now, units.Never // Nothing can be known to end in time, so its nodes drain.
	}
	v.up, v.overrun = now, false
	for _, n := range r.chosen {
		v.up, v.overrun = max(v.up, n.readyAt(now)), v.overrun || slices.ContainsFunc(n.parts, func(p *part) bool { return p.ends() < now })
	}
	for _, n := range r.chosen {
		if n.forecast.Take(from, until, t.charge(n)); n.forecast.holder.task == nil {
			n.forecast.holder, r.taken = *v, append(r.taken, n)
		}
	}
	for _, c := range tab {
		r.budgetForecast(c.Budget).Take(from, until, inWatts(c.Watts))
	}
}

// price returns what a job would take of the budgets on the nodes chosen, and for how long.
func (r *reservations) price(t *Task, tab power.Tab) (_ power.Tab, length units.Seconds) {
	for _, n := range r.chosen {
		f := t.figure(n.kind)
		tab, length = tab.Add(&n.power, func(b *power.Budget) units.Watts { return r.ledger.LaterCost(b, &n.power, f) }), max(length, planned(t.length(f)))
	}
	return tab, length
}

// chooseAlone chooses nodes on which the budgets would let a job start now if nothing else
// ran, and reports whether there are enough.
func (r *reservations) chooseAlone(t *Task) bool {
	var tab power.Tab
	r.chosen = r.chosen[:0]
	return slices.ContainsFunc(r.cheapestFirst(t), func(n *Node) bool {
		f := t.figure(n.kind)
		if r.usable(n) && r.forecastOf(n).Earliest(0, planned(t.length(f)), t.charge(n)) != units.Never && !r.ledger.Barred(&n.power, t.demand(f), tab) {
			r.chosen, tab = append(r.chosen, n), tab.Add(&n.power, func(*power.Budget) units.Watts { return r.ledger.LeastCost(&n.power, f) })
		}
		return len(r.chosen) == t.spec.Width()
	})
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
