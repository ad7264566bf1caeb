package local_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

// engines makes the PATH hold only these scripts, so that no real engine is asked.
func engines(t *testing.T, scripts map[string]string) (dir string) {
	dir = t.TempDir()
	t.Setenv("PATH", dir)
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const (
	noDaemon = `echo "Cannot connect to the Docker daemon" >&2; exit 1`
	// working logs its arguments, and runs until killed if the image is "endless".
	working = `printf '[%s]' "$@" >>"$0.log"; echo >>"$0.log"; case "$*" in run*endless*) echo $$; exec /bin/sleep 600;; esac`
)

func TestCheckNamesTheTaskAndTheRemedy(t *testing.T) {
	tasks := []workload.Task{{Name: "plain"}, {Name: "dgemm", Image: "example/dgemm"}}
	engines(t, map[string]string{"docker": noDaemon})
	if err := local.Check(tasks[:1]); err != nil {
		t.Errorf("with no image: %v", err)
	}
	got := fmt.Sprint(local.Check(tasks))
	for _, want := range []string{`"dgemm"`, "Cannot connect to the Docker daemon", "podman is not installed", "remove the image"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q does not say %s", got, want)
		}
	}
	r := start(t, local.Config{})
	if message := r.ends(r.launch(1, tasks[1]), scheduler.Failed).Message; !strings.Contains(message, "no container engine") {
		t.Errorf("message %q", message)
	}
}

func TestImageRunsThroughTheEngineThatWorks(t *testing.T) {
	dir := engines(t, map[string]string{"docker": noDaemon, "podman": working})
	r := start(t, local.Config{})
	l := r.launch(1, workload.Task{Image: "--privileged", Cmd: "echo $A; id", Env: map[string]string{"A": "b c"}})
	r.ends(l, scheduler.Finished)
	endless := r.launch(2, workload.Task{Image: "endless"})
	r.pids(endless, 1)
	r.kill(endless)
	r.ends(endless, scheduler.Killed)

	log, _ := os.ReadFile(filepath.Join(dir, "podman.log"))
	for _, want := range []string{
		"[run][--rm][--init][--name=rheostat-" + r.run.Key(l.Attempt) + "][--env=A=b c][--env=RHEOSTAT_ATTEMPT=" + r.run.Key(l.Attempt) + "]",
		"[--entrypoint=/bin/sh][--][--privileged][-c][echo $A; id]\n",
		"[--][endless]\n[rm][--force][rheostat-" + r.run.Key(endless.Attempt) + "]\n",
	} {
		if !strings.Contains(string(log), want) {
			t.Errorf("the engine was not given %s:\n%s", want, log)
		}
	}
}
