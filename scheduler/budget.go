package scheduler

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// Budget limits the total power, idle included, of a set of nodes.
type Budget struct {
	// Name is empty for the budget of the whole cluster.
	Name string
	// Where picks the nodes by attribute. Empty, it picks them all.
	Where map[string]string
	// Steps are in order of time. Before the first there is no limit.
	Steps []BudgetStep
}

// BudgetStep is a limit that holds from At until the next step. Watts of 0 lift it.
type BudgetStep struct {
	At    units.Seconds
	Watts units.Watts
}

// limit is a budget and its account.
type limit struct {
	Budget
	// watts is the limit in force, or 0. taken is the number of steps behind us.
	watts units.Watts
	taken int
	// unlogged is set while the journal's last word on it may be out of date.
	unlogged bool
	nodes    []*Node
	account
}

// stepBudgets puts into force the steps that are due.
func (c *Core) stepBudgets() {
	for _, l := range c.ledger.limits {
		watts := l.watts
		for ; l.taken < len(l.Steps) && l.Steps[l.taken].At <= c.now; l.taken++ {
			watts = l.Steps[l.taken].Watts
		}
		if l.taken < len(l.Steps) {
			c.wakeAt(l.Steps[l.taken].At)
		}
		if watts != l.watts || l.unlogged {
			c.setLimit(l, watts, "")
		}
	}
}

func (c *Core) setLimit(l *limit, watts units.Watts, reason string) {
	l.watts, l.admitted, l.unlogged = watts, false, false
	c.record(Record{Kind: KindBudget, Name: l.Name, Where: l.Where, Watts: watts, Reason: reason})
	c.nodeChanged()
}

// SetBudget gives a budget a constant limit from now on, in place of any
// schedule; 0 lifts it. A new name makes a budget over all nodes.
func (c *Core) SetBudget(now units.Seconds, name string, watts units.Watts, reason string) {
	c.SetSchedule(now, name, []BudgetStep{{Watts: watts}}, reason)
}

// SetSchedule gives a budget new steps, as if it had been configured with them.
func (c *Core) SetSchedule(now units.Seconds, name string, steps []BudgetStep, reason string) {
	c.begin(now)
	l, watts := c.limitNamed(name), units.Watts(0)
	for l.Steps, l.taken = steps, 0; l.taken < len(steps) && steps[l.taken].At <= c.now; l.taken++ {
		watts = steps[l.taken].Watts
	}
	c.setLimit(l, watts, reason)
	c.refigureAll()
}

func (c *Core) limitNamed(name string) *limit {
	for _, l := range c.ledger.limits {
		if l.Name == name {
			return l
		}
	}
	l := &limit{Budget: Budget{Name: name}}
	c.ledger.limits = append(c.ledger.limits, l)
	return l
}

// Budget returns the limit in force for a budget, or 0.
func (c *Core) Budget(name string) units.Watts {
	for _, l := range c.ledger.limits {
		if l.Name == name {
			return l.watts
		}
	}
	return 0
}

// groupBudgets works out which nodes are under which of the limits, in force or to come.
func (c *Core) groupBudgets() {
	for _, n := range c.roster.nodes {
		n.limits = n.limits[:0]
	}
	c.ledger.binds = false
	for _, l := range c.ledger.limits {
		l.nodes, l.idle, l.span = l.nodes[:0], 0, 0
		if l.watts == 0 && l.taken == len(l.Steps) || c.cfg.Capper != nil && c.cfg.Capper.Reactive() {
			continue
		}
		c.ledger.binds = true
		for _, n := range c.roster.nodes {
			if !n.gone && n.info.Matches(l.Where) {
				l.nodes, n.limits = append(l.nodes, n), append(n.limits, l)
				l.idle, l.span = l.idle+n.meter.Idle, l.span+n.span()
			}
		}
	}
}

// governed reports whether the core keeps the account of a budget that a node is
// under, and bound whether such a budget has a limit in force.
func (c *Core) governed(n *Node) bool { return len(n.limits) > 0 }

func (n *Node) bound() bool {
	return slices.ContainsFunc(n.limits, func(l *limit) bool { return l.watts > 0 })
}

// noLimit stands for the limit of a budget that is lifted for now.
const noLimit units.Watts = 1e12

func (l *limit) allowed() units.Watts { return cmp.Or(l.watts, noLimit) }

// highest returns the most that the limit allows now or later.
func (l *limit) highest() units.Watts {
	highest := l.allowed()
	for _, step := range l.Steps[l.taken:] {
		if step.Watts == 0 {
			return noLimit
		}
		highest = max(highest, step.Watts)
	}
	return highest
}

func (l *limit) String() string { return l.describe(BudgetStep{Watts: l.watts}) }

func (l *limit) describe(step BudgetStep) string {
	text := "the budget of " + step.Watts.String()
	if l.Name != "" {
		text += " for " + l.Name
	}
	if step.At > 0 {
		text += " that begins at " + step.At.String()
	}
	return text
}
