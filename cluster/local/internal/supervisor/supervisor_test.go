package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// asSupervisor is the command on which the test's own program calls [Main].
var asSupervisor = []string{os.Args[0], "supervise"}

func TestMain(m *testing.M) {
	if !slices.Equal(os.Args, asSupervisor) {
		m.Run()
	} else if Main() != nil {
		os.Exit(1)
	}
}

func specOf(dir, script string) Spec {
	return Spec{Dir: dir, WorkDir: dir, Command: []string{"/bin/sh", "-c", script}, Env: []string{"PATH=" + os.Getenv("PATH")}, Grace: 100 * time.Millisecond}
}

// start returns once a script has made the file "ready".
func start(t *testing.T, script string) (h *Handle, dir string) {
	t.Parallel()
	dir = t.TempDir()
	h, err := Start(asSupervisor, specOf(dir, script))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Abort)
	testenv.Await(t, "the script", func() bool {
		_, err := os.Stat(filepath.Join(dir, "ready"))
		return err == nil
	})
	return h, dir
}

func ignore(Status) {}

func TestStatusSaysHowATaskEnded(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		end    func(*Handle)
		exit   int
		signal string
	}{
		"by itself":        {"touch ready; exit 3", nil, 3, ""},
		"stopped":          {"touch ready; sleep 60", (*Handle).Stop, -1, "SIGTERM"},
		"beyond its grace": {"trap '' TERM; touch ready; sleep 60", (*Handle).Stop, -1, "SIGKILL"},
		"aborted":          {"touch ready; sleep 60", (*Handle).Abort, -1, "SIGKILL"},
	} {
		t.Run(name, func(t *testing.T) {
			h, dir := start(t, c.script)
			if c.end != nil {
				c.end(h)
			}
			reported := h.Wait(t.Context(), ignore)
			stored, err := readStatus(dir)
			for _, s := range []Status{reported, stored} {
				if err != nil || s.Exit != c.exit || s.Signal != c.signal || s.Stopped != (c.end != nil) || !s.Ended.After(s.Started) {
					t.Errorf("the status is %+v, %v", s, err)
				}
			}
		})
	}
}

func TestAnAdoptedTaskGetsAStopThatCameBeforeItWasFound(t *testing.T) {
	first, dir := start(t, "touch ready; sleep 60")
	adopted, err := Adopt(dir, "")
	if err != nil {
		t.Fatal(err)
	}
	adopted.Stop()
	if s := adopted.Wait(t.Context(), ignore); !s.Stopped || !s.Ended.Equal(first.Wait(t.Context(), ignore).Ended) {
		t.Errorf("the status is %+v", s)
	}
}

func TestAnAttemptAdoptedBeforeItsStartNeverStarts(t *testing.T) {
	dir := t.TempDir()
	h, err := Adopt(dir, "")
	if err != nil {
		t.Fatal(err)
	}
	if s := h.Wait(t.Context(), ignore); s != (Status{}) {
		t.Errorf("the status is %+v", s)
	}
	if _, err := Start(asSupervisor, specOf(dir, "true")); !errors.Is(err, ErrRepeated) {
		t.Errorf("starting it gives %v", err)
	}
}
