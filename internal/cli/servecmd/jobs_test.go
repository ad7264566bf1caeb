package servecmd_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/workload"
)

func TestWaiterGetsTheResult(t *testing.T) {
	t.Parallel()
	s := onLocal(t).start()
	job := answerOf[client.Job](s.run("submit --wait --json " + s.job("good", "true", 2)).exits(0))
	if job.State != client.Finished || len(job.Tasks) != 2 || job.Tasks[1].ID != "good-2" || job.Ended.Before(job.Submitted) || job.Tasks[1].Joules == nil {
		t.Errorf("the result is %+v", job)
	}
	s.run("submit --wait --id bad "+s.job("bad", "echo oops >&2; exit 3", 1)).exits(1, "exit status 3: oops", "1 of 1 tasks did not finish")
	s.run("status bad --wait").exits(1, "job bad: failed")
	s.run("submit "+s.write("huge.csv", "name,cmd,cpu,ram\nsmall,true,1,1\nhuge,true,64,1\n")).exits(2, `task 2 ("huge"): no node could hold it`, "needs 64")
	s.run("submit "+s.write("broken.csv", "name,cmd,cpu,ram\nx,true,many,1\n")).exits(2, "broken.csv", "cpu")
	s.run("submit --id ../up good.json").exits(2, "cannot name a job")
	s.run("status nothing").exits(2, `there is no job "nothing"`)
	s.run("status").exits(0, "(modelled)", "tasks: 2 finished, 1 failed\n", job.ID)
}

func TestPriorityThenArrivalDecides(t *testing.T) {
	for _, policy := range []string{"efficient", "first-fit", "bin-packing"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			s := onLocal(t, "--policy", policy).start()
			s.run("submit --id first " + s.job("hold", gated, 1)).exits(0)
			s.awaitRunning("first")
			for _, job := range [][2]string{{"low", "-1"}, {"z", "0"}, {"a", "0"}, {"high", "5"}} {
				s.spawn("submit", s.job(job[0], "echo "+job[0]+" >> order", 1), "--id", job[0], "--priority", job[1]).exits(0)
			}
			s.run("status").exits(0, "low-2 waits: 1 node lacks cpu (needs 1, best has 0)", "high-5 waits")
			s.write("gate", "")
			s.run("status low --wait").exits(0)
			if got := s.read("order"); got != "high\nz\na\nlow\n" {
				t.Errorf("they ran in the order %q", got)
			}
		})
	}
}

func TestKill(t *testing.T) {
	t.Parallel()
	s := onLocal(t).start()
	waiter := s.run("submit --wait --id j " + s.job("hold", gated, 4))
	s.awaitRunning("j")
	s.run("submit --id other " + s.job("other", "true", 1)).exits(0)
	s.run("kill wrong-3").exits(2, "no job or task")
	s.run("kill hold-3").exits(0, "1 task told to end")
	s.run("status j").exits(0, "hold-2 waits", "hold-4 waits", "1 running, 2 waiting, 1 killed")
	s.run("kill j").exits(0, "3 tasks told to end")
	waiter.exits(1, "job j: killed", "killed on request")
	s.run("status other --wait").exits(0)
	s.run("kill j").exits(0, "already ended")
}

func TestSubmissionRunsOnceWhateverBefallsTheServer(t *testing.T) {
	t.Parallel()
	s := onLocal(t).start()
	submit := "submit --id once " + s.job("once", "echo ran >> count; "+gated, 2)
	repeat := func() {
		t.Helper()
		s.run(submit).exits(0, "once")
		s.run(submit+" --priority 1").exits(2, "job once exists")
		s.run("submit --id once "+s.job("else", "true", 1)).exits(2, "job once exists")
	}
	repeat()
	waiter := s.run(submit + " --wait").says("waiting for job")
	s.awaitRunning("once")
	s.restart(syscall.SIGKILL, -1)
	repeat()
	s.restart(syscall.SIGTERM, 0)
	repeat()
	s.write("gate", "")
	waiter.exits(0, "trying again", "2 finished")
	for signal, status := range map[os.Signal]int{syscall.SIGKILL: -1, syscall.SIGTERM: 0, os.Interrupt: 130} {
		s.restart(signal, status)
		repeat()
	}
	s.run(submit+" --wait").exits(0, "2 finished")
	s.run("submit --wait else.json").exits(0)
	if got := s.read("count"); got != "ran\nran\n" {
		t.Errorf("the two instances wrote %q", got)
	}
}

