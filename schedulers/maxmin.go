package schedulers

import "github.com/rheostat-sched/rheostat/scheduler"

// maxMin fills each offered node with the heaviest task that fits and the
// lightest that fits, in turn, until none does.
type maxMin struct{}

func (maxMin) Place(v scheduler.View) {
	for n := range v.Offers() {
		for launchFirst(v, n, scheduler.Heaviest) && launchFirst(v, n, scheduler.Lightest) {
			continue
		}
	}
}
