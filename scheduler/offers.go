package scheduler

import (
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

const (
	// longRefusal hides an offer that no waiting task can use. It delays nothing:
	// freed resources pass a filter, and a revive clears it.
	longRefusal = 3600
	// reviveGap is the least time between revives, and reviveWait how long a round
	// waits for their offers, so that the policy sees them all at once.
	reviveGap  = 0.5
	reviveWait = 0.25
	// longestHold is how many times the usual hold offers are kept while tasks keep
	// arriving. Returning them would only mean reviving them all again.
	longestHold = 10
)

// pool is the offers held for one node.
type pool struct {
	offers []heldOffer
	// left is their sum, less what is staged on them.
	left  Resources
	since units.Seconds
	// until and back bound the node's maintenance window, as in [Offer].
	until, back units.Seconds
	// fresh is set when the pool has grown since the last round.
	fresh bool
	// older and newer link the nodes that have offers, by age.
	older, newer *Node
}

type heldOffer struct {
	id OfferID
	Resources
}

func (p *pool) held() bool { return len(p.offers) > 0 }

// timeLeft returns the time until the node's maintenance, or [units.Never].
func (p *pool) timeLeft(now units.Seconds) units.Seconds {
	if p.until == 0 || p.back != 0 && now >= p.back {
		return units.Never
	}
	return p.until - now
}

// offerBook is the state of the conversation about offers.
type offerBook struct {
	connected      bool
	connectedAt    units.Seconds
	oldest, newest *Node
	// fresh are the nodes that the next round looks at, unless allFresh is set.
	fresh    []*Node
	allFresh bool
	// staging are the nodes that have staged attempts.
	staging []*Node

	// refused is the most of each resource behind any long filter.
	refused                  Resources
	suppressed, reviveWanted bool
	revivedAt, awaitUntil    units.Seconds
	retryAt                  units.Seconds

	// ids and launches back the slices in the replies.
	ids      []OfferID
	launches []Launch
}

func (c *Core) connected() {
	b := &c.offers
	b.connected, b.suppressed, b.reviveWanted, b.refused = true, false, false, Resources{}
	b.connectedAt, b.revivedAt = c.now, c.now-reviveGap
	c.misfits.recheck = true
}

func (c *Core) disconnected(reason string) {
	if c.offers.connected {
		c.warn("lost the cluster: %s", reason)
	}
	c.offers.connected, c.offers.reviveWanted = false, false
	for c.offers.oldest != nil {
		c.dropOffers(c.offers.oldest)
	}
}

func (c *Core) offered(offers Offers) {
	b := &c.offers
	b.awaitUntil = 0
	for i := range offers {
		o := &offers[i]
		n := c.roster.byName[o.Node]
		if n == nil {
			c.out.Replies = append(c.out.Replies, Reply{Node: o.Node, Offers: []OfferID{o.ID}})
			continue
		}
		p := &n.pool
		if !p.held() {
			p.since, p.older = c.now, b.newest
			if b.newest == nil {
				b.oldest = n
			} else {
				b.newest.pool.newer = n
			}
			b.newest = n
		}
		p.offers, p.left = append(p.offers, heldOffer{o.ID, o.Resources}), p.left.Plus(o.Resources)
		p.until, p.back = o.Until, o.Back
		c.freshen(n)
		n.freeChanged()
	}
}

// freshen has the next round look at a node.
func (c *Core) freshen(n *Node) {
	if !n.pool.fresh {
		n.pool.fresh, c.offers.fresh = true, append(c.offers.fresh, n)
	}
}

func (c *Core) rescinded(e Rescind) {
	n := c.roster.byName[e.Node]
	if n == nil {
		return
	}
	p := &n.pool
	switch i := slices.IndexFunc(p.offers, func(o heldOffer) bool { return o.id == e.ID }); {
	case i < 0:
	case len(p.offers) == 1:
		c.dropOffers(n)
	default:
		c.unstage(n)
		p.left = p.left.Minus(p.offers[i].Resources)
		p.offers = slices.Delete(p.offers, i, i+1)
		n.freeChanged()
	}
}

// dropOffers forgets a node's offers, which are spent or void.
func (c *Core) dropOffers(n *Node) {
	b, p := &c.offers, &n.pool
	if !p.held() {
		return
	}
	c.unstage(n)
	if p.older == nil {
		b.oldest = p.newer
	} else {
		p.older.pool.newer = p.newer
	}
	if p.newer == nil {
		b.newest = p.older
	} else {
		p.newer.pool.older = p.older
	}
	p.offers, p.left, p.older, p.newer = p.offers[:0], Resources{}, nil, nil
	n.freeChanged()
}

// reply answers a node's offers. What is left of them comes back at once if a
// waiting task could use it, and otherwise stays away.
func (c *Core) reply(n *Node, launches []Launch) {
	b, p := &c.offers, &n.pool
	from := len(b.ids)
	for _, o := range p.offers {
		b.ids = append(b.ids, o.id)
	}
	r := Reply{Node: n.info.Name, Offers: b.ids[from:len(b.ids):len(b.ids)], Launches: launches}
	if c.queue.size == 0 || c.paused || c.first(n) == nil {
		if r.Refuse = longRefusal; p.back > c.now {
			r.Refuse = min(r.Refuse, p.back-c.now)
		}
		b.refused = b.refused.larger(p.left)
	}
	c.out.Replies = append(c.out.Replies, r)
	c.dropOffers(n)
}

// returnOffers declines the offers that have been held long enough, and stops
// further ones once nothing has waited for as long.
func (c *Core) returnOffers() {
	b, hold := &c.offers, c.cfg.OfferHold
	for n := b.oldest; n != nil; {
		since, newer := n.pool.since, n.pool.newer
		due := max(since+hold, min(c.queue.arrivedAt+hold, since+longestHold*hold), b.awaitUntil)
		if c.now < due {
			c.wakeAt(due)
			break
		}
		if len(n.staged) == 0 {
			c.reply(n, nil)
		}
		n = newer
	}
	if b.connected && !b.suppressed && c.counts.Waiting == 0 && !c.out.Revive {
		if due := c.queue.emptiedAt + hold; c.now < due {
			c.wakeAt(due)
		} else {
			c.out.Suppress, b.suppressed = true, true
		}
	}
}

// loosen notes that a task that needs at least so much may now fit where none did.
func (c *Core) loosen(need Resources) {
	b := &c.offers
	b.allFresh = true
	c.era++
	if b.connected && (b.suppressed || b.refused != Resources{} && b.refused.Holds(need)) {
		b.reviveWanted = true
	}
}

// revive brings back the offers that were refused, if a task may now want them.
func (c *Core) revive() {
	b := &c.offers
	if c.queue.size == 0 || c.paused {
		b.reviveWanted = false
	}
	if !b.reviveWanted {
		return
	}
	if due := b.revivedAt + reviveGap; c.now < due {
		b.awaitUntil = due + reviveWait
		return
	}
	c.out.Revive = true
	b.revivedAt, b.awaitUntil = c.now, c.now+reviveWait
	b.reviveWanted, b.suppressed, b.refused = false, false, Resources{}
}
