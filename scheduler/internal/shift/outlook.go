package shift

import (
	"sort"

	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/units"
)

// Outlook is a forecast that gives its mean over any time at once. Its zero value knows nothing.
type Outlook struct {
	series grid.Series
	// before has the sums of the spans before each.
	before []sums
}

type sums struct {
	area    float64
	covered units.Seconds
}

// NewOutlook returns the outlook of a forecast.
func NewOutlook(series grid.Series) *Outlook {
	o := &Outlook{series, make([]sums, len(series.Spans)+1)}
	for i, s := range series.Spans {
		o.before[i+1] = sums{o.before[i].area + s.Value*float64(s.To-s.From), o.before[i].covered + (s.To - s.From)}
	}
	return o
}

func (o *Outlook) upTo(at units.Seconds) sums {
	spans := o.series.Spans
	i := sort.Search(len(spans), func(i int) bool { return spans[i].To > at })
	if i == len(spans) || at <= spans[i].From {
		return o.before[i]
	}
	return sums{o.before[i].area + spans[i].Value*float64(at-spans[i].From), o.before[i].covered + (at - spans[i].From)}
}

func (o *Outlook) between(from, to units.Seconds) sums {
	a, b := o.upTo(from), o.upTo(to)
	return sums{b.area - a.area, b.covered - a.covered}
}

// mean returns the mean over runs of some lengths. Time that is not forecast counts as usual.
func (o *Outlook) mean(from units.Seconds, lengths []units.Seconds, usual float64) float64 {
	start, area, total := o.upTo(from), 0.0, units.Seconds(0)
	for _, length := range lengths {
		end := o.upTo(from + length)
		area, total = area+end.area-start.area+usual*float64(length-(end.covered-start.covered)), total+length
	}
	return area / float64(total)
}

func (o *Outlook) covers(at units.Seconds) bool {
	const instant = 1e-3
	return len(o.series.Within(at, at+instant)) > 0
}
