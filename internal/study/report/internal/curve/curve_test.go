package curve

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func of(steps []Step, limit int) Curve {
	return Of(len(steps), func(i int) Step { return steps[i] }, limit)
}

func TestAShortCurveIsExact(t *testing.T) {
	got := of([]Step{Flat(0., 1, 5.), Flat(1., 2, 5.), Flat(3., 4, 5.), Flat(4., 4, 9.), Flat(4., 5, 7.)}, 10)
	if want := (Curve{Flat(0., 2, 5.), Flat(3., 4, 5.), Flat(4., 5, 7.)}); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestShrinkingKeepsExtremesAndArea(t *testing.T) {
	measure := func(c Curve) (low, area float64) {
		low = math.Inf(1)
		for _, step := range c {
			low, area = min(low, step.Low), area+step.Mean*(step.End-step.Start)
		}
		return low, area
	}
	rapid.Check(t, func(t *rapid.T) {
		var steps Curve
		at := rapid.Float64Range(0, 1e4).Draw(t, "start")
		for _, length := range rapid.SliceOfN(rapid.Float64Range(1e-6, 100), 1, 300).Draw(t, "lengths") {
			steps, at = append(steps, Flat(at, at+length, rapid.Float64Range(1, 1e6).Draw(t, "value"))), at+length
		}
		limit := rapid.IntRange(1, 50).Draw(t, "limit")
		got := of(steps, limit)
		low, area := measure(got)
		wantLow, wantArea := measure(steps)
		if len(got) > limit || got.Peak().High != steps.Peak().High || low != wantLow || math.Abs(area-wantArea) > 1e-6*wantArea {
			t.Fatalf("%v became %v", steps, got)
		}
	})
}

func TestSumCountsWhatOverlaps(t *testing.T) {
	got := Sum([]Change{{4, -1}, {1, 1}, {4, 1}, {2, 1}, {3, -1}, {9, -1}}, 0, 6)
	if want := (Curve{Flat(0., 1, 0.), Flat(1., 2, 1.), Flat(2., 3, 2.), Flat(3., 6, 1.)}); !slices.Equal(got, want) {
		t.Errorf("the sum is %v, want %v", got, want)
	}
}
