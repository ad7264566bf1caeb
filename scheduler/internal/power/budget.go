package power

import (
	"iter"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/units"
)

// Budget is a limit on the total power of some nodes, and their account.
type Budget struct {
	// Name is empty for the whole cluster. Where picks the nodes by attribute.
	Name  string
	Where map[string]string

	ledger *Ledger
	// watts is the limit in force, or 0.
	watts    units.Watts
	schedule schedule
	step     alarm.Alarm
	// kept is set if the account is kept, and unlogged while the journal's last word
	// on the limit may be out of date.
	kept, unlogged bool

	sums
	risk
	// byPriority is the nodes' prioritised watts.
	byPriority map[int]micro
	// membership moves on whenever its nodes, or those that are movable, change.
	membership uint64
	// waived is the share of slowdownFloor that the limit cannot pay for.
	waived units.Watts
	// seenRoom and seenKept are the room, and the watts kept for higher priorities,
	// that the policy last knew of.
	seenRoom, seenKept units.Watts
	shortfall
}

// Budget returns the budget of a name. A new one picks nodes by attribute, and has no limit.
func (g *Ledger) Budget(name string, where map[string]string) *Budget {
	if i := slices.IndexFunc(g.budgets, func(b *Budget) bool { return b.Name == name }); i >= 0 {
		return g.budgets[i]
	}
	b := &Budget{Name: name, Where: where, ledger: g, byPriority: map[int]micro{}}
	g.budgets = append(g.budgets, b)
	return b
}

// Schedule gives a budget steps, in order of time, in place of any limit. Those that
// are due take effect when the clock next rings. changed is called after each that
// changes the limit.
func (g *Ledger) Schedule(b *Budget, steps []Step, reason string, changed func()) {
	b.schedule = newSchedule(steps)
	first := true
	b.step.Ring = func() {
		was, kept := b.watts, b.kept
		if first {
			b.watts = 0
		}
		for ; b.schedule.pending() && b.schedule[0].At <= g.clock.Now(); b.schedule = b.schedule[1:] {
			b.watts = b.schedule[0].Watts
		}
		if b.schedule.pending() {
			g.clock.Set(&b.step, b.schedule[0].At)
		}
		if b.watts != was || b.unlogged || reason != "" {
			g.journal.LimitSet(b, reason)
			b.admitted, b.unlogged = false, false
		}
		if first || (was == 0) != (b.watts == 0) || kept && b.watts == 0 && !b.schedule.pending() {
			g.assignAll()
		}
		if first || b.watts != was {
			g.due = true
			changed()
		}
		first, reason = false, ""
	}
	g.clock.Set(&b.step, g.clock.Now())
}

// Relog has a budget's limit journalled when it is next looked at, changed or not.
func (b *Budget) Relog(unlogged bool) { b.unlogged = unlogged }

func (b *Budget) post(e *entry, sign micro) {
	b.add(&e.sums, sign)
	if e.prioritised != 0 {
		if b.byPriority[e.priority] += sign * e.prioritised; b.byPriority[e.priority] == 0 {
			delete(b.byPriority, e.priority)
		}
	}
}

// Watts returns the limit in force, or 0.
func (b *Budget) Watts() units.Watts { return b.watts }

// Size returns the number of nodes whose account is kept.
func (b *Budget) Size() int { return int(b.nodes) }

// Idle returns what they draw when idle, and Floor the least that they could be held to.
func (b *Budget) Idle() units.Watts { return b.idle.watts() }

// Floor returns the least that its nodes could be held to.
func (b *Budget) Floor() units.Watts { return b.floor.watts() + b.overhead() }

// Fixed returns the watts that no cap can move now.
func (b *Budget) Fixed() units.Watts { return b.fixed.watts() + b.overhead() }

// Membership returns a number that changes whenever the nodes that are movable do.
func (b *Budget) Membership() uint64 { return b.membership }

// overhead is what counts against the limit besides the nodes' own entries.
func (b *Budget) overhead() units.Watts {
	return b.excess.watts() + b.allowance(b.ledger.clock.Now(), b.ledger.Margin)
}

func (b *Budget) allowed() units.Watts { return Step{Watts: b.watts}.allowed() }

func (b *Budget) room() units.Watts { return b.allowed() - b.Floor() }

// LowestUntil returns the lowest step before a time. The one in force has no At.
func (b *Budget) LowestUntil(end units.Seconds) Step {
	return b.schedule.lowestUntil(Step{Watts: b.watts}, end)
}

// RoomUntil is the least room there will be before a time, if nothing ends.
func (b *Budget) RoomUntil(end units.Seconds) units.Watts {
	return b.LowestUntil(end).allowed() - b.Floor()
}

// highest returns the most that the budget allows now or later.
func (b *Budget) highest() units.Watts {
	if b.schedule.pending() {
		return max(b.allowed(), b.schedule[0].highest)
	}
	return b.allowed()
}

// Rooms yields the room that there is now, and at each later step if nothing ends.
// Far ahead, one step stands for all the rest.
func (b *Budget) Rooms() iter.Seq2[units.Seconds, units.Watts] {
	const most = 256
	return func(yield func(units.Seconds, units.Watts) bool) {
		floor := b.Floor() - epsilon
		if !yield(b.ledger.clock.Now(), b.allowed()-floor) {
			return
		}
		for i, s := range b.schedule {
			if i == most {
				yield(s.At, s.lowest.allowed()-floor)
			}
			if i == most || !yield(s.At, s.allowed()-floor) {
				return
			}
		}
	}
}

// KeptFrom returns the watts that higher priorities than one would be given above
// their floors. Without that, each node that lower ones start on would take its lowest
// cap out of those.
func (b *Budget) KeptFrom(priority int) units.Watts {
	kept := b.above(priority)
	if kept == 0 {
		return 0
	}
	for _, group := range b.ledger.budgets {
		if group.nodes < b.nodes {
			// What a group's own limit denies them is not worth keeping.
			kept -= max(group.above(priority)-max(group.room(), 0), 0)
		}
	}
	return max(kept, 0)
}

func (b *Budget) above(priority int) units.Watts {
	var sum micro
	for p, watts := range b.byPriority {
		if p > priority {
			sum += watts
		}
	}
	return sum.watts()
}

// slowdown is at most how many times as long loads take that want so many watts
// above idle between them.
func (b *Budget) slowdown(wanted units.Watts) float64 {
	return slowdownAt(max(b.allowed()-b.Idle(), 1) / max(wanted, math.SmallestNonzeroFloat32))
}

func (b *Budget) String() string { return b.Describe(Step{Watts: b.watts}) }

// Describe names one of the budget's steps.
func (b *Budget) Describe(step Step) string {
	text := "the budget of " + step.Watts.String()
	if b.Name != "" {
		text += " for " + b.Name
	}
	if step.At > 0 {
		text += " that begins at " + step.At.String()
	}
	return text
}
