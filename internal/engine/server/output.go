package server

import (
	"net/http"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// output answers with what a task's latest attempt has written.
func (s *Server) output(r *http.Request) (client.Output, error) {
	id, t, err := s.latestAttempt(r.PathValue("id"))
	out := client.Output{Task: t.ID, Attempt: t.Attempt, Node: t.Node}
	if err != nil || t.Node == "" {
		return out, err
	}
	for name, into := range map[string]*string{"stdout": &out.Stdout, "stderr": &out.Stderr} {
		text, err := s.control.ReadOutput(r.Context(), s.control.Dir, id, t.Node, name)
		// An attempt that has not begun may have no files.
		if err != nil && !t.Started.IsZero() {
			return out, refusal(http.StatusInternalServerError, "the %s of %s: %v", name, t.ID, err)
		}
		*into = string(text)
	}
	return out, nil
}

// latestAttempt returns one with no node for a task that has had none.
func (s *Server) latestAttempt(label string) (scheduler.AttemptID, client.Task, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j, id, err := s.findTask(label)
	if err != nil {
		return scheduler.AttemptID{}, client.Task{}, err
	}
	if t := j.Tasks[id]; t != nil {
		return scheduler.AttemptID{Task: id, Try: t.Attempt}, *t, nil
	}
	return scheduler.AttemptID{}, client.Task{ID: j.label(id)}, nil
}
