package schedulers

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// reservations keep tasks from starving, as in EASY backfilling. When the oldest task
// that a node could hold fits nowhere and others would pass it, one node is reserved
// for it, and takes only what would not delay it.
type reservations struct {
	held map[*scheduler.Task]*reservation
	// oldest heads the queue, as of so many [scheduler.View.Edits].
	oldest  *scheduler.Task
	edits   uint64
	tenants []scheduler.Tenant
}

// reservation is a node that is set aside for one instance of a task.
type reservation struct {
	id   scheduler.TaskID
	node *scheduler.Node
	// made is when it began, and moved when it came to this node, which then had the
	// forecast promised.
	made, moved units.Seconds
	promised    forecast
}

// allow returns what a node may take when the policy would give it t: t itself, the
// task that t would pass, one to backfill with, or nil.
func (r *reservations) allow(v scheduler.View, n *scheduler.Node, t *scheduler.Task) *scheduler.Task {
	passed := r.passedBy(v, n, t)
	if passed == nil {
		return t
	}
	held := r.held[passed]
	reserved := held != nil && held.id == passed.ID()
	switch v.Check(passed, n) {
	case scheduler.Fits:
		// Longer tasks may go first for a while, but not for ever.
		if reserved || v.Now()-passed.Spec().Submit >= max(passed.RunTime(n.Kind()), 2*t.RunTime(n.Kind())) {
			return passed
		}
		return t
	case scheduler.OverBudget:
		return nil // the watts that it waits for could come from any node
	case scheduler.NoOffer:
		return nil // the rest of what it needs is about to be offered
	case scheduler.LacksCPU, scheduler.LacksRAM, scheduler.LacksGPUs, scheduler.LacksWatts:
	default:
		return t
	}

	here, ok := r.forecast(v, n, passed)
	if !ok {
		return t
	}
	switch now := v.Now(); {
	case !reserved:
		maps.DeleteFunc(r.held, func(t *scheduler.Task, _ *reservation) bool { return t.Left() == 0 })
		r.held[passed] = &reservation{passed.ID(), n, now, now, here}
	case held.node != n:
		if there, ok := r.forecast(v, held.node, passed); ok && !held.moves(now, here, there) {
			return t
		}
		// The node that was reserved before is offered again soon, since a task fits it.
		held.node, held.moved, held.promised = n, now, here
	}
	return backfill(v, n, here)
}

// moves reports whether a reservation should go to another node. Where tasks overrun,
// each node in turn looks better and none would ever drain. So unless the other
// beats even what was promised, a reservation stays for as long again as it has lasted.
func (r *reservation) moves(now units.Seconds, other, own forecast) bool {
	return other.beats(own) && (other.beats(r.promised) || now-r.moved > r.moved-r.made)
}

func (r *reservations) first(v scheduler.View) *scheduler.Task {
	if r.oldest == nil || r.oldest.Left() == 0 || r.edits != v.Edits() {
		r.oldest, r.edits = v.First(scheduler.Oldest), v.Edits()
	}
	return r.oldest
}

// keepWatts is for an oldest task that only some nodes could hold. It starts it or, if it
// lacks only watts, books those, which the tasks on other nodes could take for ever.
func (r *reservations) keepWatts(v scheduler.View) {
	t := r.first(v)
	if t == nil || t.Spec().Host == "" && !slices.ContainsFunc(v.Kinds(), func(k *scheduler.NodeKind) bool { return !couldHold(v, k.Nodes()[0], t) }) {
		return
	}
	if !slices.ContainsFunc(v.Kinds(), func(k *scheduler.NodeKind) bool { return v.Launch(t, v.Offered(k, t)) }) &&
		slices.ContainsFunc(v.Nodes(), func(n *scheduler.Node) bool { return v.Check(t, n) == scheduler.OverBudget }) {
		v.Reserve(t)
	}
}

// passedBy returns the oldest task that the node could hold, if t came later or
// matters less.
func (r *reservations) passedBy(v scheduler.View, n *scheduler.Node, t *scheduler.Task) *scheduler.Task {
	oldest := r.first(v)
	if passes(t, oldest) && !couldHold(v, n, oldest) {
		oldest = v.FirstFor(n, scheduler.Oldest)
	}
	if passes(t, oldest) {
		return oldest
	}
	return nil
}

func passes(t, first *scheduler.Task) bool {
	return first != nil && (t.Spec().Priority < first.Spec().Priority || t.Spec().Submit > first.Spec().Submit)
}

// forecast is when a task could start on a node if nothing else did.
type forecast struct {
	// start is [units.Never] if it hangs on a task that has no end in sight.
	start units.Seconds
	// lacking is the largest share of a resource that is missing now.
	lacking float64
	// spare is what must stay free now, for the task to have enough then.
	spare scheduler.Resources
}

func (f forecast) beats(g forecast) bool {
	return cmp.Or(cmp.Compare(f.start, g.start), cmp.Compare(f.lacking, g.lacking)) < 0
}

// forecast reports false if no end of our own tasks would let the task start:
// the node is too small, or another framework has the room.
func (r *reservations) forecast(v scheduler.View, n *scheduler.Node, t *scheduler.Task) (forecast, bool) {
	if !n.Up() || n.Kind() == nil {
		return forecast{}, false
	}
	need, total, unused := t.Needs(n.Kind()), n.Total(), n.Unused()
	if total.Watts == 0 {
		need.Watts, unused.Watts = 0, 0
	}
	if !total.Holds(need) || unused.Holds(need) {
		return forecast{}, false
	}
	r.tenants = slices.AppendSeq(r.tenants[:0], n.Tenants())
	for i, tenant := range r.tenants {
		if tenant.Ends < v.Now() {
			r.tenants[i].Ends = units.Never // it has overrun
		}
	}
	slices.SortFunc(r.tenants, func(a, b scheduler.Tenant) int { return cmp.Compare(a.Ends, b.Ends) })
	f := forecast{lacking: need.Minus(unused).Share(total), spare: need}
	for _, tenant := range r.tenants {
		if unused.Holds(need) {
			break
		}
		f.start, unused, f.spare = tenant.Ends, unused.Plus(tenant.Holds), f.spare.Minus(tenant.Holds)
	}
	f.spare = scheduler.Resources{CPU: max(f.spare.CPU, 0), RAM: max(f.spare.RAM, 0), GPUs: max(f.spare.GPUs, 0), Watts: max(f.spare.Watts, 0)}
	return f, true
}

// backfill returns a task that ends in time or leaves enough free, or nil.
func backfill(v scheduler.View, n *scheduler.Node, f forecast) *scheduler.Task {
	if f.start == units.Never {
		return nil
	}
	if left := f.start - v.Now(); left > 0 {
		if t := v.Find(n, scheduler.Query{Order: scheduler.Longest, Within: left}); t != nil {
			return t
		}
	}
	return v.Find(n, scheduler.Query{Order: scheduler.Longest, Spare: f.spare})
}
