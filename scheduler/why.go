package scheduler

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/scheduler/internal/plan"
	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Wait is tasks of one row that have not been launched, and why.
type Wait struct {
	Spec  *workload.Task
	First TaskID
	Count int
	// Cause is what stops them on most nodes, or [Fits] if only their turn does.
	Cause  Cause
	Reason string
}

// Waits yields what waits, in order of arrival, and then what has yet to arrive.
// Each entry takes a look at every node, so skip the rest with want, which may be nil.
func (c *Core) Waits(want func(first, end TaskID) bool) iter.Seq[Wait] {
	skip := func(first, end TaskID) bool { return want != nil && !want(first, end) }
	return func(yield func(Wait) bool) {
		c.regroup()
		c.admission.reservations.outdate()
		for _, a := range c.work.staged {
			if first := a.parts[0].Task; a.staged && !skip(first, first+TaskID(len(a.parts))) && !yield(a.why()) {
				return
			}
		}
		for t := range c.backlog.queue.All {
			if !skip(t.next, t.end) && !yield(c.admission.why(t)) {
				return
			}
		}
		for w := range c.holds.waits {
			if !skip(w.First, w.First+TaskID(w.Count)) && !yield(w) {
				return
			}
		}
		for t := range c.backlog.future.All {
			if !skip(t.next, t.end) && !yield(Wait{t.spec, t.next, t.tasks(), Fits, "it arrives in " + (t.spec.Submit - c.clock.Now()).String()}) {
				return
			}
		}
	}
}

// why explains a staged allocation.
func (a *allocation) why() Wait {
	first := &a.parts[0]
	w := Wait{a.spec, first.Task, len(a.parts), OverBudget, "caps are moving to make room on " + first.node.info.Name}
	if i := slices.IndexFunc(a.parts, func(p part) bool { return !p.node.power.Awake() }); i >= 0 {
		w.Cause, w.Reason = NodeAsleep, "it starts once "+a.parts[i].node.info.Name+" has booted"
	} else if i := slices.IndexFunc(a.parts, func(p part) bool { return !p.node.pool.Offered().Holds(p.take) }); i >= 0 {
		w.Cause, w.Reason = NoOffer, "it is about to start, once "+a.parts[i].node.info.Name+" is on offer"
	}
	return w
}

// why explains a waiting task. Offers come and go, so it judges a node by what
// this run leaves unused, and blames offers only where that would do.
func (a *admission) why(t *Task) Wait {
	if _, connected := a.supply.Connected(); !connected {
		return Wait{t.spec, t.next, t.tasks(), NoOffer, "the cluster cannot be reached"}
	}
	if a.paused {
		return Wait{t.spec, t.next, t.tasks(), "paused", "launching is paused"}
	}
	own, reserved := a.reservations.of(t)
	var tab power.Tab
	parts := 0
	w := a.explain(t, func(n *Node) (Cause, Resources) {
		if cause := cmp.Or(refuses(t.constraint(), n), a.closed(n)); cause != Fits && cause != NodeAsleep {
			return cause, Resources{}
		}
		unused, free := n.Unused(), n.Free()
		if unused.Watts = n.spareWatts(); a.picking || t.spec.Width() > 1 {
			free = n.available()
		}
		switch cause := a.admits(t, n, unused, tab); {
		case cause != Fits:
			return cause, unused
		case !reserved && !a.reservations.allow(t, n, tab):
			return Reserved, unused
		case !n.power.Awake():
			return NodeAsleep, unused
		case !free.Holds(t.charge(n)):
			return NoOffer, unused
		}
		if parts++; parts < t.spec.Width() {
			tab = tab.Add(&n.power, func(b *power.Budget) units.Watts { return a.ledger.Cost(b, &n.power, t.figure(n.kind)) })
		}
		return Fits, unused
	})
	if reserved && own.at != units.Never {
		w.Reason += "; it has a reservation, and " + a.describeStart(own)
	}
	return w
}

func (a *admission) describeStart(r reservation) string {
	if r.at >= plan.Far {
		return "starts when tasks of unknown length have ended"
	}
	return "is expected to start in " + (max(r.at, r.up) - a.clock.Now()).String()
}

// blocked is the nodes that refuse a task for one cause.
type blocked struct {
	cause Cause
	count int
	// best is the one that comes closest, and has what it has.
	best *Node
	has  Resources
}

// explain tallies what judge says of each node, and puts it in words.
func (a *admission) explain(t *Task, judge func(*Node) (Cause, Resources)) Wait {
	var groups []blocked
	for _, n := range a.roster.nodes {
		cause, has := judge(n)
		i := slices.IndexFunc(groups, func(b blocked) bool { return b.cause == cause })
		if i < 0 {
			i, groups = len(groups), append(groups, blocked{cause: cause, best: n, has: has})
		}
		b := &groups[i]
		if b.count++; amount(has, cause) > amount(b.has, cause) {
			b.best, b.has = n, has
		}
	}
	w := Wait{Spec: t.spec, First: t.next, Count: t.tasks(), Cause: NodeAway, Reason: "the cluster has no nodes"}
	if len(groups) == 0 {
		return w
	}
	slices.SortStableFunc(groups, func(b, c blocked) int {
		return cmp.Or(cmp.Compare(b.cause.remoteness(), c.cause.remoteness()), cmp.Compare(c.count, b.count))
	})
	parts := make([]string, len(groups))
	for i, b := range groups {
		parts[i] = a.describe(t, b, i == 0)
	}
	w.Cause, w.Reason = groups[0].cause, strings.Join(parts, ", ")
	if width := t.spec.Width(); width > 1 && (w.Cause != Fits || groups[0].count < width) {
		if w.Reason = fmt.Sprintf("it needs %d nodes at once: %s", width, w.Reason); w.Cause == Fits {
			if w.Cause = LacksNodes; len(groups) > 1 && groups[1].cause.remoteness() == 1 {
				w.Cause = groups[1].cause
			}
		}
		// Sleep is not to blame if the nodes would be too few even awake.
		if w.Cause == NodeAsleep && countOf(groups, Fits)+countOf(groups, NodeAsleep) < width {
			w.Cause = LacksNodes
		}
	}
	return w
}

