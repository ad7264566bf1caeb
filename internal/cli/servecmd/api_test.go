package servecmd_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func TestEverythingButHealthNeedsTheToken(t *testing.T) {
	t.Parallel()
	s := onLocal(t).start()
	if info, err := os.Stat(s.note().TokenFile); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token file is %v, %v", info, err)
	}
	for _, call := range []string{"POST /v1/jobs", "GET /v1/jobs/a", "GET /v1/jobs/a/result", "DELETE /v1/jobs/a", "DELETE /v1/tasks/1", "GET /v1/status", "PATCH /v1/settings", "GET /metrics"} {
		method, path, _ := strings.Cut(call, " ")
		for _, token := range []string{"", s.token()[1:]} {
			if status, _ := s.request(method, path, token, "{}"); status != http.StatusUnauthorized {
				t.Errorf("%s answers %d to a wrong token", call, status)
			}
		}
	}
	if status, _ := s.request("GET", "/healthz", "", ""); status != http.StatusOK {
		t.Errorf("/healthz answers %d", status)
	}
	s.run("status --token-file "+s.write("wrong", "wrong\n")).exits(1, "token is missing or wrong")
	s.run("status --server " + strings.TrimPrefix(s.note().URL, "http://")).exits(0)
	if strings.Contains(s.server.said()+s.read("run/run.json")+s.read("run/server.json"), s.token()) {
		t.Error("the token is logged")
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	t.Parallel()
	s := onLocal(t).start()
	const task = `"name": "n", "cmd": "true", "cpu": 1, "ram": 1`
	for _, c := range []struct {
		body, want string
		status     int
	}{
		{``, "at least one", 400},
		{`{"tasks": [{` + task + `, "cpus": 1}]}`, "cpus", 400},
		{`{"tasks": [{"name": "n", "cmd": "true"}]}`, "cpu is missing", 400},
		{`{"tasks": [{` + task + `, "inst": -1}]}`, "inst", 400},
		{`{"tasks": [{` + task + `}], "priority": 9223372036854775807}`, "priority", 400},
		{`{"tasks": [{` + task + `}]} {}`, "more follows", 400},
		{`{"tasks": [{` + task + `, "inst": 100001}]}`, "split it", 413},
		{strings.Repeat(" ", 32<<20+1), "32 MiB", 413},
	} {
		if status, answer := s.request("POST", "/v1/jobs", s.token(), c.body); status != c.status || !strings.Contains(answer, c.want) {
			t.Errorf("%.80s: %d %s; want %d and %q", c.body, status, answer, c.status, c.want)
		}
	}
	if status, answer := s.request("PATCH", "/v1/settings", s.token(), `{"budget_watts": -5}`); status != 400 {
		t.Errorf("a negative budget: %d %s", status, answer)
	}
	if got := s.status(); got.Counts.Open()+got.Counts.Ended() > 0 {
		t.Errorf("refused requests left %+v", got.Counts)
	}
	// A name is text, wherever it goes.
	s.request("POST", "/v1/jobs", s.token(), `{"tasks": [{"name": "../a b?", "cmd": "true", "cpu": 1, "ram": 1, "submit": 3600}]}`)
	s.spawn("kill", "../a b?-1").exits(0, "1 task")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	s := onLocal(t, "--serve-cert-file", "cert.pem", "--serve-key-file", "key.pem", "--serve-token-file", "own.token")
	s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	s.spawn(s.flags...).exits(2, "key.pem: no such file")
	s.write("key.pem", "")
	s.spawn(s.flags...).exits(2, "matching pair")
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s.start().run("submit --wait " + s.job("a", "true", 1)).exits(0)

	remote := newSite(t)
	flags := " --server " + s.note().URL + " --token-file " + s.path("own.token")
	remote.run("submit "+s.path("a.json")+flags).exits(1, "certificate", "--ca-file")
	remote.run("status --ca-file "+s.path("cert.pem")+flags).exits(0, "1 finished")
}

func TestStartsThatMakeNoSense(t *testing.T) {
	t.Parallel()
	s := onLocal(t, "--serve-listen", "127.0.0.1:0")
	s.run("status").exits(2, "started no server")
	s.run("serve --master sim").exits(2, "cannot serve")
	s.run("serve --fail-fast").exits(2, "fail_fast")
	s.run("serve --serve-listen nonsense").exits(2, "serve.listen")
	s.run("serve --serve-token-file "+s.write("empty", "")).exits(2, "one word")
	s.start().spawn(s.flags...).exits(2, "another scheduler holds")
	s.run("serve --serve-listen "+strings.TrimPrefix(s.note().URL, "http://")).exits(1, "--serve-listen")
	s.run("status").exits(0)
}
