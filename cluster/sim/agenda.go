package sim

import (
	"container/heap"

	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/units"
)

type appointment struct {
	at units.Seconds
	// serial keeps appointments of one time in the order in which they were made.
	serial uint64
	do     func()
}

// agenda is a heap of appointments.
type agenda struct {
	list []appointment
	made uint64
}

func (a *agenda) Len() int      { return len(a.list) }
func (a *agenda) Swap(i, j int) { a.list[i], a.list[j] = a.list[j], a.list[i] }
func (a *agenda) Push(x any)    { a.list = append(a.list, x.(appointment)) }

func (a *agenda) Less(i, j int) bool {
	x, y := &a.list[i], &a.list[j]
	return x.at < y.at || x.at == y.at && x.serial < y.serial
}

func (a *agenda) Pop() any {
	last := a.list[len(a.list)-1]
	a.list = a.list[:len(a.list)-1]
	return last
}

func (a *agenda) next() units.Seconds {
	if len(a.list) == 0 {
		return units.Never
	}
	return a.list[0].at
}

// byDue is a heap of all the nodes that have joined, by the next end of a phase.
type byDue []dueNode

// dueNode has its key in place, so that ordering does not have to visit the nodes.
type dueNode struct {
	due   units.Seconds
	agent allocator.AgentID
	node  *node
}

func (h byDue) Len() int  { return len(h) }
func (h *byDue) Pop() any { panic("sim: nodes never leave the heap") }

func (h byDue) Less(i, j int) bool {
	return h[i].due < h[j].due || h[i].due == h[j].due && h[i].agent < h[j].agent
}

func (h byDue) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].node.place, h[j].node.place = i, j
}

func (h *byDue) Push(x any) {
	n := x.(*node)
	n.place, *h = len(*h), append(*h, dueNode{units.Never, n.agent, n})
}

// move says when a node's next phase ends.
func (h *byDue) move(n *node, due units.Seconds) {
	if entry := &(*h)[n.place]; entry.due != due {
		entry.due = due
		heap.Fix(h, n.place)
	}
}

func (h byDue) next() units.Seconds {
	if len(h) == 0 {
		return units.Never
	}
	return h[0].due
}
