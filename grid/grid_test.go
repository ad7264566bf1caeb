package grid

import (
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/units"
)

func TestALaterSeriesReplacesOnlyWhatItCovers(t *testing.T) {
	known := Series{Spans: []Span{{0, 10, 1}, {10, 20, 2}, {20, 30, 3}}}
	news := known.News(Series{Spans: []Span{{0, 10, 1}, {15, 25, 9}, {40, 50, 4}}})
	if len(news.Spans) != 2 {
		t.Errorf("the news is %v", news)
	}
	if got, want := known.With(news).Spans, []Span{{0, 10, 1}, {10, 15, 2}, {15, 25, 9}, {25, 30, 3}, {40, 50, 4}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAGapIsNeverZero(t *testing.T) {
	bill := Bill{Series: Series{Spans: []Span{{0, 3600, 300}, {3600, 7200, -100}}}}
	if bill.Add(2000, 1800, 7200); *bill.Total() != 300-200 {
		t.Errorf("the total is %v", *bill.Total())
	}
	if bill.Add(1000, 7200, 10800); bill.Total() != nil || bill.Coverage() != 0.75 || bill.Amount != 100 {
		t.Errorf("past the end, the total is %v, with %v for a share of %v", bill.Total(), bill.Amount, bill.Coverage())
	}
	kWh := new(units.Joules(3.6e6))
	if got := bill.Series.Of(kWh, 5, 5); *got != 300 || (Series{}).Of(kWh, 0, 1) != nil || bill.Series.Of(nil, 0, 1) != nil {
		t.Errorf("a kWh in an instant is %v, or what is unknown has a figure", *got)
	}
}

func TestSmallAmountsAreNotWrittenAsZero(t *testing.T) {
	if got := Grams(0.001234) + ", " + Money(-0.0000456, "EUR") + ", " + Money(12.345678, ""); got != "0.00123 g, -0.0000456 EUR, 12.35" {
		t.Error(got)
	}
}
