package mesosagent

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAddresses(t *testing.T) {
	for address, valid := range map[string]bool{"node1:5051": true, "[::1]:5051": true, "node1": false, ":5051": false, "http://node1:5051": false} {
		if _, err := New(Config{Address: address}); (err == nil) != valid {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

func TestCredentialsGoToTheAgentAlone(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch principal, secret, _ := r.BasicAuth(); {
		case r.URL.Path == "/elsewhere":
			t.Error("a redirect was followed")
		case secret != "example":
			w.WriteHeader(http.StatusUnauthorized)
		case principal == "moved":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		default:
			fmt.Fprint(w, `{"get_agent":{"agent_info":{"id":{"value":"S0"},"resources":[
				{"name":"watts","scalar":{"value":150}},{"name":"cpus","scalar":{"value":8}},{"name":"watts","scalar":{"value":50}}]}}}`)
		}
	}))
	defer server.Close()
	info := func(principal, secret string) (Info, error) {
		client, _ := New(Config{server.Listener.Addr().String(), principal, secret, server.Client().Transport.(*http.Transport).TLSClientConfig})
		return client.Info(t.Context())
	}
	if got, err := info("ops", "example"); err != nil || got != (Info{"S0", 200}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := info("ops", "wrong"); err == nil || !strings.Contains(err.Error(), "principal and secret") || strings.Contains(err.Error(), "wrong") {
		t.Errorf("a wrong secret gave %v", err)
	}
	if _, err := info("moved", "example"); err == nil {
		t.Error("a redirect was taken for an answer")
	}
}
