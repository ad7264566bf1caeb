package power

import (
	"cmp"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// nearCap is the share of its cap from which a node is taken to be held down by it.
	nearCap = 0.99
	// strayTime is how long a node may still run a task that was given up for lost.
	strayTime = 30
)

// Description is a node as its cluster and its power agent describe it.
type Description struct {
	Name       string
	Attributes map[string]string
	// Idle, Max and MinCap are totals. Max is 0 where it is not known.
	Idle, Max, MinCap units.Watts
	// GPUFloor is the part of MinCap above idle that is its GPUs'.
	GPUFloor units.Watts
	// Span is its watts between idle and full load.
	Span            units.Watts
	Metered, CanCap bool
	// Down is set while it is out of the cluster's reach, and Gone if it runs nothing
	// and is not expected back.
	Down, Gone bool
}

func (d *Description) matches(attributes map[string]string) bool {
	for key, want := range attributes {
		if d.Attributes[key] != want {
			return false
		}
	}
	return true
}

// Reading is a node's mean power over an interval.
type Reading struct {
	Start units.Seconds
	// Watts is its total, Other the part above idle that none of its loads drew, and
	// Cap the cap in force at the end, or 0.
	Watts, Other, Cap units.Watts
	// Throttled is set when the cap held it down.
	Throttled bool
}

// Node is a node's part of the ledger. Only the [Ledger] changes it.
type Node struct {
	// Index numbers the nodes from 0 in the order in which they joined.
	Index int
	Description
	// Last is the last reading. It is out of date while Silent is set, which is until
	// the first, and between a gap and the next.
	Last   Reading
	Silent bool
	Cap    Cap

	// excess is how far the last reading that could tell was above the node's cap.
	excess units.Watts
	// changedAt is when a load last came, started or left, and endedAt when one left.
	changedAt, endedAt, strayUntil units.Seconds

	off           *Off
	loads         []*Load
	budgets       []*Budget
	entry         entry
	changed, open bool
	alarm         alarm.Alarm
}

// Join adds a node, which is then to be described.
func (g *Ledger) Join(n *Node) {
	n.Index, n.Silent, n.open, g.nodes = len(g.nodes), true, g.Governs, append(g.nodes, n)
	n.alarm.Ring = func() { g.touch(n) }
}

// Describe says what a node is like from now on.
func (g *Ledger) Describe(n *Node, d Description) {
	if now := g.clock.Now(); n.Down && !d.Down {
		n.strayUntil, n.changedAt = g.straysUntil(), now
	}
	// What the last reading put down to others may now count as idle.
	n.Last.Other = max(n.Last.Other-max(d.Idle-n.Idle, 0), 0)
	if n.Description = d; d.Metered {
		g.widest, g.largest = max(g.widest, cmp.Or(d.Span, unlimited)), max(g.largest, d.Max)
	}
	g.assign(n)
}

// straysUntil returns how long work that was lost from sight now may go on. A governor
// is told of all that runs.
func (g *Ledger) straysUntil() units.Seconds {
	if g.Governs {
		return 0
	}
	return g.clock.Now() + strayTime
}

// Read takes in a reading. In between, learn is told whether a cap may have held the
// node down in it, and may change what is known of its loads.
func (g *Ledger) Read(n *Node, r Reading, learn func(capped bool)) {
	if !n.Awake() {
		return
	}
	near := func(limit units.Watts) bool { return limit > 0 && limit != n.Max && r.Watts >= nearCap*limit }
	r.Throttled = r.Throttled || near(r.Cap)
	// The cap may have changed during the interval, so the one before counts too.
	capped := r.Throttled || near(n.Last.Cap) && r.Start < n.Cap.confirmedAt
	n.Last, n.Silent = r, false
	g.verifyCap(n)
	learn(capped)
	g.touch(n)
}

// Silence notes that a node's power is unknown until its next reading. Its cap may
// lapse meanwhile, so it is sent again before anything more starts there.
func (g *Ledger) Silence(n *Node) {
	if n.Silent = true; n.Cap.Asked != (Level{}) {
		g.doubtCap(n)
	}
	g.touch(n)
}

// Steady reports whether no load has come, started or left since the last reading began.
func (n *Node) Steady() bool { return n.Last.Start >= n.changedAt }

// Settled is [Node.Steady] for the node's cap as well.
func (n *Node) Settled() bool {
	return n.Steady() && !n.Cap.Pending && n.Last.Start >= n.Cap.confirmedAt
}

// Budgets returns the budgets that are kept for the node, now or for a limit that is
// to come. The caller does not change the slice.
func (n *Node) Budgets() []*Budget { return n.budgets }

// Limits yields the names of those with a limit in force, if the node's cap can be moved now.
func (n *Node) Limits(yield func(string) bool) {
	for _, b := range n.budgets {
		if n.entry.movable && b.watts > 0 && !yield(b.Name) {
			return
		}
	}
}

// Governed reports whether any budget is kept for the node.
func (n *Node) Governed() bool { return len(n.budgets) > 0 }

// Bound reports whether one of them has a limit in force.
func (n *Node) Bound() bool {
	return slices.ContainsFunc(n.budgets, func(b *Budget) bool { return b.watts > 0 })
}

// Capped reports whether caps, rather than admission alone, keep a node within its budgets.
func (g *Ledger) Capped(n *Node) bool { return g.capping.Proactive && n.CanCap && n.Max > 0 }

// nextChange returns when the node's entry or its cap next needs a look by time alone.
func (n *Node) nextChange(now units.Seconds) units.Seconds {
	next := units.Never
	consider := func(at units.Seconds) {
		if at > now {
			next = min(next, at)
		}
	}
	if n.Governed() {
		consider(n.strayUntil)
	}
	if k := &n.Cap; k.Pending && !n.Gone {
		consider(k.askedAt + capPatience)
		consider(k.askedAt + capTimeout)
	} else if k.Failed && !n.Silent {
		consider(k.retryAt)
	}
	return next
}

// micro is millionths of a watt. Sums are kept in it so that they never drift.
type micro int64

func toMicro(w units.Watts) micro { return micro(math.Round(float64(w) * 1e6)) }

func (m micro) watts() units.Watts { return units.Watts(m) / 1e6 }
