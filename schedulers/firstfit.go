package schedulers

import "github.com/rheostat-sched/rheostat/scheduler"

// firstFit gives each offered node one task a round: the oldest that fits.
type firstFit struct{}

func (firstFit) Place(v scheduler.View) {
	for n := range v.Offers() {
		launchFirst(v, n, scheduler.Oldest)
	}
}

// launchFirst launches the first task in an order that fits a node, if any does.
func launchFirst(v scheduler.View, n *scheduler.Node, order scheduler.Order) bool {
	t := v.Find(n, scheduler.Query{Order: order})
	return t != nil && v.Launch(t, n)
}
