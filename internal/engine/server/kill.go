package server

import (
	"net/http"

	"github.com/rheostat-sched/rheostat/client"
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
	return s.kill(r, func() (first, end scheduler.TaskID, err error) {
		_, id, err := s.findTask(r.PathValue("id"))
		return id, id + 1, err
	})
}

// kill ends the tasks in the range that pick returns.
func (s *Server) kill(r *http.Request, pick func() (first, end scheduler.TaskID, err error)) (killed client.Kill, err error) {
	if s.governor != nil {
		return killed, errGoverns
	}
	err = s.change(r, func(core *scheduler.Core, now units.Seconds) error {
		first, end, err := pick()
		if err == nil {
			killed.Tasks = core.Cancel(now, func(id scheduler.TaskID, _ *workload.Task) bool { return id >= first && id < end }, "killed on request")
		}
		return err
	})
	return killed, err
}
