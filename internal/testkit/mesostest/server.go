package mesostest

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

const version = "1.12.0"

// server is one master process.
type server struct {
	master *Master
	port   *port
}

// refusal is an answer with an error status and a body of plain text.
type refusal struct {
	status int
	text   string
}

func badRequest(format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func (r *refusal) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(r.status)
	_, _ = io.WriteString(w, r.text)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var refused *refusal
	switch path := strings.TrimPrefix(r.URL.Path, "/master"); path {
	case "/health":
	case "/version":
		w.Header().Set("Content-Type", jsonType)
		_, _ = fmt.Fprintf(w, `{"version":%q}`, version)
	case "/redirect":
		refused = s.redirect(w, "")
	case "/api/v1/scheduler":
		refused = s.serveAPI(w, r, path, "mesos-master-scheduler", s.master.serveScheduler)
	case "/api/v1":
		refused = s.serveAPI(w, r, path, "mesos-master-readwrite", s.master.serveOperator)
	default:
		refused = &refusal{http.StatusNotFound, "404 Not Found."}
	}
	if refused != nil {
		refused.write(w)
	}
}

// request is a call to an API that has passed authentication.
type request struct {
	*http.Request
	principal string
	// term is the leader that received it.
	term *term
}

func (s *server) serveAPI(w http.ResponseWriter, r *http.Request, path, realm string, serve func(http.ResponseWriter, request) *refusal) *refusal {
	m, call := s.master, request{Request: r}
	if len(m.credentials) > 0 {
		principal, secret, _ := r.BasicAuth()
		if want, known := m.credentials[principal]; !known || secret != want {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Basic realm=%q", realm))
			return &refusal{http.StatusUnauthorized, "401 Unauthorized."}
		}
		call.principal = principal
	}
	m.do(func() {
		if m.announced == s {
			call.term = m.term
		}
	})
	if call.term == nil {
		return s.redirect(w, "/master"+path)
	}
	return serve(w, call)
}

// handle runs a call under the lock, or hangs up if its leader has died since.
func (m *Master) handle(r request, call func() *refusal) (refused *refusal) {
	m.do(func() {
		if m.term != r.term {
			hangUp()
		}
		refused = call()
	})
	return refused
}

func (s *server) redirect(w http.ResponseWriter, path string) *refusal {
	var leader *server
	s.master.do(func() { leader = s.master.announced })
	if leader == nil {
		return &refusal{http.StatusServiceUnavailable, "No leader elected"}
	}
	w.Header().Set("Location", "//"+leader.port.addr()+path)
	w.WriteHeader(http.StatusTemporaryRedirect)
	return nil
}

// quotaV2 is a capability that Mesos names and mesos-go does not know, which is
// fatal to mesos-go's JSON decoder.
const quotaV2 mesos.MasterInfo_Capability_Type = 3

func (m *Master) info() *mesos.MasterInfo {
	at := m.announced.port
	return &mesos.MasterInfo{
		ID: m.term.id, IP: 0x0100007f, Port: new(uint32(at.tcp.Port)), PID: new("master@" + at.addr()),
		Hostname: new(loopback), Version: new(version),
		Address: &mesos.Address{Hostname: new(loopback), IP: new(loopback), Port: int32(at.tcp.Port)},
		Capabilities: []mesos.MasterInfo_Capability{
			{Type: mesos.MasterInfo_Capability_AGENT_UPDATE}, {Type: mesos.MasterInfo_Capability_AGENT_DRAINING}, {Type: quotaV2},
		},
	}
}
