package trials

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
)

const wideJob = "[{name: mpi, nodes: 2, cmd: sleep 600, cpu: 8, ram: 64, watts: 50}]"

// napsOnce has a task's first try run on, and later ones finish at once.
func napsOnce(info *mesos.TaskInfo) mesostest.Behaviour {
	if strings.HasSuffix(info.TaskID.Value, ".1") {
		return mesostest.Behaviour{RunFor: time.Hour}
	}
	return mesostest.Behaviour{}
}

func TestAPartThatFailsToLaunchRequeuesItsJob(t *testing.T) {
	r := newRack(newDesk(t), 2, mesostest.Options{Behave: func(info *mesos.TaskInfo) mesostest.Behaviour {
		if strings.HasSuffix(info.TaskID.Value, ".2.1") {
			return mesostest.Behaviour{Refused: true, State: mesos.TASK_FAILED, Reason: mesos.REASON_CONTAINER_LAUNCH_FAILED, Message: "no room"}
		}
		return napsOnce(info)
	}})
	r.write("tasks.yaml", wideJob)
	r.start("run run.yaml --out run").exits(0, "no room", "will be tried again")
	r.wantAttempts("run", "mpi-1.1 killed", "mpi-2.1 failed", "mpi-1.2 finished", "mpi-2.2 finished")
	r.wantClean()
	rows := r.table("run/tasks.csv")[2:]
	if rows[0]["job"] != rows[1]["job"] || rows[0]["start_s"] != rows[1]["start_s"] || rows[0]["node"] == rows[1]["node"] {
		t.Errorf("the job's rows are %v", rows)
	}
	for _, task := range r.master.Tasks()[2:] {
		env := map[string]string{}
		for _, variable := range task.Info.Command.Environment.Variables {
			env[variable.Name] = variable.GetValue()
		}
		rank := map[string]string{rows[0]["node"]: "0", rows[1]["node"]: "1"}[task.Node.Host()]
		if env["RHEOSTAT_TASK_RANK"] != rank || env["RHEOSTAT_TASK_HOSTS"] != rows[0]["node"]+","+rows[1]["node"] {
			t.Errorf("rank %s has %v", rank, env)
		}
	}
}

func TestAPartThatDiesEndsItsJob(t *testing.T) {
	for _, away := range []bool{false, true} {
		t.Run(map[bool]string{false: "watched", true: "while the scheduler is away"}[away], func(t *testing.T) {
			r := newRack(newDesk(t), 2, mesostest.Options{UpdateRetry: 200 * time.Millisecond})
			r.write("tasks.yaml", wideJob)
			p := r.start("run run.yaml --out run")
			if p.until("both parts ran", r.running("run", 2)); away {
				p.kill()
			}
			key := r.master.Tasks()[0].Info.TaskID.Value
			if r.master.End(key[:len(key)-len("1.1")]+"2.1", mesos.TASK_FAILED, "segfault"); away {
				p = r.start("run --resume run")
			}
			p.exits(1, "segfault")
			r.wantAttempts("run", "mpi-1.1 killed", "mpi-2.1 failed")
			r.wantClean()
		})
	}
}

func TestACrashBetweenAJobsLaunches(t *testing.T) {
	r := newRack(newDesk(t), 2, mesostest.Options{Behave: napsOnce, UpdateRetry: 200 * time.Millisecond})
	r.write("tasks.yaml", wideJob)
	var accepts atomic.Int32
	r.master.Intercept(func(call *api.Call) mesostest.Fault {
		if call.Type == api.Call_ACCEPT && accepts.Add(1) == 2 {
			return mesostest.Swallow
		}
		return mesostest.Deliver
	})
	p := r.start("run run.yaml --out run")
	p.until("one part was launched", func() bool { return accepts.Load() == 2 && r.master.Live() == 1 })
	p.kill()
	r.start("run --resume run").exits(0)
	tasks := r.master.Tasks()
	if len(tasks) != 3 || tasks[0].State != mesos.TASK_KILLED || tasks[0].Ended.After(tasks[1].Started) || r.summary("run").Finished != 2 {
		t.Errorf("the master saw %+v, and the run:\n%s", tasks, r.read("run/tasks.csv"))
	}
	r.wantClean()
}

func TestAJobOutlivesTheLossOfANode(t *testing.T) {
	r := newRack(newDesk(t), 3, mesostest.Options{Behave: napsOnce})
	r.write("tasks.yaml", wideJob)
	p := r.start("run run.yaml --out run")
	p.until("both parts ran", r.running("run", 2))
	r.master.Tasks()[0].Node.ShutDown()
	p.exits(0)
	if job := r.table("run/jobs.csv")[0]; job["attempts"] != "2" || job["state"] != "finished" {
		t.Errorf("the job is %v", job)
	}
	r.wantClean()
}
