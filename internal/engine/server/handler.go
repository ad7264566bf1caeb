package server

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/httpapi"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const mostBodyBytes = 32 << 20

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/jobs", answer(s.submit))
	mux.Handle("GET /v1/jobs/{id}", answer(s.job))
	mux.Handle("GET /v1/jobs/{id}/result", answer(s.result))
	mux.Handle("DELETE /v1/jobs/{id}", answer(s.killJob))
	mux.Handle("DELETE /v1/tasks/{id}", answer(s.killTask))
	mux.Handle("GET /v1/tasks/{id}/output", answer(s.output))
	mux.Handle("GET /v1/status", answer(s.status))
	mux.Handle("PATCH /v1/settings", answer(s.set))
	mux.HandleFunc("GET /metrics", s.metrics)
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/healthz":
			s.health(w)
		case httpapi.Presents(r, s.listener.token):
			mux.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", "Bearer")
			// A stranger does not get to keep one of the connections.
			w.Header().Set("Connection", "close")
			refuse(w, refusal(http.StatusUnauthorized, "the token is missing or wrong; name the server's with --token-file"))
		}
	}), mostBodyBytes)
}

func (s *Server) health(w http.ResponseWriter) {
	select {
	case <-s.control.Ended():
		http.Error(w, "stopping", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}

func answer[T any](call func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := call(r)
		if err != nil {
			refuse(w, err)
			return
		}
		httpapi.Send(w, http.StatusOK, result)
	}
}

func refusal(status int, format string, args ...any) error {
	return &client.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func refuse(w http.ResponseWriter, err error) {
	refused := &client.Error{Status: http.StatusInternalServerError, Message: withRemedy(err).Error()}
	errors.As(err, &refused)
	httpapi.Send(w, refused.Status, refused)
}

func decode[T submission | client.Settings](r *http.Request, example string) (body T, err error) {
	err = httpapi.Decode(r, &body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, refusal(http.StatusRequestEntityTooLarge, "a request may have at most %d MiB; split the job", mostBodyBytes>>20)
	}
	if err != nil {
		return body, refusal(http.StatusBadRequest, "the body must be JSON such as %s: %v", example, err)
	}
	return body, nil
}

// call runs do with the core and the index. It returns once what do did is durable,
// or else with the reason that the journal lags behind.
func (s *Server) call(r *http.Request, do func(*scheduler.Core, units.Seconds) error) (lag string, err error) {
	ran := false
	failure := s.control.Call(r.Context(), func(core *scheduler.Core, now units.Seconds) {
		s.mu.Lock()
		defer s.mu.Unlock()
		ran, err = true, do(core, now)
	})
	switch {
	case failure == nil:
		return "", err
	case !ran || errors.Is(failure, engine.ErrEnded):
		return "", s.ending(r)
	}
	return failure.Error(), err
}

// change is [Server.call] for what must not be acknowledged until it is durable.
func (s *Server) change(r *http.Request, do func(*scheduler.Core, units.Seconds) error) error {
	lag, err := s.call(r, do)
	if err == nil && lag != "" {
		return refusal(http.StatusServiceUnavailable, "%s", lag)
	}
	return err
}

// ending returns the answer of a server that takes no more calls, once it knows why.
func (s *Server) ending(r *http.Request) error {
	select {
	case <-s.over:
		if s.lost != nil {
			return refusal(http.StatusGone, "the server has stopped: %v", s.lost)
		}
	case <-r.Context().Done():
	}
	return errStopping
}

var errStopping = refusal(http.StatusServiceUnavailable, "the server is stopping")
