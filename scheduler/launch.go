package scheduler

import (
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/units"
)

// stageLimit is how long an allocation waits for caps and offers before it goes back
// to the queue.
const stageLimit = 10

// stage admits one instance of a task to some nodes. It is launched by the end of the
// same decision, unless caps have to move or offers have to come first.
func (w *allocations) stage(t *Task, nodes []*Node) {
	a := w.allocate(t.row, t.past, t.next, nodes)
	a.staged, w.staged = true, append(w.staged, a)
	for rank, n := range nodes {
		p, f := &a.parts[rank], t.figure(n.kind)
		w.reservations.staging(t, n)
		w.occupy(p, t.charge(n), f)
		// The queue's figures may lag behind what has been learned; a prediction does not.
		if p.Predicted = units.Watts(f.Watts); f.Learned {
			current := w.model.Figure(t.model, &n.kind.model)
			p.Predicted, p.load.Figure.Unproven = units.Watts(current.Watts), current.Unproven
		}
		w.ledger.Admit(&n.power, &p.load, len(nodes), rank)
		w.supply.Stage(&n.pool, p.take)
		w.roster.touch(n)
		if w.ledger.Staggers(&n.power, f) {
			w.retryIn(power.StaggerTime)
		}
	}
	w.take(t)
}

// unstage puts an allocation back in the queue, as if never admitted.
func (w *allocations) unstage(a *allocation) {
	for i := range a.parts {
		p := &a.parts[i]
		w.supply.Unstage(&p.node.pool, p.take)
		w.vacate(p, w.clock.Now())
	}
	a.staged = false
	w.counts.Waiting -= len(a.parts)
	w.requeue(a)
	// This may come after a decision's round, so another is called for.
	w.retryIn(minDelay)
}

func (w *allocations) requeue(a *allocation) {
	first := a.parts[0].Task
	w.add(&Task{row: a.row, past: a.past, next: first, end: first + TaskID(len(a.parts))}, true)
	a.model.Release()
}

// unstageOn unstages all that has a part on a node.
func (w *allocations) unstageOn(n *Node) {
	for i := len(n.parts) - 1; i >= 0; i-- {
		if a := n.parts[i].job; a.staged {
			w.unstage(a)
		}
	}
}

// launchReady launches the allocations for which the offers and the budgets are ready.
func (w *allocations) launchReady() {
	waiting, ready, limit := w.staged[:0], w.ready[:0], units.Never
	for _, a := range w.staged {
		switch {
		case !a.staged:
		case w.abandon(a):
			w.unstage(a)
		case w.claim(a):
			a.staged, ready = false, append(ready, a)
		default:
			waiting, limit = append(waiting, a), min(limit, a.limit())
		}
	}
	clear(w.staged[len(waiting):])
	w.staged = waiting
	w.clock.Set(&w.stageLimit, limit)
	for _, a := range ready {
		w.launch(a)
	}
	for _, n := range w.replying {
		w.reply(n)
	}
	clear(ready)
	w.ready, w.replying = ready, w.replying[:0]
}

// limit returns when a staged allocation has waited too long. A node that is switching
// has a limit of its own.
func (a *allocation) limit() units.Seconds {
	since := a.parts[0].since
	for i := range a.parts {
		if z := &a.parts[i].node.sleep; z.state == Booting || z.state == ShuttingDown {
			return units.Never
		} else if z.state == Awake {
			since = max(since, z.since)
		}
	}
	return since + stageLimit
}

// abandon reports whether a staged allocation can no longer start, or has waited too long.
func (w *allocations) abandon(a *allocation) bool {
	late := w.clock.Now() >= a.limit()
	abandon := late || w.paused
	for i := range a.parts {
		p := &a.parts[i]
		if late && p.node.power.Awake() && !p.node.pool.Offered().Holds(p.take) {
			w.supply.Doubt(&p.node.pool)
		}
		abandon = abandon || !w.usable(p.node) || w.outlasts(p.node, a.length(&p.load.Figure))
	}
	return abandon
}

// claim reports whether all parts of an allocation can start now, and if so sets
// their offers and their watts aside.
func (w *allocations) claim(a *allocation) bool {
	w.loads = w.loads[:0]
	for i := range a.parts {
		p := &a.parts[i]
		if n := p.node; !n.pool.Held() || !n.power.Awake() || !n.pool.Offered().Holds(n.launching.Plus(p.take)) {
			return false
		}
		w.loads = append(w.loads, &p.load)
	}
	if !w.ledger.Start(w.loads) {
		return false
	}
	for i := range a.parts {
		n := a.parts[i].node
		if n.launching = n.launching.Plus(a.parts[i].take); !n.replying {
			n.replying, w.replying = true, append(w.replying, n)
		}
	}
	return true
}

func (w *allocations) launch(a *allocation) {
	a.open = len(a.parts)
	w.counts.Waiting, w.counts.Running = w.counts.Waiting-a.open, w.counts.Running+a.open
	for i := range a.parts {
		p := &a.parts[i]
		var shares []TaskID
		for _, q := range p.node.parts {
			if q != p && q.live() {
				shares = append(slices.Grow(shares, len(p.node.parts)-1-len(shares)), q.Task)
			}
		}
		p.Apply(w.out.record(Record{
			Kind: KindLaunch, AttemptID: p.AttemptID, Node: p.node.info.Name, Watts: units.Watts(p.holds.Watts.Float()),
			Predicted: units.Watts(math.Round(float64(p.Predicted)*1000) / 1000), Shares: shares, Reason: w.placing, More: i < a.open-1,
		}))
		p.unsent, w.live[p.Task] = true, p
		p.timeFrom(p.Launch)
		p.study()
	}
}

// reply answers a node's offers with its launches, if it has any.
func (w *allocations) reply(n *Node) {
	o := &w.out
	firstID, firstLaunch := len(o.ids), len(o.launches)
	for _, p := range n.parts {
		if p.unsent {
			p.unsent, o.launches = false, append(o.launches, p.launch())
		}
	}
	wanted := w.queue.Len() > 0 && !w.paused && !w.picking && w.find(n, Query{Order: anyOrder}) != nil
	offers, refuse := w.supply.Spend(&n.pool, n.launching, wanted)
	for _, offer := range offers {
		o.ids = append(o.ids, OfferID(offer.ID))
	}
	o.Replies = append(o.Replies, Reply{Node: n.info.Name, Offers: slices.Clip(o.ids[firstID:]), Launches: slices.Clip(o.launches[firstLaunch:]), Refuse: refuse})
	n.launching, n.replying = Resources{}, false
	if w.roster.touch(n); wanted && w.cfg.Inventory {
		w.clock.Set(&w.nextRound, w.clock.Now()+minDelay) // in place of the node's next offer
	}
}

// returnOffers declines the offers that have been held long enough, and stops
// further ones once nothing has waited for as long.
func (w *allocations) returnOffers() {
	for p := range w.supply.Expired(w.arrivedAt) {
		w.reply(w.roster.nodes[p.Node])
	}
	idleSince := w.emptiedAt
	if w.counts.Waiting > 0 || w.out.Revive {
		idleSince = units.Never
	}
	w.out.Suppress = w.supply.Suppress(idleSince)
}
