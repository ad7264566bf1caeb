package mesos

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/scheduler"
)

func TestAResumeFetchesWhatACrashLeft(t *testing.T) {
	mesostest.Each(t, nodes(1), func(t *testing.T, c mesostest.Cluster) {
		first := join(t, c.Addr())
		first.outputs.stop()
		first.outputs.worker.Wait()
		launch := first.launch(c.Node(0).Host(), "echo last words; false")
		first.expect(launch, scheduler.Failed)
		crashed, crash := context.WithCancel(t.Context())
		crash()
		must(t, first.Close(crashed, true))
		if text := first.stdout(launch); text != "" {
			t.Fatalf("fetched %q too soon", text)
		}

		first.successor().start().leaveCluster(false)
		if text := first.stdout(launch); !strings.Contains(text, "last words") {
			t.Errorf("fetched %q", text)
		}
		if _, err := os.Stat(filepath.Join(first.given.Dir, unfetchedDir)); err == nil {
			t.Errorf("%s is left", unfetchedDir)
		}
	})
}

func TestOutputIsFetchedOnceItsAgentIsBack(t *testing.T) {
	m := mesostest.Start(t, nodes(1))
	r := join(t, m.Addr())
	launch := r.launch(m.Node(0).Host(), "echo last words; false")
	r.awaitWarning("last words")
	m.Node(0).Kill()
	r.outputs.enqueue(sandbox{AttemptID: launch.Attempt, Label: "again", Endpoint: m.Node(0).Addr(), Framework: r.framework.id(), Failed: true})
	r.awaitWarning("cannot fetch the output of again")
	m.Node(0).Restart()
	r.awaitWarning("again failed; its output")
}

func TestOutputIsReadWithoutTheExecutorsLog(t *testing.T) {
	mesostest.Each(t, nodes(1), func(t *testing.T, c mesostest.Cluster) {
		r, node := join(t, c.Addr()), c.Node(0).Host()
		launch := r.launch(node, "echo careful >&2")
		r.expect(launch, scheduler.Finished)
		if text, err := r.ReadOutput(t.Context(), launch.Attempt, node, "stderr"); string(text) != "careful\n" {
			t.Errorf("read %q, %v", text, err)
		}
		_, err := r.ReadOutput(t.Context(), launch.Attempt, "absent", "stderr")
		wantError(t, err, "on absent", "not registered")
		r.leaveCluster(false)
	})
}

func TestExecutorsLinesAreToldFromTheTasks(t *testing.T) {
	for lines, kept := range map[string]bool{
		"I1225 12:40:01.123456 26607 executor.cpp:1038] Command exited with status 3 (pid: 26620)": false,
		"I20261225 12:45:51.027634   780 exec.cpp:164] Version: 1.12.0":                            false,
		"E1225 12:40:01.123456 26607 fetcher.cpp:613] Failed to fetch":                             true,
		"I1225 12:40:01.123456 26607 solver.cpp:228] Iteration 20, loss = 0.3":                     true,
		"I give up": true,
		"I20261231 12:12:34.324370  7917 executor.cpp:969] Sent SIGTERM to the following process trees:\n" +
			"[ \n-+- 7959 sh -c sleep 100 \n \\--- 7973 sleep 100 \n]": false,
	} {
		text, want := "a\n"+lines+"\n]\n", "a\n]\n"
		if kept {
			want = text
		}
		if got := string(tasksOwn([]byte(text))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
