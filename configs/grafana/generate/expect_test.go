package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/testkit/influxtest"
	"github.com/rheostat-sched/rheostat/units"
)

// expectation says what is wrong with an answer, if anything.
type expectation func([]influxtest.Series) string

func numbers(answer []influxtest.Series, column int) []float64 { return cells[float64](answer, column) }

func cells[T any](answer []influxtest.Series, column int) (values []T) {
	for _, series := range answer {
		for _, row := range series.Values {
			if value, ok := row[column].(T); ok {
				values = append(values, value)
			}
		}
	}
	return values
}

// holds expects a column to have exactly these values, in any order.
func holds[T cmp.Ordered](column int, want ...T) expectation {
	return func(answer []influxtest.Series) string {
		if got := cells[T](answer, column); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			return fmt.Sprintf("got %v, want %v", got, want)
		}
		return ""
	}
}

// first expects the first row to have these values after its time.
func first(want ...any) expectation {
	return func(answer []influxtest.Series) string {
		if len(answer) == 0 || !slices.Equal(answer[0].Values[0][1:1+len(want)], want) {
			return fmt.Sprintf("the first row should begin %v", want)
		}
		return ""
	}
}

func counts(want int) expectation {
	return func(answer []influxtest.Series) string {
		if got := len(cells[string](answer, 1)); got != want {
			return fmt.Sprintf("got %d rows, want %d", got, want)
		}
		return ""
	}
}

// level is a value from a time on. NaN is none.
type level struct {
	at    units.Seconds
	value float64
}

// follows expects each series to be made of the levels that its tags name: every
// value lies between those in force during the reach after its time.
func (v view) follows(column int, reach units.Seconds, levels map[string][]level) expectation {
	return func(answer []influxtest.Series) string {
		seen := map[string]bool{}
		for _, series := range answer {
			name := cmp.Or(series.Tags["node"], series.Tags["budget"]) + series.Tags["zone"]
			for _, row := range series.Values {
				got, has := row[column].(float64)
				// Times come in whole microseconds, and a step's last corner is within one of its end.
				low, high, none := between(levels[name], v.at(row)-1e-6, v.at(row)+reach)
				if seen[name] = seen[name] || has; has && !(low-0.002 <= got && got <= high+0.002) || !has && !none {
					return fmt.Sprintf("%q at %v is %v, want %v to %v", name, v.at(row), row[column], low, high)
				}
			}
		}
		for name := range levels {
			if !seen[name] {
				return fmt.Sprintf("%q is missing", name)
			}
		}
		return ""
	}
}

func between(levels []level, from, to units.Seconds) (low, high float64, none bool) {
	low, high, none = math.Inf(1), math.Inf(-1), len(levels) == 0 || from < levels[0].at
	for i, l := range levels {
		switch {
		case l.at >= to || i+1 < len(levels) && levels[i+1].at <= max(from, l.at):
		case math.IsNaN(l.value):
			none = true
		default:
			low, high = min(low, l.value), max(high, l.value)
		}
	}
	return low, high, none
}

func all(expectations ...expectation) expectation {
	return func(answer []influxtest.Series) (problem string) {
		for _, expect := range expectations {
			problem += expect(answer)
		}
		return problem
	}
}
