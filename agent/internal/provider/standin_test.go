package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rheostat-sched/rheostat/agent/internal/mesosagent"
)

// standIn is a Mesos agent as a resource provider sees it.
type standIn struct {
	*httptest.Server
	crash func()

	sync.Mutex
	unregistered bool
	secret       string
	static       float64
	// known holds the ids that it has issued, and streams those that are subscribed.
	known   map[string]bool
	streams map[string]*openStream
	issued  int
	// calls holds every call accepted within a stream, as it was sent.
	calls []json.RawMessage
	// beforeSubscribe runs once, with the lock held.
	beforeSubscribe func()
}

type openStream struct {
	id     string
	info   mesosagent.Provider
	events chan string
	// forgotten marks a stream that displaced another.
	forgotten bool
	state     *stateUpdate
}

func newStandIn(t *testing.T) *standIn {
	a := &standIn{known: map[string]bool{}, streams: map[string]*openStream{}}
	a.crash = func() { t.Error("an update on a forgotten stream aborts the Mesos agent") }
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/v1", a.operator)
	mux.HandleFunc("POST "+endpoint, a.provider)
	a.Server = httptest.NewServer(mux)
	t.Cleanup(a.Close)
	return a
}

func (a *standIn) with(change func()) {
	a.Lock()
	defer a.Unlock()
	change()
}

// restart breaks every stream without its final chunk.
func (a *standIn) restart() {
	a.with(func() { clear(a.streams) })
	a.CloseClientConnections()
}

func (a *standIn) operator(w http.ResponseWriter, r *http.Request) {
	a.Lock()
	defer a.Unlock()
	if _, secret, _ := r.BasicAuth(); secret != a.secret {
		http.Error(w, "401 Unauthorized.", http.StatusUnauthorized)
		return
	}
	var c struct {
		Type string
		Gone call `json:"mark_resource_provider_gone"`
	}
	_ = json.NewDecoder(r.Body).Decode(&c)
	switch c.Type {
	case "MARK_RESOURCE_PROVIDER_GONE":
		w.WriteHeader(a.markGone(c.Gone.ProviderID.Value))
		return
	case "GET_AGENT":
		fmt.Fprintf(w, `{"get_agent":{"agent_info":{"id":{"value":"S0"},"resources":[{"name":"watts","scalar":{"value":%v}}]}}}`, a.static)
		return
	}
	var listed []string
	for _, s := range a.streams {
		if info, _ := json.Marshal(s.info); !s.forgotten {
			listed = append(listed, fmt.Sprintf(`{"resource_provider_info":%s}`, info))
		}
	}
	fmt.Fprintf(w, `{"get_resource_providers":{"resource_providers":[%s]}}`, strings.Join(listed, ","))
}

// markGone removes a provider that has given up its resources.
func (a *standIn) markGone(providerID string) int {
	if s := a.streams[providerID]; s != nil {
		if s.state != nil && len(s.state.Resources) > 0 {
			return http.StatusInternalServerError
		}
		s.events <- `{"type":"TEARDOWN"}`
		close(s.events)
	}
	delete(a.streams, providerID)
	delete(a.known, providerID)
	return http.StatusOK
}

func (a *standIn) provider(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var c call
	if err := json.Unmarshal(body, &c); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var s *openStream
	status := http.StatusServiceUnavailable
	a.with(func() {
		switch {
		case a.unregistered:
		case c.Subscribe != nil:
			s, status = a.open(c.Subscribe.Info), http.StatusOK
		default:
			status = a.accept(c, r.Header.Get("Mesos-Stream-Id"), body)
		}
	})
	if s == nil {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Mesos-Stream-Id", s.id)
	a.pump(r.Context(), w, s)
}

func (a *standIn) open(info mesosagent.Provider) *openStream {
	if hook := a.beforeSubscribe; hook != nil {
		a.beforeSubscribe = nil
		hook()
	}
	if a.issued++; info.ID.Value == "" {
		info.ID.Value = fmt.Sprint("provider-", a.issued)
		a.known[info.ID.Value] = true
	}
	if !a.known[info.ID.Value] {
		return nil
	}
	s := &openStream{id: fmt.Sprint("stream-", a.issued), info: info, events: make(chan string, 16)}
	if old := a.streams[info.ID.Value]; old != nil {
		s.forgotten = true
		close(old.events)
	}
	a.streams[info.ID.Value] = s
	s.events <- fmt.Sprintf(`{"type":"SUBSCRIBED","subscribed":{"provider_id":{"value":%q}}}`, info.ID.Value)
	return s
}

func (a *standIn) pump(ctx context.Context, w http.ResponseWriter, s *openStream) {
	for {
		select {
		case event, open := <-s.events:
			if !open {
				return
			}
			fmt.Fprintf(w, "%d\n%s", len(event), event)
			w.(http.Flusher).Flush()
		case <-ctx.Done():
			a.with(func() {
				if a.streams[s.info.ID.Value] == s {
					delete(a.streams, s.info.ID.Value)
				}
			})
			return
		}
	}
}

func (a *standIn) accept(c call, streamID string, body []byte) int {
	s := a.streams[c.ProviderID.Value]
	if s == nil || s.id != streamID {
		return http.StatusBadRequest
	}
	if c.UpdateState != nil {
		if slices.ContainsFunc(c.UpdateState.Resources, func(r resource) bool { return r.ProviderID != c.ProviderID }) {
			return http.StatusBadRequest
		}
		if s.state = c.UpdateState; s.forgotten {
			a.crash()
		}
	}
	a.calls = append(a.calls, body)
	return http.StatusAccepted
}
