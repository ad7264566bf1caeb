package provider

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mesos/mesos-go/api/v1/lib/recordio"

	"github.com/rheostat-sched/rheostat/internal/mesosagent"
	"github.com/rheostat-sched/rheostat/internal/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testenv"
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
	if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "GET_AGENT") {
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

// recording reads what a real Mesos 1.12.0-dev agent and a provider said.
func recording(t *testing.T, name string) (lines []mesostest.Line) {
	file, err := os.Open("testdata/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for text := bufio.NewScanner(file); text.Scan(); {
		lines = append(lines, mesostest.Line{})
		if err := json.Unmarshal(text.Bytes(), &lines[len(lines)-1]); err != nil {
			t.Fatal(err)
		}
	}
	return lines
}

// replay plays a recorded provider against the stand-in.
type replay struct {
	*standIn
	t *testing.T
	// renames pairs the recording's stream and provider ids with the stand-in's.
	renames []string
	streams map[string]*http.Response
	last    *http.Response
	// owed is the provider id of a SUBSCRIBED that the recording has yet to show.
	owed string
}

func (r *replay) rename(text string) string { return strings.NewReplacer(r.renames...).Replace(text) }

func (r *replay) call(line mesostest.Line) {
	if r.owed != "" {
		r.t.Fatalf("before %v s: the real agent did not confirm the subscription", line.T)
	}
	request, _ := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.URL+line.Path, strings.NewReader(r.rename(line.Text())))
	request.Header.Set("Mesos-Stream-Id", r.rename(line.Headers["Mesos-Stream-Id"]))
	request.Close = true
	var err error
	if r.last, err = r.Client().Do(request); err != nil { //nolint:bodyclose // the test's context closes it
		r.t.Fatal(err)
	}
}

func (r *replay) response(line mesostest.Line) {
	if r.last.StatusCode != line.Status {
		r.t.Fatalf("at %v s: status %d, recorded %d", line.T, r.last.StatusCode, line.Status)
	}
	if stream := line.Headers["Mesos-Stream-Id"]; stream != "" {
		r.renames = append(r.renames, stream, cmp.Or(r.last.Header.Get("Mesos-Stream-Id"), "none"))
		r.streams[line.Who] = r.last
		var e event
		record, _ := recordio.NewReader(r.last.Body).ReadFrame()
		_ = json.Unmarshal(record, &e)
		r.owed = e.Subscribed.ProviderID.Value
	} else if line.API == "agent" {
		const entry = "resource_provider_info"
		if body, _ := io.ReadAll(r.last.Body); strings.Count(string(body), entry) != strings.Count(line.Text(), entry) {
			r.t.Fatalf("at %v s: listed %s, recorded %s", line.T, body, line.Text())
		}
	}
}

func (r *replay) play(line mesostest.Line) {
	var e event
	switch text := line.Text(); {
	case line.Dir == "call":
		r.call(line)
	case line.Dir == "response":
		r.response(line)
	case line.Dir == "event" && json.Unmarshal(line.Body, &e) == nil && e.Type == "SUBSCRIBED":
		if r.owed == "" {
			r.t.Fatalf("at %v s: the real agent confirmed the subscription", line.T)
		}
		r.renames, r.owed = append(r.renames, e.Subscribed.ProviderID.Value, r.owed), ""
	case text == "client closes the stream":
		r.streams[line.Who].Body.Close()
		testenv.Await(r.t, "the stream to close", func() (closed bool) {
			r.with(func() { closed = len(r.standIn.streams) == 0 })
			return closed
		})
	case text == "send SIGTERM to node-1":
		r.restart()
	}
}

func TestStandInAgreesWithTheRecordings(t *testing.T) {
	for _, name := range []string{"life", "races"} {
		t.Run(name, func(t *testing.T) {
			r := &replay{standIn: newStandIn(t), t: t, streams: map[string]*http.Response{}}
			crashed, died := false, false
			r.crash = func() { crashed = true }
			for _, line := range recording(t, name) {
				r.play(line)
				died = died || strings.Contains(line.Text(), "DIED")
				if line.Text() == "node-1 is still running" {
					r.with(func() { died = crashed })
					if died {
						t.Fatalf("at %v s: the stand-in has crashed", line.T)
					}
				}
			}
			r.with(func() {
				if crashed != died {
					t.Errorf("crashed: %v, and the real agent: %v", crashed, died)
				}
			})
		})
	}
}
