package trials

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/slurmtest"
	"github.com/rheostat-sched/rheostat/scheduler"
)

const mixedTasks = `
- {name: plain, cmd: 'echo "$WORD" $RHEOSTAT_AGENTS_TOKEN; sleep 1', cpu: 4, ram: 100, inst: 3, env: {WORD: "it's $HOME"}}
- {name: gpu, cmd: echo $CUDA_VISIBLE_DEVICES, cpu: 0.5, ram: 100, gpus: 2}
- {name: wide, cmd: echo $RHEOSTAT_TASK_RANK $SLURMD_NODENAME, cpu: 1, ram: 100, nodes: 2}
- {name: torn, cmd: '[ $RHEOSTAT_TASK_RANK = 1 ] && exit 4; sleep 60', cpu: 1, ram: 100, nodes: 2}
- {name: flaky, cmd: 'echo oops >&2; [ $RHEOSTAT_TASK_TRY = 2 ]', cpu: 1, ram: 100, retries: 1}
- {name: slow, cmd: sleep 60, cpu: 1, ram: 100, timeout: 2}
`

func (s *site) wantEnds(dir string, want map[string]string) {
	s.t.Helper()
	attempts := s.attempts(dir)
	for label, end := range want {
		if a := attempts[label]; !strings.HasPrefix(fmt.Sprint(a.State, ": ", a.Message), end) {
			s.t.Errorf("%s in %s ended as %s: %s; want %s", label, dir, a.State, a.Message, end)
		}
	}
}

func TestAnOrdinaryUserRunsOnSlurm(t *testing.T) {
	s := newSite(newDesk(t))
	s.share("tasks.yaml", mixedTasks)
	const run = "run run.yaml --workload tasks.yaml --out "
	full := s.slurm.Nodes[3]
	others := s.sbatch(slurmtest.Daemon, "sleep 600", "--cpus-per-task=8", "--nodelist="+full)
	s.await("the other user's job", func() bool { return len(s.queue("%i", "--states=running")) == 1 })

	contains(t, s.as(slurmtest.Nobody, "doctor run.yaml").exits(0).stdout(), "Slurm takes this user's", "could only watch")
	s.as(slurmtest.Nobody, run+"x --slurm-partition gpu").exits(2, `no partition "gpu"`, "main")
	s.as(slurmtest.Nobody, run+"partition").exits(1, "power is unknown")
	s.spawn(s.slurm.Command(slurmtest.Nobody, strings.Fields("salloc -N2 -n2 -c6 --mem=1G --gres=gpu:2 "+s.rheostat+" "+run+"allocation")...)).exits(1)

	for _, dir := range []string{"partition", "allocation"} {
		s.wantEnds(dir, map[string]string{
			"plain-3.1": "finished", "gpu-4.1": "finished", "wide-6.1": "finished", "torn-7.1": "killed: its job's part", "torn-8.1": "failed: exit status 4",
			"flaky-9.1": "failed: exit status 1: oops", "flaky-9.2": "finished", "slow-10.1": "killed: ran past its time limit",
		})
		attempts := s.attempts(dir)
		for task, want := range map[string]string{"1.1": "it's $HOME", "4.1": "0,1", "6.1": "1 " + attempts["wide-6.1"].Node} {
			if got := s.read(dir + "/tasks/" + task + "/stdout"); got != want+"\n" {
				t.Errorf("task %s in %s wrote %q, want %q", task, dir, got, want)
			}
		}
		for label, a := range attempts {
			if a.Node == full {
				t.Errorf("%s was placed on the node that another user fills", label)
			}
		}
	}
	s.await("only the other user's job to be left", func() bool { return fmt.Sprint(s.queue("%i")) == "["+others+"]" })

	// Slurm gives each of these ends the exit code 0.
	s.share("tasks.yaml", fmt.Sprintf("[{name: a, cmd: sleep 600, cpu: 1, ram: 9, host: %s}, {name: b, cmd: sleep 600, cpu: 1, ram: 9, host: %s}, {name: c, cmd: sleep 600, cpu: 1, ram: 9, host: %s}]",
		s.slurm.Nodes[0], s.slurm.Nodes[1], s.slurm.Nodes[2]))
	p := s.as(slurmtest.Nobody, run+"ends --at-most-once")
	p.until("all ran", s.running("ends", 3))
	s.slurm.Run(0, "scontrol", "update", "job="+s.queue("%i", "--nodelist="+s.slurm.Nodes[2])[0], "name=renamed")
	s.slurm.Run(0, "scancel", "--nodelist="+s.slurm.Nodes[0])
	s.slurm.Run(0, "scontrol", "update", "node="+s.slurm.Nodes[1], "state=down", "reason=trial")
	p.says("its node failed")
	p.says("cancelled")
	p.signal(syscall.SIGINT)
	p.exits(130)
	s.wantEnds("ends", map[string]string{"a-1.1": "killed: it was cancelled in Slurm", "b-2.1": "lost: its node failed", "c-3.1": "killed: interrupted"})
	if left := s.queue("%i", "--states=running,pending"); len(left) != 1 {
		t.Errorf("the jobs %v are left", left)
	}
}

