package tasks

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/mesosagent"
)

func addProcess(t *testing.T, proc, file, text string) (remove func()) {
	dir := filepath.Join(proc, "42")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return func() { _ = os.RemoveAll(dir) }
}

func TestProcessesOfARun(t *testing.T) {
	for _, c := range []struct {
		file, text string
		live       bool
	}{
		{"environ", "RHEOSTAT_ATTEMPT=run.1.1\x00", true},
		{"environ", "A=b\x00MESOS_EXECUTOR_ID=run.1.1\x00", true},
		{"cmdline", "rheostat\x00--attempt=run.1.1\x00supervise\x00", true},
		{"environ", "RHEOSTAT_ATTEMPT=run-2.1.1\x00", false},
		{"environ", "OLD_RHEOSTAT_ATTEMPT=run.1.1\x00", false},
	} {
		f := Finder{Proc: t.TempDir()}
		remove := addProcess(t, f.Proc, c.file, c.text)
		if f.Live(t.Context(), "run") != c.live {
			t.Errorf("%+v is misjudged", c)
		}
		if remove(); f.Live(t.Context(), "run") {
			t.Errorf("%+v outlives its process", c)
		}
	}
}

func TestWhatTheMesosAgentSays(t *testing.T) {
	var list atomic.Pointer[string]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if name := *list.Load(); name == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			fmt.Fprintf(w, `{"get_tasks": {%q: [{"task_id": {"value": "run.1.1"}}]}}`, name)
		}
	}))
	defer server.Close()
	mesos, err := mesosagent.New(mesosagent.Config{Address: server.Listener.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	f := Finder{Proc: t.TempDir(), Mesos: mesos}
	want := func(live bool, listed, when string) {
		t.Helper()
		if list.Store(&listed); f.Live(t.Context(), "run") != live {
			t.Errorf("%s, want live to be %t", when, live)
		}
	}
	want(true, "", "before any answer")
	want(false, "terminated_tasks", "with an end that is not acknowledged")
	want(false, "", "with no answer since")
	for _, listed := range []string{"pending_tasks", "queued_tasks", "launched_tasks"} {
		want(true, listed, "with "+listed)
	}
	want(true, "", "with no answer since")
	f.assumeUntil = time.Now()
	want(false, "", "with no answer for long")

	want(true, "launched_tasks", "with a task again")
	remove := addProcess(t, f.Proc, "environ", "RHEOSTAT_ATTEMPT=run.1.1")
	want(true, "", "with its process in sight")
	remove()
	want(false, "", "with that process gone")
}

func TestOnlySlurmJobsFromBeforeALapseCount(t *testing.T) {
	f := Finder{Proc: t.TempDir()}
	if err := os.WriteFile(filepath.Join(f.Proc, "uptime"), []byte("1000.00 1\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	addProcess(t, f.Proc, "stat", "42 (a) b) S"+strings.Repeat(" 0", 18)+" 90000 0\n") // 100 s old
	if f.JobFrom(time.Now()) {
		t.Error("a process of no job counts")
	}
	addProcess(t, f.Proc, "cgroup", "0::/system.slice/n1_slurmstepd.scope/job_5/step_0/user/task_0\n")
	if !f.JobFrom(time.Now().Add(-90*time.Second)) || f.JobFrom(time.Now().Add(-110*time.Second)) {
		t.Error("a job should count only if it began before the lapse")
	}
	if f.SlurmNode = "n2"; f.JobFrom(time.Now()) {
		t.Error("another node's job counts")
	}
}