func countOf(groups []blocked, cause Cause) int {
	if i := slices.IndexFunc(groups, func(b blocked) bool { return b.cause == cause }); i >= 0 {
		return groups[i].count
	}
	return 0
}

// remoteness orders causes by how far a node that has one is from taking the task.
func (k Cause) remoteness() int {
	switch k {
	case Fits:
		return 0
	case OverBudget, Staggered, Maintenance, NoOffer, Reserved, NodeAsleep:
		return 1
	case WrongHost, WrongClass:
		return 3
	}
	return 2
}

// amount returns the resource that a cause names.
func amount(r Resources, k Cause) units.Milli {
	switch k {
	case LacksCPU:
		return r.CPU
	case LacksRAM:
		return r.RAM
	case LacksGPUs:
		return r.GPUs
	case LacksWatts:
		return r.Watts
	}
	return 0
}

func (a *admission) describe(t *Task, b blocked, first bool) string {
	subject, is, has, lacks := fmt.Sprint(b.count), "are", "have", "lack"
	if b.count == 1 {
		is, has, lacks = "is", "has", "lacks"
	}
	if first {
		if subject += " node"; b.count > 1 {
			subject += "s"
		}
	}
	switch b.cause {
	case Fits:
		if b.count < t.spec.Width() {
			return subject + " could take a part"
		}
		return subject + " could take it, but the policy puts others first, or waits for a faster one"
	case WrongHost:
		return fmt.Sprintf("%s %s no host name starting with %q", subject, has, t.spec.Host)
	case WrongClass:
		return fmt.Sprintf("%s %s not of class %q", subject, is, t.spec.Class)
	case NodeAway:
		return fmt.Sprintf("%s %s down", subject, is)
	case NodeAsleep:
		return fmt.Sprintf("%s %s asleep or booting", subject, is)
	case Unmeasured:
		return fmt.Sprintf("%s %s no power reading", subject, has)
	case CapFailing:
		return subject + " cannot be capped at present"
	case NoOffer:
		return fmt.Sprintf("%s %s not on offer (other frameworks may be using the room, or a quota may withhold it)", subject, is)
	case Maintenance:
		if t.length(t.figure(b.best.kind)) == units.Never {
			return fmt.Sprintf("%s %s maintenance due, and it has no estimate or timeout to show that it would end before", subject, has)
		}
		return fmt.Sprintf("%s %s maintenance due before it would end", subject, has)
	case Reserved:
		holder := a.reservations.list[0]
		if k := &b.best.forecast; k.version == a.reservations.version && k.holder.task != nil {
			holder = k.holder
		}
		return fmt.Sprintf("%s %s reserved for %s, which %s", subject, is, holder.task.next.Label(holder.task.spec.Name), a.describeStart(holder))
	case Staggered:
		return subject + " will take it in a moment, so that it does not peak with its namesakes"
	case OverBudget:
		return fmt.Sprintf("%s %s held back by %s", subject, is, a.describeBudget(t, b.best))
	}
	need, unit := amount(t.need, b.cause), ""
	switch b.cause {
	case LacksRAM:
		unit = " MiB"
	case LacksWatts:
		if need, unit = units.ToMilli(a.model.Declared(t.spec, b.best.info.Class)), " W"; t.waits() {
			need = t.charge(b.best).Watts
		}
	}
	return fmt.Sprintf("%s %s %s (needs %s%s, best has %s%s)", subject, lacks, b.cause, need, unit, max(amount(b.has, b.cause), 0), unit)
}

// describeBudget names the budget that leaves a task the least room on a node.
func (a *admission) describeBudget(t *Task, n *Node) string {
	f := a.current(t, n)
	least, end := a.ledger.LeastCost(&n.power, f), a.ledger.End(&n.power, t.length(f))
	why := "for what it draws"
	switch capped := a.ledger.Capped(&n.power); {
	case capped && least == n.meter.MinCap-n.meter.Idle:
		why = "for its node's lowest cap"
	case capped:
		why = "to keep within max_slowdown"
	case f.Unproven && f.Declared == 0:
		why = "as a cautious guess, unless its watts are declared"
	}
	room := func(b *power.Budget) units.Watts { return b.RoomUntil(end) - b.KeptFrom(t.spec.Priority) }
	b := slices.MinFunc(n.power.Budgets(), func(b, c *power.Budget) int { return cmp.Compare(room(b), room(c)) })
	lowest := b.LowestUntil(end)
	budget := b.Describe(lowest)
	if lowest.At > 0 && end == units.Never {
		budget += ", which it may meet since it has no estimate or timeout"
	}
	if kept := b.KeptFrom(t.spec.Priority); kept > 0 && least <= b.RoomUntil(end) {
		return fmt.Sprintf("%s, of which %s is kept for higher priorities", budget, kept)
	}
	return fmt.Sprintf("%s (needs %s %s; its nodes count for %s now, and %s when idle)", budget, least, why, max(b.Floor(), b.Idle()), b.Idle())
}

// current returns a task's figure on a node by all that has been learned, whether or not it waits.
func (a *accounts) current(t *Task, n *Node) *estimate.Figure {
	return new(a.model.Figure(a.learn(t.row), &n.kind.model))
}
