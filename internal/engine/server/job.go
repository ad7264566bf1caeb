package server

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// job is what the journal says of one submission. It is stored as it is.
type job struct {
	ID string `json:"id"`
	// Digest identifies the content.
	Digest    string    `json:"digest"`
	Priority  int       `json:"priority"`
	Submitted time.Time `json:"submitted"`
	Ended     time.Time `json:"ended,omitzero"`
	// User is set for someone else's job, whose id is its cluster's and may be used again.
	User string `json:"user,omitempty"`
	// Rows have consecutive ids, up to and not including End.
	Rows []row            `json:"rows"`
	End  scheduler.TaskID `json:"end"`
	// Tasks has those that something has happened to.
	Tasks map[scheduler.TaskID]*client.Task `json:"tasks"`
	// Earlier has the joules of attempts that a later one has followed, by task and try.
	Earlier map[scheduler.TaskID]map[int]units.Joules `json:"earlier_joules,omitempty"`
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

// progress takes in the latest state of an attempt. After a crash, states may come again
// that it has seen: they count no task twice, and leave the job as it was.
func (j *job) progress(a *scheduler.Attempt, timeOf func(units.Seconds) time.Time) {
	t := j.Tasks[a.Task]
	if t == nil || a.Try > t.Attempt {
		if t != nil {
			j.retire(a.Task, t)
		}
		t = &client.Task{ID: j.label(a.Task), Attempt: a.Try, State: scheduler.Launched, Node: a.Node}
		j.Tasks[a.Task] = t
	}
	if t.State.Final() || a.Try < t.Attempt {
		return
	}
	if t.Slowdown = a.Slowdown; a.Start != units.Never {
		t.State, t.Started = scheduler.Running, timeOf(a.Start)
	}
	if !a.Settled {
		return
	}
	t.State, t.Again, t.Ended, t.Joules, t.Message = a.State, a.Again, timeOf(a.End), cmp.Or(t.Joules, a.Joules), a.Message
	if a.Again {
		return
	}
	j.Counts.Add(a.State, 1)
	j.Faulty = j.Faulty || a.State != scheduler.Finished && !a.Cause.Requested()
	if t.Ended.After(j.Ended) {
		j.Ended = t.Ended
	}
}

// summary returns the job without its tasks.
func (j *job) summary(soFar meter) client.Job {
	s := j.standing()
	if s.Energy = j.energy(soFar); j.User != "" {
		j.describeForeign(&s)
	}
	return s
}

// standing is the summary less the energy.
func (j *job) standing() client.Job {
	s := client.Job{ID: j.ID, Priority: j.Priority, Submitted: j.Submitted, Counts: j.Counts}
	switch {
	case j.left() > 0:
		j.countOpen(&s)
		return s
	case j.Counts.Finished == j.Counts.Ended():
		s.State = client.Finished
	case j.Faulty && (j.User == "" || j.Counts.Killed == 0): // Others' jobs are killed by the cluster.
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
func (j *job) detail(soFar meter) client.Job {
	d := j.summary(soFar)
	for _, id := range slices.Sorted(maps.Keys(j.Tasks)) {
		t := *j.Tasks[id]
		t.Joules = j.joulesOf(id, soFar)
		d.Tasks = append(d.Tasks, t)
	}
	return d
}
