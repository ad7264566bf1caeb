package allocator

import (
	"cmp"
	"math"
	"slices"
)

// Ticks with a meaning of their own.
const (
	// soonest is the next round, whenever that is.
	soonest int64 = 0
	// never holds agents with resources to spare that no framework would take.
	never int64 = math.MaxInt64
)

// calendar files agents under ticks, each under at most one. Agents far
// outnumber the ticks in use, so filing one seldom does more than append.
type calendar struct {
	// pages is sorted by tick.
	pages  []*page
	places []place
	// recent is the page last written to.
	recent *page
	unused []*page
}

type page struct {
	tick   int64
	agents []AgentID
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
	if c.recent == nil || c.recent.tick != tick {
		c.recent = c.pageFor(tick)
	}
	c.places[id] = place{c.recent, len(c.recent.agents)}
	c.recent.agents = append(c.recent.agents, id)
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
}

func (c *calendar) pageFor(tick int64) *page {
	i, found := slices.BinarySearchFunc(c.pages, tick, func(p *page, tick int64) int { return cmp.Compare(p.tick, tick) })
	if found {
		return c.pages[i]
	}
	var p *page
	if last := len(c.unused) - 1; last >= 0 {
		p, c.unused = c.unused[last], c.unused[:last]
	} else {
		p = new(page)
	}
	p.tick = tick
	c.pages = slices.Insert(c.pages, i, p)
	return p
}

// first returns the earliest tick that has an agent, or never.
func (c *calendar) first() int64 {
	empty := 0
	for empty < len(c.pages) && len(c.pages[empty].agents) == 0 {
		empty++
	}
	c.drop(empty)
	if len(c.pages) == 0 {
		return never
	}
	return c.pages[0].tick
}

// take removes the agents filed up to a tick and appends them to ids.
func (c *calendar) take(ids []AgentID, tick int64) []AgentID {
	n := 0
	for ; n < len(c.pages) && c.pages[n].tick <= tick; n++ {
		p := c.pages[n]
		for _, id := range p.agents {
			c.places[id] = place{}
		}
		ids = append(ids, p.agents...)
		p.agents = p.agents[:0]
	}
	c.drop(n)
	return ids
}

// drop recycles the first n pages, which are empty.
func (c *calendar) drop(n int) {
	if n > 0 {
		c.unused = append(c.unused, c.pages[:n]...)
		c.pages = slices.Delete(c.pages, 0, n)
		c.recent = nil
	}
}
