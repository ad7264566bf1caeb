package trials

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master/calls"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakegpu"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/units"
)

var (
	rounds    = flag.Uint64("rounds", 6, "rounds of the trials that kill at random")
	firstSeed = flag.Uint64("seed", 1, "seed of their first round")
)

const (
	chaosNodes, chaosTasks = 2, 12
	// chaosBudget is in watts, and two busy nodes want 436. chaosLease is in seconds.
	chaosBudget, chaosLease = 330, 2
	// boardsBudget is for the rounds with GPUs, in which they want 3,136.
	boardsBudget = 1500
	// chaosFaults is no more than the free tries that a lost task gets.
	chaosFaults = 5
	// chaosSpan is about how long a run takes without them.
	chaosSpan = 3 * time.Second
)

// TestChaos kills the scheduler, the master and both kinds of agent at random
// points. A seed fixes the faults and their times, but not how processes interleave.
func TestChaos(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*rounds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("to replay: go test ./tests/trials -run TestChaos -seed %d -rounds 1", seed)
				}
			})
			r := newRound(t, seed)
			watched := r.watchPeak()
			r.suffer()
			r.abandon()
			r.recover()
			if peak := watched(); peak > r.budget {
				t.Errorf("true power reached %v of %v\n%s", peak, r.budget, r.read("run/events.jsonl"))
			}
			r.check()
		})
	}
}

// round is one run under faults.
type round struct {
	*rack
	random    *rand.Rand
	budget    units.Watts
	scheduler atomic.Pointer[process]
	// fuse is the number of calls to the master until the scheduler is killed.
	fuse atomic.Int32
	// away has the hosts that the master may have given up on.
	away map[string]bool
}

func newRound(t *testing.T, seed uint64) *round {
	r := &round{random: rand.New(rand.NewPCG(seed, 0)), budget: chaosBudget, away: map[string]bool{}}
	r.rack = newBareRack(newDesk(t), chaosNodes, mesostest.Options{UpdateRetry: 200 * time.Millisecond, AgentTimeout: 400 * time.Millisecond})
	for i, n := range r.nodes {
		if seed%2 == 0 {
			n.addBoards()
			r.budget = boardsBudget
		}
		r.startAgent(i)
	}
	for _, n := range r.nodes {
		n.awaitAgent()
	}
	r.configure(fmt.Sprintf("budget: %.0fW\npolicy: %s\ncapper: {name: %s, lease: %d}\nmesos: {role: trials, reserve: true}",
		float64(r.budget), r.pick("efficient", "first-fit", "bin-packing", "spread"), r.pick("share", "uniform"), chaosLease))
	var tasks strings.Builder
	for i := range chaosTasks {
		length := 0.1 + r.random.Float64()
		if i >= chaosTasks-4 { // These outlast a lease, and do not fit on one node.
			length += chaosLease + 1
		}
		fmt.Fprintf(&tasks, "- {name: job, cmd: sleep %.2f, cpu: 2, ram: 64, watts: 50, env: {DRAW: '150'}}\n", length)
	}
	r.write("tasks.yaml", tasks.String())
	r.master.Intercept(func(*api.Call) mesostest.Fault {
		if r.fuse.Add(-1) == 0 {
			r.scheduler.Load().kill()
		}
		return mesostest.Deliver
	})
	return r
}

// startAgent names the Mesos agent, since the test master's tasks have no processes.
func (r *round) startAgent(i int) { r.nodes[i].startAgent("--mesos-agent " + r.master.Node(i).Addr()) }

func (r *round) pick(choices ...string) string { return choices[r.random.IntN(len(choices))] }

func (r *round) within(limit time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(limit)))
}

// fault is something that breaks, and how it is mended.
type fault struct {
	what         string
	strike, mend func()
}

func (r *round) newFault() fault {
	i, calls, tear := r.random.IntN(chaosNodes), 1+r.random.Int32N(6), r.random.Float64()
	n, agent := r.nodes[i], r.master.Node(i)
	resume := func() { r.resume(tear) }
	faults := []fault{
		{"the scheduler", func() { r.scheduler.Load().kill() }, resume},
		{"the scheduler, during a call", func() { r.fuse.Store(calls) }, resume},
		{"the master", r.master.KillMaster, r.master.StartMaster},
		{"the Mesos agent of " + n.host, func() { r.away[n.host] = true; agent.Kill() }, agent.Restart},
		{"the network of " + n.host, func() { r.away[n.host] = true; agent.Partition() }, agent.Heal},
		{"the power agent of " + n.host, func() { n.agent.kill() }, func() {
			if n.agent.ended() {
				r.startAgent(i)
			}
		}},
	}
	if gpus := n.gpus.Load(); gpus != nil {
		var mend func()
		broken := []fakegpu.Fault{fakegpu.Hung, fakegpu.Stuck, fakegpu.Unloaded}[r.random.IntN(3)]
		faults = append(faults, fault{fmt.Sprintf("the GPU driver of %s (%s)", n.host, broken), func() { mend = gpus.Break(broken) }, func() { mend() }})
	}
	return faults[r.random.IntN(len(faults))]
}

