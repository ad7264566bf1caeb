package schedulers

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// scanning runs a policy on a view that answers by plain linear scans. It is the
// oracle for the indexes, and the baseline for their speed.
type scanning struct{ scheduler.Policy }

func (s scanning) Place(v scheduler.View) { s.Policy.Place(scanView{v}) }

type scanView struct{ scheduler.View }

func (v scanView) Find(n *scheduler.Node, q scheduler.Query) *scheduler.Task {
	if n.Kind() == nil {
		return nil
	}
	var first *scheduler.Task
	free := n.Free().Minus(q.Spare)
	for t := range v.Waiting() {
		if v.Check(t, n) != scheduler.Fits || first != nil && !t.Before(first, q.Order) {
			continue
		}
		if runTime := t.RunTime(n.Kind()); q.Within > 0 && (runTime == 0 || runTime > q.Within) {
			continue
		}
		if q.Spare == (scheduler.Resources{}) || free.Holds(t.Needs(n.Kind())) {
			first = t
		}
	}
	return first
}

func (v scanView) Offered(k *scheduler.NodeKind, t *scheduler.Task) *scheduler.Node {
	for _, n := range v.Nodes() {
		if n.Kind() == k && v.Check(t, n) == scheduler.Fits {
			return n
		}
	}
	return nil
}

func mustPolicy(t testing.TB, name string) scheduler.Policy {
	t.Helper()
	policy, _, err := NewPolicy(name)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

var classes = []string{"A", "B", "C", "D", "E", "F"}

func randomNodes(r *rand.Rand) []scheduler.NodeInfo {
	nodes := make([]scheduler.NodeInfo, 1+r.IntN(30))
	for i := range nodes {
		class := r.IntN(len(classes))
		nodes[i] = coretest.Node(fmt.Sprintf("r%d-n%d", i%3, i), []float64{8, 16, 32}[class%3], float64(100+40*class))
		nodes[i].Class, nodes[i].Total.GPUs = classes[class], units.Milli(1000*r.IntN(3))
	}
	return nodes
}

func randomTask(r *rand.Rand) workload.Task {
	t := workload.Task{Name: fmt.Sprint("t", r.IntN(8)), Inst: 1 + r.IntN(4), CPU: float64(1+r.IntN(40)) / 4, RAM: units.MiB(1 + r.IntN(30000))}
	for _, maybe := range []func(){
		func() { t.Watts = units.Watts(1 + r.IntN(150)) },
		func() { t.Watts = units.Watts(10 * (1 + r.IntN(3))) },
		func() { t.ClassToWatts = map[string]units.Watts{classes[r.IntN(6)]: units.Watts(1 + r.IntN(150))} },
		func() { t.Estimate = units.Seconds(1 + r.IntN(20)) },
		func() { t.Priority = r.IntN(3) - 1 },
		func() { t.Submit = units.Seconds(r.IntN(30)) },
		func() { t.Host = fmt.Sprint("r", r.IntN(3)) },
		func() { t.Class = classes[r.IntN(6)] },
		func() { t.GPUs = 1 },
	} {
		if r.IntN(4) == 0 {
			maybe()
		}
	}
	return t
}

// play runs a random workload on a random cluster to its end, with samples that
// keep changing what is learned, and returns the placements.
func play(t *testing.T, policy scheduler.Policy, seed uint64) (placements []string) {
	r := rand.New(rand.NewPCG(seed, 0))
	nodes, config := randomNodes(r), scheduler.Config{Policy: policy, Margin: 1, OfferHold: units.Seconds(r.IntN(3))}
	config.Watts = []scheduler.WattsMode{scheduler.WattsDeclared, scheduler.WattsLearned, scheduler.WattsIgnore}[r.IntN(3)]
	if r.IntN(3) == 0 {
		config.Budgets = []scheduler.Budget{{Steps: []scheduler.BudgetStep{{Watts: units.Watts(400 + 100*len(nodes))}}}}
	}
	rig := coretest.New(t, config, nodes...)
	var tasks []workload.Task
	for range 1 + r.IntN(150) {
		tasks = append(tasks, randomTask(r))
	}
	rig.Add(tasks...)

	var running []scheduler.Launch
	for rig.Counts().Open() > 0 {
		if rig.Now > 5000 {
			t.Fatalf("seed %d: still %+v", seed, rig.Counts())
		}
		draws := map[string]units.Watts{}
		for _, l := range running {
			draws[l.Node] += units.Watts(l.Task.CPU) * units.Watts(1+l.Task.Name[1]%8) * units.Watts(0.8+0.4*r.Float64())
		}
		for _, n := range nodes {
			rig.Handle(rig.Now+1, scheduler.Sample{Node: n.Name, Start: rig.Now, End: rig.Now + 1, Watts: 50 + draws[n.Name]})
		}
		still := running[:0]
		for _, l := range running {
			if r.IntN(4) == 0 {
				rig.Handle(rig.Now+1, rig.Update(l.Attempt.Task, scheduler.Finished))
			} else {
				still = append(still, l)
			}
		}
		running = append(still, rig.Round()...) //nolint:gocritic // still is running's own array
		for _, l := range running[len(still):] {
			placements = append(placements, fmt.Sprintf("%v: task %d on %s", rig.Now, l.Attempt.Task, l.Node))
			rig.Handle(rig.Now, rig.Update(l.Attempt.Task, scheduler.Running))
			checkConstraints(t, l, nodes)
		}
	}
	checkUnscheduled(t, rig, config, nodes)
	return placements
}
