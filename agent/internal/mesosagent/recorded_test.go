package mesosagent

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
)

// recordedAgent returns a client whose calls must be ones that a real agent took,
// and get its answers in the recorded order.
func recordedAgent(t *testing.T, name string) *Client {
	lines := mesostest.Recording(t, name)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		i := slices.IndexFunc(lines, func(l mesostest.Line) bool {
			return l.API == "agent" && l.Dir == "call" && l.Path == r.URL.Path && l.Text() == string(body)
		})
		if i < 0 {
			http.Error(w, "no such call is recorded", http.StatusNotImplemented)
			return
		}
		n := lines[i].N
		lines = lines[slices.IndexFunc(lines, func(l mesostest.Line) bool { return l.Dir == "response" && l.N == n }):]
		w.WriteHeader(lines[0].Status)
		fmt.Fprint(w, lines[0].Text())
	}))
	t.Cleanup(server.Close)
	client, _ := New(Config{Address: server.Listener.Addr().String()})
	return client
}

func TestRecordedAnswers(t *testing.T) {
	agent := recordedAgent(t, "08-operator-agent-api")
	if got, err := agent.Info(t.Context()); err != nil || got != (Info{"0dd98d47-a88f-4388-bc2a-086a44682100-S0", 200}) {
		t.Errorf("the agent is %+v, %v", got, err)
	}
	for _, want := range []string{"[{{b3e0d6e2-4884-4caa-8954-f6107875e278} {busy} {28359}}]", "[]"} {
		if got, err := agent.Containers(t.Context()); err != nil || fmt.Sprint(got) != want {
			t.Errorf("its containers are %v (%v), want %s", got, err, want)
		}
	}

	agent = recordedAgent(t, "07-watts-resource-provider-races")
	for _, want := range []string{"[]", "[{{f58ed8ae-4b56-4f9a-9112-f1142a68ba8c} org.example.rp.power rapl []}]"} {
		if got, err := agent.Providers(t.Context()); err != nil || fmt.Sprint(got) != want {
			t.Errorf("its providers are %v (%v), want %s", got, err, want)
		}
	}
}
