package schedulers

import "github.com/rheostat-sched/rheostat/scheduler"

// newExtrema caps the hottest uncapped node to 50 % while the cluster's mean is
// above hi, and frees the most recently capped while it is below lo.
func newExtrema(options CapperOptions) scheduler.Capper {
	cappedAt := map[*scheduler.Node]float64{}
	return &reactive{options: options, decide: func(v scheduler.PowerView, r *reading) bool {
		switch {
		case r.mean > r.hi:
			victim := r.hottest(50)
			if victim != nil {
				cappedAt[victim.node] = float64(v.Now())
			}
			return r.set(v, victim, half)
		case r.mean < r.lo && !r.incomplete:
			latest := r.best(capped, func(h *history) float64 { return cappedAt[h.node] })
			return r.set(v, latest, func(float64) float64 { return 100 })
		}
		return false
	}}
}
