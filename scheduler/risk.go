package scheduler

import (
	"math"

	"github.com/rheostat-sched/rheostat/units"
)

// The phases of namesakes coincide if their starts are within together, or within
// togetherShare of their length.
const together, togetherShare = 10, 0.1

// Going over shows that tasks rise together more than was thought. Each debtScale
// seconds of it add the pooled allowance once more, until the time over budget is
// back down to toleratedShare of the time since.
const debtScale, toleratedShare = 10, 0.0005

// debt is the time over budget that the time within it has not yet made up for.
type debt struct{ seconds, since units.Seconds }

func (d debt) at(now units.Seconds) units.Seconds {
	return max(d.seconds-toleratedShare*(now-d.since), 0)
}

// pooling is how many times their root sum of squares the gaps are allowed to close at once.
const pooling = 1.25

// cohort is tasks of one name that started together, and so peak together.
type cohort struct {
	began units.Seconds
	// gap is scratch space for [Core.risk].
	gap units.Watts
}

func (a *attempt) joinCohort(now units.Seconds) {
	f := a.family
	if f.cohort == nil || now > f.cohort.began+max(together, togetherShare*a.expectedLength()) {
		f.cohort = &cohort{began: now}
	}
	a.cohort, f.launchedAt = f.cohort, now
}

// level is what an attempt draws now, or may until it has been measured uncapped.
func (a *attempt) level() units.Watts {
	if !a.trace.Measured() || a.trace.Capped {
		return max(units.Watts(a.figure.reserve), a.trace.Level)
	}
	return a.trace.Level
}

// top is the most that an attempt is expected to draw.
func (a *attempt) top(now units.Seconds) units.Watts {
	if a.running && now >= a.startedAt+probation && !a.figure.phased {
		return max(a.trace.Peak, units.Watts(a.figure.declared))
	}
	return max(a.trace.Peak, units.Watts(a.figure.top))
}

// risk is the allowance for tasks without caps rising from where they are to
// their peaks. A cohort is taken to rise as one, and cohorts independently, so
// their gaps add as squares. Any task may also drift a little.
func (c *Core) risk(l *limit) units.Watts {
	cohorts := c.ledger.cohorts[:0]
	var sum, drifts units.Watts
	for _, n := range l.nodes {
		if c.steers(n) || n.power.silent && n.metered {
			continue
		}
		for _, a := range n.attempts {
			drifts += drift * drift * a.level() * a.level()
			if gap := a.top(c.now) - a.level(); gap > 0 {
				if a.cohort.gap == 0 {
					cohorts = append(cohorts, a.cohort)
				}
				a.cohort.gap, sum = a.cohort.gap+gap, sum+gap
			}
		}
	}
	var squares units.Watts
	for _, k := range cohorts {
		squares, k.gap = squares+k.gap*k.gap, 0
	}
	c.ledger.cohorts = cohorts
	root := func(w units.Watts) units.Watts { return units.Watts(c.cfg.Margin * math.Sqrt(float64(w))) }
	return min(sum, pooling*units.Watts(1+l.debt.at(c.now)/debtScale)*root(squares)) + root(drifts)
}
