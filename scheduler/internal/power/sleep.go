package power

import (
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// Off is a node's power while it is not awake. No cap or reading applies then.
type Off struct {
	// Watts is what it draws in its present state, and Boot while it boots.
	Watts, Boot units.Watts
	// Delay is the longest that it may need to be up.
	Delay units.Seconds
	// Waking is set once it is to boot, so that others make room for that.
	Waking bool
}

// Awake reports whether the node is neither asleep nor on its way there or back.
func (n *Node) Awake() bool { return n.off == nil }

// OffWatts returns what a node draws that is not awake.
func (n *Node) OffWatts() units.Watts { return n.off.Watts }

// SetOff says what a node draws that is not awake, or with nil that it is awake again.
// It gives up its cap, again on its return if that was never confirmed, and is then taken
// to be idle.
func (g *Ledger) SetOff(n *Node, off *Off) {
	if k := &n.Cap; n.Awake() != (off == nil) {
		mayHaveOne := k.Asked != (Level{}) || k.Pending || k.Failed || k.unreleased
		if *k = (Cap{Seq: k.Seq}); mayHaveOne {
			g.order(n, Level{}, "the node is switched off or on")
		}
		if off != nil {
			k.Pending, k.unreleased = false, mayHaveOne
		}
		n.Last, n.excess, n.strayUntil = Reading{Start: g.clock.Now(), Watts: n.Idle}, 0, 0
	}
	n.off = off
	g.touch(n)
}

// weighOff fills in what a node counts for that is not awake, given what is staged on it.
func (g *Ledger) weighOff(n *Node, e *entry, staged units.Watts) (worst, floor units.Watts) {
	e.active, floor = false, n.off.Watts
	if n.off.Waking || len(n.loads) > 0 {
		floor = max(floor, n.off.Boot, n.Idle)
	}
	if len(n.loads) > 0 {
		floor = max(floor, n.Idle+g.costIfEmpty(n, staged, e.needs))
	}
	return n.off.Watts, floor
}

// MayWake reports whether a node's budgets have room for it to boot and stay up.
func (g *Ledger) MayWake(n *Node) bool { return g.HasRoom(n, max(n.off.Boot, n.Idle), n.off.Delay) }

// HasRoom reports whether a node's budgets let it draw so much for so long, through any cut.
func (g *Ledger) HasRoom(n *Node, watts units.Watts, length units.Seconds) bool {
	rise := watts - n.entry.floor.watts()
	return !slices.ContainsFunc(n.budgets, func(b *Budget) bool { return rise > max(b.RoomUntil(g.clock.Now()+length), 0)+epsilon })
}

// MayDraw reports whether the cuts are confirmed that let a node that is not awake, or
// is about to shut down, draw so much.
func (n *Node) MayDraw(watts units.Watts) bool {
	rise := watts - n.entry.worst.watts()
	return rise <= 0 || n.mayRise(rise)
}
