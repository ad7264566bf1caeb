package report

import (
	"math"
	"strconv"
	"strings"

	mains "github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/stats"
	"github.com/rheostat-sched/rheostat/units"
)

// metric is a figure that runs are compared by. For each, less is better.
type metric struct {
	// key names it in CSV and JSON, and name on the command line.
	key, name, label, unit string
	of                     func(*Result) (float64, bool)
}

// money stands for the currency of a comparison's prices.
const money = "money"

var (
	// These four are over the span that a comparison's runs have in common.
	energy   = metric{"span_energy_j", "energy", "energy", "J", (*Result).spanEnergy}
	cost     = metric{"span_cost", "cost", "cost", money, func(r *Result) (float64, bool) { return r.spanBill(mains.Price, r.Summary.Cost) }}
	carbon   = metric{"span_co2_g", "carbon", "CO₂", "g", func(r *Result) (float64, bool) { return r.spanBill(mains.Carbon, r.Summary.CO2) }}
	makespan = metric{"span_makespan_s", "makespan", "makespan", "s", (*Result).spanMakespan}

	ownMakespan = metric{"makespan_s", "", "makespan", "s", func(r *Result) (float64, bool) { return deref(r.Summary.Makespan) }}
	wait        = metric{"wait_mean_s", "wait", "mean wait", "s", func(r *Result) (float64, bool) { return deref(r.Summary.WaitMean) }}
	ownEnergy   = metric{"energy_j", "", "energy", "J", func(r *Result) (float64, bool) { return deref(r.Summary.Energy) }}
	turnaround  = metric{"turnaround_mean_s", "turnaround", "turnaround", "s", func(r *Result) (float64, bool) { return deref(r.Summary.TurnaroundMean) }}
	peakPower   = metric{"peak_w", "peak", "peak power", "W", func(r *Result) (float64, bool) { return deref(r.Summary.Peak) }}
	overBudget  = metric{"seconds_over_budget", "over-budget", "over budget", "s", func(r *Result) (float64, bool) {
		over, ok := deref(r.Summary.OverBudget)
		return over, ok && r.budgeted
	}}

	// Those with no name are only in the CSV and JSON files.
	metrics = []metric{
		makespan, energy, cost, carbon, overBudget, wait,
		{"wait_max_s", "max-wait", "longest wait", "s", func(r *Result) (float64, bool) { return deref(r.Summary.WaitMax) }},
		{"bounded_slowdown_mean", "slowdown", "slowdown", "", func(r *Result) (float64, bool) { return deref(r.Summary.SlowdownMean) }},
		turnaround,
		{"mean_w", "power", "mean power", "W", func(r *Result) (float64, bool) { return deref(r.Summary.Mean) }},
		{"p95_w", "p95", "p95 power", "W", func(r *Result) (float64, bool) { return deref(r.Summary.P95) }},
		{"p99_w", "p99", "p99 power", "W", func(r *Result) (float64, bool) { return deref(r.Summary.P99) }},
		peakPower,
		{"energy_delay_js", "energy-delay", "energy × delay", "J·s", func(r *Result) (float64, bool) {
			joules, ok := ownEnergy.of(r)
			seconds, _ := ownMakespan.of(r)
			return joules * seconds, ok
		}},
		ownEnergy, ownMakespan,
		{"boots_per_node_day", "boots", "boots a node and day", "", func(r *Result) (float64, bool) { return r.Summary.BootRate, true }},
		{key: "cost", of: func(r *Result) (float64, bool) { return deref(r.Summary.Cost) }},
		{key: "co2_g", of: func(r *Result) (float64, bool) { return deref(r.Summary.CO2) }},
	}
)

// ColumnNames lists what [Comparison.Choose] takes.
func ColumnNames() (names []string) {
	for _, m := range metrics {
		if m.name != "" {
			names = append(names, m.name)
		}
	}
	return names
}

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

func (c column) title() string { return strings.TrimSuffix(c.label+" ("+c.symbol+")", " ()") }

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
		return same
	case !f.inPercent():
		return strings.TrimSpace(c.difference(f) + " " + c.symbol)
	}
	return signed(f.Percent.Value, 1) + plusMinus(*f.Percent, 1, 1) + " %"
}

const same = "same"

// inPercent reports whether a change reads well in per cent. One of many times the baseline does not.
func (f *figure) inPercent() bool { return f.Percent != nil && f.Percent.Value < 1000 }

func (c column) difference(f *figure) string {
	return signed(f.Difference.Value/c.scale, c.places) + plusMinus(*f.Difference, c.scale, c.places)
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
