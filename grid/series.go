// Package grid is the electricity grid's carbon intensity and price over time, and
// what a run's energy comes to in grams and money.
package grid

import (
	"slices"
	"sort"

	"github.com/rheostat-sched/rheostat/units"
)

// Signal says what a series is of.
type Signal string

// The signals. A Forecast is followed in place of one of the others, and nothing is counted by it.
const (
	Carbon   Signal = "carbon"
	Price    Signal = "price"
	Forecast Signal = "forecast"
)

// Series is grams of CO₂, or money, per kWh over time. Its zero value knows nothing.
type Series struct {
	// Currency is empty for carbon, and for prices that name none.
	Currency string `json:"currency,omitempty"`
	// Spans are in order and do not overlap. Time between them is a gap. They are shared,
	// and never changed.
	Spans []Span `json:"spans"`
}

// Span is a value and the time on the run's clock for which it holds.
type Span struct {
	From  units.Seconds `json:"from"`
	To    units.Seconds `json:"to"`
	Value float64       `json:"value"`
}

// Within returns the spans that overlap a stretch of time, whole.
func (s Series) Within(from, to units.Seconds) []Span {
	rest := s.Spans[sort.Search(len(s.Spans), func(i int) bool { return s.Spans[i].To > from }):]
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].From >= to })]
}

// Mean returns the mean value over as much of a stretch of time as the series
// covers, and how much that is.
func (s Series) Mean(from, to units.Seconds) (mean float64, covered units.Seconds) {
	for _, span := range s.Within(from, to) {
		length := min(span.To, to) - max(span.From, from)
		mean, covered = mean+span.Value*float64(length), covered+length
	}
	if covered <= 0 {
		return 0, 0
	}
	return mean / float64(covered), covered
}

// News returns the spans of a later series that s does not have.
func (s Series) News(later Series) Series {
	later.Spans = slices.DeleteFunc(slices.Clone(later.Spans), func(span Span) bool {
		return slices.Contains(s.Within(span.From, span.To), span)
	})
	return later
}

// With returns s with a later series laid over it, so that a forecast that moves on
// leaves the past as it last had it.
func (s Series) With(later Series) Series {
	merged, from := make([]Span, 0, len(s.Spans)+len(later.Spans)), -units.Never
	keep := func(to units.Seconds) {
		for _, span := range s.Within(from, to) {
			if span.From, span.To = max(span.From, from), min(span.To, to); span.From < span.To {
				merged = append(merged, span)
			}
		}
	}
	for _, span := range later.Spans {
		keep(span.From)
		merged, from = append(merged, span), span.To
	}
	keep(units.Never)
	return Series{later.Currency, merged}
}

// Signals is all the series that a run has been given. Its zero value has none.
type Signals map[Signal]Series

// Add lays a series over what is known of a signal.
func (s *Signals) Add(signal Signal, series Series) {
	if *s == nil {
		*s = Signals{}
	}
	(*s)[signal] = (*s)[signal].With(series)
}
