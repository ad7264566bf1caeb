package scheduler

import (
	"cmp"
	"math"

	"github.com/rheostat-sched/rheostat/scheduler/internal/queue"
	"github.com/rheostat-sched/rheostat/scheduler/internal/queue/kdtree"
	"github.com/rheostat-sched/rheostat/units"
)

func searchFor(o Order, room Resources) kdtree.Search[*Task] {
	s := kdtree.Search[*Task]{Order: kdtree.Order(o), Limit: kdtree.Unlimited()}
	s.Limit[kdtree.CPU], s.Limit[kdtree.RAM], s.Limit[kdtree.GPUs] = float32(room.CPU), float32(room.RAM), float32(room.GPUs)
	return s
}

// limitOn returns the most that a task could need and start in some of a node's room.
func (a *admission) limitOn(n *Node, room Resources, within units.Seconds) (limit kdtree.Shape, lane int) {
	limit, lane = searchFor(Oldest, room).Limit, n.kind.index%kdtree.Lanes
	limit[kdtree.Width] = float32(max(a.roster.open, 1))
	limit[kdtree.Watts+lane] = float32(room.Watts)
	limit[kdtree.Reserve+lane] = float32(min(a.ledger.MostReserve(&n.power), math.MaxFloat32))
	limit[kdtree.Time] = float32(min(n.pool.TimeLeft(a.clock.Now()), within, unknownTime))
	return limit, lane
}

// anyOrder asks find for whichever task it comes upon.
const anyOrder Order = -1

// find returns the first task that check would pass on a node, or nil.
func (a *admission) find(n *Node, q Query) *Task {
	// Within an era tasks only leave and budgets only tighten, so a node that nothing
	// fitted stays so until it changes.
	if n == nil || n.exhaustedIn == a.era || !n.pool.Held() || a.closed(n) != Fits {
		return nil
	}
	free, plain := n.Free().Minus(q.Spare), q == Query{Order: q.Order}
	room := free
	if q.Spare == (Resources{}) {
		room = n.indexed(free)
	}
	s := kdtree.Search[*Task]{Order: kdtree.Order(q.Order), Any: q.Order == anyOrder}
	s.Limit, s.Lane = a.limitOn(n, room, cmp.Or(q.Within, unknownTime))
	accept := func(t *Task) bool {
		if runTime := t.RunTime(n.kind); q.Within > 0 && (runTime == 0 || runTime > q.Within) {
			return false
		}
		return (q.Spare == Resources{} || free.Holds(t.Needs(n.kind))) && a.checkOpen(t, n, n.Free()) == Fits
	}
	// The index is nearly always right, so at first only its answer is checked.
	t := a.queue.SearchFor(n.pool.Node, &s)
	switch {
	case t == nil || accept(t):
	case !s.Any && a.ledger.Outranked(&n.power, t.spec.Priority):
		t = nil
	default:
		s.Accept = accept
		t = a.queue.SearchFor(n.pool.Node, &s)
	}
	if t == nil && plain {
		n.exhaustedIn = a.era
	}
	return t
}

// findAnywhere returns the first task for which pick finds nodes, or nil. It searches
// the queue for each different room that a node has.
func (a *admission) findAnywhere(o Order) *Task {
	s := kdtree.Search[*Task]{Order: kdtree.Order(o)}
	s.Accept = func(t *Task) bool {
		if a.pick(t, nil) != nil {
			return true
		}
		// Each try walks the free nodes, so one that fails speaks for all larger jobs.
		if t.constraint() == (queue.Constraint{}) && t.need.CPU > 0 && !a.reservations.byAge && !a.ledger.KeepsFrom(t.spec.Priority) {
			s.Exclude(len(a.picked))
		}
		return false
	}
	var searched [2]kdtree.Shape
	fitted := Resources{CPU: -1}
	for _, n := range a.roster.nodes {
		if n.noFitIn == a.epoch || !a.usable(n) {
			continue
		}
		room := n.indexed(n.available())
		if room != fitted {
			probe := searchFor(anyOrder, room)
			probe.Any, probe.Lane = true, n.kind.index%kdtree.Lanes
			if probe.Limit[kdtree.Watts+probe.Lane] = float32(room.Watts); a.queue.Search(&probe) == nil {
				n.noFitIn = a.epoch
				continue
			}
		}
		fitted = room
		// On a reserved node a task must end in time, or fit beside the reservation.
		gap, beside := a.reservations.gap(n)
		before, lane := a.limitOn(n, room, gap)
		after, _ := a.limitOn(n, room.Min(beside), unknownTime)
		for i, limit := range [...]kdtree.Shape{before, after} {
			if limit != searched[0] && limit != searched[1] {
				s.Limit, s.Lane, searched[i] = limit, lane, limit
				a.queue.Extend(&s)
			}
		}
	}
	if item := s.Take(); item != nil {
		return item.Value
	}
	return nil
}
