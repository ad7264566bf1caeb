package scheduler

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/scheduler/internal/queue"
	"github.com/rheostat-sched/rheostat/units"
)

// admission answers what may start where. Nothing is launched that it has not passed,
// and asking it changes no account.
type admission struct {
	*backlog
	reservations reservations

	// picked and tab are the nodes that pick has found so far, and what they cost.
	picked []*Node
	tab    power.Tab
	picks  uint64
	kinds  []*NodeKind
}

func (a *admission) init(b *backlog) { a.backlog, a.reservations.accounts = b, b.accounts }

// check is why a task cannot start on a node's offers, as one part of its job.
func (a *admission) check(t *Task, n *Node) Cause {
	switch {
	case !t.waits():
		return NoneLeft
	case n == nil:
		return NoOffer
	}
	if cause := refuses(t.constraint(), n); cause != Fits {
		return cause
	}
	if a.barred(t, n) {
		return BeyondBudget
	}
	if cause := a.closed(n); cause != Fits {
		return cause
	}
	if !n.pool.Held() {
		if n.power.Governed() && a.admits(t, n, n.available(), nil) == OverBudget {
			return OverBudget
		}
		return NoOffer
	}
	if need := t.charge(n); !n.Free().Holds(need) && n.available().Holds(need) {
		return NoOffer // The rest has just been freed.
	}
	return a.checkOpen(t, n, n.Free())
}

// checkOpen is the part of check for a node that is open to the task and has so much free.
func (a *admission) checkOpen(t *Task, n *Node, free Resources) Cause {
	if cause := a.admits(t, n, free, nil); cause != Fits {
		return cause
	}
	if !a.reservations.allow(t, n, nil) {
		return Reserved
	}
	if t.spec.Width() > 1 && a.pick(t, n) == nil {
		return LacksNodes
	}
	return Fits
}

func refuses(k queue.Constraint, n *Node) Cause {
	switch {
	case k.Allows(n.info.Host, n.info.Class):
		return Fits
	case k.Class != "" && k.Class != n.info.Class:
		return WrongClass
	}
	return WrongHost
}

// barred reports whether a budget would refuse a task that had the cluster to itself.
func (a *admission) barred(t *Task, n *Node) bool {
	return n.power.Governed() && n.kind != nil && a.ledger.Barred(&n.power, t.demand(t.figure(n.kind)), nil)
}

// closed is why a node takes no task at all.
func (a *accounts) closed(n *Node) Cause {
	switch p := &n.power; {
	case n.sleep.state == SetAside || p.Down && p.Awake():
		return NodeAway
	case n.kind != nil && !p.Awake():
		return NodeAsleep
	case n.kind == nil || p.Metered && p.Silent && p.Bound():
		return Unmeasured
	case p.Cap.Failed && a.ledger.Capped(p) && p.Bound():
		return CapFailing
	}
	return Fits
}

// usable reports whether a node takes tasks, or would once it is woken.
func (a *accounts) usable(n *Node) bool {
	cause := a.closed(n)
	return cause == Fits || cause == NodeAsleep
}

// admits is why a node with so much free has no room, time or watts for one more part
// of a job whose other parts have run up a tab.
func (a *admission) admits(t *Task, n *Node, free Resources, tab power.Tab) Cause {
	if cause := lacks(free, t.charge(n)); cause != Fits {
		return cause
	}
	f := t.figure(n.kind)
	if a.outlasts(n, t.length(f)) {
		return Maintenance
	}
	if !n.power.Governed() {
		return Fits
	}
	switch a.ledger.Check(&n.power, t.demand(f), tab) {
	case power.OverBudget:
		return OverBudget
	case power.Staggered:
		return Staggered
	}
	return Fits
}

// outlasts reports whether a task of some length may still be running at a node's maintenance.
func (a *accounts) outlasts(n *Node, length units.Seconds) bool {
	return n.pool.TimeLeft(a.clock.Now()) != units.Never && a.ledger.End(&n.power, length) > n.pool.Window().Until
}

func lacks(free, need Resources) Cause {
	switch {
	case free.CPU < need.CPU:
		return LacksCPU
	case free.RAM < need.RAM:
		return LacksRAM
	case free.GPUs < need.GPUs:
		return LacksGPUs
	case free.Watts < need.Watts:
		return LacksWatts
	}
	return Fits
}

