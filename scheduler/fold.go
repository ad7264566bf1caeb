package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Fold turns a journal's records into the state of its tasks, for the core and for
// all that reads a run. It forgets tasks that have ended, so its size does not grow
// with the journal. Its zero value has seen no record.
type Fold struct {
	// rows are in order of id, and spent counts those with no job left.
	rows   []*foldRow
	spent  int
	nextID TaskID
	// jobs has, by first task, those that something has happened to and that may run
	// again, even if only after an interrupt is lifted.
	jobs   map[TaskID]*foldJob
	counts Counts
	// stop is the record that stopped the run, if one has.
	stop    *Record
	changed []*Attempt
}

// foldRow is the tasks from first up to, and not including, end.
type foldRow struct {
	spec       *workload.Task
	first, end TaskID
	past
	foreign bool
	// ended marks, by instance, the jobs that have been forgotten. left counts the others.
	ended []bool
	left  int
}

// past is what a job has been through.
type past struct{ tries, failures int }

type foldJob struct {
	*foldRow
	past
	// parts are of the latest try, and open counts those that have not ended.
	parts []Attempt
	open  int
	// over is set for a job that an interrupt ended.
	over bool
}

// Counts returns how many of the run's own tasks are in each condition. Those that
// have yet to arrive count as waiting.
func (f *Fold) Counts() Counts { return f.counts }

// Add takes in the next record, and returns the attempts that it changed. They are
// valid until the next call. An attempt that was never launched and has Again set did
// not happen after all. [KindEnergy] follows an attempt's end, so it is left to
// whoever keeps attempts, for [Attempt.Apply].
func (f *Fold) Add(r *Record) ([]*Attempt, error) {
	f.changed = f.changed[:0]
	var err error
	switch r.Kind {
	case KindSubmit, KindPending:
		err = f.submit(r)
	case KindLaunch, KindState, KindKill, KindSlowed:
		err = f.progress(r)
	case KindTotals:
		if f.nextID = max(f.nextID, r.Task); r.Counts != nil {
			f.counts = *r.Counts
		}
	case KindStop:
		f.stop = &Record{Cause: r.endCause(), Reason: r.Reason}
	case KindResume:
		f.resume(r.Again)
	}
	return f.changed, err
}

func (f *Fold) submit(r *Record) error {
	if r.Spec == nil || r.Spec.Inst < 1 {
		return errors.New("the submission has no task")
	}
	if n := len(f.rows); n > 0 && r.Task < f.rows[n-1].end {
		return fmt.Errorf("task %d is submitted twice", r.Task)
	}
	tasks := r.Spec.Tasks()
	if r.Kind == KindPending {
		tasks = r.Count
	}
	row := &foldRow{spec: r.Spec, first: r.Task, end: r.Task + TaskID(tasks), past: past{r.Try, r.Failures}, foreign: r.Foreign, left: tasks / r.Spec.Width()}
	if f.rows, f.nextID = append(f.rows, row), max(f.nextID, row.end); !row.foreign {
		f.counts.Waiting += tasks
	}
	return nil
}

// job returns a task's job and rank, or nil if it is unknown or has ended for good.
func (f *Fold) job(id TaskID) (*foldJob, int) {
	if j := f.jobs[id]; j != nil {
		return j, 0
	}
	i, _ := slices.BinarySearchFunc(f.rows, id, func(r *foldRow, id TaskID) int { return cmp.Compare(r.end-1, id) })
	if i == len(f.rows) || id < f.rows[i].first {
		return nil, 0
	}
	row := f.rows[i]
	instance, rank := int(id-row.first)/row.spec.Width(), int(id-row.first)%row.spec.Width()
	j := f.jobs[id-TaskID(rank)]
	if j == nil && !row.hasEnded(instance) {
		if f.jobs == nil {
			f.jobs = map[TaskID]*foldJob{}
		}
		j = &foldJob{foldRow: row, past: row.past}
		f.jobs[id-TaskID(rank)] = j
	}
	return j, rank
}

func (r *foldRow) hasEnded(instance int) bool {
	return r.left == 0 || instance < len(r.ended) && r.ended[instance]
}

