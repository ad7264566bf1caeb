package schedulers

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// uniform gives every node the same share of its budget, busy or not. The share
// shrinks only to make up for nodes that cannot be held to theirs.
type uniform struct {
	// limits and floors are what the shares were last worked out from.
	limits []scheduler.Limit
	floors map[*scheduler.Node]units.Watts
	shares map[*scheduler.Node]units.Watts
	// behind are the nodes that may not have their shares yet.
	behind []*scheduler.Node
}

func newUniform(CapperOptions) scheduler.Capper {
	return &uniform{floors: map[*scheduler.Node]units.Watts{}, shares: map[*scheduler.Node]units.Watts{}}
}

func (*uniform) Reactive() bool { return false }

func (u *uniform) Cap(v scheduler.PowerView) {
	stale := !slices.EqualFunc(u.limits, v.Limits(), func(a, b scheduler.Limit) bool {
		return a.Watts == b.Watts && a.Fixed == b.Fixed && a.Size == b.Size && len(a.Nodes) == len(b.Nodes)
	})
	for n := range v.Changed() {
		p := v.Power(n)
		floor := p.Meter.MinCap
		if p.Busy {
			floor = p.Floor
		}
		stale, u.floors[n] = stale || floor != u.floors[n], floor
	}
	if stale {
		u.limits, u.behind = slices.Clone(v.Limits()), slices.Clone(v.Nodes())
		clear(u.shares)
		for _, l := range u.limits {
			u.divide(l)
		}
	}
	// The core ignores a raise until its cuts are confirmed, so that is proposed again.
	u.behind = slices.DeleteFunc(u.behind, func(n *scheduler.Node) bool {
		share, limited := u.shares[n]
		if limited {
			v.Cap(n, share, "its even share of the budget")
		}
		return !limited || v.Power(n).Cap >= min(share, n.Meter().Max)-resolution
	})
}

// divide finds, by bisection, the highest even share that a limit has the watts for.
func (u *uniform) divide(l scheduler.Limit) {
	at := func(n *scheduler.Node, even units.Watts) units.Watts {
		if share, limited := u.shares[n]; limited {
			even = min(even, share)
		}
		return max(even, u.floors[n])
	}
	low, high := units.Watts(0), l.Watts/units.Watts(l.Size)
	for even := high; high-low > 0.01; even = (low + high) / 2 {
		left := l.Watts - l.Fixed + 0.001 // Even shares may add up to a hair more.
		for _, n := range l.Nodes {
			left -= at(n, even)
		}
		if left >= 0 {
			low = even
		} else {
			high = even
		}
	}
	for _, n := range l.Nodes {
		u.shares[n] = at(n, low)
	}
}
