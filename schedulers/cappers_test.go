package schedulers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// react feeds a reactive capper one row a second, and returns its decisions as
// "row node percent". A negative figure is a silent node. Caps on failing fail.
func react(t *testing.T, capper scheduler.Capper, failing string, rows [][2]units.Watts) string {
	rig := coretest.New(t, scheduler.Config{Policy: firstFit{}, Capper: capper}, node("a", 1, 200), node("b", 1, 200))
	var decisions []string
	caps := map[string]units.Watts{}
	for i, row := range rows {
		rig.Now++
		var events []scheduler.Event
		for j, name := range []string{"a", "b"} {
			if events = append(events, scheduler.Sample{Node: name, Start: rig.Now - 1, End: rig.Now, Watts: row[j], Cap: caps[name]}); row[j] < 0 {
				events[j] = scheduler.Silent{Node: name}
			}
		}
		for _, order := range slices.Clone(rig.Send(events...).Caps) {
			result := scheduler.CapResult{Node: order.Node, Seq: order.Seq, Watts: units.Watts(2.5 * order.Percent)}
			if order.Node == failing {
				result.Err = "locked"
			} else {
				caps[order.Node] = result.Watts
				decisions = append(decisions, fmt.Sprint(i+1, " ", order.Node, " ", cmp.Or(order.Percent, 100)))
			}
			rig.Send(result)
		}
	}
	return strings.Join(decisions, ", ")
}

func TestReactiveCappers(t *testing.T) {
	rows := func(count int, a, b units.Watts) [][2]units.Watts {
		return slices.Repeat([][2]units.Watts{{a, b}}, count)
	}
	worked := slices.Concat(rows(5, 160, 140), rows(10, 60, 40))
	options := CapperOptions{Hi: 250, Lo: 150}
	for _, c := range []struct {
		why     string
		capper  scheduler.Capper
		failing string
		rows    [][2]units.Watts
		want    string
	}{
		{"Elektron's result", newExtrema(options), "", worked, "1 a 50, 2 b 50, 9 b 100, 10 a 100"},
		{
			"Elektron's result", newProgExtrema(options), "", worked,
			"1 a 50, 2 b 50, 3 a 25, 4 a 12.5, 5 b 25, 6 b 12.5, 9 a 25, 10 b 25, 11 a 50, 12 b 50, 13 a 100, 14 b 100",
		},
		{"extrema needs more than hi", newExtrema(options), "", rows(3, 125, 125), ""},
		{"prog-extrema needs only hi", newProgExtrema(options), "", rows(1, 126, 124), "1 a 50"},
		{"silence lifts no cap", newExtrema(options), "", slices.Concat(rows(2, 160, 140), rows(1, 60, 40), rows(12, -1, 40)), "1 a 50, 2 b 50"},
		{"a failed cap is not done", newProgExtrema(options), "a", rows(4, 160, 140), "2 b 50, 3 b 25, 4 b 12.5"},
	} {
		if got := react(t, c.capper, c.failing, c.rows); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.why, got, c.want)
		}
	}
}

// capRig is a rig whose caps are confirmed when the test says so.
type capRig struct {
	*coretest.Rig
	caps    map[string]units.Watts
	pending []scheduler.CapOrder
	started []scheduler.Launch
	// deaf is a node that confirms its caps and ignores them.
	deaf string
}

// newCapRig has four nodes that draw from 50 W to 250 W.
func newCapRig(t *testing.T, config scheduler.Config, steps ...scheduler.BudgetStep) *capRig {
	config.Policy, config.Margin, config.OfferHold, config.Budgets = firstFit{}, 1, 3, []scheduler.Budget{{Steps: steps}}
	return &capRig{Rig: coretest.New(t, config, node("a", 1, 200), node("b", 1, 200), node("c", 1, 200), node("d", 1, 200)), caps: map[string]units.Watts{}}
}

func (r *capRig) send(events ...scheduler.Event) {
	r.pending = append(r.pending, r.Send(events...).Caps...)
	r.started = append(r.started, r.Launched...)
	for _, l := range r.Launched {
		r.Handle(r.Now, r.Update(l.Attempt.Task, scheduler.Running))
	}
}

// confirm answers orders until there are no more, and returns how many waves that took.
func (r *capRig) confirm() (waves int) {
	for ; len(r.pending) > 0; waves++ {
		var results []scheduler.Event
		for _, o := range r.pending {
			r.caps[o.Node], results = o.Watts, append(results, scheduler.CapResult{Node: o.Node, Seq: o.Seq, Watts: o.Watts})
		}
		r.pending = nil
		r.send(results...)
	}
	return waves
}

