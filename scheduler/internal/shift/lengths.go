package shift

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

const (
	// remembered is how many jobs stand for a name, and maxNames how many names are kept.
	remembered = 4
	maxNames   = 10_000
)

// Lengths learns how long jobs may turn out to run. Wrong lengths cost nearly all that is
// lost against the bound, and a start that suits one may be the worst for another, so a job
// is booked for several. Its zero value knows nothing.
type Lengths struct {
	byName map[string][]run
	// all are the latest jobs that had an estimate, of any name.
	all []run
}

type run struct{ arrived, took, estimate units.Seconds }

// Learn takes in a job that has finished. Its estimate may be 0.
func (l *Lengths) Learn(name string, arrived, took, estimate units.Seconds) {
	add := func(runs []run) []run {
		// The latest are those that came last. Those that ended last are mostly long and old.
		runs = append(runs, run{arrived, took, estimate})
		slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(a.arrived, b.arrived) })
		return runs[max(0, len(runs)-remembered):]
	}
	if took <= 0 {
		return
	}
	if l.byName == nil || len(l.byName) > maxNames {
		l.byName = map[string][]run{}
	}
	if l.byName[name] = add(l.byName[name]); estimate > 0 {
		l.all = add(l.all)
	}
}

// Of returns lengths that are equally likely for a job, in order, or none. They are its
// estimate, and the shares of theirs that its name's latest jobs used. A new name goes by
// everyone's jobs, and as much again by its estimate.
func (l *Lengths) Of(name string, estimate units.Seconds) (lengths []units.Seconds) {
	runs := l.byName[name]
	if estimate > 0 {
		if lengths = []units.Seconds{estimate}; len(runs) == 0 {
			runs, lengths = l.all, slices.Repeat(lengths, 1+len(l.all))
		}
	}
	for _, r := range runs {
		if estimate > 0 {
			r.took = estimate * min(1, r.took/cmp.Or(r.estimate, estimate))
		}
		lengths = append(lengths, r.took)
	}
	slices.Sort(lengths)
	return lengths
}
