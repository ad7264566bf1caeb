package sim

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// part is a node's processors, or the boards of one task, in watts above idle.
type part struct {
	// floor is what its lowest limit allows, and counts against a cap whether it is drawn or not.
	floor, wants, gets units.Watts
	// weight is its claim to the watts above the floors.
	weight units.Watts
}

// divideOverBoards is [node.divideEvenly] as the power agent does it for a node with boards:
// by demand. A task draws on its own boards, and on the processors what those cannot give.
func (n *node) divideOverBoards() (drawn, foreign units.Watts) {
	g, b := n.group, n.group.GPU
	idle, least, most := g.Host()
	parts := make([]part, len(n.tasks)+1)
	host := &parts[len(n.tasks)]
	var onHost units.Watts
	for i := range n.tasks {
		count := units.Watts(n.tasks[i].amount.Sum().GPUs.Float())
		parts[i] = part{floor: count * (b.MinWatts - b.IdleWatts), wants: min(n.tasks[i].draw, count*(b.MaxWatts-b.IdleWatts)), weight: count * b.MaxWatts}
		onHost += n.tasks[i].draw - parts[i].wants
	}
	*host = part{floor: least - idle, wants: min(onHost, most-idle), weight: most}

	spare := g.MaxWatts
	if n.cap > 0 {
		spare = n.cap - g.MinWatts
	}
	if fill(parts, spare); n.caps.dropped {
		for i := range n.tasks {
			parts[i].gets = parts[i].wants
		}
	}

	n.share = 1
	for i := range n.tasks {
		t := &n.tasks[i]
		gets := parts[i].gets + host.gets*(t.draw-parts[i].wants)/cmp.Or(onHost, 1)
		if t.share, t.stretch = 1, 0; gets < t.draw-1e-9 {
			t.share = float64(gets / t.draw)
			t.stretch, n.share = stretch(t.share), min(n.share, t.share)
		}
		if drawn += gets; !t.ours() {
			foreign += gets
		}
	}
	return drawn, foreign
}

// fill gives each part what it wants up to its floor, and shares spare watts by weight
// among those that want more.
func fill(parts []part, spare units.Watts) {
	var hungry []*part
	var weight units.Watts
	for i := range parts {
		p := &parts[i]
		if p.gets = min(p.wants, p.floor); p.gets < p.wants {
			hungry, weight = append(hungry, p), weight+p.weight
		}
	}
	slices.SortStableFunc(hungry, func(p, q *part) int { return cmp.Compare((p.wants-p.floor)/p.weight, (q.wants-q.floor)/q.weight) })
	for _, p := range hungry {
		more := min(p.wants-p.floor, max(spare, 0)*p.weight/weight)
		p.gets, spare, weight = p.floor+more, spare-more, weight-p.weight
	}
}

// reloadDriver drops the limits of a node's boards, until its power agent's next sample.
func (s *Sim) reloadDriver(n *node) {
	var check func()
	set := func(dropped bool) {
		s.catchUp(n)
		n.caps.dropped = dropped
		if s.settle(n); dropped {
			s.at(s.now+s.config.SampleInterval, check)
		}
	}
	check = func() { set(n.cap > 0 && n.caps.stopped+n.caps.failing > 0) }
	set(true)
}
