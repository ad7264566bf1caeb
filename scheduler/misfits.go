package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// misfits are the waiting tasks that no node could ever hold.
type misfits struct {
	// list is in order of discovery, and may hold tasks that have since found a node.
	list []misfit
	// recheck is set when nodes or budgets have changed.
	recheck  bool
	warnings int
	// stalled is set while a budget lets nothing run and the queue has been checked.
	stalled bool
}

type misfit struct {
	task  *Task
	since units.Seconds
}

// never returns what would stop a task on a node even if the cluster were empty.
func (c *Core) never(t *Task, n *Node) Cause {
	if n.gone {
		return NodeAway
	}
	if n.kind == nil {
		return Unmeasured
	}
	if cause := c.tooSmall(t, n); cause != Fits {
		return cause
	}
	for _, l := range n.limits {
		if least, _ := c.leastDraw(t, n); least > l.highest()-l.idle+epsilon {
			return OverBudget
		}
	}
	return Fits
}

// tooSmall returns the resource that a node has too little of for a task, even when empty.
func (c *Core) tooSmall(t *Task, n *Node) Cause {
	need, total := t.need, n.Total()
	if (c.cfg.Watts == "" || c.cfg.Watts == WattsDeclared) && total.Watts > 0 {
		need.Watts = units.ToMilli(c.declared(t.spec, n.info.Class))
	}
	if n.cap.asked.watts > 0 {
		// Its agent may be advertising less only because of our cap.
		total.Watts = max(total.Watts, units.ToMilli(n.span()))
	}
	return lacks(total, need)
}

// leastDraw is the least that a budget must have above idle to run a task on a node.
func (c *Core) leastDraw(t *Task, n *Node) (watts units.Watts, why string) {
	if t.lesson == nil {
		t.lesson = c.model.Row(t.spec)
	}
	f := c.estimate(t.row, n.kind)
	least := c.leastCost(&f, n)
	switch {
	case c.steers(n) && least == n.meter.MinCap-n.meter.Idle:
		return least, "for its node's lowest cap, which --capper none does without"
	case c.steers(n):
		return least, "to keep within max_slowdown"
	case f.unproven && f.declared == 0:
		return least, "as a cautious guess, unless its watts are declared"
	}
	return least, "for what it draws"
}

func (c *Core) couldHold(t *Task) bool {
	l := c.lineFor(t.row)
	holds := func(n *Node) bool { return c.never(t, n) == Fits }
	if slices.ContainsFunc(l.holders, holds) {
		return true
	}
	i := slices.IndexFunc(l.nodes, holds)
	if i >= 0 {
		l.holders = append(l.holders, l.nodes[i])
	}
	return i >= 0
}

// whyNever says why no node could hold a task.
func (c *Core) whyNever(t *Task) Wait {
	return c.explain(t, func(n *Node) (Cause, Resources) {
		if cause := (constraint{t.spec.Host, t.spec.Class}).refuses(n); cause != Fits {
			return cause, Resources{}
		}
		return c.never(t, n), n.Total()
	})
}

// checkFit notes whether a waiting task has become, or stopped being, a misfit.
func (c *Core) checkFit(t *Task) {
	if !c.offers.connected || c.roster.changed {
		c.misfits.recheck = true
		return
	}
	was := t.misfit
	if t.misfit = !c.couldHold(t); was || !t.misfit {
		return
	}
	c.misfits.list = append(c.misfits.list, misfit{t, c.now})
	if c.misfits.warnings++; c.misfits.warnings <= maxWarnings {
		why := c.whyNever(t)
		reason := why.Reason
		if c.awaitsBudget(why) {
			reason += "; it waits for a higher budget"
		} else if c.cfg.Patience > 0 {
			reason += fmt.Sprintf("; it waits up to %s for one to join", c.cfg.Patience)
		}
		c.warn("no node could hold %s: %s", t.spec.Name, reason)
	}
}

func (c *Core) awaitsBudget(w Wait) bool { return c.cfg.BudgetsMayRise && w.Cause == OverBudget }

// sweepMisfits gives up on tasks that have waited long enough for a node to join.
func (c *Core) sweepMisfits() {
	m := &c.misfits
	// Learning can put a task beyond a budget, which shows once nothing else runs.
	stalled := c.ledger.binds && c.counts.Running == 0 && c.queue.size > 0
	if (m.recheck || stalled && !m.stalled) && c.offers.connected {
		m.recheck = false
		for t := range c.queue.all {
			c.checkFit(t)
		}
		m.list = slices.DeleteFunc(m.list, func(e misfit) bool { return !e.task.misfit })
	}
	m.stalled = stalled
	for ; len(m.list) > 0 && c.offers.connected; m.list = m.list[1:] {
		t := m.list[0].task
		if !t.misfit {
			continue
		}
		if due := m.list[0].since + c.cfg.Patience; c.now < due {
			c.wakeAt(due)
			return
		}
		why := c.whyNever(t)
		if c.awaitsBudget(why) {
			continue
		}
		reason := "no node could hold it: " + why.Reason
		c.dequeue(t)
		for id := t.next; id < t.end; id++ {
			c.giveUp(t, id, Unscheduled, reason)
		}
		c.queue.discard(t)
		if c.cfg.FailFast {
			c.Stop(c.now, fmt.Sprintf("fail_fast is set, and no node could hold %s", t.spec.Name))
		}
	}
}

// Misfit returns the first task, arrived or not, that none of the present nodes
// could ever hold, and why.
func (c *Core) Misfit(now units.Seconds) (w Wait, found bool) {
	c.begin(now)
	c.stepBudgets()
	c.regroup()
	var first *Task
	for _, t := range slices.AppendSeq(slices.Clone(c.queue.future), c.queue.all) {
		if (first == nil || t.next < first.next) && !c.couldHold(t) {
			first = t
		}
	}
	if first == nil {
		return Wait{}, false
	}
	return c.whyNever(first), true
}

// Refuses returns why a task that is yet to be submitted fits none of the nodes,
// whatever the budgets. A node that is down or unmeasured counts, since it may
// recover, and a cluster with no nodes refuses nothing. It changes nothing.
func (c *Core) Refuses(spec *workload.Task) (w Wait, refused bool) {
	t := &Task{row: newRow(spec, 0), end: 1}
	judge := func(n *Node) (Cause, Resources) {
		if n.gone {
			return NodeAway, Resources{}
		}
		return cmp.Or(constraint{spec.Host, spec.Class}.refuses(n), c.tooSmall(t, n)), n.Total()
	}
	for _, n := range c.roster.nodes {
		if cause, _ := judge(n); cause == Fits {
			return Wait{}, false
		}
		refused = refused || !n.gone
	}
	return c.explain(t, judge), refused
}