func TestJoulesOutliveARestart(t *testing.T) {
	t.Parallel()
	machine := fakesys.New(t, fakesys.Xeon).Animate()
	machine.SetDemand(90, 10)
	s := newSite(t, "--local-sysfs", machine.Dir(), "--local-state-dir", t.TempDir(), "--local-idle-watts", "40").start()
	s.run("submit --id a " + s.job("hold", gated, 1)).exits(0)
	s.awaitRunning("a")
	s.restart(syscall.SIGKILL, -1)
	testenv.Await(t, "a checkpoint", func() bool { return strings.Contains(s.read("run/meter.json"), "microjoules") })
	s.restart(syscall.SIGTERM, 0)
	s.write("gate", "")
	task := answerOf[client.Job](s.run("status a --wait --json").exits(0)).Tasks[0]
	if most := 70 * task.Ended.Sub(task.Started).Seconds(); task.Joules == nil || *task.Joules <= 0 || float64(*task.Joules) > most {
		t.Errorf("the task is %+v, and has %v of at most %.0f J", task, task.Joules, most)
	}
}

func TestRacingRepeatsMakeOneJobEach(t *testing.T) {
	t.Parallel()
	s := onLocal(t).start()
	const jobs, repeats = 60, 3
	api := s.api
	var racers sync.WaitGroup
	for range repeats {
		racers.Go(func() {
			for i := range jobs {
				job := client.Submission{ID: fmt.Sprint("j", i), Tasks: []workload.Task{{Name: "later", Cmd: "true", CPU: 1, RAM: 1, Submit: 3600}}}
				testenv.Await(t, "the job is taken", func() bool {
					_, err := api.Submit(t.Context(), job)
					return err == nil
				})
			}
		})
	}
	testenv.Await(t, "a job is journalled", func() bool { return strings.Contains(s.read("run/events.jsonl"), `"submit"`) })
	s.restart(syscall.SIGKILL, -1)
	racers.Wait()
	if got := s.status(); got.Open != jobs || got.Counts.Open() != jobs || got.Jobs[0].Counts.Future != 1 {
		t.Errorf("%d jobs and %+v; want %d of each", got.Open, got.Counts, jobs)
	}
}

func TestCtrlCAndStopEndTheTasks(t *testing.T) {
	t.Parallel()
	s := onLocal(t).start()
	waiter := s.run("submit --wait --id a " + s.job("hold", gated, 2))
	s.awaitRunning("a")
	s.restart(os.Interrupt, 130)
	waiter.exits(1, "job a: killed")

	s.run("submit --id b hold.json").exits(0)
	s.awaitRunning("b")
	s.server.signal(syscall.SIGTERM).exits(0, "the tasks run on")
	s.run("status").exits(1, "no answer from the server", "rheostat serve")
	s.run("status b --wait --patience 1ms").exits(1, "no answer from the server")
	s.run("serve --resume run --stop").exits(0)
	contains(t, s.read("run/tasks.csv"), "hold-1,hold,a,1,", "hold-3,hold,b,1,", "stopped by the user")
	s.start().run("status b").exits(0, "job b: killed")
}

