package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// firstJob is the id of the job that the run file's workload becomes.
	firstJob = "workload"
	// setOnRequest is the journal's reason for a change of settings that lasts.
	setOnRequest = "set on request"
)

// book is the jobs, as the journal tells of them. It holds in memory those that
// are open or have changed since the last checkpoint, and the store has the rest.
type book struct {
	state
	store store
	start time.Time
	// held is in order of submission, and byID has the same jobs.
	held []*job
	byID map[string]*job
	// sources has where each node's power readings come from.
	sources map[string]scheduler.Source
}

func openBook(dir string, start time.Time) (b *book, err error) {
	b = &book{start: start, byID: map[string]*job{}, sources: map[string]scheduler.Source{}}
	if b.store, b.state, err = openStore(dir); err != nil {
		return nil, err
	}
	for _, first := range b.Open {
		j, err := b.store.owner(first)
		if j == nil {
			b.close()
			return nil, fmt.Errorf("%s has lost the job of task %d (%w); %s", storeFile, first, cmp.Or(err, errMissing), rebuild)
		}
		b.hold(j)
	}
	return b, nil
}

func (b *book) close() { _ = b.store.db.Close() } // every write has been synced

func (b *book) timeOf(at units.Seconds) time.Time {
	return b.start.Add(at.Duration()).Round(time.Millisecond)
}

// search returns the place in held of the job that has a task, or would have.
func (b *book) search(id scheduler.TaskID) (int, bool) {
	i, _ := slices.BinarySearchFunc(b.held, id, func(j *job, id scheduler.TaskID) int { return cmp.Compare(j.End-1, id) })
	return i, i < len(b.held) && b.held[i].has(id)
}

func (b *book) hold(j *job) {
	i, _ := b.search(j.first())
	b.held, b.byID[j.ID] = slices.Insert(b.held, i, j), j
}

// named returns the job with an id, or nil.
func (b *book) named(id string) (*job, error) {
	if j := b.byID[id]; j != nil {
		return j, nil
	}
	return b.store.named(id)
}

// owner returns the job that has a task, or nil.
func (b *book) owner(id scheduler.TaskID) (*job, error) {
	if i, ok := b.search(id); ok {
		return b.held[i], nil
	}
	return b.store.owner(id)
}

// note takes in a record. It may be one that the store has already, since a crash
// can come between the store's checkpoint and the journal's.
func (b *book) note(r *scheduler.Record) {
	switch r.Kind {
	case scheduler.KindSubmit:
		b.submitted(r)
	case scheduler.KindLaunch, scheduler.KindState:
		b.progressed(r)
	case scheduler.KindEnergy:
		b.spent(r)
	case scheduler.KindMeter:
		b.sources[r.Node] = r.Meter.Source
	case scheduler.KindPolicy, scheduler.KindCapper, scheduler.KindBudget:
		if r.Reason == setOnRequest {
			b.changed(r)
		}
	}
}

// batchOf returns a submission's name in the journal, from which a restart learns
// both its id and its content.
func batchOf(id, digest string) string { return id + "#" + digest }

func (b *book) submitted(r *scheduler.Record) {
	if r.Task < b.Next {
		return
	}
	id, digest, _ := strings.Cut(cmp.Or(r.Batch, firstJob), "#")
	added := row{r.Task, r.Spec.Name, b.timeOf(r.Spec.Submit)}
	b.Next = r.Task + scheduler.TaskID(r.Spec.Inst)
	if j := b.byID[id]; j != nil {
		j.Rows, j.End, j.Priority = append(j.Rows, added), b.Next, max(j.Priority, r.Spec.Priority)
		return
	}
	b.hold(&job{
		ID: id, Digest: digest, Priority: r.Spec.Priority, Submitted: b.timeOf(r.At),
		Rows: []row{added}, End: b.Next, Tasks: map[scheduler.TaskID]*client.Task{},
	})
}

func (b *book) progressed(r *scheduler.Record) {
	i, ok := b.search(r.Task)
	if !ok || b.held[i].left() == 0 {
		return
	}
	j := b.held[i]
	j.progress(r, b.timeOf(cmp.Or(r.Happened, r.At)))
	if t := j.Tasks[r.Task]; t.Source == "" {
		t.Source = b.sources[t.Node]
	}
	if j.left() == 0 {
		b.Ended[string(j.summary().State)]++
		if j.done != nil {
			close(j.done)
		}
	}
}

// spent takes in an attempt's energy, which may come after its job has been stored.
func (b *book) spent(r *scheduler.Record) {
	j, _ := b.owner(r.Task) // without the store the figure stays blank
	if j == nil {
		return
	}
	if t := j.Tasks[r.Task]; t != nil && t.Attempt == r.Try {
		if t.Joules = r.Joules; b.byID[j.ID] == nil {
			b.hold(j)
		}
	}
}

func (b *book) changed(r *scheduler.Record) {
	switch c := &b.Changes; r.Kind {
	case scheduler.KindPolicy:
		c.Policy = r.Name
	case scheduler.KindCapper:
		c.Capper = r.Name
	default:
		if c.Budgets == nil {
			c.Budgets = map[string]units.Watts{}
		}
		c.Budgets[r.Name] = r.Watts
	}
}

// open returns the jobs that are not done.
func (b *book) open() []*job {
	return slices.DeleteFunc(slices.Clone(b.held), func(j *job) bool { return j.left() == 0 })
}

// save stores all that is held, and lets go of the jobs that are done.
func (b *book) save() error {
	open, byID := b.open(), map[string]*job{}
	b.Open = nil
	for _, j := range open {
		b.Open, byID[j.ID] = append(b.Open, j.first()), j
	}
	if err := b.store.save(b.state, b.held); err != nil {
		return fmt.Errorf("%s: %w", storeFile, err)
	}
	b.held, b.byID = open, byID
	return nil
}

// latest returns the newest jobs that are done.
func (b *book) latest(count int) ([]*job, error) {
	done := slices.DeleteFunc(slices.Clone(b.held), func(j *job) bool { return j.left() > 0 })
	stored := 0
	err := b.store.back(b.Next, func(j *job) bool {
		if b.byID[j.ID] == nil {
			done, stored = append(done, j), stored+1
		}
		return stored < count
	})
	slices.SortFunc(done, bySubmission)
	return done[max(len(done)-count, 0):], err
}

func bySubmission(a, b *job) int { return cmp.Compare(a.first(), b.first()) }
