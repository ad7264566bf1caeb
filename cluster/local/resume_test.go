package local_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

func TestResumeAdoptsRunningTasks(t *testing.T) {
	first := start(t, local.Config{})
	ending, endless := first.shell(1, untilReleased+"; exit 7"), first.shell(2, "sleep 600")
	began := first.running(ending).At
	first.close(true)

	r := first.resume(ending, endless)
	if _, offered := r.gather(oneCore); offered.CPU != 2000 {
		t.Errorf("offered %v of 4 cpus while two tasks hold one each", offered.CPU)
	}
	if at := r.running(ending).At; at < began-0.5 || at > began+0.5 {
		t.Errorf("the task began at %v, and after the resume at %v", began, at)
	}
	r.kill(endless)
	r.ends(endless, scheduler.Killed)
	r.release()
	if message := r.ends(ending, scheduler.Failed).Message; message != "exit status 7" {
		t.Errorf("message %q", message)
	}
	r.gather(oneCore.Plus(oneCore))
}

func TestResumeReportsWhatHappenedMeanwhile(t *testing.T) {
	first := start(t, local.Config{})
	ended, unsent := first.shell(1, "true"), launchOf(2, workload.Task{Cmd: ": >ran"})
	want := first.ends(ended, scheduler.Finished).At
	first.close(true)
	dir, _ := os.Getwd()
	t.Chdir(t.TempDir())
	time.Sleep(time.Second)

	r := first.resume(ended, unsent)
	if at := r.ends(ended, scheduler.Finished).At; at < want-0.5 || at > want+0.5 || r.running(ended).At > at {
		t.Errorf("the task ended at %v, and after the resume at %v", want, at)
	}
	r.ends(unsent, scheduler.Lost)
	r.ends(r.shell(3, ": >here"), scheduler.Finished)
	if files, _ := os.ReadDir(dir); len(files) != 1 || files[0].Name() != "here" {
		t.Errorf("the directory in which the run began has %v", files)
	}
}

func TestResumeRefusesNewerFormats(t *testing.T) {
	for _, file := range []string{"local.json", "tasks/1.1/status.json"} {
		run := newRun(t)
		run.Adopt = []scheduler.Launch{launchOf(1, workload.Task{})}
		path := filepath.Join(run.Dir, file)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(`{"format":2}`), 0o644) != nil {
			t.Fatal("cannot write", path)
		}
		if err := local.New(local.Config{}).Start(t.Context(), run); !strings.Contains(fmt.Sprint(err), file+": a newer version") {
			t.Errorf("%s: error %v", file, err)
		}
	}
}

const doomedCommand = "doomed-scheduler"

func doomedLaunches() (launches []scheduler.Launch) {
	for id := 1; id <= 4; id++ {
		launches = append(launches, launchOf(id, workload.Task{Cmd: fmt.Sprint("echo ran >>ran-", id)}))
	}
	return launches
}

// doomedScheduler says when it launches, and waits to be killed. Its arguments
// are the run directory and the program that supervises.
func doomedScheduler() {
	offers := make(chan scheduler.Offers, 100)
	c := local.New(local.Config{Local: configs.Local{CPU: 4, RAM: 4}, Executable: os.Args[2]})
	if err := c.Start(context.Background(), cluster.Run{
		ID: "doomed", Dir: os.Args[1], Now: func() units.Seconds { return 1 },
		Post: func(events ...scheduler.Event) {
			if o, ok := events[0].(scheduler.Offers); ok {
				offers <- o
			}
		},
	}); err != nil {
		panic(err)
	}
	fmt.Println("launching")
	c.Do(&scheduler.Orders{Replies: []scheduler.Reply{{Offers: []scheduler.OfferID{(<-offers)[0].ID}, Launches: doomedLaunches()}}})
	time.Sleep(time.Minute)
}

// killScheduler runs a doomed scheduler, kills it after wait has returned, and resumes.
func killScheduler(t *testing.T, run cluster.Run, supervisor string, wait func()) *rig {
	self, _ := os.Executable()
	cmd := exec.Command(self, run.Dir, supervisor, doomedCommand)
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if bufio.NewScanner(out).Scan() {
		wait()
	}
	if cmd.Process.Kill() != nil || cmd.Wait() == nil {
		t.Fatal("the scheduler was not killed")
	}
	run.Resumed, run.Adopt = true, doomedLaunches()
	return startRun(t, local.Config{}, run)
}

// checkOnce expects each task to have run once if it is reported finished, and
// otherwise never.
func (r *rig) checkOnce() (finished int) {
	for _, l := range r.run.Adopt {
		u := r.update(l, scheduler.State.Final)
		ran, _ := os.ReadFile(fmt.Sprint("ran-", l.Attempt.Task))
		if want, ok := map[scheduler.State]string{scheduler.Finished: "ran\n", scheduler.Lost: ""}[u.State]; !ok || string(ran) != want {
			r.Errorf("a task that wrote %q is %s: %s", ran, u.State, u.Message)
		}
		finished += len(ran) / len("ran\n")
	}
	return finished
}

func TestSchedulerKilledAtAnyMoment(t *testing.T) {
	self, _ := os.Executable()
	for delay := range 20 {
		killScheduler(t, newRun(t), self, func() { time.Sleep(time.Duration(delay*delay) * 50 * time.Microsecond) }).checkOnce()
	}
}

func TestSchedulerKilledBetweenForkAndExec(t *testing.T) {
	run := newRun(t)
	self, _ := os.Executable()
	slow, _ := filepath.Abs("slow-supervisor")
	script := fmt.Sprintf("#!/bin/sh\ncat >spec$$; echo >>forked; %s; exec %q \"$@\" <spec$$\n", untilReleased, self)
	if err := os.WriteFile(slow, []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	r := killScheduler(t, run, slow, func() {
		(&rig{T: t}).await("four forks", func() bool {
			forked, _ := os.ReadFile("forked")
			return len(forked) == 4
		})
	})
	time.Sleep(200 * time.Millisecond)
	if r.release(); r.checkOnce() != 4 {
		t.Error("a task that was about to start was given up")
	}
}