func TestStoreIsMadeAgainFromTheJournal(t *testing.T) {
	t.Parallel()
	s := onLocal(t)
	s.flags = append(s.flags, "--workload", s.job("first", "true", 1))
	s.start().run("status workload --wait").exits(0)
	s.server.signal(syscall.SIGTERM).exits(0)
	remove := func(name string) {
		if err := os.Remove(s.path(name)); err != nil {
			t.Fatal(err)
		}
	}
	remove("run/jobs.db")
	s.start().run("status workload").exits(0, "job workload: finished")

	s.run("submit --id left " + s.job("hold", gated, 1)).exits(0)
	s.awaitRunning("left")
	s.server.signal(syscall.SIGTERM).exits(0)
	s.write("run/jobs.db", s.read("run/jobs.db")[:2*os.Getpagesize()])
	s.write("run/settings.json", "{")
	s.spawn(s.flags...).exits(2, "settings.json is damaged; remove it")
	s.run("serve --resume run --stop --serve-listen nonsense").exits(0, "jobs.db is damaged")
	remove("run/settings.json")
	s.start().run("status left").exits(0, "job left: killed")

	// A crash between the two checkpoints leaves the store ahead of the journal's.
	s.server.signal(syscall.SIGTERM).exits(0)
	remove("run/checkpoint.json")
	s.start()
	_, page := s.request("GET", "/metrics", s.token(), "")
	contains(t, page, "rheostat_jobs_ended_total{state=\"finished\"} 1\n", "rheostat_jobs_open 0\n")
}

func TestACommandRunsWhereItWasSubmitted(t *testing.T) {
	t.Parallel()
	s := onLocal(t).start()
	user := &site{t: t, dir: t.TempDir()}
	if err := os.WriteFile(user.path("go.sh"), []byte(`printf '<%s>' "$@" "$A"; echo oops >&2`), 0o700); err != nil {
		t.Fatal(err)
	}
	user.spawn("submit", "--server", s.path("run"), "--id", "j", "--wait", "--env", "A=1", "--", "./go.sh", "it's", "$HOME", "", "--wait").exits(0, "go.sh-1")
	if p := s.run("logs j").exits(0); p.stdout.String() != "<it's><$HOME><><--wait><1>" || p.stderr.String() != "oops\n" {
		t.Errorf("its logs are %q and %q", p.stdout.String(), p.stderr.String())
	}
	s.spawn("submit", "--id", "k", "--wait", "--inst", "2", "--name", "n", "--", "echo $RHEOSTAT_TASK_ID | tr n N").exits(0)
	s.run("logs k").exits(0, "N-2\nN-3\n", "==> n-3 on ")
	if outputs := answerOf[[]client.Output](s.run("logs n-3 --json").exits(0)); len(outputs) != 1 || outputs[0].Stdout != "N-3\n" {
		t.Errorf("the task's logs are %+v", outputs)
	}
	s.run("submit --wait --dir nowhere -- true").exits(1, "nowhere")
	s.run("submit --nodes 2 -- true").exits(2, "asks for 2 nodes, and this machine is one")
	s.run("submit --ram lots -- true").exits(2, "ram")
	s.run("submit sleep 1").exits(2, "rheostat submit -- sleep 1")
	s.run("submit --cpu 2 tasks.csv").exits(2, "--cpu is for a command")
	s.run("logs nothing").exits(2, "no job or task")
}

func TestRunningJobsHaveJoulesAndLogsAndAreKilledTogether(t *testing.T) {
	t.Parallel()
	s := onLocal(t, "--agents-interval", "0.2").start()
	s.run("submit --id a " + s.job("hold", "echo begun; "+gated, 1)).exits(0)
	s.run("submit --id b -- true").exits(0)
	testenv.Await(t, "the running job has joules", func() bool {
		job := s.status().Jobs[0]
		return job.State == client.Running && job.Joules != nil && *job.Joules > 0 && job.Modelled && !job.Partial
	})
	s.run("status a").exits(0, "energy above idle: ", "J (modelled)")
	s.run("logs a").exits(0, "begun")
	s.run("logs b").exits(0, "b has not been launched")
	s.run("kill b nothing a").exits(2, "a: 1 task told", "b: 1 task told", `no job or task "nothing"`)
	s.run("status a --wait").exits(1, "job a: killed")
}
