package logs

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// slowdownFloor is the least run time that a slowdown is divided by, as in the
// literature, so that the shortest jobs do not decide the mean.
const slowdownFloor = 10

// Allocation is one try at running a job: its attempt on each node, by rank.
type Allocation []Attempt

// Allocations visits the run's attempts a job's try at a time, in order of launch.
func (r *Run) Allocations() iter.Seq[Allocation] {
	return func(yield func(Allocation) bool) {
		for rest := r.Attempts; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Job() == rest[0].Job() && rest[n].Try == rest[0].Try {
				n++
			}
			if !yield(rest[:n:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// Label returns the job's id as users see it, which is that of its first task.
func (a Allocation) Label() string { return a[0].Job().Label(a[0].Spec.Name) }

// Start returns when the first part began to run, or [units.Never].
func (a Allocation) Start() units.Seconds {
	start := units.Never
	for i := range a {
		start = min(start, a[i].Start)
	}
	return start
}

// End returns when the last part ended, or [units.Never].
func (a Allocation) End() units.Seconds {
	end := a[0].End
	for i := range a {
		end = max(end, a[i].End)
	}
	return end
}

// State returns the state of the part that decides the job's: one that has yet to
// end, or else the one that took the others down.
func (a Allocation) State() scheduler.State {
	decides := &a[0]
	for i := range a {
		switch part := &a[i]; {
		case !part.State.Final():
			return part.State
		case part.State != scheduler.Finished && (decides.State == scheduler.Finished || decides.Cause == scheduler.PartEnded):
			decides = part
		}
	}
	return decides.State
}

// ran reports whether every part began to run.
func (a Allocation) ran() bool {
	for i := range a {
		if a[i].Start == units.Never {
			return false
		}
	}
	return true
}

// Job is one instance of a workload's row, on however many nodes and over all its
// tries: a row of jobs.csv.
type Job struct {
	// Last is its latest try.
	Last Allocation
	// Start is that of the first try in which all parts ran, or [units.Never].
	Start units.Seconds

	earlier   []Allocation
	joules    units.Joules
	metered   bool
	unmetered bool
}

// Jobs visits the jobs that were launched or have ended.
func (r *Run) Jobs() iter.Seq[Job] {
	return func(yield func(Job) bool) {
		requeued := map[scheduler.TaskID]Job{}
		for try := range r.Allocations() {
			id := try[0].Job()
			job, known := requeued[id]
			if delete(requeued, id); !known {
				job.Start = units.Never
			}
			if job.add(try); try[0].Again {
				requeued[id] = job
			} else if !yield(job) {
				return
			}
		}
		for _, id := range slices.Sorted(maps.Keys(requeued)) {
			if !yield(requeued[id]) {
				return
			}
		}
	}
}

func (j *Job) add(try Allocation) {
	if j.Last != nil {
		j.earlier = append(j.earlier, j.Last)
	}
	if j.Last = try; try.ran() {
		j.Start = min(j.Start, try.Start())
	}
	for i := range try {
		if part := &try[i]; part.Joules != nil {
			j.joules, j.metered = j.joules+*part.Joules, true
		} else if part.Start != units.Never {
			j.unmetered = true
		}
	}
}

// End returns when the job ended for good, or [units.Never].
func (j Job) End() units.Seconds {
	if j.Last[0].Again {
		return units.Never
	}
	return j.Last.End()
}

// Wait returns the time from the job's arrival until it first ran, if it has.
func (j Job) Wait() (units.Seconds, bool) {
	return max(0, j.Start-j.Last[0].Spec.Submit), j.Start != units.Never
}

// Slowdown returns the bounded slowdown of a job that ran and has ended: the time
// from its arrival to its end, over the run time of its last try.
func (j Job) Slowdown() (float64, bool) {
	end := j.End()
	if end == units.Never || !j.Last.ran() {
		return 0, false
	}
	return max(1, float64((end-j.Last[0].Spec.Submit)/max(end-j.Last.Start(), slowdownFloor))), true
}

// Joules returns the job's energy above idle on all its nodes and in all its tries,
// if that is known for every part that ran.
func (j Job) Joules() (units.Joules, bool) { return roundMilli(j.joules), j.metered && !j.unmetered }

// group returns what a job's rows have in the column "job": the user's label, or
// else what ties the rows of a job on several nodes together.
func (a Allocation) group() string {
	if a[0].Spec.Width() == 1 {
		return a[0].Spec.Job
	}
	return cmp.Or(a[0].Spec.Job, a.Label())
}
