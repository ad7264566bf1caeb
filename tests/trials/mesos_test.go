package trials

import (
	"fmt"
	"maps"
	"math"
	"syscall"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func runFor(length time.Duration) mesostest.Options {
	return mesostest.Options{Behave: func(*mesos.TaskInfo) mesostest.Behaviour { return mesostest.Behaviour{RunFor: length} }}
}

func TestElektronsWorkloadOnFourClasses(t *testing.T) {
	workload := testenv.Shared(t, "data/elektron/workload_sample.json")
	r := newRack(newDesk(t), 4, runFor(time.Second))
	placements := map[string]map[string]string{}
	for _, policy := range []string{"first-fit", "bin-packing"} {
		r.configure("policy: " + policy)
		r.start("run run.yaml --workload " + workload + " --out " + policy).exits(0)
		r.wantWhole(policy)
		r.wantNoGap(policy, 4)
		r.wantClean()
		r.wantPowerToFollowTasks(policy)
		placements[policy] = map[string]string{}
		for _, task := range r.table(policy + "/tasks.csv") {
			placements[policy][task["task_id"]] = task["node"]
		}
		if s := r.summary(policy); s.Finished != 20 || s.Modelled || fmt.Sprint(s.Sources) != "[rapl]" || *s.Coverage < 0.999 {
			t.Errorf("%s: the summary is %s", policy, r.read(policy+"/summary.json"))
		}
	}
	if maps.Equal(placements["first-fit"], placements["bin-packing"]) {
		t.Errorf("both policies placed the tasks so: %v", placements["first-fit"])
	}
	for i := range r.nodes {
		if peak := r.master.TestNode(i).PeakWatts(); peak == 0 || peak > 170 {
			t.Errorf("the tasks on node %d held up to %v of its 170 W", i, peak)
		}
	}
	for _, task := range r.master.Tasks() {
		if docker := task.Info.GetContainer().GetDocker(); docker.GetImage() == "" || docker.GetNetwork() != mesos.ContainerInfo_DockerInfo_BRIDGE {
			t.Errorf("%s has the container %v", task.Info.Name, task.Info.Container)
		}
	}
}

// wantPowerToFollowTasks checks that the two files share a clock. Each task draws
// the watts that it took, so the energy above idle has the centre in time that the
// tasks' has. Its size must be what the nodes truly drew since the last check.
func (r *rack) wantPowerToFollowTasks(dir string) {
	r.t.Helper()
	type mass struct{ joules, moment float64 }
	weigh := func(file string, less float64) (m mass) {
		for _, row := range r.table(dir + file) {
			start, end := row.number("start_s"), row.number("end_s")
			joules := (row.number("watts") - less) * (end - start)
			m.joules, m.moment = m.joules+joules, m.moment+joules*(start+end)/2
		}
		return m
	}
	tasks, power := weigh("/tasks.csv", 0), weigh("/power.csv", idle)
	lag := power.moment/power.joules - tasks.moment/tasks.joules
	drawn := float64(r.drawn.Swap(0)) / 1000
	r.t.Logf("%s: power.csv has %.0f J of the %.0f J drawn, centred %.3f s after tasks.csv", dir, power.joules, drawn, lag)
	if !(math.Abs(power.joules/drawn-1) < 0.15 && math.Abs(lag) < 0.5) {
		r.t.Error("power and tasks do not line up")
	}
}

func TestElektronsCommandLine(t *testing.T) {
	workload := testenv.Shared(t, "data/elektron/workload_sample.json")
	r := newRack(newDesk(t), 2, runFor(50*time.Millisecond))
	r.start("-m "+r.master.Addr()+" -w "+workload+" -waar -cmw -sp max-min --out run").exits(0, "policy: max-min")
	want := map[string]float64{"minife" + r.nodes[0].host: 93.062, "dgemm" + r.nodes[0].host: 114.789, "minife" + r.nodes[1].host: 65.552, "dgemm" + r.nodes[1].host: 89.133}
	for _, task := range r.table("run/tasks.csv") {
		if watts := want[task["name"]+task["node"]]; task.number("watts") != watts || task["state"] != "finished" {
			t.Errorf("%v should have finished with its class's %v W", task, watts)
		}
	}
}

func TestAnUnmeasuredNodeIsNamedBeforeAnyLaunch(t *testing.T) {
	r := newBareRack(newDesk(t), 2, mesostest.Options{})
	r.nodes[0].startAgent("")
	r.nodes[0].awaitAgent()
	r.write("tasks.yaml", "[{name: nap, cmd: sleep 0.5, cpu: 8, ram: 64, watts: 50, inst: 2}]")
	r.start("run run.yaml --out run").exits(1, r.nodes[1].host, "start 'rheostat agent", "--agents-allow-unmeasured")
	if r.master.Launches() > 0 || r.read("run/run.json") != "" {
		t.Error("the run began")
	}
	r.start("run run.yaml --out run --agents-allow-unmeasured").exits(0, r.nodes[1].host)
	if coverage := *r.summary("run").Coverage; math.Abs(coverage-0.5) > 0.01 {
		t.Errorf("coverage is %v with one node of two", coverage)
	}
}

func TestAnUnreachableMasterIsNamed(t *testing.T) {
	r := newBareRack(newDesk(t), 0, mesostest.Options{})
	r.write("tasks.yaml", "[{name: nap, cmd: sleep 1, cpu: 1, ram: 64}]")
	r.master.KillMaster()
	r.start("run run.yaml --out run").exits(1, "cannot use the Mesos master at "+r.master.Addr())
	if r.read("run/run.json") != "" {
		t.Error("a run directory was made")
	}
}

func TestAnInterruptWhileJoining(t *testing.T) {
	r := newRack(newDesk(t), 1, mesostest.Options{})
	r.write("tasks.yaml", "[{name: nap, cmd: 'true', cpu: 1, ram: 64, watts: 9}]")
	r.master.Intercept(func(call *api.Call) mesostest.Fault {
		if call.Type == api.Call_SUBSCRIBE {
			return mesostest.Unavailable
		}
		return mesostest.Deliver
	})
	p := r.start("run run.yaml --out run")
	p.says("logging to")
	p.signal(syscall.SIGINT)
	p.exits(130, "--resume")
	r.master.Intercept(nil)
	r.start("run --resume run").exits(0)
	r.wantAttempts("run", "nap-1.1 finished")
}

func TestATaskThatNoNodeHoldsWaitsForOneToJoin(t *testing.T) {
	r := newRack(newDesk(t), 1, mesostest.Options{})
	r.write("tasks.yaml", "[{name: small, cmd: 'true', cpu: 1, ram: 64, watts: 9}, {name: large, cmd: 'true', cpu: 1, ram: 64, watts: 200}]")
	r.start("run run.yaml --out alone --unscheduled-after 1s").exits(1, "large", "200 W", "1 of 2 tasks did not finish")
	r.wantAttempts("alone", "small-1.1 finished", "large-2.1 unscheduled")

	p, n := r.start("run run.yaml --out joined"), newNode(r.desk)
	p.says("200 W")
	n.startAgent("")
	n.awaitAgent()
	r.master.AddAgent(n.describe("B", 250))
	p.exits(0)
	r.wantAttempts("joined", "small-1.1 finished", "large-2.1 finished")
}

func TestFailuresOnMesos(t *testing.T) {
	r := newRack(newDesk(t), 1, mesostest.Options{})
	r.write("tasks.yaml", `
- {name: broken, cmd: 'echo out of cheese >&2; exit 3', cpu: 1, ram: 64, watts: 9, retries: 1}
- {name: slow, cmd: sleep 600, cpu: 1, ram: 64, watts: 9, timeout: 0.3}`)
	r.start("run run.yaml --out run").exits(1, "out of cheese", "time limit")
	r.wantAttempts("run", "broken-1.1 failed", "broken-1.2 failed", "slow-2.1 killed")
	r.wantClean()
}

func TestStoppingOnMesosLeavesNothing(t *testing.T) {
	for name, stop := range map[string]func(*rack, *process){
		"interrupt": func(_ *rack, p *process) {
			p.signal(syscall.SIGINT)
			p.exits(130)
		},
		"detach": func(r *rack, p *process) {
			p.signal(syscall.SIGQUIT)
			p.exits(130, "--resume")
			if r.master.Live() != 2 || len(r.master.Reserved()) == 0 || !r.nodes[0].capped() {
				r.t.Error("the tasks, the reservations and the cap should have stayed")
			}
			r.start("run --resume run --stop").exits(0)
		},
		"crash, and the node is lost": func(r *rack, p *process) {
			p.kill()
			r.master.Node(0).Partition()
			p = r.start("run --resume run --stop")
			p.until("the cap was lifted", func() bool { return !r.nodes[0].capped() })
			p.wait()
			r.master.Node(0).Heal()
			r.start("run --resume run --stop").exits(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRack(newDesk(t), 1, mesostest.Options{})
			r.configure("budget: 170W\ncapper: uniform\nmesos: {role: trials, reserve: true}")
			r.write("tasks.yaml", "[{name: nap, cmd: sleep 600, cpu: 4, ram: 64, watts: 50, inst: 3}]")
			p := r.start("run run.yaml --out run")
			p.until("two tasks ran", r.running("run", 2))
			stop(r, p)
			r.wantAttempts("run", "nap-1.1 killed", "nap-2.1 killed", "nap-3.1 unscheduled")
			testenv.Await(t, "the tasks to end", func() bool { return r.master.Live() == 0 })
			r.wantClean()
		})
	}
}

func TestResumeOnMesosFetchesTheMissedSamples(t *testing.T) {
	r := newRack(newDesk(t), 2, mesostest.Options{UpdateRetry: 200 * time.Millisecond})
	r.write("tasks.yaml", "[{name: nap, cmd: sleep 600, cpu: 8, ram: 64, watts: 100, inst: 2}]")
	p := r.start("run run.yaml --out run")
	p.until("both tasks ran", r.running("run", 2))
	p.kill()
	time.Sleep(time.Second)
	r.master.End(r.master.Tasks()[0].Info.TaskID.Value, mesos.TASK_FINISHED, "")
	time.Sleep(3 * time.Second)

	p = r.start("run --resume run")
	p.until("it heard of the first task's end", func() bool { return r.count("run", `"state":"finished"`) == 1 })
	r.master.End(r.master.Tasks()[1].Info.TaskID.Value, mesos.TASK_FINISHED, "")
	p.exits(0)
	r.wantAttempts("run", "nap-1.1 finished", "nap-2.1 finished")
	r.wantNoGap("run", 2)
	r.wantPowerToFollowTasks("run")
}

func TestWhatAResumeMayChange(t *testing.T) {
	r := newRack(newDesk(t), 1, mesostest.Options{})
	r.configure("budget: 170W\nmesos: {role: trials, reserve: true}")
	r.write("tasks.yaml", "[{name: nap, cmd: sleep 600, cpu: 4, ram: 64, watts: 50}]")
	p := r.start("run run.yaml --out run")
	p.until("the task ran", r.running("run", 1))
	p.kill()
	r.start("run --resume run --mesos-role other").exits(2, "cannot change mesos.role")
	r.start("run --resume run --mesos-reserve=false").exits(2, "cannot change mesos.reserve")
	r.start("run --resume run --budget none --stop").exits(0)
	if r.count("run", `"event":"budget"}`) != 1 {
		t.Error("the journal does not say that the budget was lifted")
	}
	r.wantClean()
}
