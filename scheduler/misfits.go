package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/scheduler/internal/queue"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// misfits finds the waiting tasks that the nodes could never hold, and gives up on them.
type misfits struct {
	*admission
	work *allocations
	// forgetPeaks is [Core.forgetPeaks].
	forgetPeaks func(fits func() bool) bool
	// list is in order of discovery, and may hold tasks that have since found a node.
	list []misfit
	// holders are, for each constraint, a few nodes that between them have been large
	// enough for every task so far.
	holders map[queue.Constraint][]*Node
	// recheck is set when nodes or budgets have changed, and stalled while a budget lets
	// nothing run and the queue has been checked.
	recheck, stalled bool
	warnings         int
	patience         alarm.Alarm
}

type misfit struct {
	task  *Task
	since units.Seconds
}

func (m *misfits) init(a *admission, work *allocations) {
	m.admission, m.work, m.holders = a, work, map[queue.Constraint][]*Node{}
}

// tooSmall returns what a node lacks for a task even when it is empty.
func (m *misfits) tooSmall(t *Task, n *Node) Cause {
	if n.power.Gone {
		return NodeAway
	}
	need, total := t.need, n.Total()
	if !m.model.PreferLearned && !m.model.IgnoreWatts && total.Watts > 0 {
		need.Watts = units.ToMilli(m.model.Declared(t.spec, n.info.Class))
	}
	return cmp.Or(refuses(t.constraint(), n), lacks(total, need))
}

// never returns what would stop one more part of a job on a node even if nothing else ran.
func (m *misfits) never(t *Task, n *Node, tab power.Tab) Cause {
	if cause := m.tooSmall(t, n); cause != Fits && (n.kind != nil || cause == NodeAway || cause == WrongHost || cause == WrongClass) {
		return cause
	}
	if n.State() == SetAside {
		return NodeAway
	}
	if n.kind == nil {
		return Unmeasured
	}
	if n.power.Governed() && m.ledger.Beyond(&n.power, m.current(t, n), tab) {
		return OverBudget
	}
	return Fits
}

// judge returns never for the nodes in turn, each that would do taking one part of a job.
func (m *misfits) judge(t *Task) func(*Node) (Cause, Resources) {
	var tab power.Tab
	return func(n *Node) (Cause, Resources) {
		cause := m.never(t, n, tab)
		if cause == Fits && t.spec.Width() > 1 {
			tab = tab.Add(&n.power, func(*power.Budget) units.Watts { return m.ledger.LeastCost(&n.power, m.current(t, n)) })
		}
		return cause, n.Total()
	}
}

func (m *misfits) couldHold(t *Task) bool {
	k, left := t.constraint(), t.spec.Width()
	if left == 1 && slices.ContainsFunc(m.holders[k], func(n *Node) bool { return m.never(t, n, nil) == Fits }) {
		return true
	}
	judge := m.judge(t)
	for _, i := range m.queue.Line(k).Nodes() {
		if cause, _ := judge(m.roster.nodes[i]); cause != Fits {
			continue
		}
		if t.spec.Width() == 1 {
			m.holders[k] = append(m.holders[k], m.roster.nodes[i])
		}
		if left--; left == 0 {
			return true
		}
	}
	if t.spec.Width() == 1 || !m.ledger.Keeps() {
		return false
	}
	judge, left = m.judge(t), t.spec.Width()
	return slices.ContainsFunc(m.cheapestFirst(t), func(n *Node) bool {
		if cause, _ := judge(n); cause == Fits {
			left--
		}
		return left == 0
	})
}

func (m *misfits) whyNever(t *Task) Wait { return m.explain(t, m.judge(t)) }

