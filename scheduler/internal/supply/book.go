// Package supply keeps the account of what the cluster has for us on each node:
// offers, which are held briefly and returned, or a plain inventory.
package supply

import (
	"iter"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// longRefusal hides an offer that no waiting task can use. It delays nothing:
	// freed resources pass a filter, and a revive clears it.
	longRefusal = 3600
	// longestHold is how many times the usual hold offers are kept while tasks keep
	// arriving. Returning them would only mean reviving them all again.
	longestHold = 10
)

// Book is the pools of all nodes.
type Book struct {
	clock *alarm.Clock
	// hold is how long an unused offer is held.
	hold units.Seconds
	// inventory is set where there are no offers: what a node is given with
	// [Book.Stock] stays ours, and returns to it when a task ends.
	inventory bool

	connected      bool
	connectedAt    units.Seconds
	oldest, newest *Pool
	// fresh are the pools that the next round looks at, unless allFresh is set.
	fresh    []*Pool
	allFresh bool
	// released is set if a task has ended since the last round.
	released bool
	expiry   alarm.Alarm
	flow
}

// New returns a book that is not connected.
func New(clock *alarm.Clock, hold units.Seconds, inventory bool) *Book {
	return &Book{clock: clock, hold: hold, inventory: inventory, flow: flow{epoch: 1}}
}

// Connected reports whether the cluster takes orders, and since when.
func (b *Book) Connected() (since units.Seconds, connected bool) { return b.connectedAt, b.connected }

// Connect starts filters and suppression afresh.
func (b *Book) Connect() {
	b.connected, b.connectedAt = true, b.clock.Now()
	b.clearFilters()
	b.revivedAt = b.connectedAt - reviveGap
}

// Disconnect notes that the cluster is out of reach. The caller voids the pools.
func (b *Book) Disconnect() { b.connected, b.reviveWanted = false, false }

// Add pools an offer.
func (b *Book) Add(p *Pool, o Offer, w Window) {
	b.await.Clear()
	p.offers, p.offered, p.expected, p.window = append(p.offers, o), p.offered.Plus(o.Resources), units.Resources{}, w
	b.keep(p)
}

// Stock says what a node has that no task holds. In an inventory that is ours, and
// otherwise it is what the node's next offer should bring.
func (b *Book) Stock(p *Pool, free units.Resources) {
	if !b.inventory {
		p.expected = free.Minus(p.offered)
		return
	}
	p.offered = free
	b.keep(p)
}

func (b *Book) keep(p *Pool) {
	if !p.held {
		p.held, p.since, p.older = true, b.clock.Now(), b.newest
		if b.newest == nil {
			b.oldest = p
		} else {
			b.newest.newer = p
		}
		b.newest = p
	}
	b.freshen(p)
}

// Rescind takes an offer back, and reports whether it was held.
func (b *Book) Rescind(p *Pool, id uint64) bool {
	i := slices.IndexFunc(p.offers, func(o Offer) bool { return o.ID == id })
	if i < 0 {
		return false
	}
	p.offered = p.offered.Minus(p.offers[i].Resources)
	if p.offers = slices.Delete(p.offers, i, i+1); len(p.offers) == 0 {
		b.drop(p)
	}
	return true
}

// Void forgets all that a node had for us.
func (b *Book) Void(p *Pool) {
	b.drop(p)
	b.Doubt(p)
}

// Doubt stops counting on a node's next offer, which has been slow to come.
func (b *Book) Doubt(p *Pool) { p.expected = units.Resources{} }

func (b *Book) drop(p *Pool) {
	if !p.held {
		return
	}
	if p.older == nil {
		b.oldest = p.newer
	} else {
		p.older.newer = p.newer
	}
	if p.newer == nil {
		b.newest = p.older
	} else {
		p.newer.older = p.older
	}
	p.held, p.offers, p.offered, p.older, p.newer = false, p.offers[:0], units.Resources{}, nil, nil
}

// Stage promises resources to a task. If they are not on offer, it asks for them.
func (b *Book) Stage(p *Pool, take units.Resources) {
	if p.staged = p.staged.Plus(take); !p.offered.Holds(p.staged) && (b.suppressed || p.refusedIn == b.epoch) {
		b.reviveWanted = b.connected
	}
}

// Unstage undoes [Book.Stage].
func (b *Book) Unstage(p *Pool, take units.Resources) { p.staged = p.staged.Minus(take) }

// Release notes that a task has ended and given back what it took.
func (b *Book) Release(p *Pool, take units.Resources) {
	if !b.inventory {
		p.expected, p.refusedIn = p.expected.Plus(take), 0
	} else if p.held {
		p.offered = p.offered.Plus(take)
	}
	// A pool that is not held takes its turn when its offer comes, so that rounds go in the order of offers.
	if b.released = true; p.held {
		b.freshen(p)
	}
}

// Spend launches staged tasks that take so much, if any, and returns the offers that
// this answers. They are valid until the pool next changes. What is left should come
// back at once if it is wanted, and otherwise stay away for the time returned.
func (b *Book) Spend(p *Pool, take units.Resources, wanted bool) (offers []Offer, refuse units.Seconds) {
	p.staged, p.offered = p.staged.Minus(take), p.offered.Minus(take)
	if b.inventory {
		if wanted {
			b.freshen(p)
		}
		return nil, 0
	}
	if !wanted && p.staged == (units.Resources{}) {
		if refuse = longRefusal; p.window.Back > b.clock.Now() {
			refuse = min(refuse, p.window.Back-b.clock.Now())
		}
		b.refused, p.refusedIn = b.refused.Max(p.offered), b.epoch
	}
	offers, p.expected = p.offers, p.expected.Plus(p.offered)
	b.drop(p)
	return offers, refuse
}

// Expired yields the pools that have been held long enough, given when a task last
// arrived, and sets an alarm for the next. The caller spends each.
func (b *Book) Expired(arrivedAt units.Seconds) iter.Seq[*Pool] {
	return func(yield func(*Pool) bool) {
		due := units.Never
		for p := b.oldest; p != nil && !b.inventory && !b.await.Pending(); due = units.Never {
			if due = max(p.since+b.hold, min(arrivedAt+b.hold, p.since+longestHold*b.hold)); b.clock.Now() < due {
				break
			}
			newer := p.newer
			// What a staged task lacks may come only with the rest: watts alone are not offered.
			if (p.staged == units.Resources{} || !p.offered.Holds(p.staged)) && !yield(p) {
				return
			}
			p = newer
		}
		b.clock.Set(&b.expiry, due)
	}
}
