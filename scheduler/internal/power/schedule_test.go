package power

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/units"
)

func TestTheLookAheadAgreesWithAScan(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		steps, at := make([]Step, r.IntN(30)), units.Seconds(1)
		for i := range steps {
			at += units.Seconds(r.IntN(3))
			steps[i] = Step{at, units.Watts(r.IntN(12))}
		}
		for s := newSchedule(steps); len(s) > 0; s, steps = s[1:], steps[1:] {
			now, end := Step{Watts: units.Watts(r.IntN(12))}, units.Seconds(r.IntN(40))
			lowest, highest := now, units.Watts(0)
			for _, step := range steps {
				if highest = max(highest, step.allowed()); step.At < end && step.allowed() < lowest.allowed() {
					lowest = step
				}
			}
			if got := s.lowestUntil(now, end); got != lowest || s[0].highest != highest {
				t.Fatalf("from %v, of %v until %v: got %v and %v, want %v and %v", now, steps, end, got, s[0].highest, lowest, highest)
			}
		}
	}
}

func TestATaskMustFitEveryCutThatItMayMeet(t *testing.T) {
	r, _ := newRig(Capping{}, 2, Step{0, 300}, Step{100, 150}, Step{200, 0})
	for _, c := range []struct {
		watts  float32
		length units.Seconds
		want   Verdict
	}{{200, 100, Fits}, {201, 100, OverBudget}, {51, 101, OverBudget}, {50, units.Never, Fits}, {51, units.Never, OverBudget}} {
		if got := r.Check(r.nodes[0], demand(c.watts, c.length), nil); got != c.want {
			t.Errorf("%v W for %v: got verdict %d, want %d", c.watts, c.length, got, c.want)
		}
	}
	r.pass(100)
	if r.pass(100); !slices.Equal(r.limits, []units.Watts{300, 150, 0}) || r.Keeps() {
		t.Errorf("the journal has the limits %v, and the budget is still kept: %v", r.limits, r.Keeps())
	}
}