// pick returns nodes on which all parts of a job could start, beginning with one if that
// is given, or nil. It counts on offers that have been returned. The slice is valid until
// the next call.
func (a *admission) pick(t *Task, first *Node) []*Node {
	if !t.waits() || t.need.CPU > 0 && t.spec.Width() > a.roster.open {
		return nil
	}
	// Working out reservations is dear, so it waits for a job that fits without them.
	if a.reservations.pending() && !a.pickFrom(t, first, false) || !a.pickFrom(t, first, true) {
		// The thriftiest nodes may be too much for a budget that others would fit.
		if first != nil || t.spec.Width() == 1 || a.counts.Running > 0 || !a.ledger.Keeps() || !a.pickCheapest(t) {
			return nil
		}
	}
	if !a.reservations.allowAll(t, a.picked, a.tab) {
		return nil
	}
	return a.picked
}

func (a *admission) pickCheapest(t *Task) bool {
	a.picked, a.tab = a.picked[:0], a.tab[:0]
	return slices.ContainsFunc(a.cheapestFirst(t), func(n *Node) bool {
		return a.usable(n) && (n.power.Awake() || a.mayWake(n)) && a.pickOne(t, n, true) && len(a.picked) == t.spec.Width()
	})
}

// cheapestFirst returns the measured nodes that a task may use, in order of the least
// that it would take of a budget there.
func (a *accounts) cheapestFirst(t *Task) []*Node {
	costs := map[*Node]units.Watts{}
	nodes := slices.DeleteFunc(slices.Clone(a.roster.nodes), func(n *Node) bool { return n.kind == nil || refuses(t.constraint(), n) != Fits })
	for _, n := range nodes {
		costs[n] = a.ledger.LeastCost(&n.power, a.current(t, n))
	}
	slices.SortStableFunc(nodes, func(m, n *Node) int { return cmp.Compare(costs[m], costs[n]) })
	return nodes
}

// pickOne picks a node for one more part of a job, if it has room.
func (a *admission) pickOne(t *Task, n *Node, reserved bool) bool {
	if a.admits(t, n, n.available(), a.tab) != Fits || reserved && !a.reservations.allow(t, n, a.tab) {
		return false
	}
	n.forecast.pickedIn, a.picked = a.picks, append(a.picked, n)
	a.tab = a.tab.Add(&n.power, func(b *power.Budget) units.Watts { return a.ledger.Cost(b, &n.power, t.figure(n.kind)) })
	return true
}

func (a *admission) pickFrom(t *Task, first *Node, reserved bool) bool {
	a.picks++
	a.picked, a.tab = a.picked[:0], a.tab[:0]
	state := Fits
	completes := func(n *Node) bool {
		return n.forecast.pickedIn != a.picks && a.closed(n) == state && refuses(t.constraint(), n) == Fits &&
			a.pickOne(t, n, reserved) && len(a.picked) == t.spec.Width()
	}
	if first != nil && (completes(first) || len(a.picked) == 0) {
		return len(a.picked) > 0
	}
	// A gap before a reservation is of no use to longer jobs, so it is filled first.
	if reserved && slices.ContainsFunc(a.reservations.nodes(), completes) ||
		slices.ContainsFunc(a.thriftiest(t), func(k *NodeKind) bool { return a.firstOf(k, t, completes) != nil }) {
		return true
	}
	state = NodeAsleep
	return slices.ContainsFunc(a.roster.off, func(n *Node) bool { return n.sleep.wanted && completes(n) }) ||
		slices.ContainsFunc(a.roster.off, func(n *Node) bool { return a.mayWake(n) && completes(n) })
}

// thriftiest returns the kinds in order of the joules that a task is expected to take on them.
func (a *admission) thriftiest(t *Task) []*NodeKind {
	a.kinds = append(a.kinds[:0], a.roster.kinds...)
	slices.SortStableFunc(a.kinds, func(k, l *NodeKind) int {
		return cmp.Compare(float64(t.Watts(k))/k.Speed(), float64(t.Watts(l))/l.Speed())
	})
	return a.kinds
}

// firstOf returns the first node of a kind that has room for a waiting task and is accepted.
func (a *admission) firstOf(k *NodeKind, t *Task, accept func(*Node) bool) *Node {
	line := t.entry.Line()
	if line.Class != "" && line.Class != k.Class() {
		return nil
	}
	if line.Host == "" {
		return k.first(t.Needs(k), accept)
	}
	for _, i := range line.Nodes() {
		if n := a.roster.nodes[i]; n.kind == k && accept(n) {
			return n
		}
	}
	return nil
}
