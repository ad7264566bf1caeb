package server

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// firstJob is the id of the job that the run file's workload becomes.
const firstJob = "workload"

// index is the jobs, as the journal tells of them. It holds in memory those that
// are open or have changed since the last checkpoint, and the store has the rest.
type index struct {
	state
	store *store
	fold  scheduler.Fold
	start time.Time
	// held is in order of submission, and byID has the same jobs.
	held []*job
	byID map[string]*job
	// sources has where each node's power readings come from.
	sources map[string]scheduler.Source
	grid    grid.Signals
	// measured, unless nil, is told of a job that has been given joules.
	measured func(*job)
}

// openIndex returns the index as of the records so far, which may start with a
// checkpoint's. A store that is damaged or missing is made again from the journal.
func openIndex(dir string, start time.Time, past []scheduler.Record, notice func(string)) (*index, error) {
	path := filepath.Join(dir, storeFile)
	x, err := loadIndex(path, start)
	// A checkpoint starts with its totals, and the store is never behind it.
	if err == nil && len(past) > 0 && past[0].Kind == scheduler.KindTotals && past[0].Task > max(x.Next, 1) {
		x.close()
		err = fmt.Errorf("%s %w: it is missing, or older than the checkpoint", path, errDamaged)
	}
	if errors.Is(err, errDamaged) {
		notice(err.Error() + "; making it again from the journal")
		if err = rebuild(path, start); err == nil {
			x, err = loadIndex(path, start)
		}
	}
	if err != nil {
		return nil, err
	}
	for i := range past {
		x.note(&past[i])
	}
	return x, nil
}

func loadIndex(path string, start time.Time) (x *index, err error) {
	x = &index{start: start, byID: map[string]*job{}, sources: map[string]scheduler.Source{}}
	if x.store, x.state, err = openStore(path); err != nil {
		return nil, err
	}
	for _, first := range x.Open {
		j, err := x.store.owner(first)
		if j == nil {
			x.close()
			return nil, cmp.Or(err, fmt.Errorf("%s %w: it has lost the job of task %d", path, errDamaged, first))
		}
		x.hold(j)
	}
	return x, nil
}

// rebuild replaces a store, once the whole journal has gone into a new one.
func rebuild(path string, start time.Time) error {
	const savedEvery = 20_000 // records, which bounds the memory
	draft := durable.Draft(path)
	_ = os.Remove(draft) // An earlier try may have left one.
	defer os.Remove(draft)
	x, err := loadIndex(draft, start)
	if err != nil {
		return err
	}
	defer x.close()
	count := 0
	err = logs.ReadJournal(filepath.Dir(path), func(r *scheduler.Record) error {
		x.note(r)
		if count++; count >= savedEvery && !r.More {
			count = 0
			return x.save()
		}
		return nil
	})
	if err == nil {
		err = x.save()
	}
	if err != nil {
		return fmt.Errorf("%s cannot be made again: %w", path, err)
	}
	return os.Rename(draft, path)
}

func (x *index) close() { x.store.close() }

func (x *index) timeOf(at units.Seconds) time.Time {
	return x.start.Add(at.Duration()).Round(time.Millisecond)
}

// search returns the place in held of the job that has a task, or would have.
func (x *index) search(id scheduler.TaskID) (int, bool) {
	i, _ := slices.BinarySearchFunc(x.held, id, func(j *job, id scheduler.TaskID) int { return cmp.Compare(j.End-1, id) })
	return i, i < len(x.held) && x.held[i].has(id)
}

func (x *index) hold(j *job) {
	i, _ := x.search(j.first())
	x.held, x.byID[j.ID] = slices.Insert(x.held, i, j), j
}

// named returns the job with an id, or nil.
func (x *index) named(id string) (*job, error) {
	if j := x.byID[id]; j != nil {
		return j, nil
	}
	return x.store.named(id)
}

// owner returns the job that has a task, or nil.
func (x *index) owner(id scheduler.TaskID) (*job, error) {
	if i, ok := x.search(id); ok {
		return x.held[i], nil
	}
	return x.store.owner(id)
}

