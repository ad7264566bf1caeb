package sim_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

var (
	searchSeeds = flag.Int("seeds", 60, "number of seeds that the fault search tries")
	searchFrom  = flag.Int("from", 1, "its first seed")
)

const (
	// reaction is how soon power is back under a budget after a cut or foreign load.
	reaction = 3
	// aftermath is how long a fault can hinder that once it is over: a failed cap is
	// retried within 30 s, and a slow one lands within 8.
	aftermath = 40
	// lease is the default.
	lease = 30
)

type span struct{ from, to units.Seconds }

// trial is a random cluster, workload and run of bad luck.
type trial struct {
	cluster, tasks, schedule string
	settings                 []string
	// shocks may take the power over budget, and hindrances delay its return.
	shocks     []units.Seconds
	hindrances []span
	// crashes are the scheduler's.
	crashes      []span
	agentCrashes map[string][]span
}

func randomTrial(t *testing.T, seed int) trial {
	t.Helper()
	r := rand.New(rand.NewPCG(uint64(seed), 1))
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	count := 2 + r.IntN(10)
	boards := []string{"", "", ", gpus: 2, gpu: {idle_watts: 15, min_watts: 35, max_watts: 85}"}[seed%3]
	tr := trial{cluster: nodes(fmt.Sprint(count), ", attributes: {rack: r1}"+sleepy+boards) + "  - {name: big, cpu: 16, ram: 8192, idle_watts: 80, max_watts: 400}\n"}
	tr.agentCrashes = map[string][]span{}
	tr.settings = []string{
		"capper=" + pick("share", "share", "uniform"), fmt.Sprint("seed=", seed),
		"policy=" + pick("efficient", "first-fit", "bin-packing", "max-min", "spread", "fcfs", "easy", "conservative"), "watts=" + pick("declared", "learned", "ignore"),
		"sleep=" + pick("off", "off", "auto", "20s"),
	}
	for range 10 + r.IntN(40) {
		width, gpus := max(r.IntN(8)-4, 1), 0
		if boards != "" && width == 1 {
			gpus = r.IntN(3)
		}
		// They draw up to five times what they declare.
		tr.tasks += fmt.Sprintf("- {name: t%d, nodes: %d, gpus: %d, cpu: %d, ram: 1, watts: 40, inst: %d, submit: %d, priority: %d, draw: [[%d, %d], [%d, %d], [%d, %d]]}\n",
			r.IntN(5), width, gpus, 1+r.IntN(8), 1+r.IntN(4), r.IntN(400), r.IntN(2), 1+r.IntN(30), r.IntN(200), 1+r.IntN(30), r.IntN(200), 1+r.IntN(60), r.IntN(200))
	}

	// No budget is below every node's lowest cap, so that each can be met.
	lowest := 110*count + 176
	tr.schedule = fmt.Sprintf("time,watts\n0,%d\n", lowest+r.IntN(100*count))
	sudden := r.IntN(2) == 0
	for at := 50 + r.IntN(200); sudden && at < 600; at += 20 + r.IntN(200) {
		tr.schedule += fmt.Sprintf("%d,%d\n", at, lowest+r.IntN(100*count))
		tr.shocks = append(tr.shocks, units.Seconds(at))
	}
	if r.IntN(3) == 0 {
		tr.settings = append(tr.settings, fmt.Sprintf("budget.groups=[{where: {rack: r1}, limit: %dW}]", 110*count+r.IntN(60*count)))
	}

	tr.cluster += "faults:\n  - {at: 0, for: 1, kind: samples_late, node: big-1}\n"
	for range r.IntN(12) {
		at, length := units.Seconds(r.IntN(500_000))/1000, units.Seconds(1+r.IntN(100))
		where := fmt.Sprint(", node: n-", 1+r.IntN(count))
		kind := pick("samples_lost", "samples_late", "caps_fail", "caps_slow", "partition", "agent_crash", "node_crash", "scheduler_crash", "master_failover", "foreign_load")
		if boards != "" && sudden && r.IntN(4) == 0 {
			kind, tr.shocks = "driver_reload", append(tr.shocks, at)
		}
		if kind == "scheduler_crash" {
			tr.crashes = append(tr.crashes, span{at, at + length})
		} else if node := strings.TrimPrefix(where, ", node: "); kind == "agent_crash" {
			tr.agentCrashes[node] = append(tr.agentCrashes[node], span{at, at + length})
		}
		switch kind {
		case "driver_reload":
		case "foreign_load":
			if !sudden {
				continue
			}
			where += fmt.Sprint(", watts: ", 20+r.IntN(180))
			tr.shocks = append(tr.shocks, at)
		case "scheduler_crash", "master_failover":
			where = ""
			fallthrough
		default:
			tr.hindrances = append(tr.hindrances, span{at, at + length + aftermath})
		}
		tr.cluster += fmt.Sprintf("  - {at: %g, for: %g, kind: %s%s}\n", float64(at), float64(length), kind, where)
	}
	if r.IntN(4) == 0 {
		tr.settings = append(tr.settings, "capper.max_slowdown="+pick("1.1", "1.3"))
	}
	slices.SortFunc(tr.hindrances, func(a, b span) int { return int(1000 * (a.from - b.from)) })
	return tr
}

func (tr trial) files(t *testing.T) (cluster, tasks string, settings []string) {
	return write(t, "cluster.yaml", tr.cluster), write(t, "tasks.yaml", tr.tasks), append(slices.Clone(tr.settings), "budget="+write(t, "budget.csv", tr.schedule))
}

