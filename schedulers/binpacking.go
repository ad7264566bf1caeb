package schedulers

import "github.com/rheostat-sched/rheostat/scheduler"

// binPacking fills each offered node, from the lightest task to the heaviest.
type binPacking struct{}

func (binPacking) Place(v scheduler.View) {
	for n := range v.Offers() {
		fillLightest(v, n)
	}
}

func fillLightest(v scheduler.View, n *scheduler.Node) {
	for launchFirst(v, n, scheduler.Lightest) {
		continue
	}
}
