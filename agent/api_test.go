package agent_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
)

// serve starts the agent on a free port, and returns its address.
func (r *rig) serve(token string) string {
	r.t.Helper()
	r.role, r.settings.Token, r.settings.Listen = agent.Daemon, token, "127.0.0.1:0"
	listener, err := agent.Listen(r.settings)
	if err != nil {
		r.t.Fatal(err)
	}
	r.start()
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := r.Serve(r.t.Context(), listener); err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(serving.Wait)
	return listener.Addr().String()
}

func fetch(t *testing.T, address, line, token, body string) (int, string) {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+address+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func TestTheAPI(t *testing.T) {
	address := newRig(t, fakesys.Xeon).serve("ok")
	for _, c := range []struct {
		line, token, body string
		status            int
		want              string
	}{
		{"GET /healthz", "", "", 200, "ok"},
		{"GET /v1/node", "", "", 401, "token"},
		{"GET /metrics", "okay", "", 401, "token"},
		{"PUT /v1/cap", "no", `{"watts": 120}`, 401, "token"},
		{"GET /v1/node", "ok", "", 200, `"max_watts":282`},
		{"GET /v1/samples?after=0", "ok", "", 200, `"seq":1,`},
		{"GET /v1/samples?after=99999", "ok", "", 200, `"samples":[]`},
		{"GET /v1/samples?after=-1", "ok", "", 400, "after"},
		{"PUT /v1/cap", "ok", "", 400, "either watts"},
		{"PUT /v1/cap", "ok", `{"watts": -5}`, 400, "either watts"},
		{"PUT /v1/cap", "ok", `{"watts": 120, "percent": 50}`, 400, "either watts"},
		{"PUT /v1/cap", "ok", `{"watts": 120, "lease_s": 1e30}`, 400, "lease_s"},
		{"PUT /v1/cap", "ok", `{"watts": 120, "on_expiry": "keep"}`, 400, "on_expiry"},
		{"PUT /v1/cap", "ok", `{"watts": 120, "on_expire": "hold"}`, 400, "on_expire"},
		{"PUT /v1/cap", "ok", `{"watts": 120} {}`, 400, "more follows"},
		{"PUT /v1/cap", "ok", strings.Repeat(" ", 5000), 413, "bytes"},
		{"PUT /v1/cap", "ok", `{"watts": 120, "lease_s": 600, "holder": "a", "seq": 3}`, 200, `"watts":120,"limits"`},
		{"GET /metrics", "ok", "", 200, "\nrheostat_node_cap_watts 120\n"},
		{"GET /metrics", "ok", "", 200, `rheostat_zone_energy_joules_total{zone="package-1/dram"} `},
		{"DELETE /v1/cap?holder=b&seq=9", "ok", "", 409, `"holder":"a"`},
		{"DELETE /v1/cap?holdr=b", "ok", "", 400, "holdr"},
		{"DELETE /v1/cap", "ok", `{"holder": "a", "seq": 2}`, 409, "stale"},
		{"DELETE /v1/cap", "ok", "", 200, `"can_cap":true`},
		{"POST /v1/cap", "ok", "", 405, ""},
	} {
		if status, body := fetch(t, address, c.line, c.token, c.body); status != c.status || !strings.Contains(body, c.want) {
			t.Errorf("%s %.60s: got %d %s, want %d with %s", c.line, c.body, status, body, c.status, c.want)
		}
	}
}

func TestWithNoTokenTheAgentIsReadOnly(t *testing.T) {
	r := newRig(t, fakesys.Xeon)
	client := agent.NewClient(r.serve(""), "", nil)
	if node, err := client.Node(t.Context()); err != nil || !node.ReadOnly {
		t.Errorf("got %+v, %v", node, err)
	}
	_, err := client.SetCap(t.Context(), agent.CapRequest{Watts: 100})
	if status(err) != 403 || status(client.Release(t.Context(), agent.Claim{})) != 403 {
		t.Errorf("got %v", err)
	}
	r.wantCapped(false, "with no token")
}

func TestAReloadChangesTheToken(t *testing.T) {
	r := newRig(t, fakesys.Xeon)
	address := r.serve("old")
	r.settings.Token, r.settings.PublicMetrics = "new", true
	if err := r.Reload(r.settings); err != nil {
		t.Fatal(err)
	}
	if r.settings.Token = ""; r.Reload(r.settings) == nil {
		t.Error("a reload took the token away")
	}
	old, _ := fetch(t, address, "GET /v1/node", "old", "")
	fresh, _ := fetch(t, address, "GET /v1/node", "new", "")
	public, _ := fetch(t, address, "GET /metrics", "", "")
	if old != 401 || fresh != 200 || public != 200 {
		t.Errorf("the old token gets %d, the new %d, and none %d for metrics", old, fresh, public)
	}
}

func writePEM(t *testing.T, kind string, der []byte) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	certificate := lender.TLS.Certificates[0]
	key, _ := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	r := newRig(t, fakesys.Xeon)
	r.settings.CertFile, r.settings.KeyFile = writePEM(t, "CERTIFICATE", certificate.Certificate[0]), writePEM(t, "PRIVATE KEY", key)
	address := r.serve("ok")
	trusting, err := agent.ClientTLS(false, r.settings.CertFile)
	if err != nil {
		t.Fatal(err)
	}
	for secure, works := range map[*tls.Config]bool{trusting: true, {}: false, nil: false} {
		if _, err := agent.NewClient(address, "ok", secure).Node(t.Context()); (err == nil) != works {
			t.Errorf("got %v, want success to be %t", err, works)
		}
	}
}

func TestTheTokenFollowsNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	if _, err := agent.NewClient(server.Listener.Addr().String(), "ok", nil).Node(context.Background()); status(err) != 307 {
		t.Errorf("got %v", err)
	}
}
