package schedulers

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// held returns the points of a node that draws its cap, from pairs of a cap and a slowdown.
func held(pairs ...float64) (points []scheduler.ResponsePoint) {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		points = append(points, scheduler.ResponsePoint{Cap: units.Watts(pairs[0]), Watts: units.Watts(pairs[0]), Slowdown: pairs[1]})
	}
	return points
}

func TestEcosCapForANodeThatIdlesAt50W(t *testing.T) {
	for why, c := range map[string]struct {
		points      []scheduler.ResponsePoint
		free        bool
		maxSlowdown float64
		want        units.Watts
	}{
		"nothing is known":                  {nil, false, 1.1, 0},
		"no run was free":                   {held(170, 1.01, 210, 1), false, 1.1, 0},
		"a first step is tried":             {held(250, 1), true, 1.1, 230},
		"a short one, if little is allowed": {held(250, 1), true, 1.01, 246},
		"and another, while they pay":       {held(230, 1.01, 250, 1), true, 1.1, 210},
		"the knee":                          {held(130, 2, 170, 1.05, 250, 1), true, 1.1, 170},
		"no slower than allowed":            {held(130, 2, 170, 1.05, 250, 1), true, 1.029, 210},
		"flat out is cheapest":              {held(230, 1.09, 250, 1), true, 1.1, 0},
		"never as low as an empty node":     {held(55, 1, 250, 1), true, 1.1, 54},
	} {
		e := eco{maxSlowdown: c.maxSlowdown}
		if got := e.cheapest(scheduler.Response{Points: c.points, Free: c.free, Base: 50}); math.Abs(float64(got-c.want)) > 1e-6 {
			t.Errorf("%s: got %v, want %v", why, got, c.want)
		}
	}
}

func ranker(points []scheduler.ResponsePoint, odd bool) *marginal {
	m := &marginal{}
	m.learn(points, 50, 200, odd)
	return m
}

func TestAWattRanksByTheSpeedThatItBuys(t *testing.T) {
	cube := func(watts float64) float64 { return math.Cbrt(200 / (watts - 50)) }
	unknown, byCube := ranker(nil, false).rank(0.7), ranker(held(150, cube(150), 180, cube(180), 200, cube(200), 250, 1), false).rank(0.7)
	steep, flat := ranker(held(150, 2, 250, 1), false).rank(0.7), ranker(held(150, 1.02, 250, 1), false).rank(0.7)
	if unknown != 0.7 || math.Abs(float64(byCube-unknown)) > 0.01 || steep >= unknown || flat <= 1 {
		t.Errorf("unknown %v, by the cube law %v, steep %v, flat %v", unknown, byCube, steep, flat)
	}
	if odd, even := ranker(held(200, 1), true).rank(0.7), ranker(held(200, 1), false).rank(0.7); odd >= 0.7 || even <= 0.7 {
		t.Errorf("seen at one cap, two nodes rank %v and %v; want one on each side", odd, even)
	}
}

// Were a later watt needier than an earlier one, share would move watts to and fro for ever.
func TestRanksNeverFallAsTheLevelRises(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		pairs := []float64{250, 1}
		for watts := 250 - 1 - 90*r.Float64(); watts > 50; watts -= 1 + 90*r.Float64() {
			pairs = append([]float64{watts, pairs[1] * (1 + r.Float64()*float64(r.IntN(2)))}, pairs...)
		}
		m, last := ranker(held(pairs...), false), units.Watts(0)
		for level := units.Watts(0); level < 1.5; level += 0.02 {
			rank := m.rank(level)
			if !(rank >= last*(1-1e-9)) {
				t.Fatalf("with %v, level %v ranks %v after %v", pairs, float64(level), float64(rank), float64(last))
			}
			last = rank
		}
	}
}
