package power

import (
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

const (
	// capStep is the unit that RAPL rounds limits down to.
	capStep = 0.125
	// capPatience is how long a cap may go unconfirmed before others make up for it.
	capPatience = 1
	// capTimeout is how long before it counts as failed.
	capTimeout = 15
	// A failed cap is sent again after capRetry, doubling up to longestCapRetry.
	capRetry, longestCapRetry = 1, 30
)

// Level is a cap in watts or in percent. Its zero value is no cap.
type Level struct {
	Watts   units.Watts
	Percent float64
}

// Order sets or releases a node's cap.
type Order struct {
	Level
	Seq uint64
	// Cut is set when it cannot raise the node's power.
	Cut bool
}

// Cap is what has been asked of a node and what it has confirmed.
type Cap struct {
	Asked Level
	Seq   uint64
	// Pending is set until the last order is answered, and Failed from a failure until a success.
	Pending, Failed bool

	confirmed Level
	// unreleased is set while a node that is not awake has yet to confirm that it has no cap.
	unreleased bool
	// ceiling is the highest cap that may be in force, or 0 if there may be none.
	ceiling units.Watts
	// failures counts those in a row.
	failures int
	// askedAt is when the oldest order still unanswered was sent.
	askedAt, confirmedAt, retryAt units.Seconds
}

// Ceiling returns the highest cap that may be in force, or 0 if there may be none.
func (k *Cap) Ceiling() units.Watts { return k.ceiling }

// stuck reports whether the cap cannot be relied on to move.
func (k *Cap) stuck(now units.Seconds) bool {
	return k.Failed || k.Pending && now >= k.askedAt+capPatience
}

// Propose orders a cap, unless the node cannot take it or it is a raise that the cuts
// confirmed so far do not pay for.
func (g *Ledger) Propose(n *Node, level Level, reason string) {
	if !n.CanCap || n.Gone || !n.Awake() || math.IsNaN(float64(level.Watts)) {
		return
	}
	if level.Watts != 0 {
		if n.Max > 0 {
			level.Watts = min(level.Watts, n.Max)
		}
		level.Watts = max(units.Watts(math.Floor(float64(level.Watts)/capStep+1e-6)*capStep), n.MinCap, capStep)
	}
	if level == n.Cap.Asked {
		return
	}
	if n.Governed() && g.Capped(n) {
		most := level.Watts
		if most == 0 {
			most = n.Max
		}
		// Lower before raising. An empty node counts at its draw whatever its cap.
		if n.Silent || most > n.most() && n.entry.active && !n.mayRise(most-n.most()) {
			return
		}
	}
	g.order(n, level, reason)
}

func (g *Ledger) order(n *Node, level Level, reason string) {
	was := n.Cap.confirmed
	cut := level.Watts > 0 && (was.Watts == 0 || level.Watts <= was.Watts) || level.Percent > 0 && (was.Percent == 0 || level.Percent <= was.Percent)
	g.journal.CapOrdered(n, Order{level, g.seq + 1, cut}, reason)
	g.Ordered(n, g.seq+1, level)
}

// Ordered notes an order that has been given.
func (g *Ledger) Ordered(n *Node, seq uint64, level Level) {
	k := &n.Cap
	if !k.Pending {
		k.askedAt = g.clock.Now()
	}
	k.Asked, k.Seq, k.Pending = level, seq, true
	if level.Watts == 0 {
		k.ceiling = 0
	} else if k.ceiling > 0 {
		k.ceiling = max(k.ceiling, level.Watts)
	}
	g.seq = max(g.seq, seq)
	g.update(n)
}

// Answer takes in a node's answer to an order: the cap that it read back, or an error.
func (g *Ledger) Answer(n *Node, seq uint64, watts units.Watts, err string) {
	k := &n.Cap
	g.journal.CapAnswered(n, seq, watts, err)
	switch {
	case !n.Awake():
		k.unreleased = k.unreleased && (err != "" || seq != k.Seq)
	case seq != k.Seq:
		// A newer order is on its way, but the node is evidently answering.
		if err == "" && k.Pending {
			k.askedAt = g.clock.Now()
		}
	case err != "":
		if !k.Failed {
			g.journal.Warn("could not set the cap of %s, and will keep trying: %s", n.Name, err)
		}
		g.doubtCap(n)
	default:
		k.Pending, k.Failed, k.failures, k.confirmed, k.confirmedAt = false, false, 0, k.Asked, g.clock.Now()
		if k.ceiling = 0; k.Asked.Watts > 0 {
			k.ceiling = max(k.Asked.Watts, watts)
		}
	}
	g.touch(n)
}

// doubtCap notes that the last cap ordered may not be in force.
func (g *Ledger) doubtCap(n *Node) {
	k := &n.Cap
	k.Pending, k.Failed = false, true
	k.retryAt = g.clock.Now() + min(capRetry*units.Seconds(int(1)<<min(k.failures, 5)), longestCapRetry)
	k.failures++
	g.forgetLapsed(n)
}

// forgetLapsed stops counting on a cap whose lease may have lapsed, unless the node has
// work of the run's, for which its agent keeps the cap.
func (g *Ledger) forgetLapsed(n *Node) {
	working := n.mayRunStrays(g.clock.Now()) || slices.ContainsFunc(n.loads, func(l *Load) bool { return l.launched })
	if n.Cap.Failed && !working {
		n.Cap.ceiling = 0
	}
}

// verifyCap notices, in a new reading, a confirmed cap that has gone or is overdrawn.
func (g *Ledger) verifyCap(n *Node) {
	k, r := &n.Cap, &n.Last
	if r.Cap == 0 && r.Start > k.confirmedAt && k.confirmed != (Level{}) && k.Asked != (Level{}) {
		if !k.Pending && !k.Failed {
			g.Answer(n, k.Seq, 0, "the node reports that it has no cap")
			k.retryAt = g.clock.Now()
		}
		k.ceiling = 0
	}
	if k.ceiling == 0 {
		n.excess = 0
	} else if r.Start >= k.confirmedAt {
		n.excess = max(r.Watts-k.ceiling, 0)
	}
}

// followUp releases a cap that nothing calls for, and repeats one that failed.
func (g *Ledger) followUp(n *Node) {
	k, now := &n.Cap, g.clock.Now()
	switch wanted := !g.released && (g.capping.Always || g.capping.Proactive && n.Bound()); {
	case n.Gone:
	case !wanted && k.Asked != (Level{}):
		g.order(n, Level{}, "no budget or capper calls for it")
	case k.Pending && now >= k.askedAt+capTimeout:
		g.Answer(n, k.Seq, 0, "no answer")
	case k.Failed && !k.Pending && !n.Silent && now >= k.retryAt:
		g.order(n, k.Asked, "trying again")
	}
}

// SetCapping says what a new capper does.
func (g *Ledger) SetCapping(capping Capping) {
	for _, n := range g.nodes {
		// A reactive one knows nothing of the caps that it would inherit.
		if capping.Reactive && n.Cap.Asked != (Level{}) {
			g.order(n, Level{}, "the capper has changed")
		}
	}
	g.capping = capping
	g.assignAll()
}

// Release orders every cap released, for good.
func (g *Ledger) Release() {
	g.released = true
	for _, n := range g.nodes {
		g.touch(n)
	}
}

// Seq returns the number of the last order.
func (g *Ledger) Seq() uint64 { return g.seq }

// Resume is for a ledger that has been restored from a journal: orders go on from a
// number, and every cap is sent again before it is relied on.
func (g *Ledger) Resume(seq uint64) {
	g.seq = max(g.seq, seq)
	for _, n := range g.nodes {
		if n.Cap.Pending || n.Cap.Asked != (Level{}) {
			g.doubtCap(n)
			n.Cap.retryAt = 0
			g.touch(n)
		}
	}
}
