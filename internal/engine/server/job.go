package server

import (
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// The reasons that the journal gives for tasks that were ended on request.
const (
	killedOnRequest = "killed on request"
	// The engine stops for these.
	interrupted, stoppedByUser = "interrupted", "stopped by the user"
)

// job is what the journal says of one submission. It is stored as it is.
type job struct {
	ID string `json:"id"`
	// Digest identifies the content.
	Digest    string    `json:"digest"`
	Priority  int       `json:"priority"`
	Submitted time.Time `json:"submitted"`
	Ended     time.Time `json:"ended,omitzero"`
	// Rows have consecutive ids, up to and not including End.
	Rows []row            `json:"rows"`
	End  scheduler.TaskID `json:"end"`
	// Tasks has those that something has happened to.
	Tasks map[scheduler.TaskID]*client.Task `json:"tasks"`
	// Counts has the tasks that have ended, and Faulty is set if any of those
	// neither finished nor was ended on request.
	Counts scheduler.Counts `json:"counts"`
	Faulty bool             `json:"faulty,omitempty"`

	// done is closed at the end, for a job that has waiters.
	done chan struct{}
}

type row struct {
	First   scheduler.TaskID `json:"first"`
	Name    string           `json:"name"`
	Arrives time.Time        `json:"arrives"`
}

func (j *job) first() scheduler.TaskID { return j.Rows[0].First }

func (j *job) has(id scheduler.TaskID) bool { return id >= j.first() && id < j.End }

func (j *job) left() int { return int(j.End-j.first()) - j.Counts.Ended() }

func (j *job) rowOf(id scheduler.TaskID) row {
	return j.Rows[sort.Search(len(j.Rows), func(i int) bool { return j.Rows[i].First > id })-1]
}

func (j *job) label(id scheduler.TaskID) string { return id.Label(j.rowOf(id).Name) }

func settled(t *client.Task) bool { return t.State.Final() && !t.Again }

// progress takes in a launch or a change of state. After a crash, records may come
// again that it has seen: they count no task twice, and leave the job as it was.
func (j *job) progress(r *scheduler.Record, at time.Time) {
	t := j.Tasks[r.Task]
	if t != nil && (settled(t) || r.Try < t.Attempt) {
		return
	}
	if t == nil || r.Try > t.Attempt {
		t = &client.Task{ID: j.label(r.Task), Attempt: r.Try, State: scheduler.Launched, Node: r.Node}
		j.Tasks[r.Task] = t
	}
	switch {
	case r.Kind == scheduler.KindLaunch || t.Again:
	case r.State == scheduler.Running:
		t.State, t.Started = r.State, at
	default:
		t.State, t.Again, t.Ended, t.Joules, t.Message = r.State, r.Again, at, r.Joules, r.Reason
		if r.Again {
			return
		}
		j.Counts.Add(r.State, 1)
		requested := r.Reason == killedOnRequest || r.Reason == interrupted || r.Reason == stoppedByUser
		j.Faulty = j.Faulty || r.State != scheduler.Finished && !requested
		if at.After(j.Ended) {
			j.Ended = at
		}
	}
}

// summary returns the job without its tasks.
func (j *job) summary() client.Job {
	s := client.Job{ID: j.ID, Priority: j.Priority, Submitted: j.Submitted, Counts: j.Counts}
	switch {
	case j.left() > 0:
		j.countOpen(&s)
		return s
	case j.Counts.Finished == j.Counts.Ended():
		s.State = client.Finished
	case j.Faulty:
		s.State = client.Failed
	default:
		s.State = client.Killed
	}
	s.Ended = j.Ended
	return s
}

func (j *job) countOpen(s *client.Job) {
	now, end := time.Now(), j.End
	for _, r := range slices.Backward(j.Rows) {
		if r.Arrives.After(now) {
			s.Counts.Future += int(end - r.First)
		}
		end = r.First
	}
	for id, t := range j.Tasks {
		if !t.State.Final() {
			s.Counts.Running++
		}
		if s.Counts.Future > 0 && j.rowOf(id).Arrives.After(now) {
			s.Counts.Future--
		}
	}
	s.Counts.Waiting = j.left() - s.Counts.Running - s.Counts.Future
	if s.State = client.Waiting; s.Counts.Running > 0 {
		s.State = client.Running
	}
}

// detail returns the job with its tasks.
func (j *job) detail() client.Job {
	d := j.summary()
	for _, id := range slices.Sorted(maps.Keys(j.Tasks)) {
		d.Tasks = append(d.Tasks, *j.Tasks[id])
	}
	return d
}
