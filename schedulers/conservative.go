package schedulers

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// deepest bounds the reservations of one round. Jobs beyond it wait their turn. A round
// costs its square, and Slurm has such a bound too.
const deepest = 250

// conservative is conservative backfilling (Mu'alem and Feitelson, 2001): every job
// that has to wait gets a reservation, so none is delayed by one that came later. When
// jobs end early the schedule is compressed, in the order of the reservations.
type conservative struct {
	promised map[scheduler.TaskID]units.Seconds
	jobs     []booking
}

type booking struct {
	task *scheduler.Task
	id   scheduler.TaskID
	at   units.Seconds
}

func newConservative() scheduler.Policy {
	return &conservative{promised: map[scheduler.TaskID]units.Seconds{}}
}

func (c *conservative) Place(v scheduler.View) {
	c.jobs = c.jobs[:0]
	for t := range v.Waiting() {
		for i := range min(t.Left(), deepest) {
			id := t.ID() + scheduler.TaskID(i*t.Spec().Width())
			c.jobs = append(c.jobs, booking{t, id, cmp.Or(c.promised[id], units.Never)})
		}
	}
	slices.SortStableFunc(c.jobs, func(a, b booking) int {
		return cmp.Or(cmp.Compare(b.task.Spec().Priority, a.task.Spec().Priority), cmp.Compare(a.at, b.at))
	})
	clear(c.promised)
	for _, job := range c.jobs {
		if len(c.promised) == deepest {
			return
		}
		if !v.Start(job.task) {
			v.Reserve(job.task)
			c.promised[job.id] = v.Reserved(job.task)
		}
	}
}
