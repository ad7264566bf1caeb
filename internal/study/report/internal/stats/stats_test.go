package stats

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestCriticalValuesMatchStudentsTable(t *testing.T) {
	for freedom, want := range map[float64]float64{1: 12.706, 2: 4.303, 4: 2.776, 9: 2.262, 30: 2.042, 1000: 1.962} {
		if got := critical(freedom); math.Abs(got-want) > 0.0005 {
			t.Errorf("critical(%v) = %v, want %v", freedom, got, want)
		}
	}
}

func TestIntervalsHoldTheTruth95TimesIn100(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(n int, mean, spread float64) Sample {
		s := make(Sample, n)
		for i := range s {
			s[i] = mean + spread*random.NormFloat64()
		}
		return s
	}
	const trials = 5000
	held := map[string]float64{}
	check := func(name string, e Estimate, truth float64) {
		if low, high := e.Bounds(); low <= truth && truth <= high {
			held[name] += 1.0 / trials
		}
	}
	for range trials {
		s, base := draw(5, 150, 4), draw(6, 100, 8)
		percent, _ := Percent(s, base)
		check("mean", Mean(s), 150)
		check("difference", Difference(s, base), 50)
		check("percent", percent, 50)
		// Each pair shares most of its spread.
		paired := draw(6, 50, 1)
		for i := range paired {
			paired[i] += base[i]
		}
		percent, _ = PairedPercent(paired, base)
		check("paired difference", PairedDifference(paired, base), 50)
		check("paired percent", percent, 50)
	}
	for _, name := range []string{"mean", "difference", "percent", "paired difference", "paired percent"} {
		if math.Abs(held[name]-0.95) > 0.012 {
			t.Errorf("the interval of the %s held the truth in %.3f of the trials", name, held[name])
		}
	}
}

func TestNoIntervalWithoutSpreadToGoBy(t *testing.T) {
	single, _ := Percent(Sample{1, 2, 3}, Sample{4})
	for name, e := range map[string]Estimate{
		"one value":          Mean(Sample{3}),
		"rounding alone":     Mean(Sample{0.3, math.Nextafter(0.3, 1)}),
		"two constants":      Difference(Sample{1, 1}, Sample{2, 2}),
		"against one repeat": single,
	} {
		if e.Interval != nil {
			t.Errorf("%s has the interval %v", name, *e.Interval)
		}
	}
	if Difference(Sample{1, 2, 3}, Sample{4, 4}).Interval == nil {
		t.Error("a spread against a constant has no interval")
	}
}

func TestNoPercentOfWhatMayBeZero(t *testing.T) {
	for _, base := range []Sample{{0, 0, 0}, {0, 0, 3}} {
		if e, ok := Percent(Sample{1, 2, 3}, base); ok {
			t.Errorf("against %v the change is %v %%", base, e.Value)
		}
	}
}

func TestLessOfANegativeCostIsAFall(t *testing.T) {
	if e, ok := PairedPercent(Sample{-110, -121, -133}, Sample{-100, -110, -120}); !ok || e.Interval.High > -8 || e.Interval.Low < -12 {
		t.Errorf("the change is %v %%, in %v", e.Value, e.Interval)
	}
}
