package allocator

import (
	"container/heap"
	"math"
)

// Ticks with a meaning of their own.
const (
	// soonest is the next round, whenever that is.
	soonest int64 = 0
	// never holds agents with resources to spare that no framework would take.
	never int64 = math.MaxInt64
)

// calendar files agents under ticks, each under at most one. The agents refused
// in one round share a page, so filing one seldom does more than append.
type calendar struct {
	// due is the page for soonest, and later has the others that are not empty.
	due    page
	later  pageHeap
	byTick map[int64]*page
	// recent is the page of later that was last written to, or nil.
	recent *page
	unused []*page
	places []place
}

type page struct {
	tick   int64
	agents []AgentID
	// index is its place in the heap.
	index int
}

// place is where an agent is filed; page is nil if nowhere.
type place struct {
	page  *page
	index int
}

func (c *calendar) addAgent() { c.places = append(c.places, place{}) }

func (c *calendar) file(id AgentID, tick int64) {
	if p := c.places[id].page; p != nil && p.tick == tick {
		return
	}
	c.remove(id)
	p := c.pageFor(tick)
	c.places[id] = place{p, len(p.agents)}
	p.agents = append(p.agents, id)
}

func (c *calendar) remove(id AgentID) {
	at := c.places[id]
	if at.page == nil {
		return
	}
	last := len(at.page.agents) - 1
	moved := at.page.agents[last]
	at.page.agents[at.index] = moved
	at.page.agents = at.page.agents[:last]
	c.places[moved] = at
	c.places[id] = place{}
	if last == 0 {
		c.recycle(at.page)
	}
}

func (c *calendar) pageFor(tick int64) *page {
	if tick == soonest {
		return &c.due
	}
	if c.recent != nil && c.recent.tick == tick {
		return c.recent
	}
	if c.recent = c.byTick[tick]; c.recent != nil {
		return c.recent
	}
	if last := len(c.unused) - 1; last >= 0 {
		c.recent, c.unused = c.unused[last], c.unused[:last]
	} else {
		c.recent = new(page)
	}
	c.recent.tick, c.byTick[tick] = tick, c.recent
	heap.Push(&c.later, c.recent)
	return c.recent
}

func (c *calendar) recycle(p *page) {
	if p.agents = p.agents[:0]; p != &c.due {
		heap.Remove(&c.later, p.index)
		delete(c.byTick, p.tick)
		c.unused, c.recent = append(c.unused, p), nil
	}
}

// first returns the earliest tick that has an agent, or never.
func (c *calendar) first() int64 {
	switch {
	case len(c.due.agents) > 0:
		return soonest
	case len(c.later) > 0:
		return c.later[0].tick
	}
	return never
}

// take removes the agents filed up to a tick and appends them to ids.
func (c *calendar) take(ids []AgentID, tick int64) []AgentID {
	for p := &c.due; p.tick <= tick; p = c.later[0] {
		for _, id := range p.agents {
			c.places[id] = place{}
		}
		ids = append(ids, p.agents...)
		if c.recycle(p); len(c.later) == 0 {
			break
		}
	}
	return ids
}

// pageHeap has the earliest page on top.
type pageHeap []*page

func (h pageHeap) Len() int { return len(h) }

func (h pageHeap) Less(i, j int) bool { return h[i].tick < h[j].tick }

func (h pageHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *pageHeap) Push(p any) {
	p.(*page).index = len(*h)
	*h = append(*h, p.(*page))
}

func (h *pageHeap) Pop() any {
	last := len(*h) - 1
	p := (*h)[last]
	*h = (*h)[:last]
	return p
}
