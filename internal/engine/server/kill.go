package server

import (
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

func (s *Server) killJob(r *http.Request) (client.Kill, error) {
	return s.kill(r, func() (first, end scheduler.TaskID, err error) {
		j, err := s.find(r.PathValue("id"))
		if err != nil {
			return 0, 0, err
		}
		return j.first(), j.End, nil
	})
}

func (s *Server) killTask(r *http.Request) (client.Kill, error) {
	label := r.PathValue("id")
	digits := label[strings.LastIndex(label, "-")+1:]
	number, _ := strconv.ParseUint(digits, 10, 62) // no task has the number 0
	id := scheduler.TaskID(number)
	return s.kill(r, func() (first, end scheduler.TaskID, err error) {
		j, err := s.index.owner(id)
		if err == nil && (j == nil || label != digits && label != j.label(id)) {
			err = refusal(http.StatusNotFound, "there is no task %.300q", label)
		}
		return id, id + 1, err
	})
}

// kill ends the tasks in the range that pick returns.
func (s *Server) kill(r *http.Request, pick func() (first, end scheduler.TaskID, err error)) (killed client.Kill, err error) {
	err = s.change(r, func(core *scheduler.Core, now units.Seconds) error {
		first, end, err := pick()
		if err == nil {
			killed.Tasks = core.Cancel(now, func(id scheduler.TaskID, _ *workload.Task) bool { return id >= first && id < end }, killedOnRequest)
		}
		return err
	})
	return killed, err
}

func (s *Server) set(r *http.Request) (client.Settings, error) {
	given, err := decode[client.Settings](r, `{"budget_watts": 900, "policy": "spread"}`)
	if err != nil {
		return client.Settings{}, err
	}
	change := engine.Change{Policy: given.Policy, Capper: given.Capper, Budgets: map[string]units.Watts{}}
	if maps.Copy(change.Budgets, given.Groups); given.Budget != nil {
		change.Budgets[""] = *given.Budget
	}
	var result client.Settings
	err = s.change(r, func(*scheduler.Core, units.Seconds) error {
		if err := s.control.Apply(change, setOnRequest, false); err != nil {
			return refusal(http.StatusBadRequest, "%v", err)
		}
		result = s.inForce()
		return nil
	})
	return result, err
}

func (s *Server) inForce() client.Settings {
	now := s.control.InForce()
	budget := now.Budgets[""]
	delete(now.Budgets, "")
	return client.Settings{Policy: now.Policy, Capper: now.Capper, Budget: &budget, Groups: now.Budgets}
}
