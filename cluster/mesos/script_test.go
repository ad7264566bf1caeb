package mesos

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// script is a master with no mind of its own: it says what a test tells it to,
// for recorded events and for races that a working master shows only by chance.
type script struct {
	t      testing.TB
	addr   string
	events chan *sched.Event

	mu         sync.Mutex
	agents     []master.Response_GetAgents_Agent
	frameworks []master.Response_GetFrameworks_Framework
	heartbeat  float64
	calls      []*sched.Call
	// before is called ahead of the answer to each of the scheduler's calls.
	before func(*sched.Call)
}

func newScript(t testing.TB, agents ...master.Response_GetAgents_Agent) *script {
	s := &script{t: t, events: make(chan *sched.Event, 1000), agents: agents, heartbeat: 3600, before: func(*sched.Call) {}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/v1", s.operate)
	mux.HandleFunc("POST /api/v1/scheduler", s.schedule)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.addr = server.Listener.Addr().String()
	return s
}

func (s *script) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *script) operate(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, _ := (&master.Response{
		GetVersion:    &master.Response_GetVersion{},
		GetAgents:     &master.Response_GetAgents{Agents: s.agents},
		GetFrameworks: &master.Response_GetFrameworks{Frameworks: s.frameworks},
	}).Marshal()
	_, _ = w.Write(body)
}

func (s *script) schedule(w http.ResponseWriter, r *http.Request) {
	call := new(sched.Call)
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	if err := call.Unmarshal(body); err != nil {
		s.t.Error(err)
	}
	s.mu.Lock()
	s.calls = append(s.calls, call)
	before, heartbeat := s.before, s.heartbeat
	s.mu.Unlock()
	before(call)
	if call.Type != sched.Call_SUBSCRIBE {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Mesos-Stream-Id", rand.Text())
	event := &sched.Event{Type: sched.Event_SUBSCRIBED, Subscribed: &sched.Event_Subscribed{FrameworkID: call.FrameworkID, HeartbeatIntervalSeconds: &heartbeat}}
	for event != nil {
		record, err := event.Marshal()
		if err != nil {
			s.t.Error(err)
		}
		fmt.Fprintf(w, "%d\n%s", len(record), record)
		w.(http.Flusher).Flush()
		if event.Error != nil {
			return
		}
		select {
		case event = <-s.events:
		case <-r.Context().Done():
			return
		}
	}
}

// hangUp ends the stream.
func (s *script) hangUp() { s.events <- nil }

func (s *script) received(kind sched.Call_Type) []*sched.Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(call *sched.Call) bool { return call.Type != kind })
}

// awaitCall returns the nth call of a kind, counting from 1.
func (s *script) awaitCall(kind sched.Call_Type, n int) *sched.Call {
	s.t.Helper()
	testenv.Await(s.t, fmt.Sprint(kind, " number ", n), func() bool { return len(s.received(kind)) >= n })
	return s.received(kind)[n-1]
}

func (s *script) offer(id, agent string, resources ...api.Resource) {
	offer := api.Offer{ID: api.OfferID{Value: id}, AgentID: api.AgentID{Value: agent}, Resources: resources}
	s.events <- &sched.Event{Type: sched.Event_OFFERS, Offers: &sched.Event_Offers{Offers: []api.Offer{offer}}}
}

func (s *script) update(status api.TaskStatus) {
	s.events <- &sched.Event{Type: sched.Event_UPDATE, Update: &sched.Event_Update{Status: status}}
}

func (s *script) fail(message string) {
	s.events <- &sched.Event{Type: sched.Event_ERROR, Error: &sched.Event_Error{Message: message}}
}

// answerReconciliations answers every question with one state.
func (s *script) answerReconciliations(state api.TaskState) {
	s.set(func() {
		s.before = func(call *sched.Call) {
			for _, task := range call.GetReconcile().GetTasks() {
				s.update(api.TaskStatus{TaskID: task.TaskID, State: &state, Source: api.SOURCE_MASTER.Enum(), Reason: api.REASON_RECONCILIATION.Enum()})
			}
		}
	})
}

// fromAgent returns an update that must be acknowledged.
func fromAgent(r *rig, launch scheduler.Launch, state api.TaskState) api.TaskStatus {
	return api.TaskStatus{
		TaskID: api.TaskID{Value: r.given.Key(launch.Attempt)}, State: &state, Source: api.SOURCE_EXECUTOR.Enum(),
		AgentID: agentID("S1"), UUID: []byte(rand.Text()[:16]),
	}
}

func resource(name string, value float64) api.Resource {
	return api.Resource{Name: name, Type: api.SCALAR.Enum(), Scalar: &api.Value_Scalar{Value: value}}
}

func wholeNode() []api.Resource { return []api.Resource{resource("cpus", 8), resource("mem", 1024)} }

func listed(id, host string, port int32, resources ...api.Resource) master.Response_GetAgents_Agent {
	return master.Response_GetAgents_Agent{
		AgentInfo: api.AgentInfo{ID: agentID(id), Hostname: host, Port: &port},
		Active:    true, TotalResources: resources,
	}
}

// scripted returns a driver, not yet started, on a script with the one node "n1".
func scripted(t testing.TB) (*script, *rig) {
	s := newScript(t, listed("S1", "n1", 5051, wholeNode()...))
	settings := testSettings()
	settings.FetchOutput = "none"
	return s, newRig(t, s.addr, settings, Options{})
}
