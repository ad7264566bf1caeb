package schedulers

import (
	"cmp"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/plumbing/minheap"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// A node that draws less than its cap keeps this much above its draw, so that
	// it can be seen to want more.
	headroom = 0.02
	// idleNoise is the part of an empty node's draw that is kept in hand. On CRESCO6
	// it saves a quarter of the orders.
	idleNoise = 0.02
	// Of a node's range of watts, less than leastStep is not worth an order. Watts
	// that nobody has asked for move surplusStep at a time, which saves a third of them.
	leastStep, surplusStep = 0.004, 0.25
	// resolution is what a cap is rounded down to.
	resolution = 0.125
	// hair tells the watt below a level from the one above.
	hair = 1e-9
)

// member is a node as [share] sees it.
type member struct {
	node *scheduler.Node
	scheduler.Power
	budgets []*budget
	// watts is what it counts for in those: its cap if it has a claimant.
	watts    units.Watts
	claimant *claimant
	// width is the watts above idle that it gets at level 1.
	width units.Watts
	// overhead is how far below its cap the node stays even when held down by it,
	// as when the agent keeps watts back for DRAM.
	overhead units.Watts
	// most is the highest cap that it is to get.
	most       units.Watts
	response   []scheduler.ResponsePoint
	odd, moved bool
}

// claimant is a busy node, or all the nodes of a job that goes at the pace of the
// slowest. Each has a cap of its base and the claimant's level times its width.
type claimant struct {
	members  []*member
	gang     scheduler.TaskID
	portions []portion
	// level lies from low to high. Above demand it is not expected to gain anything.
	// span is the difference in level that stands for a node's range of watts.
	level, low, demand, high, span units.Watts
	// last is how much it needs the last watt that it has, and next one more.
	last, next need
	marginal   marginal
	receiver   minheap.Entry[*claimant]
	changed    bool
	refusedIn  int
}

// portion is a claimant's share in one budget.
type portion struct {
	*budget
	width units.Watts
	donor *minheap.Entry[*claimant]
}

// need ranks a watt by what it would do.
type need struct {
	// surplus is set above the demand. Level is then how far above, and otherwise the watt's rank.
	surplus  bool
	priority int
	level    units.Watts
}

func (n need) needier(o need) bool {
	switch {
	case n.surplus != o.surplus:
		return o.surplus
	case !n.surplus && n.priority != o.priority:
		return n.priority > o.priority
	}
	return n.level < o.level
}

// read takes in what has changed of a node.
func (s *share) read(v scheduler.PowerView, n *scheduler.Node) *member {
	m, p := s.nodes[n], v.Power(n)
	if m == nil {
		m = &member{node: n, odd: len(s.nodes)%2 == 1}
		s.nodes[n] = m
	}
	watts := m.watts
	m.count(0)
	m.Power, m.budgets = p, m.budgets[:0]
	for name := range p.Limits {
		m.budgets = append(m.budgets, s.budget(name))
	}
	claims := p.Busy && len(m.budgets) > 0
	if c := m.claimant; c != nil && (!claims || c.gang != p.Gang) {
		c.members, m.claimant = slices.DeleteFunc(c.members, func(o *member) bool { return o == m }), nil
		s.reassess(c)
	} else if c == nil {
		watts = p.Cap
	}
	if !claims {
		m.count(p.Floor * (1 + idleNoise))
		return m
	}
	if m.claimant == nil {
		s.join(m)
	}
	response := v.Response(n)
	if m.response, m.most = append(m.response[:0], response.Points...), p.Meter.Max; s.ceiling != nil {
		m.most = min(max(cmp.Or(s.ceiling(response), m.most), p.Floor), m.most)
	}
	m.count(min(max(watts, p.Floor), m.most))
	s.reassess(m.claimant)
	return m
}

// base is its cap at level 0.
func (m *member) base() units.Watts { return m.Meter.Idle + m.Stranded }

func (m *member) count(watts units.Watts) {
	for _, b := range m.budgets {
		b.used += watts - m.watts
	}
	m.watts = watts
}

func (s *share) join(m *member) {
	if m.claimant = s.gangs[m.Gang]; m.claimant == nil {
		m.claimant = &claimant{gang: m.Gang, level: -1}
		m.claimant.receiver.Value = m.claimant
		if s.claimants++; m.Gang != 0 {
			s.gangs[m.Gang] = m.claimant
		}
	}
	m.claimant.members = append(m.claimant.members, m)
}

func (s *share) reassess(c *claimant) {
	if !c.changed {
		c.changed, s.changed = true, append(s.changed, c)
	}
}

