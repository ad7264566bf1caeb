package scheduler

import (
	"iter"
	"math"

	"github.com/rheostat-sched/rheostat/scheduler/internal/shapes"
	"github.com/rheostat-sched/rheostat/units"
)

// place holds a round, if there is a reason to.
func (c *Core) place() {
	b := &c.offers
	if c.now >= b.retryAt {
		b.retryAt = units.Never
		c.loosen(Resources{})
		c.revive()
	}
	if c.now < b.awaitUntil {
		c.wakeAt(b.awaitUntil)
		return
	}
	if (b.allFresh || len(b.fresh) > 0) && b.oldest != nil && c.queue.size > 0 && !c.paused {
		c.tally()
		c.cfg.Policy.Place((*round)(c))
		c.ledger.noteRoom()
	}
	for _, n := range b.fresh {
		n.pool.fresh = false
	}
	b.fresh, b.allFresh = b.fresh[:0], false
}

// round is the core as a [View].
type round Core

func (r *round) sealed()                  {}
func (r *round) Now() units.Seconds       { return r.now }
func (r *round) Nodes() []*Node           { return r.roster.nodes }
func (r *round) Kinds() []*NodeKind       { return r.roster.kinds }
func (r *round) Waiting() iter.Seq[*Task] { return r.queue.all }
func (r *round) Edits() uint64            { return r.queue.edits }
func (r *round) Surprise() float64        { return r.lessons.surprise }
func (r *round) Budgeted() bool           { return r.ledger.binds }
func (r *round) Backlog() float64         { return r.queue.work }

func (r *round) Offers() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		visit := func(n *Node) bool {
			return r.queue.size > 0 && (n.kind == nil || !n.pool.held() || yield(n))
		}
		if r.offers.allFresh {
			for n := r.offers.oldest; n != nil && visit(n); n = n.pool.newer {
				continue
			}
			return
		}
		for _, n := range r.offers.fresh {
			if !visit(n) {
				return
			}
		}
	}
}

func (r *round) Find(n *Node, q Query) *Task {
	if r.queue.order = q.Order; q == (Query{Order: q.Order}) {
		return (*Core)(r).first(n)
	}
	return (*Core)(r).find(n, q)
}

// answer is the first task that was found for a node, or nil if none fits it.
type answer struct {
	task  *Task
	order Order
	// era is the core's when it was found, or 0 once the node has changed.
	era uint64
}

// first returns the first task that fits a node, in the order last asked for.
// Within an era tasks only leave and budgets only tighten, so an answer stands for
// as long as its task fits.
func (c *Core) first(n *Node) *Task {
	a := &n.answer
	if a.era != c.era || a.task != nil && (a.order != c.queue.order || c.check(a.task, n) != Fits) {
		*a = answer{c.find(n, Query{Order: c.queue.order}), c.queue.order, c.era}
	}
	return a.task
}

func (c *Core) find(n *Node, q Query) *Task {
	if c.closed(n) != Fits {
		return nil
	}
	free, reach := n.Free().Minus(q.Spare), n.reach()
	if q.Spare != (Resources{}) {
		reach = free
	}
	s := shapes.Search[*Task]{Order: shapes.Order(q.Order), Limit: shapes.Unlimited()}
	s.Limit[shapes.CPU], s.Limit[shapes.RAM], s.Limit[shapes.GPUs] = float32(reach.CPU), float32(reach.RAM), float32(reach.GPUs)
	s.Lane = n.kind.index % shapes.Lanes
	s.Limit[shapes.Watts+s.Lane] = float32(reach.Watts)
	s.Limit[shapes.Reserve+s.Lane] = float32(min(c.mostReserve(n), math.MaxFloat32))
	s.Limit[shapes.Time] = float32(min(n.pool.timeLeft(c.now), unknownTime))
	if q.Within > 0 {
		s.Limit[shapes.Time] = min(s.Limit[shapes.Time], float32(min(q.Within, unknownTime)))
	}
	accept := func(t *Task) bool {
		if runTime := t.RunTime(n.kind); q.Within > 0 && (runTime == 0 || runTime > q.Within) {
			return false
		}
		return (q.Spare == Resources{} || free.Holds(t.Needs(n.kind))) && c.admits(t, n) == Fits
	}
	// The index is nearly always right, so at first only its answer is checked.
	if t := search(&s, n.lines); t == nil || accept(t) {
		return t
	} else if c.outranked(t, n) {
		return nil
	}
	s.Accept = accept
	return search(&s, n.lines)
}

func (r *round) First(o Order) *Task {
	s := shapes.Search[*Task]{Order: shapes.Order(o), Limit: shapes.Unlimited(), Accept: func(t *Task) bool { return !t.misfit }}
	return search(&s, r.queue.lines)
}

func (r *round) FirstFor(n *Node, o Order) *Task {
	c := (*Core)(r)
	s := shapes.Search[*Task]{Order: shapes.Order(o), Limit: shapes.Unlimited(), Accept: func(t *Task) bool {
		return c.never(t, n) == Fits && !c.barred(t, n)
	}}
	total := n.Total()
	s.Limit[shapes.CPU], s.Limit[shapes.RAM], s.Limit[shapes.GPUs] = float32(total.CPU), float32(total.RAM), float32(total.GPUs)
	return search(&s, n.lines)
}

func search(s *shapes.Search[*Task], lines []*line) *Task {
	for _, l := range lines {
		l.index.Search(s)
	}
	if item := s.Take(); item != nil {
		return item.Value
	}
	return nil
}

func (r *round) Offered(k *NodeKind, t *Task) *Node {
	if t.line == nil || t.line.class != "" && t.line.class != k.key.class {
		return nil
	}
	accept := func(n *Node) bool { return r.Check(t, n) == Fits }
	if t.line.host == "" {
		k.refresh()
		return k.first(1, t.Needs(k), accept)
	}
	for _, n := range t.line.nodes {
		if n.kind == k && accept(n) {
			return n
		}
	}
	return nil
}

func (r *round) Check(t *Task, n *Node) Cause { return (*Core)(r).check(t, n) }

func (r *round) Squeeze(t *Task, n *Node) float64 {
	if !(*Core)(r).steers(n) {
		return 1
	}
	group, whole := 1.0, 1.0
	for _, l := range n.limits {
		if slowdown := l.slowdown(l.wanted + t.Watts(n.kind)); len(l.Where) > 0 {
			group = max(group, slowdown)
		} else {
			whole = max(whole, slowdown)
		}
	}
	return max(group/whole, 1)
}

func (r *round) Launch(t *Task, n *Node) bool {
	if r.Check(t, n) != Fits {
		return false
	}
	(*Core)(r).stage(t, n)
	return true
}

func (r *round) Later(after units.Seconds) {
	r.offers.retryAt = min(r.offers.retryAt, r.now+max(after, minDelay))
}

func (r *round) Switched(policy string, window int, reason string) {
	r.placing = policy
	(*Core)(r).record(Record{Kind: KindPolicy, Name: policy, Count: window, Reason: reason})
}

// minDelay keeps a policy that always asks for another turn from stopping the clock.
const minDelay = 0.001