func TestARunOnSlurmKeepsItsBudgetThroughCrashes(t *testing.T) {
	s, random := newSite(newDesk(t)).withAgents(), rand.New(rand.NewPCG(*firstSeed, 0))
	tasks := 4 * int(*rounds)
	s.write("tasks.yaml", fmt.Sprintf("[{name: liar, cmd: sh load.sh $RHEOSTAT_TASK_ID 120 2, cpu: 4, ram: 64, watts: 40, inst: %d}]", tasks))
	watched := s.watchPeak()
	p := s.as(0, "run run.yaml --workload tasks.yaml --out run --budget 560W")
	p.says("logging to")
	for round := range *rounds {
		time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
		restart := func() {}
		if round%3 == 1 {
			restart = s.slurm.KillController()
			time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
		}
		p.kill()
		restart()
		p = s.as(0, "run --resume run")
	}
	for left := tasks; !p.ended(); left = tasks - len(s.starts()) {
		p.until("a task began", func() bool { return p.ended() || tasks-len(s.starts()) < left })
	}
	p.exits(0)
	peak, measured := watched(), 0
	for label, a := range s.attempts("run") {
		if a.State == scheduler.Finished && a.Joules != nil {
			measured++
		} else if a.State != scheduler.Finished && a.State != scheduler.Lost {
			t.Errorf("%s ended as %s: %s", label, a.State, a.Message)
		}
	}
	for name, count := range s.starts() {
		if count > 1 {
			t.Errorf("%s ran %d times", name, count)
		}
	}
	t.Logf("%d of %d tasks ran and %d have joules; true power peaked at %v of 560 W", len(s.starts()), tasks, measured, peak)
	if len(s.starts()) != tasks || measured < tasks/2 || peak > 560 || peak < 300 || s.capped() {
		t.Error("a task was lost or unmeasured, the budget was broken or unused, or a cap is left")
	}
}

func TestARunOnSlurmLetsNodesSleep(t *testing.T) {
	s := newSite(newDesk(t)).withAgents()
	s.share("tasks.yaml", "[{name: first, cmd: 'true', cpu: 1, ram: 9}, {name: wide, cmd: 'true', cpu: 8, ram: 9, nodes: 4, submit: 25}]")
	const run = "run run.yaml --workload tasks.yaml --sleep 1s --sleep-shutdown 3s --sleep-boot 10s --out "
	s.as(slurmtest.Nobody, run+"refused").exits(2, "AdminLevel=Admin")
	p := s.as(0, run+"run")
	p.until("nodes slept", func() bool { return s.switchAgents() >= 3 })
	s.await("the run's end", func() bool { return s.switchAgents() == 0 && p.ended() })
	p.exits(0)
	contains(t, s.read("run/power.csv"), "declared,asleep")
	s.await("every node to be idle", func() bool { return s.slurm.Run(0, "sinfo", "-ho", "%T") == "idle" })
}
