package schedulers

import (
	"math"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// outlast is how many times the longest known length an unknown one is taken to be.
	outlast = 4
	// bulk makes a task worth more than two of half its size. Small tasks end one
	// by one and their gaps fit only their like, so large ones cannot be left for last.
	bulk = 1.2
)

// packer fills nodes while the queue is deep. Then the order of tasks hardly
// matters, and the run is as short as the nodes are well filled. A task's worth
// goes by its shape's share of the cluster, and a node gets the mix that is worth
// the most. That pairs tasks that need different resources, and keeps small ones
// for the gaps.
type packer struct {
	stock
	// guessed is set while some shape's length is not known.
	guessed bool
}

// update brings the shapes and their figures up to date.
func (p *packer) update(v scheduler.View) {
	p.stock.update(v)
	kinds, longest := v.Kinds(), units.Seconds(0)
	for i := range p.shapes {
		s, alone := &p.shapes[i], 0
		s.length = 0
		for _, k := range kinds {
			alone += len(k.Nodes()) * times(k.Nodes()[0].Total(), s.tasks[0].Needs(k))
			s.length += s.tasks[0].RunTime(k) / units.Seconds(len(kinds))
		}
		if share := 1 / float64(max(alone, 1)); share != s.share {
			s.share, s.worth = share, math.Pow(share, bulk)
		}
		longest = max(longest, s.length)
	}
	p.guessed = false
	for i := range p.shapes {
		if s := &p.shapes[i]; s.length == 0 {
			// It has outlasted those whose lengths were learned beside it.
			s.length, p.guessed = max(outlast*longest, 1), true
		}
	}
}

// pick returns the task that a node should take instead of the longest that fits
// it, or nil if the queue is too short or too varied for that to pay.
func (p *packer) pick(v scheduler.View, n *scheduler.Node, longest *scheduler.Task) *scheduler.Task {
	if len(p.shapes) == 0 {
		return nil
	}
	fitting, drain := make([]lot, 0, maxShapes), drainOf(p.shapes)
	for i, s := range p.shapes {
		t := s.tasks[0]
		if t.Spec().Priority != longest.Spec().Priority || v.Check(t, n) != scheduler.Fits {
			continue
		}
		if s.length > drain {
			return nil // it would outlast the queue, so it cannot wait
		}
		if !s.tried && s.left > 1 && t.RunTime(n.Kind()) == 0 {
			return t // one of each goes early, so that its length is learned
		}
		fitting = append(fitting, lotOf(p.shapes, i, n.Kind(), drain))
	}
	if len(fitting) == 0 {
		return nil
	}
	best, _ := bestMix(fitting, n.Free())
	return p.shapes[best].tasks[0]
}
