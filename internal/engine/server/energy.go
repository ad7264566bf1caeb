package server

import (
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// meter returns what a running attempt has drawn so far.
type meter func(attempt scheduler.AttemptID, node string) (units.Joules, bool)

// spent takes in the energy of an attempt that has ended.
func (j *job) spent(id scheduler.AttemptID, joules *units.Joules) {
	switch t := j.Tasks[id.Task]; {
	case t == nil || joules == nil:
	case id.Try == t.Attempt:
		t.Joules = joules
	case id.Try < t.Attempt:
		j.keep(id, *joules)
	}
}

// retire keeps the energy of an attempt that another is about to follow.
func (j *job) retire(task scheduler.TaskID, t *client.Task) {
	if id := (scheduler.AttemptID{Task: task, Try: t.Attempt}); t.Joules != nil {
		j.keep(id, *t.Joules)
	} else if t.Started.IsZero() {
		j.keep(id, 0)
	}
}

func (j *job) keep(id scheduler.AttemptID, joules units.Joules) {
	if j.Earlier == nil {
		j.Earlier = map[scheduler.TaskID]map[int]units.Joules{}
	}
	if j.Earlier[id.Task] == nil {
		j.Earlier[id.Task] = map[int]units.Joules{}
	}
	j.Earlier[id.Task][id.Try] = joules
}

// joulesOf returns the energy of a task's latest attempt, or nil if that is unknown.
func (j *job) joulesOf(task scheduler.TaskID, soFar meter) *units.Joules {
	t := j.Tasks[task]
	if t.Joules == nil && t.State == scheduler.Running {
		if joules, known := soFar(scheduler.AttemptID{Task: task, Try: t.Attempt}, t.Node); known {
			return &joules
		}
	}
	return t.Joules
}

// energy adds up all the job's attempts. Whole millijoules make the sum the same in any order.
func (j *job) energy(soFar meter) client.Energy {
	var e client.Energy
	var sum units.Milli
	known := false
	for task, t := range j.Tasks {
		parts := slices.Collect(maps.Values(j.Earlier[task]))
		e.Partial = e.Partial || len(parts) < t.Attempt-1
		if joules := j.joulesOf(task, soFar); joules != nil {
			parts, known = append(parts, *joules), true
		} else if !t.Started.IsZero() {
			e.Partial = true
		}
		for _, joules := range parts {
			sum += units.ToMilli(joules)
		}
		e.Modelled = e.Modelled || len(parts) > 0 && t.Source == scheduler.SourceModel
	}
	if !known && sum == 0 {
		return client.Energy{}
	}
	e.Joules = new(units.Joules(sum.Float()))
	return e
}
