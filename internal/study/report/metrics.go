package report

import (
	"math"
	"strconv"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/stats"
	"github.com/rheostat-sched/rheostat/units"
)

// metric is a figure that runs are compared by. For each, less is better.
type metric struct {
	// key names it in CSV and JSON.
	key, label, unit string
	of               func(*Result) (float64, bool)
}

var (
	makespan   = metric{"makespan_s", "makespan", "s", func(r *Result) (float64, bool) { return deref(r.Summary.Makespan) }}
	energy     = metric{"energy_j", "energy", "J", func(r *Result) (float64, bool) { return deref(r.Summary.Energy) }}
	carbon     = metric{"co2_g", "CO₂", "g", func(r *Result) (float64, bool) { return deref(r.Summary.CO2) }}
	cost       = metric{"cost", "cost", "", func(r *Result) (float64, bool) { return deref(r.Summary.Cost) }}
	peakPower  = metric{"peak_w", "peak power", "W", func(r *Result) (float64, bool) { return deref(r.Summary.Peak) }}
	overBudget = metric{"seconds_over_budget", "over budget", "s", func(r *Result) (float64, bool) {
		over, ok := deref(r.Summary.OverBudget)
		return over, ok && r.budgeted
	}}

	metrics = []metric{
		makespan,
		energy,
		carbon,
		cost,
		overBudget,
		{"mean_w", "mean power", "W", func(r *Result) (float64, bool) { return deref(r.Summary.Mean) }},
		{"p95_w", "p95 power", "W", func(r *Result) (float64, bool) { return deref(r.Summary.P95) }},
		{"p99_w", "p99 power", "W", func(r *Result) (float64, bool) { return deref(r.Summary.P99) }},
		peakPower,
		{"energy_delay_js", "energy × delay", "J·s", func(r *Result) (float64, bool) {
			joules, ok := energy.of(r)
			seconds, _ := makespan.of(r)
			return joules * seconds, ok
		}},
		{"wait_mean_s", "mean wait", "s", func(r *Result) (float64, bool) { return deref(r.Summary.WaitMean) }},
	}
)

func deref[T ~float64](figure *T) (float64, bool) {
	if figure == nil {
		return 0, false
	}
	return float64(*figure), true
}

// sample returns the metric of every result, or nil if any lacks it.
func (m metric) sample(results []*Result) stats.Sample {
	var sample stats.Sample
	for _, r := range results {
		value, ok := m.of(r)
		if !ok {
			return nil
		}
		sample = append(sample, value)
	}
	return sample
}

// column writes a metric's figures in one unit and to one precision, so that they line up.
type column struct {
	metric
	symbol string
	scale  float64
	places int
}

// columnFor gives four significant digits to the largest figure.
func columnFor(m metric, largest float64) column {
	unit := units.UnitFor(m.unit, largest)
	c := column{metric: m, symbol: unit.Symbol, scale: unit.Size}
	if largest > 0 {
		c.places = max(0, min(3, 3-int(math.Floor(math.Log10(largest/c.scale)))))
	}
	return c
}

func (c column) title() string { return c.label + " (" + c.symbol + ")" }

// mean writes a figure, and the margin of its interval, which may be empty.
func (c column) mean(f *figure) (value, margin string) {
	if f == nil {
		return "–", ""
	}
	return fixed(f.Mean.Value/c.scale, c.places), plusMinus(f.Mean, c.scale, c.places)
}

// change writes a figure's change from its baseline: in per cent, or else, as
// from a baseline of zero, in the column's unit.
func (c column) change(f *figure) string {
	switch {
	case f == nil || f.Difference == nil:
		return ""
	case f.Difference.Value == 0 && f.Difference.Interval == nil:
		return "same"
	case f.Percent == nil:
		return signed(f.Difference.Value/c.scale, c.places) + plusMinus(*f.Difference, c.scale, c.places) + " " + c.symbol
	}
	return signed(f.Percent.Value, 1) + plusMinus(*f.Percent, 1, 1) + " %"
}

// plusMinus writes the longer side of an interval, rounded up.
func plusMinus(e stats.Estimate, scale float64, places int) string {
	if e.Interval == nil {
		return ""
	}
	margin := max(e.Value-e.Interval.Low, e.Interval.High-e.Value) / scale
	return " ±" + fixed(math.Ceil(margin*math.Pow10(places))/math.Pow10(places), places)
}

// fixed writes a number to so many places. Only zero is written as zero.
func fixed(value float64, places int) string {
	if least := math.Pow10(-places); value > 0 && value < least/2 {
		return "<" + fixed(least, places)
	}
	return strconv.FormatFloat(value, 'f', places, 64)
}

// signed writes a change. One that rounds to nothing has no sign.
func signed(value float64, places int) string {
	text := strconv.FormatFloat(math.Abs(value), 'f', places, 64)
	switch {
	case invisible(value, places):
		return text
	case value < 0:
		return "-" + text
	}
	return "+" + text
}

func invisible(value float64, places int) bool { return math.Abs(value) < math.Pow10(-places)/2 }
