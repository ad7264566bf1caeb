package schedulers

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// patience is how long a job may be passed by smaller ones. On KTH's log, 24 h makes the
// mean wait 2 % longer, and 36 h the longest wait 8 %.
const patience units.Seconds = 30 * 3600

// placeJobs is [efficient] for workloads with jobs on several nodes. It is EASY
// backfilling in order of expected area, which learned run times predict far better than
// users' estimates do. Reservations still go by the estimates, so they hold.
func placeJobs(v scheduler.View) {
	lead, order := leader(v)
	for v.Start(lead) {
		lead, order = leader(v)
	}
	v.Reserve(lead)
	backfillInOrder(v, order)
}

// leader returns the job to start or reserve for next, and the order for the rest.
func leader(v scheduler.View) (*scheduler.Task, scheduler.Order) {
	oldest, smallest := v.First(scheduler.Oldest), v.First(scheduler.Smallest)
	if oldest == nil {
		return nil, scheduler.Smallest
	}
	since := oldest.Spec().Submit
	// Jobs that came together are a batch, which ends soonest with its longest first.
	if longest := v.First(scheduler.Longest); longest.Spec().Submit == since && smallest.Spec().Submit == since {
		return longest, scheduler.Longest
	}
	if v.Now()-since >= patience {
		return oldest, scheduler.Smallest
	}
	return smallest, scheduler.Smallest
}
