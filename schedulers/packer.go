package schedulers

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// The packer looks at so many waiting entries, and stands aside if they have
	// more shapes than maxShapes: varied tasks fill a node's gaps by themselves.
	maxEntries = 256
	maxShapes  = 12
	// outlast is how many times the longest known length an unknown one is taken to be.
	outlast = 2
	// urgency is how much more a task is worth for being as long as the queue.
	urgency = 3
)

// packer fills nodes while the queue is deep. Then the order of tasks hardly
// matters, and the run is as short as the nodes are well filled. A task is worth
// the share of the cluster that it would take if only its like were left, gaps
// included, and a node gets the mix that is worth the most. That pairs tasks that
// need different resources, and keeps small ones for the gaps.
type packer struct {
	shapes []shape
	// stale is set when shapes must be gathered again.
	stale bool
	// drain is how long the shapes would take one after another.
	drain units.Seconds
}

// shape is the waiting tasks that are alike.
type shape struct {
	// task is the oldest of them.
	task *scheduler.Task
	left int
	// length is an average over the kinds of node, and worth is per instance.
	length units.Seconds
	worth  float64
}

func (p *packer) gather(v scheduler.View) {
	p.shapes, p.stale = p.shapes[:0], false
	entries := 0
next:
	for t := range v.Waiting() {
		if entries++; entries > maxEntries {
			break
		}
		for i := range p.shapes {
			if a, b := p.shapes[i].task.Spec(), t.Spec(); a.CPU == b.CPU && a.RAM == b.RAM && a.Priority == b.Priority && a.Name == b.Name {
				p.shapes[i].left += t.Left()
				continue next
			}
		}
		if len(p.shapes) == maxShapes {
			p.shapes = p.shapes[:0]
			return
		}
		p.shapes = append(p.shapes, shape{task: t, left: t.Left()})
	}
}

// price works out the worth of each shape.
func (p *packer) price(kinds []*scheduler.NodeKind) {
	longest := units.Seconds(0)
	for i := range p.shapes {
		s, alone := &p.shapes[i], 0
		for _, k := range kinds {
			alone += len(k.Nodes()) * times(k.Nodes()[0].Total(), s.task.Needs(k))
			s.length += s.task.RunTime(k) / units.Seconds(len(kinds))
		}
		s.worth, longest = 1/float64(max(alone, 1)), max(longest, s.length)
	}
	p.drain = 0
	for i := range p.shapes {
		s := &p.shapes[i]
		if s.length == 0 {
			// It has outlasted those whose lengths were learned beside it.
			s.length = max(outlast*longest, 1)
		}
		p.drain += s.length * units.Seconds(float64(s.left)*s.worth)
	}
	for i := range p.shapes {
		s := &p.shapes[i]
		s.worth *= 1 + urgency*float64(s.length/p.drain)
	}
}

// pick returns the task that a node should take instead of the longest that fits
// it, or nil if the queue is too short or too varied for that to pay.
func (p *packer) pick(v scheduler.View, n *scheduler.Node, longest *scheduler.Task) *scheduler.Task {
	if p.stale {
		p.gather(v)
		p.price(v.Kinds())
	}
	var buffer [maxShapes]*shape
	fitting := buffer[:0]
	for i := range p.shapes {
		s := &p.shapes[i]
		if s.task.Spec().Priority != longest.Spec().Priority || v.Check(s.task, n) != scheduler.Fits {
			continue
		}
		if s.length > p.drain {
			return nil // it would outlast the queue, so it cannot wait
		}
		if spec := s.task.Spec(); s.task.RunTime(n.Kind()) == 0 && s.task.Left() == spec.Inst && spec.Inst > 1 {
			return s.task // one of each goes early, so that its length is learned
		}
		fitting = append(fitting, s)
	}
	if len(fitting) == 0 {
		return nil
	}
	return bestMix(fitting, n).task
}

// launched notes that the queue is a task shorter.
func (p *packer) launched() { p.stale = p.stale || len(p.shapes) > 0 }

// bestMix returns a shape from the most valuable way to fill a node with two.
// Two are enough while at most two resources are scarce, and asking again after
// each launch brings in more.
func bestMix(shapes []*shape, n *scheduler.Node) *shape {
	best, most := shapes[0], 0.0
	for i, first := range shapes {
		need := first.task.Needs(n.Kind())
		free := n.Free()
		for count := 1; count <= first.left && free.Holds(need); count++ {
			free = free.Minus(need)
			worth := float64(count) * first.worth
			rest := 0.0
			for _, second := range shapes[i+1:] {
				rest = max(rest, float64(min(second.left, times(free, second.task.Needs(n.Kind()))))*second.worth)
			}
			if worth+rest > most*(1+1e-9) {
				best, most = first, worth+rest
			}
		}
	}
	return best
}

// times returns how many of need fit in free.
func times(free, need scheduler.Resources) int {
	share := need.Share(free)
	if !free.Holds(need) || share == 0 {
		return 0
	}
	return int(1/share + 1e-9)
}
