package schedulers

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// asFast is the ratio within which run times count as equal. Learned ones differ
// a little between classes that are equally fast.
const asFast = 1.01

// cheapest returns the offered node on which a task costs the fewest joules,
// among those on which it ends no later than the run would anyway. n is one that
// it fits.
func (e *efficient) cheapest(v scheduler.View, t *scheduler.Task, n *scheduler.Node) *scheduler.Node {
	e.options = append(e.options[:0], n)
	here := n.Kind()
	quickest := length(t, here)
	for _, k := range v.Kinds() {
		if k == here || joules(t, k) >= joules(t, here) && length(t, k) >= length(t, here) {
			continue
		}
		if other := v.Offered(k, t); other != nil {
			e.options, quickest = append(e.options, other), min(quickest, length(t, k))
		}
	}
	allowed := quickest * asFast
	if t.RunTime(here) > 0 {
		allowed = max(allowed, e.horizon-v.Now(), e.timeToDrain(v))
	}
	var best *scheduler.Node
	for _, option := range e.options {
		if k := option.Kind(); length(t, k) <= allowed && (best == nil || joules(t, k) < joules(t, best.Kind())) {
			best = option
		}
	}
	return roomiest(v, t, best)
}

// roomiest returns n, unless its group's budget would slow a task that another
// offered node could run sooner.
func roomiest(v scheduler.View, t *scheduler.Task, n *scheduler.Node) *scheduler.Node {
	if v.Squeeze(t, n) <= asFast {
		return n
	}
	squeezed := func(n *scheduler.Node) float64 { return float64(length(t, n.Kind())) * v.Squeeze(t, n) }
	least := squeezed(n)
	for _, other := range v.Nodes() {
		if v.Check(t, other) == scheduler.Fits && squeezed(other)*asFast < least {
			n, least = other, squeezed(other)
		}
	}
	return n
}

// length is a task's run time on a kind of node or, where that is unknown, a
// figure in proportion to it.
func length(t *scheduler.Task, k *scheduler.NodeKind) units.Seconds {
	if runTime := t.RunTime(k); runTime > 0 {
		return runTime
	}
	return units.Seconds(1 / k.Speed())
}

func joules(t *scheduler.Task, k *scheduler.NodeKind) units.Joules {
	return t.Watts(k).Over(length(t, k))
}
