package scheduler

import (
	"iter"

	"github.com/rheostat-sched/rheostat/scheduler/internal/plan"
	"github.com/rheostat-sched/rheostat/scheduler/internal/queue/kdtree"
	"github.com/rheostat-sched/rheostat/units"
)

// rounds gives the policy its turns, and is its [View].
type rounds struct {
	*allocations
	misfits *misfits
	// plans is set once the policy has made a reservation of its own.
	plans bool
}

func (r *rounds) init(work *allocations, m *misfits) { r.allocations, r.misfits = work, m }

// hold holds a round if there is a reason to, and reports whether it did.
func (r *rounds) hold() bool {
	r.reservations.outdate()
	if r.ledger.Freed(r.lowestPriority, r.widest) {
		r.reconsiderAll()
	}
	if r.revive(); !r.supply.RoundDue() {
		return false
	}
	_, held := r.supply.Connected()
	picked, reserved := r.picking, r.reservations.first()
	r.reservations.clear()
	if held = held && r.queue.Len() > 0 && !r.paused; held {
		r.picking = false
		r.protectWide()
		r.cfg.Policy.Place(r)
		for t := r.protected(); t != nil && r.start(t, r.pick(t, nil)); t = r.protected() {
			continue
		}
		r.ledger.Freed(r.lowestPriority, r.widest)
	}
	if r.supply.EndRound(); !r.picking && (picked || r.plans && reserved != nil && reserved != r.reservations.first()) {
		r.reconsiderAll() // Offers may have been declined that are of use now.
	}
	r.revive()
	return held
}

func (r *rounds) revive() {
	r.out.Revive = r.supply.Revive(r.counts.Waiting > 0 && !r.paused) || r.out.Revive
}

// protectWide reserves for the oldest job on several nodes, which would otherwise starve
// under a policy that takes whatever fits.
func (r *rounds) protectWide() {
	if t := r.wide.Top(); t != nil && !r.plans {
		r.reservations.add(t)
		r.reservations.byAge = true
	}
}

func (r *rounds) protected() *Task {
	if !r.reservations.byAge {
		return nil
	}
	return r.reservations.list[0].task
}

// start stages a task on nodes, if there are any.
func (r *rounds) start(t *Task, nodes []*Node) bool {
	if nodes == nil {
		return false
	}
	protected := t == r.protected()
	if r.stage(t, nodes); protected {
		r.reservations.clear()
		r.protectWide()
		r.retryIn(minDelay) // for the tasks that it held back
	}
	return true
}

func (r *rounds) sealed()                  {}
func (r *rounds) Now() units.Seconds       { return r.clock.Now() }
func (r *rounds) Nodes() []*Node           { return r.roster.nodes }
func (r *rounds) Kinds() []*NodeKind       { return r.roster.kinds }
func (r *rounds) Waiting() iter.Seq[*Task] { return r.queue.All }
func (r *rounds) Edits() uint64            { return r.edits }
func (r *rounds) Backlog() float64         { return r.work }
func (r *rounds) Surprise() float64        { return r.model.Surprise() }
func (r *rounds) Budgeted() bool           { return r.ledger.Keeps() }
func (r *rounds) Capping() bool            { return r.ledger.Keeps() || r.cfg.Capper != nil }
func (r *rounds) Wide() bool               { return r.widest > 1 }

func (r *rounds) Offers() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for p := range r.supply.Fresh {
			if n := r.roster.nodes[p.Node]; r.queue.Len() == 0 || n.kind != nil && !yield(n) {
				return
			}
		}
	}
}

// valid returns [Oldest] for what is no order.
func (o Order) valid() Order {
	if o < Oldest || o > Smallest {
		return Oldest
	}
	return o
}

func (r *rounds) Find(n *Node, q Query) *Task {
	q.Order = q.Order.valid()
	return r.find(n, q)
}

func (r *rounds) First(o Order) *Task {
	return r.queue.Search(&kdtree.Search[*Task]{Order: kdtree.Order(o.valid()), Limit: kdtree.Unlimited(), Accept: func(t *Task) bool { return !t.misfit }})
}

func (r *rounds) FirstFor(n *Node, o Order) *Task {
	if n == nil {
		return nil
	}
	s := searchFor(o.valid(), n.Total())
	s.Accept = func(t *Task) bool { return !t.misfit && r.misfits.never(t, n, nil) == Fits && !r.barred(t, n) }
	return r.queue.SearchFor(n.pool.Node, &s)
}

func (r *rounds) Offered(k *NodeKind, t *Task) *Node {
	if k == nil || !t.waits() || t.spec.Width() > 1 && r.pick(t, nil) == nil {
		return nil
	}
	return r.firstOf(k, t, func(n *Node) bool { return r.check(t, n) == Fits })
}

func (r *rounds) Check(t *Task, n *Node) Cause { return r.check(t, n) }

func (r *rounds) Squeeze(t *Task, n *Node) float64 {
	if t == nil || n == nil {
		return 1
	}
	return r.ledger.Squeeze(&n.power, t.Watts(n.kind))
}

func (r *rounds) Launch(t *Task, n *Node) bool {
	if r.check(t, n) != Fits {
		return false
	}
	if t.spec.Width() == 1 {
		r.picked = append(r.picked[:0], n)
	}
	return r.start(t, r.picked)
}

func (r *rounds) Start(t *Task) bool {
	r.picking = true
	return r.start(t, r.pick(t, nil))
}

func (r *rounds) Backfill(o Order) *Task {
	r.picking = true
	return r.findAnywhere(o.valid())
}

func (r *rounds) Reserve(t *Task) {
	if !r.plans {
		r.plans, r.timed = true, true
		r.reservations.clear()
	}
	if t.waits() {
		r.reservations.add(t)
	}
}

func (r *rounds) Reserved(t *Task) units.Seconds {
	if last, _ := r.reservations.of(t); last.at < plan.Far {
		return last.at
	}
	return units.Never
}

func (r *rounds) Later(after units.Seconds) { r.retryIn(after) }

func (r *rounds) Switched(policy string, window int, reason string) {
	r.placing = policy
	r.out.record(Record{Kind: KindPolicy, Name: policy, Count: window, Reason: reason})
}