// assess works out a claimant's range, demand and budgets from its members.
func (s *share) assess(c *claimant) {
	c.changed = false
	for i := range c.portions {
		c.portions[i].width = 0
	}
	slowest := c.weigh()
	c.low, c.demand, c.high = math.MaxFloat64, 0, 0
	var above, width, span units.Watts
	for _, m := range c.members {
		idle := m.base()
		c.low, c.high = min(c.low, (m.Floor-idle)/m.width), max(c.high, (m.most-idle)/m.width)
		// The faster nodes of a job are held down on purpose.
		if demand := m.demand(); c.gang == 0 || m.node.Kind().Speed() == slowest {
			c.demand = max(c.demand, (min(demand, m.most)-idle)/m.width)
		}
		above, width, span = above+m.watts-idle, width+m.width, span+m.Meter.Max-idle
		for _, b := range m.budgets {
			c.portion(b).width += m.width
		}
	}
	c.portions = slices.DeleteFunc(c.portions, func(p portion) bool {
		if p.width == 0 {
			p.donor.Remove()
		}
		return p.width == 0
	})
	if !slices.ContainsFunc(c.portions, func(p portion) bool { return c.receiver.Heap() == &p.receivers }) {
		c.receiver.Remove()
	}
	if len(c.members) == 0 {
		s.claimants--
		delete(s.gangs, c.gang)
		return
	}
	if c.gang == 0 || c.level < 0 {
		c.level = above / width
	}
	first := c.members[0]
	c.marginal.learn(first.response, first.base(), first.width, first.odd)
	c.span, c.demand = span/width, max(c.demand, c.low)
	s.move(c, min(max(c.level, c.low), c.high))
}

// weigh sets the members' widths, and returns the speed of the slowest. A node's is its
// range times the share of its cores that is busy. A job's are divided anew, so that at
// one level its nodes keep one pace: power goes with the cube of speed.
func (c *claimant) weigh() (slowest float64) {
	var ranges, wants units.Watts
	slowest = math.MaxFloat64
	for _, m := range c.members {
		// With no load of ours, it is another framework's work, of unknown size.
		m.width = max(m.Meter.Max-m.Meter.Idle, 1) * units.Watts(cmp.Or(m.Load, 1))
		if ranges += m.width; c.gang != 0 {
			slowest = min(slowest, m.node.Kind().Speed())
		}
	}
	if c.gang == 0 {
		return slowest
	}
	for _, m := range c.members {
		pace := units.Watts(slowest / m.node.Kind().Speed())
		m.width = max(m.Expected, 1) * pace * pace * pace
		wants += m.width
	}
	for _, m := range c.members {
		m.width *= ranges / wants
	}
	return slowest
}

// demand returns the cap above which a node is not expected to gain. A reading under a
// cap says only that it wants more.
func (m *member) demand() units.Watts {
	if m.Throttled {
		if m.Settled {
			m.overhead = max(m.Cap-m.Watts, 0)
		}
		return m.Meter.Max
	}
	demand := m.Watts * (1 + headroom)
	if m.Starting {
		// Otherwise every task would begin at the lowest cap, and none be seen uncapped.
		demand = max(demand, m.Wanted)
	}
	return demand + m.overhead
}

func (c *claimant) portion(b *budget) *portion {
	i := slices.IndexFunc(c.portions, func(p portion) bool { return p.budget == b })
	if i < 0 {
		i, c.portions = len(c.portions), append(c.portions, portion{budget: b, donor: &minheap.Entry[*claimant]{Value: c}})
	}
	return &c.portions[i]
}

// move gives a claimant a level, and its place among donors and receivers.
func (s *share) move(c *claimant, level units.Watts) {
	for _, m := range c.members {
		watts := min(max(m.base()+level*m.width, m.Floor), m.most)
		if m.count(watts); !m.moved && (watts < m.Cap || watts >= m.Cap+resolution) {
			m.moved, s.moved = true, append(s.moved, m)
		}
	}
	priority, least := c.members[0].Priority, leastStep*c.span
	c.level, c.last, c.next = level, need{false, priority, c.marginal.rank(level - hair)}, need{false, priority, c.marginal.rank(level + hair)}
	if surplus := (need{true, priority, (level - c.demand) / c.span}); level > c.demand+least {
		c.last, c.next = surplus, surplus
	} else if level > c.demand-least {
		c.next = surplus
	}
	for _, p := range c.portions {
		if level > c.low {
			p.donors.Put(p.donor)
		} else {
			p.donor.Remove()
		}
	}
	if level < c.high {
		cmp.Or(c.receiver.Heap(), &c.portions[0].receivers).Put(&c.receiver)
	} else {
		c.receiver.Remove()
	}
}

// up and down return the level one step away.
func (c *claimant) up(step units.Watts) units.Watts {
	if c.next.surplus {
		return min(c.level+surplusStep*c.span, c.high)
	}
	return min(c.level+step*c.span, c.demand)
}

func (c *claimant) down(step units.Watts) units.Watts {
	if c.last.surplus {
		return max(c.level-surplusStep*c.span, c.demand)
	}
	return max(c.level-step*c.span, c.low)
}

// yields reports whether a donor would still be the richer after giving a step to
// another, which then rises to a level. Surplus is not worth moving but to meet a demand.
func (c *claimant) yields(to *claimant, level, step units.Watts) bool {
	return c != to && !to.next.surplus &&
		need{false, to.next.priority, to.marginal.rank(level - hair)}.needier(need{c.last.surplus, c.last.priority, c.marginal.rank(c.down(step) + hair)})
}