// check notes which waiting tasks have become, or stopped being, misfits.
func (m *misfits) check() {
	tasks := slices.Values(m.unchecked)
	// Learning can put a task beyond a budget, which shows once nothing else runs.
	stalled := m.counts.Running == 0 && m.queue.Len() > 0 && m.ledger.Keeps()
	if _, connected := m.supply.Connected(); !connected {
		m.recheck = true
	} else if len(m.unchecked) > 0 || m.recheck || stalled && !m.stalled {
		if m.recheck || stalled && !m.stalled {
			tasks = m.queue.All
		}
		for t := range tasks {
			m.checkOne(t)
		}
		m.recheck = false
	}
	clear(m.unchecked)
	m.stalled, m.unchecked = stalled, m.unchecked[:0]
}

func (m *misfits) checkOne(t *Task) {
	fits := func() bool { return m.couldHold(t) }
	if !t.waits() || t.misfit != (fits() || !t.misfit && m.ledger.Keeps() && m.forgetPeaks(fits)) {
		return
	}
	if t.misfit = !t.misfit; !t.misfit {
		if m.list = slices.DeleteFunc(m.list, func(e misfit) bool { return e.task == t }); t.wide != nil {
			m.wide.Put(t.wide)
		}
		return
	}
	if m.list = append(m.list, misfit{t, m.clock.Now()}); t.wide != nil {
		t.wide.Remove()
	}
	if m.warnings++; m.warnings <= maxWarnings {
		why := m.whyNever(t)
		if m.awaitsBudget(why) {
			why.Reason += "; it waits for a higher budget"
		} else if m.cfg.Patience > 0 {
			why.Reason += fmt.Sprintf("; it waits up to %s for one to join", m.cfg.Patience)
		}
		m.out.Warn("no node could hold %s: %s", t.spec.Name, why.Reason)
	}
}

func (m *misfits) awaitsBudget(w Wait) bool { return m.cfg.BudgetsMayRise && w.Cause == OverBudget }

// giveUp ends the tasks that have waited long enough for a node to join.
func (m *misfits) giveUp() {
	for _, connected := m.supply.Connected(); len(m.list) > 0 && connected; m.list = m.list[1:] {
		t := m.list[0].task
		if !t.misfit {
			continue
		}
		if due := m.list[0].since + m.cfg.Patience; m.clock.Now() < due {
			m.clock.Set(&m.patience, due)
			return
		}
		why := m.whyNever(t)
		if m.awaitsBudget(why) {
			continue
		}
		m.remove(t)
		m.backlog.giveUp(t, t.next, t.end, Record{State: Unscheduled, Cause: why.Cause, Reason: "no node could hold it: " + why.Reason})
		if m.discard(t); m.cfg.FailFast {
			m.work.stop(Aborted, fmt.Sprintf("fail_fast is set, and no node could hold %s", t.spec.Name))
		}
	}
}

// Misfit returns the first task, arrived or not, that the present nodes could never
// hold, and why.
func (c *Core) Misfit(now units.Seconds) (w Wait, found bool) {
	c.begin(now)
	c.clock.Ring()
	c.regroup()
	var first *Task
	for _, t := range slices.AppendSeq(slices.Collect(c.backlog.future.All), c.backlog.queue.All) {
		if (first == nil || t.next < first.next) && !c.misfits.couldHold(t) {
			first = t
		}
	}
	if first == nil {
		return Wait{}, false
	}
	return c.misfits.whyNever(first), true
}

// Refuses returns why a task that is yet to be submitted does not fit the nodes,
// whatever the budgets. A node that is down or unmeasured counts, since it may
// recover, and a cluster with no nodes refuses nothing. It changes nothing.
func (c *Core) Refuses(spec *workload.Task) (w Wait, refused bool) {
	t := &Task{row: newRow(spec, 0), end: TaskID(spec.Width())}
	w = c.admission.explain(t, func(n *Node) (Cause, Resources) { return c.misfits.tooSmall(t, n), n.Total() })
	return w, w.Cause != Fits && slices.ContainsFunc(c.roster.nodes, func(n *Node) bool { return !n.power.Gone })
}
