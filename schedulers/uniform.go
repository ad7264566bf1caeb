package schedulers

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// uniform gives every node the same share of its budget, busy or not. The share
// shrinks only to make up for nodes that cannot be held to theirs.
type uniform struct {
	shares map[*scheduler.Node]units.Watts
	stakes []*stake
}

func newUniform(CapperOptions) scheduler.Capper {
	return &uniform{shares: map[*scheduler.Node]units.Watts{}}
}

func (*uniform) Reactive() bool { return false }

func (u *uniform) Cap(v scheduler.PowerView) {
	clear(u.shares)
	for _, l := range v.Limits() {
		even := l.Watts / units.Watts(l.Size)
		u.stakes = u.stakes[:0]
		for _, n := range l.Nodes {
			p := v.Power(n)
			low := p.Meter.MinCap
			if p.Busy {
				low = p.Floor
			}
			high, limited := u.shares[n]
			if !limited || even < high {
				high = max(even, low)
			}
			u.stakes = append(u.stakes, &stake{node: n, vessel: vessel{width: 1, low: low, high: high}})
		}
		pour(u.stakes, l.Watts-l.Fixed+0.001) // even shares may add up to a hair more
		for _, st := range u.stakes {
			u.shares[st.node] = st.high
		}
	}
	for _, n := range v.Nodes() {
		if share, ok := u.shares[n]; ok {
			v.Cap(n, share, "its even share of the budget")
		}
	}
}
