package wire

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	agentcalls "github.com/mesos/mesos-go/api/v1/lib/agent/calls"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/rheostat-sched/rheostat/configs"
)

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func leading(w http.ResponseWriter, _ *http.Request) {
	body, _ := (&master.Response{GetVersion: &master.Response_GetVersion{}}).Marshal()
	_, _ = w.Write(body)
}

func pointingTo(location string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", location)
		w.WriteHeader(http.StatusTemporaryRedirect)
	}
}

func newTestClient(t testing.TB, masters ...string) *Client {
	client, err := NewClient(strings.Join(masters, ","), configs.Mesos{Principal: "me", Secret: "hunter2"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestRedirectIsFollowedOnlyToFindTheLeader(t *testing.T) {
	var visits atomic.Int64
	unlisted := serve(t, func(w http.ResponseWriter, r *http.Request) {
		visits.Add(1)
		leading(w, r)
	})
	follower, leader := serve(t, pointingTo("//"+unlisted+"/master/api/v1")), serve(t, leading)
	if found, err := newTestClient(t, follower, leader).FindLeader(t.Context()); found.Host != leader || visits.Load() > 0 {
		t.Errorf("with the leader listed: %v, %v, and %d visits elsewhere", found, err, visits.Load())
	}
	portal := serve(t, pointingTo("//"+unlisted+"/login"))
	if _, err := newTestClient(t, portal).FindLeader(t.Context()); err == nil || visits.Load() > 0 {
		t.Errorf("a redirect that is not Mesos's: %v, and %d visits", err, visits.Load())
	}
	if found, err := newTestClient(t, follower).FindLeader(t.Context()); found.Host != unlisted {
		t.Errorf("with only a follower listed: %v, %v", found, err)
	}
}

func TestEveryMasterIsNamedWhenNoneLeads(t *testing.T) {
	circular := serve(t, func(w http.ResponseWriter, r *http.Request) { pointingTo("//"+r.Host+"/master/api/v1")(w, r) })
	recovering := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "Master has not finished recovery", http.StatusServiceUnavailable)
	})
	stranger := serve(t, func(http.ResponseWriter, *http.Request) {})
	_, err := newTestClient(t, circular, recovering, stranger).FindLeader(t.Context())
	for _, want := range []string{circular + ": it is not the leader", recovering + ": 503", stranger + ": the answer is not Mesos's"} {
		if !errors.Is(err, ErrElection) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an election and %q", err, want)
		}
	}
}

func TestAgentSeesTheSecretOnlyIfItAsks(t *testing.T) {
	for _, demands := range []bool{false, true} {
		var shown atomic.Bool
		agent := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if _, secret, _ := r.BasicAuth(); secret == "hunter2" {
				shown.Store(true)
			} else if demands {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		if _, err := newTestClient(t, agent).AskAgent(t.Context(), agent, agentcalls.GetHealth()); err != nil || shown.Load() != demands {
			t.Errorf("demands %v: shown %v, error %v", demands, shown.Load(), err)
		}
	}
}

func TestExposes(t *testing.T) {
	client := newTestClient(t, "127.0.0.1:5050")
	for host, want := range map[string]bool{"127.0.0.1:1": false, "localhost:1": false, "[::1]:1": false, "head:1": true} {
		if client.Exposes(host) != want {
			t.Errorf("%s: want %v", host, want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty")
	if err := os.WriteFile(empty, []byte("\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, settings := range map[string]configs.Mesos{
		"mesos.principal":      {Secret: "hunter2"},
		"mesos.ca_file":        {CAFile: empty + ".missing"},
		"holds no certificate": {CAFile: empty},
	} {
		if _, err := NewClient("127.0.0.1:5050", settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