// suffer starts the run, and lets faults overlap. All are mended when it returns.
func (r *round) suffer() {
	type step struct {
		at   time.Duration
		what string
		do   func()
		// broken is what it adds to the number of things that are.
		broken int
	}
	var steps []step
	for range chaosFaults {
		f, at := r.newFault(), r.within(chaosSpan)
		steps = append(steps, step{at, "down: " + f.what, f.strike, 1}, step{at + r.within(time.Second), "up: " + f.what, f.mend, -1})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })

	r.scheduler.Store(r.start("run run.yaml --out run"))
	r.scheduler.Load().says("logging to")
	last, broken := time.Duration(0), 0
	for _, s := range steps {
		time.Sleep(s.at - last)
		if broken == 0 {
			// However slow the machine, the faults are spread over the whole run.
			testenv.Await(r.t, "launches", func() bool {
				return r.scheduler.Load().ended() || r.master.Launches() >= int(chaosTasks*s.at/chaosSpan)
			})
		}
		r.t.Logf("%v %s (%d launches so far)", s.at.Round(time.Millisecond), s.what, r.master.Launches())
		s.do()
		last, broken = s.at, broken+s.broken
	}
	r.fuse.Store(0)
	for _, n := range r.nodes {
		n.awaitAgent()
	}
}

// abandon kills the scheduler during the last tasks, and waits for the agents to lift
// their caps unaided.
func (r *round) abandon() {
	r.resume(1)
	p := r.scheduler.Load()
	testenv.Await(r.t, "the last launches", func() bool { return p.ended() || r.master.Launches() >= chaosTasks })
	p.kill()
	testenv.Await(r.t, "the tasks to end, and the caps with them", func() bool {
		return r.master.Live() == 0 && !slices.ContainsFunc(r.nodes, (*node).capped)
	})
}

// resume carries the run on if the scheduler has died or given up. Half the time,
// each log then ends in a torn line.
func (r *round) resume(tear float64) {
	if p := r.scheduler.Load(); !p.ended() || p.wait() == 0 {
		return
	}
	for _, name := range []string{"run/events.jsonl", "run/power.csv"} {
		if lines := slices.Collect(strings.Lines(r.read(name))); tear < 0.5 {
			last := lines[len(lines)-1]
			file, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_APPEND, 0)
			must(r.t, err)
			_, err = file.WriteString(last[:int(2*tear*float64(len(last)-1))])
			must(r.t, cmp.Or(err, file.Close()))
		}
	}
	r.t.Logf("resuming after %v", r.scheduler.Load().cmd.ProcessState)
	r.scheduler.Store(r.start("run --resume run"))
}

// recover lets the run end. A scheduler that met a fault may give up, but the next must not.
func (r *round) recover() {
	r.scheduler.Load().wait()
	r.resume(1)
	r.scheduler.Load().exits(0)
}

// check holds the run directory against what truly happened on the cluster.
func (r *round) check() {
	r.wantWhole("run")
	r.wantClean()
	if left := r.master.Operator(calls.GetFrameworks()).GetGetFrameworks().GetFrameworks(); len(left) > 0 {
		r.t.Errorf("a framework is left: %v", left)
	}
	logged, finished := map[string]string{}, map[string]int{}
	for _, attempt := range r.table("run/tasks.csv") {
		task := strings.TrimPrefix(attempt["task_id"], "job-")
		logged[task+"."+attempt["attempt"]] = attempt["state"]
		if attempt["state"] == "finished" {
			finished[task]++
		}
	}
	truth := map[string]mesos.TaskState{}
	for _, task := range r.master.Tasks() {
		_, id, _ := strings.Cut(task.Info.TaskID.Value, ".")
		if _, twice := truth[id]; twice || logged[id] == "" {
			r.t.Errorf("attempt %s was launched twice (%v), or is not in the journal", id, twice)
		}
		if logged[id] == "lost" && !task.Started.IsZero() && !r.away[task.Node.Host()] {
			r.t.Errorf("attempt %s ran on a node that never failed, and was given up for lost", id)
		}
		if truth[id] = task.State; len(task.Info.Resources[0].Reservations) == 0 {
			r.t.Errorf("attempt %s ran on resources that were not reserved", id)
		}
	}
	for id, state := range logged {
		if state != "lost" && (state != "finished" || truth[id] != mesos.TASK_FINISHED) {
			r.t.Errorf("attempt %s is logged as %s, and was %v", id, state, truth[id])
		}
	}
	for task := range chaosTasks {
		if times := finished[fmt.Sprint(task+1)]; times != 1 {
			r.t.Errorf("task %d is logged as finished %d times", task+1, times)
		}
	}
	if r.count("run", `"event":"cap"`) == 0 {
		r.t.Error("no cap was ever set, so the round shows nothing about them")
	}
	r.t.Logf("%d launches, %d attempts lost", len(truth), len(logged)-chaosTasks)
}
