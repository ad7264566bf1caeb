package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// shortGrace is how long a shortfall lasts before it is reported or tasks are killed.
const shortGrace = 2

// watchShortfall reports a budget that cannot be kept, and kills tasks if it may.
func (c *Core) watchShortfall(l *limit) {
	var drawn, missing units.Watts
	if missing = l.floor - l.comfort - l.risk - l.watts; l.watts > 0 && missing > epsilon {
		for _, n := range l.nodes {
			if n.power.silent {
				drawn += n.power.exposed
			} else {
				drawn += n.power.watts
			}
		}
	}
	if l.short && l.admitted {
		l.debt = debt{l.debt.at(c.now) + c.now - max(l.shortSince, l.debt.since), c.now}
	}
	if drawn <= l.watts {
		l.short, l.reported = false, false
		return
	}
	if !l.short {
		l.short, l.shortSince = true, c.now
	}
	if due := l.shortSince + shortGrace; c.now < due {
		c.caps.retryAt = min(c.caps.retryAt, due)
		return
	}
	if !l.reported {
		l.reported = true
		c.warn("%s is %s short, and no cap can make that up; nothing more is launched under it for now", l, missing)
	}
	if c.cfg.KillOverBudget {
		c.shed(l, min(missing, drawn-l.watts))
	}
}

// shed kills tasks that stand for so many watts: the lowest priorities first, and
// of those the ones that have been killed least and lose the least work.
func (c *Core) shed(l *limit, watts units.Watts) {
	relief := func(a *attempt) units.Watts {
		if n := a.node; c.steers(n) {
			return (c.capFloor(n, 0) - n.meter.Idle) / units.Watts(len(n.attempts))
		}
		return a.level()
	}
	var victims []*attempt
	for _, n := range l.nodes {
		if n.power.silent || n.down {
			continue
		}
		if n.power.endedAt > n.power.start {
			return // the samples do not yet show what the last to end has freed
		}
		for _, a := range n.attempts {
			if a.killed == "" {
				victims = append(victims, a)
			} else {
				watts -= relief(a)
			}
		}
	}
	slices.SortStableFunc(victims, func(a, b *attempt) int {
		return cmp.Or(cmp.Compare(a.spec.Priority, b.spec.Priority), cmp.Compare(a.overruns, b.overruns), cmp.Compare(b.launchedAt, a.launchedAt))
	})
	for _, a := range victims {
		if watts <= 0 {
			return
		}
		watts -= relief(a)
		a.overruns = max(a.overruns, a.tries-a.failures)
		c.kill(a, fmt.Sprintf("killed to keep %s", l), requeued)
	}
}

// watchComfort warns, once, that a budget has overruled max_slowdown by more than a trifle.
func (c *Core) watchComfort(l *limit) {
	heldDown := func(n *Node) bool {
		var expected units.Watts
		for _, a := range n.attempts {
			expected += units.Watts(a.figure.watts)
		}
		return n.power.throttled && n.power.watts < nearCap*(n.meter.Idle+expected*c.leastShare())
	}
	if l.watts > 0 && !l.squeezed && l.ease() < 0.9 && slices.ContainsFunc(l.nodes, heldDown) {
		l.squeezed = true
		c.warn("%s comes before max_slowdown, so tasks that are running may be slowed by more", l)
	}
}

// watchLowestCaps warns, once, of a budget that keeps tasks waiting while a tenth
// of it is set aside for lowest caps that their nodes do not reach.
func (c *Core) watchLowestCaps(l *limit) {
	if l.wasteful || l.watts == 0 || c.queue.size == 0 || c.waits.cause != OverBudget {
		return
	}
	var unused units.Watts
	for _, n := range l.nodes {
		if p := &n.power; c.steers(n) && len(n.attempts) > 0 && !p.silent && p.start >= p.changedAt {
			unused += max(n.meter.MinCap-p.watts, 0)
		}
	}
	if unused > max(l.watts-l.idle, 1)/10 {
		l.wasteful = true
		c.warn("tasks wait while %s of %s goes unused, since a busy node counts for its lowest cap at least; --capper none would start more of them, without the guarantee", unused, l)
	}
}
