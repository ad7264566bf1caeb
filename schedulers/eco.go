package schedulers

import (
	"cmp"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// ecoSlowdown is how much eco may slow a task unless told otherwise.
	ecoSlowdown = 1.1
	// caution is the part of that allowance that is aimed at. The rest is for the noise in
	// the few uncapped runs that slowdown is measured against.
	caution = 0.9
	// Caps are tried at most exploreStep below the lowest that has been measured, and
	// weighed ecoStep apart. Both are shares of what the tasks draw without one.
	exploreStep, ecoStep = 0.1, 0.02
)

// eco gives each node the cap at which its tasks take the least energy, the node's idle
// power included. Under a budget that is the most that [share] gives it.
type eco struct {
	*share
	maxSlowdown float64
}

func newEco(options CapperOptions) scheduler.Capper {
	e := &eco{newShare(options).(*share), cmp.Or(options.MaxSlowdown, ecoSlowdown)}
	e.ceiling = e.cheapest
	return e
}

func (*eco) SavesEnergy() {}

func (e *eco) Cap(v scheduler.PowerView) {
	e.share.Cap(v)
	for n := range v.Changed() {
		if !v.Power(n).Bound {
			v.Cap(n, e.cheapest(v.Response(n)), "its tasks take the least energy at that")
		}
	}
}

// cheapest returns the cap of least energy, or 0 for none. It carries the curve on in a
// straight line for a step. That is optimistic, so lower caps are tried for as long as
// they may pay, and no longer.
func (e *eco) cheapest(r scheduler.Response) (best units.Watts) {
	if !r.Free {
		return 0
	}
	free := r.Points[len(r.Points)-1]
	least, span := float64(free.Watts), free.Cap-r.Base
	// A trial must not take a task that follows the cube law past a tight max_slowdown.
	step := min(exploreStep, units.Watts(1-math.Pow(e.maxSlowdown, -3)))
	lowest := max(r.Points[0].Cap-(step+1e-6)*span, r.Base)
	for watts := free.Cap - ecoStep*span; watts > lowest; watts -= ecoStep * span {
		p := responseAt(r.Points, watts)
		if energy := float64(p.Watts) * p.Slowdown; p.Slowdown-1 <= caution*(e.maxSlowdown-1) && energy < least {
			best, least = watts, energy
		}
	}
	return best
}

// responseAt interpolates between points, or extrapolates from the first two.
func responseAt(points []scheduler.ResponsePoint, watts units.Watts) scheduler.ResponsePoint {
	if p := points[0]; len(points) == 1 {
		return scheduler.ResponsePoint{Cap: watts, Watts: p.Watts - (p.Cap - watts), Slowdown: p.Slowdown}
	}
	i := max(slices.IndexFunc(points, func(p scheduler.ResponsePoint) bool { return p.Cap >= watts }), 1)
	low, high := points[i-1], points[i]
	back := (high.Cap - watts) / (high.Cap - low.Cap)
	return scheduler.ResponsePoint{Cap: watts, Watts: high.Watts + (low.Watts-high.Watts)*back, Slowdown: high.Slowdown + (low.Slowdown-high.Slowdown)*float64(back)}
}
