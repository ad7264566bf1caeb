package schedulers

import "github.com/rheostat-sched/rheostat/scheduler"

// maxGreedyMins gives each offered node the heaviest task that fits, and fills
// what is left with the lightest.
type maxGreedyMins struct{}

func (maxGreedyMins) Place(v scheduler.View) {
	for n := range v.Offers() {
		if launchFirst(v, n, scheduler.Heaviest) {
			fillLightest(v, n)
		}
	}
}
