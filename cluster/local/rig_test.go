package local_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// TestMain lets the test binary stand for the program: as a supervisor, and as
// a scheduler for a test to kill.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case local.SupervisorCommand:
		if local.Supervise() != nil {
			os.Exit(1)
		}
	case doomedCommand:
		doomedScheduler()
	default:
		m.Run()
	}
}

// rig stands for the core.
type rig struct {
	*testing.T
	*local.Cluster
	run cluster.Run

	mu     sync.Mutex
	events []scheduler.Event
	offers []scheduler.Offer
}

var oneCore = scheduler.Resources{CPU: 1000, RAM: 1000}

// newRun returns a run that starts now, in a new working directory.
func newRun(t *testing.T) cluster.Run {
	t.Chdir(t.TempDir())
	began := time.Now()
	return cluster.Run{
		ID: fmt.Sprint("test-", os.Getpid(), "-", began.UnixNano()), Dir: t.TempDir(),
		Now: func() units.Seconds { return units.SecondsOf(time.Since(began)) },
	}
}

func start(t *testing.T, config local.Config) *rig { return startRun(t, config, newRun(t)) }

func startRun(t *testing.T, config local.Config, run cluster.Run) *rig {
	if config.CPU == 0 {
		config.Local = configs.Local{CPU: 4, RAM: 4}
	}
	r := &rig{T: t, Cluster: local.New(config), run: run}
	r.run.Post = r.post
	r.must(r.Start(t.Context(), r.run))
	t.Cleanup(func() {
		r.Abort()
		r.close(false)
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) close(detach bool) { r.must(r.Close(context.Background(), detach)) }

// resume starts a second cluster on the same run directory.
func (r *rig) resume(adopt ...scheduler.Launch) *rig {
	run := r.run
	run.Resumed, run.Adopt = true, adopt
	return startRun(r.T, local.Config{}, run)
}

func (r *rig) post(events ...scheduler.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, events...)
	for _, e := range events {
		if offers, ok := e.(scheduler.Offers); ok {
			r.offers = append(r.offers, offers...)
		}
	}
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		r.mu.Lock()
		done, events := holds(), r.events
		r.mu.Unlock()
		if done {
			return
		}
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s; events: %+v", what, events)
		}
	}
}

// gather takes the offers once they hold an amount.
func (r *rig) gather(want scheduler.Resources) (ids []scheduler.OfferID, sum scheduler.Resources) {
	r.Helper()
	r.await("offers", func() bool {
		for _, o := range r.offers {
			ids, sum = append(ids, o.ID), sum.Plus(o.Resources)
		}
		r.offers = nil
		return sum.Holds(want)
	})
	return ids, sum
}

func launchOf(id int, task workload.Task) scheduler.Launch {
	task.Name = "t"
	return scheduler.Launch{Attempt: scheduler.AttemptID{Task: scheduler.TaskID(id), Try: 1}, Task: &task, Take: oneCore}
}

func (r *rig) launch(id int, task workload.Task) scheduler.Launch {
	r.Helper()
	l := launchOf(id, task)
	offers, _ := r.gather(l.Take)
	r.Do(&scheduler.Orders{Replies: []scheduler.Reply{{Offers: offers, Launches: []scheduler.Launch{l}}}})
	return l
}

func (r *rig) shell(id int, cmd string) scheduler.Launch {
	r.Helper()
	return r.launch(id, workload.Task{Cmd: cmd})
}

func (r *rig) kill(l scheduler.Launch) {
	r.Do(&scheduler.Orders{Kills: []scheduler.Kill{{Attempt: l.Attempt}}})
}

func (r *rig) update(l scheduler.Launch, match func(scheduler.State) bool) (u scheduler.Update) {
	r.Helper()
	r.await(fmt.Sprint("an update of ", l.Attempt), func() bool {
		return slices.ContainsFunc(r.events, func(e scheduler.Event) bool {
			u, _ = e.(scheduler.Update)
			return u.Attempt == l.Attempt && match(u.State)
		})
	})
	return u
}

func (r *rig) running(l scheduler.Launch) scheduler.Update {
	r.Helper()
	return r.update(l, func(s scheduler.State) bool { return s == scheduler.Running })
}

func (r *rig) ends(l scheduler.Launch, want scheduler.State) scheduler.Update {
	r.Helper()
	u := r.update(l, scheduler.State.Final)
	if u.State != want {
		r.Fatalf("%q ended as %s (%s), want %s", l.Task.Cmd, u.State, u.Message, want)
	}
	return u
}

func (r *rig) output(l scheduler.Launch, name string) string {
	text, _ := os.ReadFile(filepath.Join(r.run.OutputDir(l.Attempt), name))
	return string(text)
}

// pids waits for a task to print some, a line each.
func (r *rig) pids(l scheduler.Launch, count int) (pids []int) {
	r.Helper()
	r.await("the task to print its pids", func() bool { return strings.Count(r.output(l, "stdout"), "\n") >= count })
	for _, field := range strings.Fields(r.output(l, "stdout")) {
		pid, err := strconv.Atoi(field)
		r.must(err)
		pids = append(pids, pid)
	}
	return pids
}

// runs takes a zombie for dead, since not every process 1 reaps.
func runs(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprint("/proc/", pid, "/stat"))
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

// untilReleased is a command that runs until release is called.
const untilReleased = "while [ ! -e released ]; do sleep 0.02; done"

func (r *rig) release() { r.must(os.WriteFile("released", nil, 0o644)) }
