package schedulers

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// uniform gives every node the same share of its budget, busy or not. The share
// shrinks only to make up for nodes that cannot be held to theirs.
type uniform struct {
	shares map[*scheduler.Node]units.Watts
}

func newUniform(CapperOptions) scheduler.Capper {
	return &uniform{map[*scheduler.Node]units.Watts{}}
}

func (*uniform) Reactive() bool { return false }

func (u *uniform) Cap(v scheduler.PowerView) {
	clear(u.shares)
	for _, l := range v.Limits() {
		share := min(l.Watts/units.Watts(l.Size), (l.Watts-l.Fixed)/units.Watts(len(l.Nodes)))
		for _, n := range l.Nodes {
			if other, ok := u.shares[n]; !ok || share < other {
				u.shares[n] = share
			}
		}
	}
	for _, n := range v.Nodes() {
		if share, ok := u.shares[n]; ok {
			v.Cap(n, max(share, 1), "its even share of the budget")
		}
	}
}
