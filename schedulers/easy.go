package schedulers

import "github.com/rheostat-sched/rheostat/scheduler"

// easy is EASY backfilling (Lifka, 1995): the first job that has to wait gets a
// reservation, and later ones start, in order of arrival, if they do not delay it.
type easy struct{}

func (easy) Place(v scheduler.View) {
	v.Reserve(startInOrder(v, scheduler.Oldest))
	backfillInOrder(v, scheduler.Oldest)
}

func backfillInOrder(v scheduler.View, order scheduler.Order) {
	for v.Start(v.Backfill(order)) {
		continue
	}
}
