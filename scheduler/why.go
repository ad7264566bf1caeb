package scheduler

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Wait is instances of one row that have not been launched, and why.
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
	return func(yield func(Wait) bool) {
		c.regroup()
		for _, n := range c.offers.staging {
			for _, a := range n.staged {
				w := Wait{a.spec, a.id.Task, 1, OverBudget, "caps are moving to make room on " + n.info.Name}
				if (want == nil || want(w.First, w.First+1)) && !yield(w) {
					return
				}
			}
		}
		for t := range c.queue.all {
			if (want == nil || want(t.next, t.end)) && !yield(c.why(t)) {
				return
			}
		}
		for _, t := range c.queue.future {
			w := Wait{t.spec, t.next, t.Left(), Fits, "it arrives in " + (t.spec.Submit - c.now).String()}
			if (want == nil || want(t.next, t.end)) && !yield(w) {
				return
			}
		}
	}
}

// why explains a waiting task. Offers come and go, so it judges a node by what
// this run leaves unused, and blames offers only where that would do.
func (c *Core) why(t *Task) Wait {
	switch {
	case !c.offers.connected:
		return Wait{t.spec, t.next, t.Left(), NoOffer, "the cluster cannot be reached"}
	case c.paused:
		return Wait{t.spec, t.next, t.Left(), "paused", "launching is paused"}
	}
	return c.explain(t, func(n *Node) (Cause, Resources) {
		cause := cmp.Or(t.line.refuses(n), c.closed(n))
		if cause != Fits && cause != NoOffer {
			return cause, Resources{}
		}
		unused := n.Unused()
		unused.Watts = n.spareWatts()
		if cause := cmp.Or(lacks(unused, t.charge(n)), c.permits(t, n)); cause != Fits {
			return cause, unused
		}
		if c.check(t, n) != Fits {
			return NoOffer, unused
		}
		return Fits, unused
	})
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
func (c *Core) explain(t *Task, judge func(*Node) (Cause, Resources)) Wait {
	var groups []blocked
	for _, n := range c.roster.nodes {
		cause, has := judge(n)
		i := slices.IndexFunc(groups, func(b blocked) bool { return b.cause == cause })
		if i < 0 {
			i, groups = len(groups), append(groups, blocked{cause: cause, best: n, has: has})
		}
		b := &groups[i]
		if b.count++; has.of(cause) > b.has.of(cause) {
			b.best, b.has = n, has
		}
	}
	w := Wait{Spec: t.spec, First: t.next, Count: t.Left(), Cause: NodeAway, Reason: "the cluster has no nodes"}
	if len(groups) == 0 {
		return w
	}
	slices.SortStableFunc(groups, func(a, b blocked) int {
		return cmp.Or(cmp.Compare(a.cause.remoteness(), b.cause.remoteness()), cmp.Compare(b.count, a.count))
	})
	parts := make([]string, len(groups))
	for i, b := range groups {
		parts[i] = c.describe(t, b, i == 0)
	}
	w.Cause, w.Reason = groups[0].cause, strings.Join(parts, ", ")
	return w
}

// remoteness orders causes by how far a node that has one is from taking the task.
func (k Cause) remoteness() int {
	switch k {
	case Fits:
		return 0
	case OverBudget, Staggered, Maintenance, NoOffer:
		return 1
	case WrongHost, WrongClass:
		return 3
	}
	return 2
}

func (r Resources) of(k Cause) units.Milli {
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

func (c *Core) describe(t *Task, b blocked, first bool) string {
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
		return subject + " could take it, but the policy puts others first, or waits for a faster one"
	case WrongHost:
		return fmt.Sprintf("%s %s no host name starting with %q", subject, has, t.spec.Host)
	case WrongClass:
		return fmt.Sprintf("%s %s not of class %q", subject, is, t.spec.Class)
	case NodeAway:
		return fmt.Sprintf("%s %s down", subject, is)
	case Unmeasured:
		return fmt.Sprintf("%s %s no power reading", subject, has)
	case CapFailing:
		return subject + " cannot be capped at present"
	case NoOffer:
		return fmt.Sprintf("%s %s not on offer (other frameworks may be using the room, or a quota may withhold it)", subject, is)
	case Maintenance:
		return fmt.Sprintf("%s %s maintenance due before it would end", subject, has)
	case Staggered:
		return subject + " will take it in a moment, so that it does not peak with its namesakes"
	case OverBudget:
		return fmt.Sprintf("%s %s held back by %s", subject, is, c.describeBudget(t, b.best))
	}
	need, unit := t.need.of(b.cause), ""
	switch b.cause {
	case LacksRAM:
		unit = " MiB"
	case LacksWatts:
		if need, unit = units.ToMilli(c.declared(t.spec, b.best.info.Class)), " W"; t.line != nil {
			need = t.charge(b.best).Watts
		}
	}
	return fmt.Sprintf("%s %s %s (needs %s%s, best has %s%s)", subject, lacks, b.cause, need, unit, max(b.has.of(b.cause), 0), unit)
}

// describeBudget names the budget that leaves a task the least room on a node.
func (c *Core) describeBudget(t *Task, n *Node) string {
	least, why := c.leastDraw(t, n)
	end := c.now + units.Seconds(c.estimate(t.row, n.kind).runTime)
	room := func(l *limit) units.Watts { return l.roomUntil(end) - l.favoured(t) }
	l := slices.MinFunc(n.limits, func(a, b *limit) int { return cmp.Compare(room(a), room(b)) })
	budget := l.describe(l.lowestUntil(end))
	if kept := l.favoured(t); kept > 0 && least <= l.roomUntil(end) {
		return fmt.Sprintf("%s, of which %s is kept for higher priorities", budget, kept)
	}
	return fmt.Sprintf("%s (needs %s %s; its nodes count for %s now, and %s when idle)", budget, least, why, max(l.floor, l.idle), l.idle)
}
