package schedulers

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// everyPolicy has the registered policies, and switching among Elektron's.
func everyPolicy(t *testing.T) map[string]func() scheduler.Policy {
	all := map[string]func() scheduler.Policy{"switching": func() scheduler.Policy { return mustSwitch(t, Switching{TaskDist: shipped}) }}
	for _, e := range Policies() {
		all[e.Name] = func() scheduler.Policy { return mustPolicy(t, e.Name) }
	}
	return all
}

// The rig fails the test on an overcommit or a second launch, and play on a task
// that fits and does not finish.
func TestEveryPolicyConformsAndMatchesTheScan(t *testing.T) {
	for name, newPolicy := range everyPolicy(t) {
		t.Run(name, func(t *testing.T) {
			total := 0
			for seed := range uint64(40) {
				indexed, scanned := play(t, newPolicy(), seed), play(t, scanning{newPolicy()}, seed)
				for i := range max(len(indexed), len(scanned)) {
					if i >= len(indexed) || i >= len(scanned) || indexed[i] != scanned[i] {
						t.Fatalf("seed %d: from placement %d the index gives %.3q and the scan %.3q", seed, i, indexed[i:], scanned[i:])
					}
				}
				total += len(indexed)
			}
			if total < 3000 {
				t.Errorf("only %d placements were compared", total)
			}
		})
	}
}

func allowed(task *workload.Task, n scheduler.NodeInfo) bool {
	return strings.HasPrefix(n.Host, task.Host) && (task.Class == "" || task.Class == n.Class)
}

func checkConstraints(t *testing.T, l scheduler.Launch, nodes []scheduler.NodeInfo) {
	if !slices.ContainsFunc(nodes, func(n scheduler.NodeInfo) bool { return n.Name == l.Node && allowed(l.Task, n) }) {
		t.Fatalf("%+v is launched on %s", l.Task, l.Node)
	}
}

func checkUnscheduled(t *testing.T, rig *coretest.Rig, config scheduler.Config, nodes []scheduler.NodeInfo) {
	want := 0
	for _, r := range rig.Records(scheduler.KindSubmit) {
		if slices.ContainsFunc(nodes, func(n scheduler.NodeInfo) bool {
			need := scheduler.Resources{CPU: units.ToMilli(r.Spec.CPU), RAM: units.ToMilli(r.Spec.RAM), GPUs: units.ToMilli(r.Spec.GPUs)}
			if config.Watts == scheduler.WattsDeclared {
				need.Watts = units.ToMilli(cmp.Or(r.Spec.ClassToWatts[n.Class], r.Spec.Watts))
			}
			return allowed(r.Spec, n) && n.Total.Holds(need)
		}) {
			want += r.Spec.Inst
		}
	}
	if got := rig.Counts(); got.Finished != want {
		t.Fatalf("%d tasks fit some node, but the run ended with %+v", want, got)
	}
}
