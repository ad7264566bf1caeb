package scheduler

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/units"
)

// Governing is for a cluster that starts others' jobs by its own rules. The core then
// keeps its budgets by caps that are in place beforehand, and by closing nodes.
type Governing struct {
	// Lead is how long before a scheduled cut nodes are closed for it, so that they drain.
	Lead units.Seconds
}

// Closure names all the nodes on which the cluster is to start no job from now on.
type Closure struct {
	Seq   uint64
	Nodes []string
}

// Access says where a governed cluster can start jobs. It comes every second or so,
// after the [Foreign] events of the same look.
type Access struct {
	// Seq is that of the last [Closure] that had been tried, or 0.
	Seq uint64
	// Nodes has those that are not simply open.
	Nodes map[string]NodeAccess
	// Waiting is set if some job would start if it had the nodes.
	Waiting bool
}

// NodeAccess is one node's part of an [Access].
type NodeAccess struct {
	// Closed is set if a [Closure] keeps jobs off it, and Promised if none could.
	Closed, Promised bool
	// Barred is set if the cluster itself keeps jobs off it for now.
	Barred bool
	// Asleep is set if the cluster has it off, and would boot it for a job.
	Asleep bool
	// Wanted is set if it may be the node that a job needs, which no open one could run.
	Wanted bool
}

func (Access) event() {}

const (
	// turn is how long an open node may go unused while jobs wait. Another then gets its
	// watts, since the jobs may need that one.
	turn = 60
	// openingMargin is the share of its range that must be spare besides, for a closed
	// node to open. Noise then does not open and close it by turns.
	openingMargin = 0.01
)

// nodeGate is a node's part of the [gate].
type nodeGate struct {
	NodeAccess
	// closed is what has been ordered, by the closure with the number closedIn.
	closed   bool
	closedIn uint64
	// since is when it was last closed, opened or seen to have work.
	since units.Seconds
	// draining is set while it is closed to free its watts for a node that is wanted.
	draining bool
}

// gate chooses the nodes that are open to others' jobs. A node is counted as open from
// before it is until after it no longer is.
type gate struct {
	*accounts
	access Access
	// due is set when there is a new Access, and changed when a closure is to be ordered.
	due, changed bool
	seq          uint64
	// opening are closed nodes that wait for caps to make room.
	opening []*Node
	// waitingSince is when jobs began to wait, and busyAt when any last ran.
	waitingSince, busyAt units.Seconds
}

func (g *gate) told(e Access) {
	if !e.Waiting || !g.access.Waiting {
		g.waitingSince = g.clock.Now()
	}
	g.access, g.due = e, true
}

// plan works out which nodes the budgets can have open.
func (g *gate) plan() {
	if !g.due {
		return
	}
	now := g.clock.Now()
	for _, n := range g.roster.nodes {
		g.note(n)
	}
	spare, nodes := g.ledger.Spare(now+g.cfg.Governing.Lead), slices.Clone(g.roster.nodes)
	slices.SortStableFunc(nodes, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(g.rank(a), g.rank(b)), cmp.Compare(a.gate.since, b.gate.since))
	})
	// A job that needs more nodes than max_slowdown allows had better be slow than never run.
	slowly := now > max(g.waitingSince, g.busyAt)+turn
	g.due, g.opening = false, g.opening[:0]
	for _, n := range nodes {
		k, cost, margin := &n.gate, spare.Cost(&n.power, slowly), units.Watts(0)
		if k.closed && cost > 0 && !spare.Ample(&n.power) {
			margin = openingMargin * n.span()
		}
		// A sleeping node boots without a cap, so it is dear to keep open for nothing.
		open := k.Promised || spare.Has(&n.power, cost+margin) && (!k.Asleep || g.access.Waiting || spare.Ample(&n.power))
		// One that has died may return at any moment, with no cap.
		if open = open && (!n.power.Gone || !g.ledger.Keeps()); open {
			spare.Take(&n.power, cost)
		} else if g.overdue(n) {
			spare.Borrow(&n.power, cost+margin)
		}
		k.draining = !open && spare.Repay(&n.power)
		if open && k.closed {
			g.opening = append(g.opening, n)
		} else if !open && !k.closed {
			g.set(n, true, "its budget has no room for more work there")
		}
		g.count(n, open || !k.Closed || g.access.Seq < k.closedIn)
	}
}

// note takes in what the cluster says of a node.
func (g *gate) note(n *Node) {
	k, now := &n.gate, g.clock.Now()
	was := k.NodeAccess
	if k.NodeAccess = g.access.Nodes[n.info.Name]; k.Closed && g.seq == 0 {
		k.closed = true // by an earlier process
	}
	if k.Asleep != was.Asleep {
		g.count(n, n.power.Open())
	}
	if len(n.parts) > 0 {
		k.since, g.busyAt = now, now
	}
}

// count tells the ledger whether a node is open, and whether it is asleep.
func (g *gate) count(n *Node, open bool) {
	if n.gate.Asleep {
		g.ledger.SetOff(&n.power, &power.Off{Boot: g.ledger.Highest(&n.power), Waking: open})
	} else if !n.power.Awake() {
		g.ledger.SetOff(&n.power, nil)
	}
	g.ledger.SetOpen(&n.power, open)
}

// overdue reports whether a node that is wanted has been closed for a turn. Busy nodes then
// drain to make room for it, since a backlog would never leave them unused.
func (g *gate) overdue(n *Node) bool {
	k := &n.gate
	return k.Wanted && k.closed && !k.Barred && !n.power.Gone && g.clock.Now() > max(k.since, g.waitingSince)+turn
}

// rank orders nodes by their claim to be open.
func (g *gate) rank(n *Node) int {
	switch k := &n.gate; {
	case k.Promised:
		return 0
	case k.Barred && k.closed:
		return 9
	case k.Barred:
		return 8
	case g.overdue(n):
		return 1
	case len(n.parts) > 0 && k.draining: // It comes early so that no other drains in its place.
		return 2
	case len(n.parts) > 0 && !k.closed:
		return 3
	case len(n.parts) > 0:
		return 4
	case k.closed && !k.Asleep || k.closed && g.clock.Now() > g.waitingSince+turn:
		return 6
	case k.closed || g.clock.Now() > max(k.since, g.waitingSince)+turn:
		return 7
	}
	return 5
}

func (g *gate) set(n *Node, closed bool, reason string) {
	kind := KindOpened
	if closed {
		kind = KindClosed
	}
	g.out.record(Record{Kind: kind, Node: n.info.Name, Reason: reason})
	n.gate.closed, n.gate.closedIn, n.gate.since, g.changed = closed, g.seq+1, g.clock.Now(), true
}

// order opens the nodes that caps have made room for, and gives the cluster any change.
func (g *gate) order() {
	g.opening = slices.DeleteFunc(g.opening, func(n *Node) bool {
		if g.ledger.Covered(&n.power) {
			g.set(n, false, "")
		}
		return !n.gate.closed
	})
	if !g.changed {
		return
	}
	g.seq, g.changed = g.seq+1, false
	g.out.Closure = &Closure{Seq: g.seq, Nodes: g.Closed()}
}

// Closed returns the nodes that a governor has closed to new jobs.
func (a *accounts) Closed() (names []string) {
	for _, n := range a.roster.nodes {
		if n.gate.closed {
			names = append(names, n.info.Name)
		}
	}
	return names
}
