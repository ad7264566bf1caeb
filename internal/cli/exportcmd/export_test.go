package exportcmd

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/study/elektron"
	"github.com/rheostat-sched/rheostat/internal/testkit/runtest"
)

func export(args ...string) (string, error) {
	var out strings.Builder
	cmd := Command()
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.Execute()
	return strings.TrimSpace(out.String()), err
}

func TestToElektron(t *testing.T) {
	dir, err := export(runtest.Eventful("sim").Run(t).Dir, "--to", "elektron")
	if err != nil || !elektron.Is(dir) || !strings.HasPrefix(filepath.Base(dir), "first-fit-simulated_") {
		t.Errorf("made %q, %v", dir, err)
	}
}

func TestToInfluxTakesTheRunsDatabaseButNotItsTokenFile(t *testing.T) {
	requests := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusNoContent)
		requests <- r.URL.Query().Get("bucket") + "/" + r.Header.Get("Authorization")
	}))
	defer server.Close()
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte("secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	story := runtest.Eventful("mesos")
	story.Meta.Settings = fmt.Appendf(nil, `{"influx": {"url": %q, "bucket": "lab", "token_file": %q}}`, server.URL, token)
	dir := story.Run(t).Dir
	for want, flags := range map[string][]string{
		"lab/":               nil,
		"other/Token secret": {"--influx-bucket", "other", "--influx-token-file", token},
	} {
		if out, err := export(append(flags, dir, "--to", "influx")...); err != nil || !strings.Contains(out, "Sent run run-1") {
			t.Fatalf("printed %q, %v", out, err)
		}
		if ping, points := <-requests, <-requests; ping != want || points != want {
			t.Errorf("sent to %q and %q, want %q", ping, points, want)
		}
	}
}

func TestARunDirectoryDoesNotChooseWhereATokenGoes(t *testing.T) {
	t.Setenv("RHEOSTAT_INFLUX_TOKEN", "secret")
	story := runtest.Eventful("mesos")
	story.Meta.Settings = []byte(`{"influx": {"url": "https://theirs.invalid:8086"}}`)
	// Making a client sends nothing.
	if _, err := clientFor(story.Run(t).Dir, influxFlags()); err == nil || !strings.Contains(err.Error(), "give that as --influx-url") {
		t.Errorf("got error %v", err)
	}
}

func TestBadInput(t *testing.T) {
	dir := runtest.Eventful("mesos").Run(t).Dir
	for want, args := range map[string][]string{
		"--to influx, ":       {dir, "--to", "excel"},
		"--influx-url":        {dir, "--to", "influx"},
		"no slash":            {dir, "--to", "elektron", "--prefix", "a/b"},
		"not a run directory": {t.TempDir(), "--to", "elektron"},
	} {
		if _, err := export(args...); fault.Status(err) != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got error %v, want bad input with %q", args, err, want)
		}
	}
}
