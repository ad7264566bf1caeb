package schedulers

import (
	"cmp"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// lowestPercent is the floor of prog-extrema's caps.
const lowestPercent = 12.5

// newProgExtrema is extrema in steps. Once every node is capped it halves the cap
// of the hottest again, and it lifts caps by doubling the tightest.
func newProgExtrema(options CapperOptions) scheduler.Capper {
	return &reactive{options: options, decide: func(v scheduler.PowerView, r *reading) bool {
		switch {
		case r.mean >= r.hi:
			return r.set(v, cmp.Or(r.hottest(50), r.hottest(lowestPercent)), half)
		case r.mean < r.lo && !r.incomplete:
			tightest := r.best(capped, func(h *history) float64 { return -h.percent })
			return r.set(v, tightest, func(percent float64) float64 { return 2 * percent })
		}
		return false
	}}
}
