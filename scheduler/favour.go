package scheduler

import (
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// favour is the watts that the nodes of one priority want above their floors.
// Without this account, each node that lower priorities start on would take its
// lowest cap out of those.
type favour struct {
	priority int
	watts    units.Watts
}

// spares reports whether caps go by the priority of tasks.
func (c *Core) spares() bool {
	_, spares := c.cfg.Capper.(interface{ SparesPriority() })
	return spares
}

func (c *Core) tallyFavours(l *limit) {
	l.favours, l.lowestPriority = l.favours[:0], c.queue.lowestPriority
	if !c.spares() {
		return
	}
	for _, n := range l.nodes {
		p := &n.power
		if len(n.attempts)+len(n.staged) == 0 || p.silent || !c.steers(n) {
			continue
		}
		watts := p.watts - p.floor
		if p.throttled || p.sums.starting {
			watts = min(n.meter.Idle+p.wanted, n.meter.Max) - p.floor
		}
		for _, other := range n.limits {
			if other != l {
				watts = min(watts, other.room())
			}
		}
		l.favour(p.sums.priority, watts)
	}
}

func (l *limit) favour(priority int, watts units.Watts) {
	at := slices.IndexFunc(l.favours, func(f favour) bool { return f.priority == priority })
	if at < 0 {
		at, l.favours = len(l.favours), append(l.favours, favour{priority: priority})
	}
	l.favours[at].watts += max(watts, 0)
}

// favoured returns the watts that are kept from a task for higher priorities.
func (l *limit) favoured(t *Task) units.Watts { return l.above(t.spec.Priority) }

// kept is the most that are kept from any task that has been submitted.
func (l *limit) kept() units.Watts { return l.above(l.lowestPriority) }

func (l *limit) above(priority int) (watts units.Watts) {
	for _, f := range l.favours {
		if f.priority > priority {
			watts += f.watts
		}
	}
	return watts
}

// outranked reports whether that keeps off a node every task of t's priority or lower.
func (c *Core) outranked(t *Task, n *Node) bool {
	return slices.ContainsFunc(n.limits, func(l *limit) bool { return c.cost(n, 0) > l.room()-l.favoured(t)+epsilon })
}