// draw lets a second pass in which the nodes want so many watts.
func (r *capRig) draw(wants ...units.Watts) {
	r.Now++
	var samples []scheduler.Event
	for i, want := range wants {
		name := string(rune('a' + i))
		if name != r.deaf {
			want = min(want, cmp.Or(r.caps[name], want))
		}
		samples = append(samples, scheduler.Sample{Node: name, Start: r.Now - 1, End: r.Now, Watts: want, Cap: r.caps[name]})
	}
	r.send(samples...)
}

func (r *capRig) want(t *testing.T, caps ...units.Watts) {
	t.Helper()
	for i, want := range caps {
		if name := string(rune('a' + i)); max(r.caps[name]-want, want-r.caps[name]) > 2 {
			t.Errorf("caps are %v, want about %v", r.caps, caps)
			return
		}
	}
}

func TestShareMovesWattsFromEmptyAndLightNodes(t *testing.T) {
	r := newCapRig(t, scheduler.Config{Capper: newShare(CapperOptions{})}, scheduler.BudgetStep{Watts: 560})
	r.Add(task("t", 1, 0, 3))
	if r.send(r.Offers()); len(r.started) > 0 {
		t.Fatal("a task started before its node's cap was confirmed")
	}
	if r.confirm(); len(r.started) != 3 {
		t.Fatalf("%d tasks started", len(r.started))
	}
	r.want(t, 170, 170, 170)

	r.draw(250, 250, 110, 50)
	if len(r.pending) != 1 || r.pending[0].Node != "c" {
		t.Fatalf("the light node must be cut before any is raised, but the orders are %+v", r.pending)
	}
	r.confirm()
	r.want(t, 197, 197, 114)
	for range 20 {
		if r.draw(250, 250, 110+units.Watts(int(r.Now)%2)/2, 50); len(r.pending) > 0 {
			t.Fatalf("steady power moves caps: %+v", r.pending)
		}
	}
}

func TestShareCutsInOneStepAndSparesPriority(t *testing.T) {
	r := newCapRig(t, scheduler.Config{Capper: newShare(CapperOptions{})}, scheduler.BudgetStep{Watts: 1000}, scheduler.BudgetStep{At: 2, Watts: 610})
	urgent := task("urgent", 1, 0, 1)
	urgent.Priority = 1
	r.Add(task("t", 1, 0, 3), urgent)
	r.send(r.Offers())
	r.confirm()
	r.draw(250, 250, 250, 250)
	r.draw(250, 250, 250, 250)
	if waves := r.confirm(); waves != 1 {
		t.Errorf("the cut took %d waves", waves)
	}
	r.want(t, 250, 120, 120, 120)
}

func TestOthersMakeUpForANodeThatIgnoresItsCap(t *testing.T) {
	for _, newCapper := range []func(CapperOptions) scheduler.Capper{newShare, newUniform} {
		r := newCapRig(t, scheduler.Config{Capper: newCapper(CapperOptions{})}, scheduler.BudgetStep{Watts: 640})
		r.deaf = "a"
		r.Add(task("t", 1, 0, 4))
		r.send(r.Offers())
		for range 30 {
			r.confirm()
			r.draw(250, 250, 250, 250)
		}
		r.confirm()
		if total := 250 + r.caps["b"] + r.caps["c"] + r.caps["d"]; total > 641 {
			t.Errorf("the cluster draws %v under the caps %v", total, r.caps)
		}
	}
}

func TestMaxSlowdownQueuesInsteadOfThrottling(t *testing.T) {
	// Slowing by 1.1 leaves 75 % of 200 W, so 360 W above idle covers two tasks.
	for slowdown, want := range map[float64]int{0: 4, 1.1: 2} {
		r := newCapRig(t, scheduler.Config{Capper: newShare(CapperOptions{}), MaxSlowdown: slowdown}, scheduler.BudgetStep{Watts: 560})
		r.Add(task("t", 1, 200, 4))
		r.send(r.Offers())
		if r.confirm(); len(r.started) != want {
			t.Errorf("max_slowdown %v: %d tasks started, want %d", slowdown, len(r.started), want)
		}
	}
}

func TestUniformCapsEveryNodeAlike(t *testing.T) {
	r := newCapRig(t, scheduler.Config{Capper: newUniform(CapperOptions{})}, scheduler.BudgetStep{Watts: 560})
	r.Add(task("t", 1, 0, 1))
	r.send(r.Offers())
	r.confirm()
	r.draw(250, 50, 50, 50)
	r.confirm()
	r.want(t, 140, 140, 140, 140)
	r.ReleaseCaps()
	r.send()
	r.confirm()
	r.want(t, 0, 0, 0, 0)
}