// excused reports whether power may be over budget until a time.
func (tr trial) excused(from, to units.Seconds) bool {
	return slices.ContainsFunc(tr.shocks, func(shock units.Seconds) bool {
		deadline := shock + reaction
		for _, h := range tr.hindrances {
			if h.from <= deadline && h.to >= shock {
				deadline = max(deadline, h.to+reaction)
			}
		}
		return shock <= from && to <= deadline
	})
}

// check knows nothing of the core. It reads the simulator's true power.
func (tr trial) check(run *logs.Run) error {
	_, end, _ := run.Span()
	for _, b := range run.Budgets() {
		for i, limit := range b.Steps {
			until := end
			if i+1 < len(b.Steps) {
				until = min(b.Steps[i+1].At, end)
			}
			for _, step := range run.GroupPower(b.Where, limit.At, until) {
				if step.Watts > limit.Watts+0.01 && !tr.excused(step.Start, step.End) {
					return fmt.Errorf("from %v to %v the power is %v, over the budget %q of %v", step.Start, step.End, step.Watts, b.Name, limit.Watts)
				}
			}
		}
	}
	// maybeCapped and freed are when each node last may have got a cap, and surely had none.
	maybeCapped, freed, excused := map[string]units.Seconds{}, map[string]units.Seconds{}, 0
	for node, caps := range run.Caps {
		if last := caps[len(caps)-1]; last.Watts == 0 {
			freed[node] = last.At
		} else {
			maybeCapped[node] = last.At
		}
	}
	for _, r := range run.Records {
		switch {
		case r.Kind == scheduler.KindCapFailed:
			maybeCapped[r.Node] = max(maybeCapped[r.Node], r.At)
		case r.Kind == scheduler.KindSleep && r.Name == string(scheduler.Asleep):
			freed[r.Node] = max(freed[r.Node], r.At) // No cap survives the loss of power.
		}
	}
	for _, a := range run.Attempts {
		if a.State == scheduler.Unscheduled && strings.Contains(a.Message, "to keep within max_slowdown") {
			excused++ // A job can need more than the whole budget to keep that pace.
		}
	}
	if s := run.Summary; s.Finished+excused != s.Tasks() {
		i := slices.IndexFunc(run.Attempts, func(a logs.Attempt) bool { return a.State != scheduler.Finished && !a.Again })
		return fmt.Errorf("only %d of %d tasks finished, and not %+v", s.Finished, s.Tasks(), run.Attempts[max(i, 0)])
	}
	for node, at := range maybeCapped {
		if at > freed[node] {
			return fmt.Errorf("%s may still have its cap of %v", node, at)
		}
	}
	if err := tr.checkCapsLapse(run); err != nil {
		return err
	}
	seen := map[scheduler.AttemptID]bool{}
	for _, a := range run.Attempts {
		if seen[a.AttemptID] {
			return fmt.Errorf("%v is launched twice", a.AttemptID)
		}
		seen[a.AttemptID] = true
	}
	return checkJobsAreWhole(run)
}

// checkCapsLapse holds that, with the scheduler dead for a lease, a node whose agent
// runs has no cap once it is back at idle for good.
func (tr trial) checkCapsLapse(run *logs.Run) error {
	for node, rows := range run.Power {
		for _, dead := range tr.crashes {
			at := dead.to - 0.01
			i := slices.IndexFunc(rows, func(r logs.Row) bool { return r.Start <= at && at < r.End })
			working := slices.ContainsFunc(run.Attempts, func(a logs.Attempt) bool {
				return a.Node == node && a.Launch <= at && (a.End >= at || a.State != scheduler.Finished)
			})
			stopped := slices.ContainsFunc(tr.agentCrashes[node], func(s span) bool { return s.from <= at && at <= s.to })
			if at > dead.from+lease && i >= 0 && rows[i].Cap > 0 && !working && !stopped {
				return fmt.Errorf("at %v %s has no task, and a cap of %v from a dead scheduler", at, node, rows[i].Cap)
			}
		}
	}
	return nil
}

// checkJobsAreWhole holds that a job's parts are launched at one time, on distinct nodes.
func checkJobsAreWhole(run *logs.Run) error {
	tries := map[scheduler.AttemptID][]logs.Attempt{}
	for _, a := range run.Attempts {
		id := scheduler.AttemptID{Task: a.Job(), Try: a.Try}
		if slices.ContainsFunc(tries[id], func(b logs.Attempt) bool {
			return b.Node == a.Node && a.Node != "" || b.Launch != a.Launch || b.Again != a.Again
		}) {
			return fmt.Errorf("%s is out of step with its job", a.Label())
		}
		tries[id] = append(tries[id], a)
	}
	for id, parts := range tries {
		if len(parts) != parts[0].Spec.Width() {
			return fmt.Errorf("%v has %d of its parts", id, len(parts))
		}
	}
	return nil
}

func TestFaultSearch(t *testing.T) {
	for seed := *searchFrom; seed < *searchFrom+*searchSeeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			tr := randomTrial(t, seed)
			// One task comes after the last fault, so that the run outlasts them all.
			tr.tasks += "- {name: last, cpu: 1, ram: 1, duration: 1, submit: 700}\n"
			cluster, tasks, settings := tr.files(t)
			if err := tr.check(simulateFiles(t, cluster, tasks, settings...)); err != nil {
				t.Errorf("%v\n%s%s%s\nreplay: go test ./cluster/sim -run FaultSearch -from %d -seeds 1", err, tr.cluster, tr.schedule, strings.Join(tr.settings, " "), seed)
			}
		})
	}
}
