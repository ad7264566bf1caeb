package schedulers

import "github.com/rheostat-sched/rheostat/scheduler"

// fcfs is first come, first served: nothing starts before every job ahead of it has.
type fcfs struct{}

func (fcfs) Place(v scheduler.View) { v.Reserve(startInOrder(v, scheduler.Oldest)) }

// startInOrder starts jobs in an order until one has to wait, and returns that, if any.
func startInOrder(v scheduler.View, order scheduler.Order) *scheduler.Task {
	t := v.First(order)
	for t != nil && v.Start(t) {
		t = v.First(order)
	}
	return t
}
