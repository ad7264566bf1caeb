package schedulers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

var task, node = coretest.Task, coretest.Node

// byNode spells launches as "n1: H L; n2: M".
func byNode(launches []scheduler.Launch) string {
	var text strings.Builder
	for i, l := range launches {
		if i == 0 || l.Node != launches[i-1].Node {
			fmt.Fprintf(&text, "; %s:", l.Node)
		}
		text.WriteString(" " + l.Task.Name)
	}
	return strings.TrimPrefix(text.String(), "; ")
}

func TestOneBatchOfOffers(t *testing.T) {
	worked := []workload.Task{task("M", 2, 30, 3), task("H", 3, 50, 3), task("L", 1, 10, 12)}
	three := []scheduler.NodeInfo{node("n1", 8, 130), node("n2", 3, 45), node("n3", 8, 5)}
	singles := []workload.Task{task("a", 1, 10, 1), task("b", 1, 20, 1), task("c", 1, 30, 1), task("d", 1, 40, 1)}
	large := []scheduler.NodeInfo{node("n", 16, 200)}
	pinned := task("p", 1, 99, 1)
	pinned.Host = "other"
	for _, c := range []struct {
		why, policy string
		tasks       []workload.Task
		nodes       []scheduler.NodeInfo
		want        string
	}{
		{"Elektron's result", "first-fit", worked, three, "n1: M; n2: M"},
		{"Elektron's result", "bin-packing", worked, three, "n1: L L L L L L L L; n2: L L L"},
		{"another spelling", "Bin-Pack", worked, three, "n1: L L L L L L L L; n2: L L L"},
		{"Elektron's result", "max-min", worked, three, "n1: H L H L; n2: M L"},
		{"Elektron's result", "max-greedymins", worked, three, "n1: H L L L L L; n2: M L"},
		{"no row is skipped when one runs out", "bin-packing", singles, large, "n: a b c d"},
		{"no row is skipped when one runs out", "max-greedymins", singles, large, "n: d a b c"},
		{"heavy and light in turn", "max-min", singles, large, "n: d a c b"},
		{"equal watts keep their order", "bin-packing", []workload.Task{task("a", 1, 10, 2), task("b", 1, 10, 2)}, large, "n: a a b b"},
		{
			"it does not stop while something fits", "max-min",
			[]workload.Task{task("a", 9, 10, 3), task("b", 9, 20, 3), task("c", 1, 30, 3)},
			[]scheduler.NodeInfo{node("n", 8, 200)}, "n: c c c",
		},
		{"a pinned task uses up no tries", "max-min", append(slices.Clone(singles), pinned), large, "n: d a c b"},
		{"one each in turn", "spread", []workload.Task{task("a", 1, 1, 4), task("b", 1, 1, 3)}, three, "n1: a a b; n2: a b; n3: a b"},
	} {
		t.Run(c.policy+": "+c.why, func(t *testing.T) {
			rig := coretest.New(t, scheduler.Config{Policy: mustPolicy(t, c.policy), Patience: 60}, c.nodes...)
			rig.Add(slices.Clone(c.tasks)...)
			if got := byNode(rig.Round()); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestClassWattsAreChargedButPlainWattsSort(t *testing.T) {
	a, b := node("a", 8, 100), node("b", 8, 100)
	a.Class, b.Class = "A", "B"
	light, heavy := task("light", 1, 20, 3), task("heavy", 1, 30, 9)
	light.ClassToWatts = map[string]units.Watts{"A": 60}
	for ignore, want := range map[bool]string{false: "a: light heavy; b: light light heavy heavy", true: "a: light light light heavy; b: heavy heavy heavy"} {
		rig := coretest.New(t, scheduler.Config{Policy: binPacking{}, IgnoreClassWatts: ignore}, a, b)
		rig.Add(light, heavy)
		if got := byNode(rig.Round()); got != want {
			t.Errorf("ignoring class watts %v: got %q, want %q", ignore, got, want)
		}
	}
}

func TestSpreadCarriesOnWhereItLeftOff(t *testing.T) {
	rig := coretest.New(t, scheduler.Config{Policy: newSpread()}, node("a", 8, 99), node("b", 8, 99), node("c", 8, 99))
	var got []string
	for range 4 {
		rig.Add(task("t", 1, 1, 1))
		got = append(got, rig.Round()[0].Node)
	}
	if want := []string{"a", "b", "c", "a"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAResearchersOwnAreRegisteredOnce(t *testing.T) {
	oldPolicies, oldCappers := policies, cappers
	t.Cleanup(func() { policies, cappers = oldPolicies, oldCappers })
	Register("Mine", "", newSpread)
	RegisterCapper("mine", "", newUniform)
	if _, name, err := NewPolicy("mine"); name != "Mine" || err != nil {
		t.Errorf("policy: %q, %v", name, err)
	}
	if capper, _, err := NewCapper("mine", CapperOptions{}); capper == nil || err != nil {
		t.Errorf("capper: %v, %v", capper, err)
	}
	defer func() {
		if recover() == nil {
			t.Error("a name that is taken was accepted")
		}
	}()
	Register("bin-pack", "", newSpread)
}

func TestUnknownNamesListTheKnown(t *testing.T) {
	if _, _, err := NewPolicy("best"); err == nil || !strings.Contains(err.Error(), "max-min") {
		t.Errorf("policy: %v", err)
	}
	if _, _, err := NewCapper("best", CapperOptions{}); err == nil || !strings.Contains(err.Error(), "uniform") {
		t.Errorf("capper: %v", err)
	}
}