func (f *Fold) progress(r *Record) error {
	j, rank := f.job(r.Task)
	if j == nil || j.over {
		return fmt.Errorf("task %d was never submitted, or has ended", r.Task)
	}
	// A try begins with a launch, or with the end of a task that waits.
	begins := r.Kind == KindLaunch || r.Kind == KindState && r.State.Final() && r.Node == ""
	if begins && j.open == 0 && r.Try > j.tries {
		f.begin(j, AttemptID{r.Task - TaskID(rank), r.Try}, r.Kind == KindLaunch)
	}
	if j.open == 0 || j.parts[rank].Try != r.Try || j.parts[rank].State.Final() || r.Kind == KindLaunch && j.parts[rank].Launch != units.Never {
		return fmt.Errorf("attempt %d of task %d was never launched, is launched twice, or has ended", r.Try, r.Task)
	}
	a := &j.parts[rank]
	a.Apply(r)
	if f.changed = append(f.changed, a); a.State.Final() {
		if j.open--; j.open == 0 {
			f.changed = f.changed[:0]
			f.end(j, r.Again)
		}
	}
	return nil
}

func (f *Fold) begin(j *foldJob, first AttemptID, launched bool) {
	j.open = j.spec.Width()
	j.parts = slices.Grow(j.parts[:0], j.open)
	for rank := range j.open {
		j.parts = append(j.parts, newAttempt(AttemptID{first.Task + TaskID(rank), first.Try}, j.spec, rank))
	}
	if launched && !j.foreign {
		f.counts.Waiting, f.counts.Running = f.counts.Waiting-j.open, f.counts.Running+j.open
	}
}

// end closes a try whose last part has ended.
func (f *Fold) end(j *foldJob, again bool) {
	launched := j.parts[0].Launch != units.Never
	if launched {
		j.tries = j.parts[0].Try
	}
	var b blame
	for i := range j.parts {
		b.add(&j.parts[i])
	}
	if b.usesRetry() {
		j.failures++
	}
	if !j.foreign {
		if launched {
			f.counts.Waiting, f.counts.Running = f.counts.Waiting+len(j.parts), f.counts.Running-len(j.parts)
		}
		f.count(j, 1)
	}
	switch interrupted := func(a Attempt) bool { return a.Cause == Interrupted && a.State != Finished }; {
	case again:
		f.count(j, -1)
	case f.stop != nil && slices.ContainsFunc(j.parts, interrupted):
		j.over = true
	default:
		f.forget(j)
	}
	f.settle(j, again)
}

func (f *Fold) settle(j *foldJob, again bool) {
	for i := range j.parts {
		a := &j.parts[i]
		a.Settled, a.Again, f.changed = true, again, append(f.changed, a)
	}
}

// count counts a job's parts as ended, or with a sign of -1 as waiting again.
func (f *Fold) count(j *foldJob, sign int) {
	for i := range j.parts {
		f.counts.Add(j.parts[i].State, sign)
	}
	f.counts.Waiting -= sign * len(j.parts)
}

func (f *Fold) forget(j *foldJob) {
	first, row := j.parts[0].Task, j.foldRow
	delete(f.jobs, first)
	if row.left--; row.left > 0 {
		instance := int(first-row.first) / len(j.parts)
		row.ended = append(row.ended, make([]bool, max(instance+1-len(row.ended), 0))...)
		row.ended[instance] = true
	} else if f.spent++; f.spent > len(f.rows)/2 {
		f.rows, f.spent = slices.DeleteFunc(f.rows, func(r *foldRow) bool { return r.left == 0 }), 0
	}
}

func (f *Fold) resume(killedToo bool) {
	f.stop = nil
	for _, first := range slices.Sorted(maps.Keys(f.jobs)) {
		switch j := f.jobs[first]; {
		case j.over && (killedToo || j.parts[0].Launch == units.Never):
			j.over = false
			f.count(j, -1)
			f.settle(j, true)
		case j.over:
			f.forget(j)
		case killedToo:
			for i := range j.parts {
				if a := &j.parts[i]; a.Cause == Interrupted {
					a.Cause = Resumed
				}
			}
		}
	}
}

// CarryOn returns the record that lifts an interrupt at the end of a journal, or none
// if the run was not stopped so. What the interrupt ended is left to do, but for tasks
// that were launched under atMostOnce.
func CarryOn(journal []Record, now units.Seconds, atMostOnce bool) []Record {
	for i := len(journal) - 1; i >= 0 && journal[i].Kind != KindResume; i-- {
		if r := &journal[i]; r.Kind == KindStop {
			if r.endCause() != Interrupted {
				break
			}
			return []Record{{At: now, Kind: KindResume, Again: !atMostOnce}}
		}
	}
	return nil
}