// note takes in a record. It may be one that the store has already, since a crash
// can come between the store's checkpoint and the journal's.
func (x *index) note(r *scheduler.Record) {
	changed, _ := x.fold.Add(r) // The core has checked them.
	for _, a := range changed {
		x.progressed(a)
	}
	switch r.Kind {
	case scheduler.KindSubmit:
		x.submitted(r)
	case scheduler.KindPending:
		if r.Foreign { // The archive may no longer have its submission.
			x.submitted(r)
		}
	case scheduler.KindEnergy:
		x.spent(r)
	case scheduler.KindGrid:
		r.AddTo(&x.grid)
	case scheduler.KindMeter:
		x.sources[r.Node] = r.Meter.Source
	}
	if origin, lasts := engine.OriginOf(r); lasts {
		x.changed(r, origin)
	}
}

// batchOf returns a submission's name in the journal, from which a restart learns
// both its id and its content.
func batchOf(id, digest string) string { return id + "#" + digest }

func (x *index) submitted(r *scheduler.Record) {
	if r.Task < x.Next {
		return
	}
	id, digest, _ := strings.Cut(cmp.Or(r.Batch, firstJob), "#")
	added := row{r.Task, r.Spec.Name, x.timeOf(r.Spec.Submit)}
	x.Next = r.Task + scheduler.TaskID(r.Spec.Tasks())
	if r.Foreign {
		id = r.Spec.Job
	} else if j := x.byID[id]; j != nil {
		j.Rows, j.End, j.Priority = append(j.Rows, added), x.Next, max(j.Priority, r.Spec.Priority)
		return
	}
	j := &job{
		ID: id, Digest: digest, Priority: r.Spec.Priority, Submitted: x.timeOf(r.At),
		Rows: []row{added}, End: x.Next, Tasks: map[scheduler.TaskID]*client.Task{},
	}
	if x.hold(j); r.Foreign {
		j.User, j.Submitted = cmp.Or(r.Spec.User, "unknown"), added.Arrives
		x.count(j, 1)
	}
}

func (x *index) progressed(a *scheduler.Attempt) {
	i, ok := x.search(a.Task)
	if !ok || x.held[i].left() == 0 {
		return
	}
	j := x.held[i]
	j.progress(a, x.timeOf)
	if t := j.Tasks[a.Task]; t.Source == "" {
		t.Source = x.sources[t.Node]
	}
	if j.left() == 0 {
		x.Ended[string(j.standing().State)]++
		if j.done != nil {
			close(j.done)
		}
	}
}

// spent takes in an attempt's energy, which may come after its job has been stored.
func (x *index) spent(r *scheduler.Record) {
	j, _ := x.owner(r.Task) // without the store the figure stays blank
	if j == nil {
		return
	}
	x.count(j, -1)
	if j.spent(r.AttemptID, r.Joules); j.User != "" {
		x.bill(j, r.Task)
	}
	if x.count(j, 1); !x.holds(j) {
		x.hold(j)
	}
}

func (x *index) holds(j *job) bool {
	_, held := x.search(j.first())
	return held
}

func (x *index) changed(r *scheduler.Record, origin engine.Origin) {
	c, name := &x.Changes, r.Name
	if origin == engine.AsConfigured {
		name = ""
	}
	switch {
	case r.Kind == scheduler.KindPolicy:
		c.Policy = name
	case r.Kind == scheduler.KindCapper:
		c.Capper = name
	case origin == engine.AsConfigured:
		delete(c.Budgets, r.Name)
	default:
		c.Budgets[r.Name] = r.Watts
	}
}

// open returns the jobs that are not done.
func (x *index) open() []*job {
	return slices.DeleteFunc(slices.Clone(x.held), func(j *job) bool { return j.left() == 0 })
}

// save stores all that is held, and lets go of the jobs that are done.
func (x *index) save() error {
	open, byID := x.open(), map[string]*job{}
	x.Open = nil
	for _, j := range open {
		x.Open, byID[j.ID] = append(x.Open, j.first()), j
	}
	if err := x.store.save(x.state, x.held); err != nil {
		return err
	}
	x.held, x.byID = open, byID
	return nil
}

// latest returns the newest jobs that are done.
func (x *index) latest(count int) ([]*job, error) {
	done := slices.DeleteFunc(slices.Clone(x.held), func(j *job) bool { return j.left() > 0 })
	stored := 0
	err := x.store.back(x.Next, func(j *job) bool {
		if !x.holds(j) {
			done, stored = append(done, j), stored+1
		}
		return stored < count
	})
	slices.SortFunc(done, bySubmission)
	return done[max(len(done)-count, 0):], err
}

func bySubmission(a, b *job) int { return cmp.Compare(a.first(), b.first()) }
