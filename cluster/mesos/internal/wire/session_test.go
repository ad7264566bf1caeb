package wire

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	api "github.com/mesos/mesos-go/api/v1/lib"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
)

// subscribeTo opens a session with a server that hands every other call to take.
func subscribeTo(t testing.TB, take func(http.ResponseWriter, *sched.Call)) *Session {
	leader := serve(t, func(w http.ResponseWriter, r *http.Request) {
		call := new(sched.Call)
		if body, err := io.ReadAll(r.Body); err != nil || call.Unmarshal(body) != nil {
			t.Errorf("unreadable call %q: %v", body, err)
		}
		if call.Type != sched.Call_SUBSCRIBE {
			take(w, call)
			w.WriteHeader(http.StatusAccepted)
			return
		}
		record, _ := (&sched.Event{Type: sched.Event_SUBSCRIBED, Subscribed: &sched.Event_Subscribed{FrameworkID: call.FrameworkID}}).Marshal()
		fmt.Fprintf(w, "%d\n%s", len(record), record)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	session, err := newTestClient(t, leader).Subscribe(t.Context(), leader, &api.FrameworkInfo{ID: &api.FrameworkID{Value: "f"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.End(io.EOF) })
	return session
}

func TestEachCallArrivesOnceThroughAProxyThatClosesConnections(t *testing.T) {
	var mu sync.Mutex
	got, want := map[string]int{}, map[string]int{}
	session := subscribeTo(t, func(w http.ResponseWriter, call *sched.Call) {
		mu.Lock()
		defer mu.Unlock()
		if got[call.Kill.TaskID.Value]++; len(got)%7 == 0 {
			w.Header().Set("Connection", "close")
		}
	})
	for i := range 25 {
		want[strconv.Itoa(i)] = 1
		session.Send(calls.Kill(strconv.Itoa(i), ""))
	}
	err := session.Flush(t.Context())
	mu.Lock()
	defer mu.Unlock()
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v (%v)", got, err)
	}
}

func TestFailedCallEndsTheSessionAndHoldsBackWhatMustFollow(t *testing.T) {
	var taken atomic.Int64
	session := subscribeTo(t, func(http.ResponseWriter, *sched.Call) {
		taken.Add(1)
		panic(http.ErrAbortHandler)
	})
	session.Send(calls.Suppress())
	session.SendAfter(calls.Revive())
	if _, err := session.Next(); err == nil || session.Flush(t.Context()) == nil || taken.Load() != 1 {
		t.Errorf("the session ended with %v after %d calls", err, taken.Load())
	}
}

// BenchmarkCalls sets pipelining beside net/http's client, on as many connections.
func BenchmarkCalls(b *testing.B) {
	session := subscribeTo(b, func(http.ResponseWriter, *sched.Call) {})
	session.client.transport.MaxIdleConnsPerHost = pipelines
	ack := func() *sched.Call { return calls.Acknowledge("agent", "task", make([]byte, 16)) }
	b.Run("pipelined", func(b *testing.B) {
		for range b.N {
			session.Send(ack())
		}
		if err := session.Flush(b.Context()); err != nil {
			b.Fatal(err)
		}
	})
	b.Run("round trips", func(b *testing.B) {
		var callers sync.WaitGroup
		for range pipelines {
			callers.Go(func() {
				for range b.N / pipelines {
					if err := session.Call(b.Context(), ack()); err != nil {
						b.Error(err)
					}
				}
			})
		}
		callers.Wait()
	})
}
