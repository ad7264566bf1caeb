package estimate

import (
	"math/rand/v2"
	"testing"

	"github.com/rheostat-sched/rheostat/units"
)

// The isotonic fit at a point is the least, over earlier starts, of the greatest mean from there to a later end.
func TestTheFitAgreesWithTheMinMaxFormula(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		var r Response
		for i := range 1 + random.IntN(8) {
			r.Capped = append(r.Capped, Point{units.Watts(1 + i), 1, units.Seconds(100 + random.IntN(30) - 3*i), 1 + random.IntN(4)})
		}
		for i, p := range r.curve().Points {
			want := units.Never
			for first := range i + 1 {
				var sum, runs, greatest units.Seconds
				for last, q := range r.Capped[first:] {
					if sum, runs = sum+q.RunTime*units.Seconds(q.Runs), runs+units.Seconds(q.Runs); first+last >= i {
						greatest = max(greatest, sum/runs)
					}
				}
				want = min(want, greatest)
			}
			near(t, "a fitted run time", p.RunTime, want, 1e-9)
		}
	}
}

// measured returns a name that takes 100 s on 10 W a core, 104 s on 8 W and 124 s on 6 W.
func measured() (*Model, *Row) {
	m := &Model{}
	r := row(m, "a", 4)
	finish(m, r, 24, 124, true)
	finish(m, r, 40, 100, false)
	finish(m, r, 32, 104, true)
	return m, r
}

func TestACurveIsReadBetweenItsPoints(t *testing.T) {
	_, r := measured()
	c := r.Name.Curve("A")
	for share, want := range map[units.Watts]float64{0.6: 1.24, 0.7: 1.14, 0.9: 1.02, 1: 1} {
		slowdown, drawn := c.At(share)
		near(t, "the slowdown", slowdown, want, 1e-9)
		near(t, "the draw", drawn, 10*share, 1e-9)
	}
	near(t, "the least share", c.leastShare(1.14), 0.7, 1e-9)
	near(t, "the least share below what is measured", c.leastShare(2), 0.125, 0)
	near(t, "the least share of an unknown name", r.Name.Curve("B").leastShare(2), 0.125, 0)
}

func TestTwoRunsThatContradictACurveStartItAfresh(t *testing.T) {
	m, r := measured()
	for i, took := range []units.Seconds{300, 900} {
		if finish(m, r, 40, took, false); r.Name.Curve("A").Top().RunTime >= took {
			t.Fatal("one odd run is believed")
		}
		for run := range 4 << (2 * i) {
			if run > 0 && len(r.Name.Curve("A").Points) > 0 {
				t.Fatalf("after %d resets, %d runs are believed", i+1, run)
			}
			finish(m, r, 40, took, false)
		}
		if c := r.Name.Curve("A"); len(c.Points) != 1 || c.Top().RunTime != took || !c.Free {
			t.Fatalf("the new curve is %+v", c)
		}
	}
}

func TestALongSpellUnderCapsCallsForAFreeRun(t *testing.T) {
	m, r := measured()
	for range recheck {
		finish(m, r, 32.1, 104, true)
	}
	if c := r.Name.Curve("A"); c.Free || len(c.Points) != 3 {
		t.Fatalf("the curve is %+v", c)
	}
	if finish(m, r, 40, 100, false); !r.Name.Curve("A").Free {
		t.Error("a free run does not renew it")
	}
}

func TestOnlyARunUnderASteadyCapIsAPoint(t *testing.T) {
	for later, points := range map[units.Watts]int{21: 1, 30: 0} {
		var m Model
		r := row(&m, "a", 4)
		trace := r.Trace(host)
		m.Observe([]*Trace{&trace}, 20, 20, 0, 1, true)
		m.Observe([]*Trace{&trace}, later, later, 50, 51, true)
		if m.Responded(&trace, 0, 100); len(r.Name.Curve("A").Points) != points {
			t.Errorf("from 20 W to %v, the curve is %+v", later, r.Name.Curve("A"))
		}
	}
}
