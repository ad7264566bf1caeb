package schedulers

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// claims keep tasks from starving. When the first task in line for a node fits
// nowhere and others would pass it, one node is set aside to drain for it. That
// node takes only what would not delay the task, as in EASY backfilling.
type claims struct {
	held map[*scheduler.Task]*claim
	// sweepAt is the size at which held is next cleared of tasks that have gone.
	sweepAt int
	// latest is the node that was last found to be set aside.
	latest *scheduler.Node
	// oldest and longest head the queue in this round, once looked up.
	oldest, longest *scheduler.Task
	tenants         []scheduler.Tenant
}

// claim is a node that is set aside for one instance of a task.
type claim struct {
	id   scheduler.TaskID
	node *scheduler.Node
	// made is when the claim began, and moved when it came to this node, which then
	// had the outlook promised.
	made, moved units.Seconds
	promised    outlook
}

func (c *claims) beginRound() {
	c.oldest, c.longest = nil, nil
	if len(c.held) > c.sweepAt {
		maps.DeleteFunc(c.held, func(t *scheduler.Task, _ *claim) bool { return t.Left() == 0 })
		c.sweepAt = 2*len(c.held) + 8
	}
}

// vet returns what a node should take, given that t is first among the tasks
// that fit it. drain is how long the waiting tasks will keep the cluster busy.
func (c *claims) vet(v scheduler.View, n *scheduler.Node, t *scheduler.Task, drain units.Seconds) *scheduler.Task {
	passed := c.passedBy(v, n, t, drain)
	if passed == nil {
		return t
	}
	held := c.held[passed]
	claimed := held != nil && held.id == passed.ID()
	switch v.Check(passed, n) {
	case scheduler.Fits:
		// Longer tasks may go first for a while, but not for ever.
		if claimed || v.Now()-passed.Spec().Submit >= max(passed.RunTime(n.Kind()), 2*t.RunTime(n.Kind())) {
			return passed
		}
		return t
	case scheduler.OverBudget:
		return nil // the watts that it waits for could come from any node
	case scheduler.LacksCPU, scheduler.LacksRAM, scheduler.LacksGPUs, scheduler.LacksWatts:
	default:
		return t
	}

	here, ok := c.outlook(v, n, passed)
	if !ok {
		return t
	}
	switch now := v.Now(); {
	case !claimed:
		c.held[passed] = &claim{passed.ID(), n, now, now, here}
	case held.node != n:
		if there, ok := c.outlook(v, held.node, passed); ok && !held.yields(now, here, there) {
			return t
		}
		// The node that was set aside before is offered again soon, since a task fits it.
		held.node, held.moved, held.promised = n, now, here
	}
	c.latest = n
	return backfill(v, n, here)
}

// yields reports whether a claim should move to another node. Where tasks overrun,
// each node in turn looks better and none would ever drain. So unless the other
// beats even what was promised, a claim stays for as long again as it has lasted.
func (c *claim) yields(now units.Seconds, other, own outlook) bool {
	return other.beats(own) && (other.beats(c.promised) || now-c.moved > c.moved-c.made)
}

// passedBy returns the task that has a right not to be passed by t, if any: the
// oldest that the node could hold, against those that came later or matter less,
// and the longest once it would outlast the rest of the run.
func (c *claims) passedBy(v scheduler.View, n *scheduler.Node, t *scheduler.Task, drain units.Seconds) *scheduler.Task {
	if c.oldest == nil || c.oldest.Left() == 0 {
		if c.oldest = v.First(scheduler.Oldest); c.oldest == nil {
			return nil
		}
	}
	if oldest := c.oldest; passes(t, oldest) {
		if !suits(v, n, oldest) {
			oldest = v.FirstFor(n, scheduler.Oldest)
		}
		if oldest != nil && passes(t, oldest) {
			return oldest
		}
	}
	if c.longest == nil || c.longest.Left() == 0 {
		c.longest = v.First(scheduler.Longest)
	}
	if runTime := c.longest.RunTime(n.Kind()); runTime > t.RunTime(n.Kind()) && runTime >= drain {
		return c.longest
	}
	return nil
}

func passes(t, first *scheduler.Task) bool {
	return t.Spec().Priority < first.Spec().Priority || t.Spec().Submit > first.Spec().Submit
}

// suits reports whether a task could start on a node if nothing else ran.
func suits(v scheduler.View, n *scheduler.Node, t *scheduler.Task) bool {
	if cause := v.Check(t, n); cause == scheduler.WrongHost || cause == scheduler.WrongClass || cause == scheduler.BeyondBudget {
		return false
	}
	need, total := t.Needs(n.Kind()), n.Total()
	if total.Watts == 0 {
		need.Watts = 0
	}
	return total.Holds(need)
}

// outlook is when a task could start on a node if nothing else did.
type outlook struct {
	// start is [units.Never] if it hangs on a task that has no end in sight.
	start units.Seconds
	// lacking is the largest share of a resource that is missing now.
	lacking float64
	// spare is what must stay free now, for the task to have enough then.
	spare scheduler.Resources
}

func (o outlook) beats(p outlook) bool {
	return cmp.Or(cmp.Compare(o.start, p.start), cmp.Compare(o.lacking, p.lacking)) < 0
}

// outlook reports false if no end of our own tasks would let the task start:
// the node is too small, or another framework has the room.
func (c *claims) outlook(v scheduler.View, n *scheduler.Node, t *scheduler.Task) (outlook, bool) {
	if !n.Up() || n.Kind() == nil {
		return outlook{}, false
	}
	need, total, unused := t.Needs(n.Kind()), n.Total(), n.Unused()
	if total.Watts == 0 {
		need.Watts, unused.Watts = 0, 0
	}
	if !total.Holds(need) || unused.Holds(need) {
		return outlook{}, false
	}
	c.tenants = slices.AppendSeq(c.tenants[:0], n.Tenants())
	for i, tenant := range c.tenants {
		if tenant.Ends < v.Now() {
			c.tenants[i].Ends = units.Never // it has overrun
		}
	}
	slices.SortFunc(c.tenants, func(a, b scheduler.Tenant) int { return cmp.Compare(a.Ends, b.Ends) })
	o := outlook{lacking: need.Minus(unused).Share(total), spare: need}
	for _, tenant := range c.tenants {
		if unused.Holds(need) {
			break
		}
		o.start, unused, o.spare = tenant.Ends, unused.Plus(tenant.Holds), o.spare.Minus(tenant.Holds)
	}
	o.spare = scheduler.Resources{CPU: max(o.spare.CPU, 0), RAM: max(o.spare.RAM, 0), GPUs: max(o.spare.GPUs, 0), Watts: max(o.spare.Watts, 0)}
	return o, true
}

// backfill returns a task that ends in time or leaves enough free, or nil.
func backfill(v scheduler.View, n *scheduler.Node, o outlook) *scheduler.Task {
	if o.start == units.Never {
		return nil
	}
	if left := o.start - v.Now(); left > 0 {
		if t := v.Find(n, scheduler.Query{Order: scheduler.Longest, Within: left}); t != nil {
			return t
		}
	}
	return v.Find(n, scheduler.Query{Order: scheduler.Longest, Spare: o.spare})
}
