package scheduler

import (
	"math"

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
	capRetry        = 1
	longestCapRetry = 30
)

// capLevel is a cap in watts or in percent. Its zero value is no cap.
type capLevel struct {
	watts   units.Watts
	percent float64
}

// nodeCap is what has been asked of a node and what it has confirmed.
type nodeCap struct {
	asked, confirmed capLevel
	// ceiling is the highest cap that may be in force, or 0 if there may be none.
	ceiling units.Watts
	seq     uint64
	// pending is set until the last order is answered. failed is set from a failure
	// until a success, and failures counts those in a row.
	pending, failed bool
	failures        int
	// askedAt is when the oldest order still unanswered was sent.
	askedAt, confirmedAt, retryAt units.Seconds
}

// capBook is the state of capping across nodes.
type capBook struct {
	seq uint64
	// dirty is set when the capper has something new to look at.
	dirty   bool
	retryAt units.Seconds
	// used is set once any cap has been ordered, and over when no more will be.
	used, over bool
}

// steers reports whether caps keep a node within its budgets.
func (c *Core) steers(n *Node) bool {
	return c.cfg.Capper != nil && n.meter.CanCap && n.meter.Max > 0
}

// stuck reports whether a node's cap cannot be relied on to move.
func (c *Core) stuck(n *Node) bool {
	return n.cap.failed || n.cap.pending && c.now >= n.cap.askedAt+capPatience
}

// governPower has the capper look at what has changed.
func (c *Core) governPower() {
	b := &c.caps
	if c.now >= b.retryAt {
		b.retryAt = units.Never
		c.powerChanged()
	}
	if !b.dirty {
		return
	}
	b.dirty = false
	c.tally()
	if c.cfg.Capper != nil && !b.over {
		c.cfg.Capper.Cap((*powerView)(c))
	}
	if b.used {
		for _, n := range c.roster.nodes {
			c.followUpCap(n)
		}
	}
	for _, l := range c.ledger.limits {
		c.watchShortfall(l)
		c.watchComfort(l)
		c.watchLowestCaps(l)
	}
}

// followUpCap releases a cap that nothing calls for, and repeats one that failed.
func (c *Core) followUpCap(n *Node) {
	k := &n.cap
	unwanted := c.caps.over || c.cfg.Capper == nil || !c.cfg.Capper.Reactive() && !n.bound()
	switch {
	case n.gone:
	case unwanted && k.asked != (capLevel{}):
		c.orderCap(n, capLevel{}, "no budget or capper calls for it")
	case k.pending && c.now >= k.askedAt+capTimeout:
		c.capAnswered(CapResult{Node: n.info.Name, Seq: k.seq, Err: "no answer"})
		c.caps.retryAt = min(c.caps.retryAt, k.retryAt)
	case k.pending && c.stuck(n):
		c.caps.retryAt = min(c.caps.retryAt, k.askedAt+capTimeout)
	case k.pending:
		c.caps.retryAt = min(c.caps.retryAt, k.askedAt+capPatience)
	case !k.failed || n.power.silent:
	case c.now >= k.retryAt:
		c.orderCap(n, k.asked, "trying again")
	default:
		c.caps.retryAt = min(c.caps.retryAt, k.retryAt)
	}
}

// proposeCap checks a capper's proposal against the node and the ledger.
func (c *Core) proposeCap(n *Node, level capLevel, reason string) {
	m, k := &n.meter, &n.cap
	if !m.CanCap || n.gone || math.IsNaN(float64(level.watts)) {
		return
	}
	if level.watts != 0 {
		if m.Max > 0 {
			level.watts = min(level.watts, m.Max)
		}
		level.watts = max(units.Watts(math.Floor(float64(level.watts)/capStep+epsilon)*capStep), m.MinCap, capStep)
	}
	if level == k.asked {
		return
	}
	if c.governed(n) && c.steers(n) {
		most := level.watts
		if most == 0 {
			most = m.Max
		}
		// Lower before raising. An empty node counts at its draw whatever its cap.
		if n.power.silent || most > n.most() && n.power.active && !n.raiseExposure(max(most, n.power.exposed)) {
			return
		}
	}
	c.orderCap(n, level, reason)
}

