package server

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/engine/platforms"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

const (
	mostJobTasks  = 100_000
	mostOpenTasks = 1_000_000
	mostPriority  = 1_000_000_000
	// digestLength keeps 128 bits of a job's hash.
	digestLength = 32
)

var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]{0,127}$`)

// submission is a [client.Submission] whose tasks are still text. They are decoded
// one at a time, since a task takes 70 times the memory of its shortest spelling.
type submission struct {
	client.Submission
	Text json.RawMessage `json:"tasks"`
}

const exampleJob = `{"id": "a", "tasks": [{"name": "n", "cmd": "true", "cpu": 1, "ram": 64}]}`

func (s *Server) submit(r *http.Request) (client.Job, error) {
	if s.governor != nil {
		return client.Job{}, errGoverns
	}
	given, err := decode[submission](r, exampleJob)
	if err != nil {
		return client.Job{}, err
	}
	id := cmp.Or(given.ID, "job-"+strings.ToLower(rand.Text()[:12]))
	size, err := s.complete(id, &given)
	if err != nil {
		return client.Job{}, err
	}
	digest := workload.Hash(given.Tasks, nil)[:digestLength]
	err = s.change(r, func(core *scheduler.Core, now units.Seconds) error {
		known, repeated, err := s.digestOf(id)
		switch {
		case err != nil || repeated && known == digest:
			return err
		case repeated:
			return refusal(http.StatusConflict, "job %s exists, with other tasks or another priority; choose another id", id)
		case core.Stopped() != "":
			return errStopping
		case core.Counts().Open()+size > mostOpenTasks:
			return refusal(http.StatusTooManyRequests, "the server holds at most %d tasks that have not ended; submit it when some have", mostOpenTasks)
		}
		if err := s.checkFit(core, given.Tasks); err != nil {
			return err
		}
		s.taken[id] = digest
		core.Submit(now, given.Tasks, batchOf(id, digest))
		return nil
	})
	if err != nil {
		return client.Job{}, err
	}
	return s.view(id, (*job).summary)
}

// checkFit refuses a job that has a task which no node could hold.
func (s *Server) checkFit(core *scheduler.Core, tasks []workload.Task) error {
	for i := range tasks {
		wait, refused := core.Refuses(&tasks[i])
		if !refused {
			continue
		}
		remedy := "ask for less"
		switch {
		case wait.Cause == scheduler.WrongHost || wait.Cause == scheduler.WrongClass:
			remedy = "check its host and class"
		case tasks[i].GPUs > 0 && !s.Settings.Mesos.GPUs && platforms.Mesos.Accepts(s.Settings.Master):
			remedy += ", or start the server with --mesos-gpus if the cluster has other nodes with GPUs"
		}
		return refusal(http.StatusBadRequest, "task %d (%.40q): no node could hold it: %s; %s", i+1, tasks[i].Name, wait.Reason, remedy)
	}
	return nil
}

// digestOf returns the content of the job that has an id, if one has.
func (s *Server) digestOf(id string) (digest string, found bool, err error) {
	if digest, found = s.taken[id]; found {
		return digest, true, nil
	}
	j, err := s.index.named(id)
	if j == nil {
		return "", false, err
	}
	return j.Digest, true, err
}

// complete decodes, fills in and checks a submission's tasks, and counts their instances.
func (s *Server) complete(id string, given *submission) (size int, err error) {
	list := json.NewDecoder(bytes.NewReader(given.Text))
	list.DisallowUnknownFields()
	switch opening, _ := list.Token(); {
	case !validID.MatchString(id):
		return 0, refusal(http.StatusBadRequest, "id: %.140q cannot name a job; use up to 128 letters, digits and ._:- and start with a letter or digit", id)
	case opening != json.Delim('[') || !list.More():
		return 0, refusal(http.StatusBadRequest, "tasks: a job needs at least one, in a list")
	case given.Priority < -mostPriority || given.Priority > mostPriority:
		return 0, refusal(http.StatusBadRequest, "priority: %d is out of range; give from -%d to %[2]d", given.Priority, mostPriority)
	}
	for i := 0; list.More(); i++ {
		given.Tasks = append(given.Tasks, workload.Task{})
		t := &given.Tasks[i]
		if err := list.Decode(t); err != nil {
			return 0, refusal(http.StatusBadRequest, "task %d: the body must be JSON such as %s: %v", i+1, exampleJob, err)
		}
		t.Inst, t.Job, t.Priority = cmp.Or(t.Inst, 1), cmp.Or(t.Job, id), t.Priority+given.Priority
		if err := workload.Check(*t); err != nil {
			return 0, refusal(http.StatusBadRequest, "task %d (%.40q): %v", i+1, t.Name, err)
		}
		if size += t.Tasks(); size > mostJobTasks {
			return 0, refusal(http.StatusRequestEntityTooLarge, "a job may have at most %d task instances; split it", mostJobTasks)
		}
	}
	if kind, _ := platforms.For(s.Settings.Master); kind.Check != nil {
		if err := kind.Check(given.Tasks); err != nil {
			return 0, refusal(http.StatusBadRequest, "%v", err)
		}
	}
	return size, nil
}
