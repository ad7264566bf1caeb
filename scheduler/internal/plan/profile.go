// Package plan works out when work that has to wait could start, for backfilling.
// It knows only amounts over time: what a node will have free, or a budget to spare.
package plan

import (
	"cmp"
	"iter"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// Far stands for the end of work whose length is unknown. It is later than any known
// time, but work of unknown length that starts now outlasts it.
const Far units.Seconds = 1e15

// Profile is what is free from now on. Each step holds until the next.
type Profile []Step

// Step is what is free from a time on.
type Step struct {
	At   units.Seconds
	Free units.Resources
}

// Build returns the profile, in place of p, that begins with what is free now and
// changes by so much at each of some times. It reorders those.
func (p Profile) Build(now Step, changes []Step) Profile {
	slices.SortFunc(changes, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	p = append(p[:0], now)
	for _, c := range changes {
		if last := p[len(p)-1]; c.At > last.At {
			p = append(p, Step{c.At, last.Free})
		}
		p[len(p)-1].Free = p[len(p)-1].Free.Plus(c.Free)
	}
	return p
}

// split returns the index of the step that begins at a time, which it adds if need be.
func (p *Profile) split(at units.Seconds) int {
	i := len(*p)
	for i > 0 && (*p)[i-1].At >= at {
		i--
	}
	if i > 0 && (i == len(*p) || (*p)[i].At > at) {
		*p = slices.Insert(*p, i, Step{at, (*p)[i-1].Free})
	}
	return i
}

// At returns what is free at a time.
func (p Profile) At(at units.Seconds) units.Resources {
	i := len(p) - 1
	for i > 0 && p[i].At > at {
		i--
	}
	return p[i].Free
}

// Take books an amount for a time. until may be [units.Never].
func (p *Profile) Take(from, until units.Seconds, amount units.Resources) {
	first, end := p.split(from), len(*p)
	if until < units.Never {
		end = p.split(until)
	}
	for i := first; i < end; i++ {
		(*p)[i].Free = (*p)[i].Free.Minus(amount)
	}
}

// Gaps yields the stretches of time in which an amount is free and which are at least
// so long. The last may end at [units.Never].
func (p Profile) Gaps(amount units.Resources, length units.Seconds) iter.Seq2[units.Seconds, units.Seconds] {
	return func(yield func(from, until units.Seconds) bool) {
		from := units.Never
		for i := range p {
			if s := &p[i]; s.Free.Holds(amount) {
				from = min(from, s.At)
			} else if from != units.Never {
				if from+length <= s.At && !yield(from, s.At) {
					return
				}
				from = units.Never
			}
		}
		if from != units.Never {
			yield(from, units.Never)
		}
	}
}

// Earliest returns the first time, no sooner than given, from which an amount is free
// for so long, or [units.Never].
func (p Profile) Earliest(after, length units.Seconds, amount units.Resources) units.Seconds {
	for from, until := range p.Gaps(amount, length) {
		if from = max(from, after); until == units.Never || from+length <= until {
			return from
		}
	}
	return units.Never
}