func (c *Core) orderCap(n *Node, level capLevel, reason string) {
	k := &n.cap
	order := CapOrder{Node: n.info.Name, Seq: c.caps.seq + 1, Watts: level.watts, Percent: level.percent}
	order.Cut = level.watts > 0 && (k.confirmed.watts == 0 || level.watts <= k.confirmed.watts) ||
		level.percent > 0 && (k.confirmed.percent == 0 || level.percent <= k.confirmed.percent)
	c.out.Caps = append(c.out.Caps, order)
	c.record(Record{Kind: KindCapOrder, Node: order.Node, Seq: order.Seq, Watts: order.Watts, Percent: order.Percent, Reason: reason})
	c.noteCapOrder(n, order.Seq, level)
}

func (c *Core) noteCapOrder(n *Node, seq uint64, level capLevel) {
	k := &n.cap
	if !k.pending {
		k.askedAt = c.now
	}
	k.asked, k.seq, k.pending = level, seq, true
	if level.watts == 0 {
		k.ceiling = 0
	} else if k.ceiling > 0 {
		k.ceiling = max(k.ceiling, level.watts)
	}
	c.caps.seq, c.caps.used = max(c.caps.seq, seq), true
}

func (c *Core) capAnswered(e CapResult) {
	n := c.roster.byName[e.Node]
	if n == nil {
		return
	}
	k := &n.cap
	if e.Err == "" {
		c.record(Record{Kind: KindCap, Node: e.Node, Seq: e.Seq, Watts: e.Watts})
	} else {
		c.record(Record{Kind: KindCapFailed, Node: e.Node, Seq: e.Seq, Reason: e.Err})
	}
	if e.Seq != k.seq {
		// A newer order is on its way, but the node is evidently answering.
		if e.Err == "" && k.pending {
			k.askedAt = c.now
		}
		return
	}
	c.powerChanged()
	if e.Err != "" {
		if !k.failed {
			c.warn("could not set the cap of %s, and will keep trying: %s", e.Node, e.Err)
		}
		c.doubtCap(n)
		return
	}
	if k.failed {
		c.loosen(Resources{})
	}
	c.noteCapConfirmed(n, e.Watts)
}

func (c *Core) noteCapConfirmed(n *Node, watts units.Watts) {
	k := &n.cap
	k.pending, k.failed, k.failures, k.confirmed, k.confirmedAt = false, false, 0, k.asked, c.now
	if k.ceiling = 0; k.asked.watts > 0 {
		k.ceiling = max(k.asked.watts, watts)
	}
}

// doubtCap notes that the last cap ordered may not be in force. Unless caps hold,
// the one before may have lapsed too.
func (c *Core) doubtCap(n *Node) {
	k := &n.cap
	k.pending, k.failed = false, true
	k.retryAt = c.now + min(capRetry*units.Seconds(int(1)<<min(k.failures, 5)), longestCapRetry)
	k.failures++
	if !c.cfg.CapsHold {
		k.ceiling = 0
	}
}

// measureExcess notes how far a sample is above the node's confirmed cap.
func (n *Node) measureExcess(s *Sample) {
	if k := &n.cap; k.ceiling == 0 {
		n.power.excess = 0
	} else if s.Start >= k.confirmedAt {
		n.power.excess = max(s.Watts-k.ceiling, 0)
	}
}

// verifyCap notices a confirmed cap that has gone, as when an agent restarts.
func (c *Core) verifyCap(n *Node, s *Sample) {
	k := &n.cap
	if k.asked != (capLevel{}) && !k.pending && !k.failed && s.Start > k.confirmedAt && s.Cap == 0 {
		c.capAnswered(CapResult{Node: s.Node, Seq: k.seq, Err: "the node reports that it has no cap"})
		k.ceiling, k.retryAt = 0, c.now
	}
}

// SetCapper changes the capper; nil leaves budgets to admission alone.
func (c *Core) SetCapper(now units.Seconds, name string, capper Capper, reason string) {
	c.begin(now)
	if capper != nil && capper.Reactive() {
		// It knows nothing of the caps that it would inherit.
		for _, n := range c.roster.nodes {
			if n.cap.asked != (capLevel{}) {
				c.orderCap(n, capLevel{}, "the capper has changed")
			}
		}
	}
	c.cfg.Capper = capper
	c.record(Record{Kind: KindCapper, Name: name, Reason: reason})
	c.nodeChanged()
}

// ReleaseCaps orders every cap released, for good. It is for the end of a run.
func (c *Core) ReleaseCaps() {
	c.caps.over, c.caps.dirty = true, true
}

// Releasing reports whether any node has yet to answer an order.
func (c *Core) Releasing() bool {
	for _, n := range c.roster.nodes {
		if n.cap.pending && !n.gone {
			return true
		}
	}
	return false
}
