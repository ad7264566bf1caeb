package scheduler

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Submit adds tasks, and returns the first of their consecutive ids. Each
// arrives its Submit time from now. The core takes over the slice. batch names
// the submission in the journal, and may be empty.
func (c *Core) Submit(now units.Seconds, tasks []workload.Task, batch string) TaskID {
	c.begin(now)
	first := c.backlog.nextID
	// The spare room keeps the nodes' records from copying a large workload's.
	c.out.Records = slices.Grow(c.out.Records, len(tasks)+len(tasks)/8)
	for i := range tasks {
		spec := &tasks[i]
		spec.Submit += c.clock.Now()
		r := c.backlog.newRow(spec)
		c.out.record(Record{Kind: KindSubmit, AttemptID: AttemptID{Task: r.first}, Spec: spec, Batch: batch, More: i < len(tasks)-1})
		c.backlog.expect(&Task{row: r, next: r.first, end: c.backlog.nextID})
	}
	return first
}

// Stop ends the run: waiting tasks become [Unscheduled] and running ones are killed.
// The cause is [Cancelled], [Interrupted] or [Aborted].
func (c *Core) Stop(now units.Seconds, cause Cause, reason string) {
	c.begin(now)
	c.work.stop(cause, reason)
}

// Stopped returns why the run was stopped, or "" if it was not.
func (c *Core) Stopped() string { return c.work.stopped.Reason }

// Cancel ends, for good, the jobs that have a task that matches, and returns how many
// tasks they had. Those that wait become [Killed], as running ones do.
func (c *Core) Cancel(now units.Seconds, match func(TaskID, *workload.Task) bool, reason string) int {
	c.begin(now)
	return c.work.cancel(match, Killed, Cancelled, reason)
}

// Pause stops or resumes launching. Everything else goes on.
func (c *Core) Pause(paused bool) {
	if c.paused && !paused {
		c.backlog.reconsiderAll()
	}
	c.paused = paused
}

// SetPolicy changes the placement policy.
func (c *Core) SetPolicy(now units.Seconds, name string, policy Policy, reason string) {
	c.begin(now)
	c.cfg.Policy, c.cfg.PolicyName, c.work.placing, c.rounds.plans, c.backlog.picking = policy, name, name, false, false
	c.out.record(Record{Kind: KindPolicy, Name: name, Reason: reason})
	c.backlog.reconsiderAll()
}

// SetCapper changes the capper; nil leaves budgets to admission alone.
func (c *Core) SetCapper(now units.Seconds, name string, capper Capper, reason string) {
	c.begin(now)
	c.cfg.Capper = capper
	c.ledger.SetCapping(cappingBy(capper))
	c.out.record(Record{Kind: KindCapper, Name: name, Reason: reason})
	c.limitsChanged()
}

// SetBudget gives a budget a constant limit from now on, in place of any
// schedule; 0 lifts it. A new name makes a budget over all nodes.
func (c *Core) SetBudget(now units.Seconds, name string, watts units.Watts, reason string) {
	c.SetSchedule(now, name, []BudgetStep{{Watts: watts}}, reason)
}

// SetSchedule gives a budget new steps, as if it had been configured with them.
func (c *Core) SetSchedule(now units.Seconds, name string, steps []BudgetStep, reason string) {
	c.begin(now)
	b := c.ledger.Budget(name, nil)
	b.Relog(true)
	c.schedule(b, steps, reason)
	c.clock.Ring()
	c.model.Budgeted = true
	c.backlog.refigureAll()
	c.work.setTimers()
}

func (c *Core) schedule(b *power.Budget, steps []BudgetStep, reason string) {
	converted := make([]power.Step, len(steps))
	for i, step := range steps {
		converted[i] = power.Step(step)
	}
	c.ledger.Schedule(b, converted, reason, c.limitsChanged)
}

// limitsChanged is called when what the nodes or the budgets could hold has changed.
func (c *Core) limitsChanged() {
	c.misfits.recheck = true
	c.holds.outdate()
	c.backlog.reconsiderAll()
}

// Budget returns the limit in force for a budget, or 0.
func (a *accounts) Budget(name string) units.Watts {
	for _, b := range a.ledger.Budgets() {
		if b.Name == name {
			return b.Watts()
		}
	}
	return 0
}

// ReleaseCaps orders every cap released, for good. It is for the end of a run.
func (c *Core) ReleaseCaps() { c.ledger.Release() }

// WakeAll orders every node switched on, for good, as fast as the budgets allow.
func (c *Core) WakeAll() { c.sleeper.over = true }

// Releasing reports whether any node has yet to answer an order.
func (c *Core) Releasing() bool {
	return slices.ContainsFunc(c.roster.nodes, func(n *Node) bool { return n.power.Cap.Pending && !n.power.Gone })
}
