package estimate

import (
	"math"

	"github.com/rheostat-sched/rheostat/units"
)

// noticeable is the relative change in a figure that is worth announcing.
const noticeable = 0.03

// job sums up the instances of one row on one class. Watts are per core.
type job struct {
	history *history
	traits  traits
	// seconds is the time observed, discounted where the task's share of its
	// node's power was in doubt. capped is the part of it spent under a cap.
	seconds, capped float64
	joules          float64
	peak            units.Watts
	// proven is set once an instance has run long enough to have shown its peak.
	proven bool
	// doubt is the standard error of the task's share, when last observed.
	doubt units.Watts
	// announced holds the figures as they were when OnChange was last called.
	announced struct {
		mean, peak, doubt units.Watts
		bound             bool
	}
}

func (j *job) mean() units.Watts { return units.Watts(j.joules / j.seconds) }

func (j *job) highest() units.Watts { return max(j.peak, j.mean()) }

// bound reports whether caps held the job down for so long that its figures are
// only lower bounds.
func (j *job) bound() bool { return j.capped > 0.1*j.seconds }

// credit adds a stretch at one level.
func (j *job) credit(r reading, length units.Seconds) {
	weight := float64(length) * r.trust
	j.seconds += weight
	j.joules += weight * float64(r.perCore)
	if r.capped {
		j.capped += weight
	}
	if r.trust > 0.5 {
		j.peak = max(j.peak, r.perCore)
	}
	j.doubt = r.doubt
}

// announce reports whether the job has changed noticeably since it last did.
func (j *job) announce() bool {
	was := &j.announced
	if was.bound == j.bound() && !moved(was.mean, j.mean()) && !moved(was.peak, j.highest()) &&
		was.doubt-j.doubt <= noticeable*j.mean() {
		return false
	}
	was.mean, was.peak, was.doubt, was.bound = j.mean(), j.highest(), j.doubt, j.bound()
	j.history.memoOK = false
	return true
}

func moved[T ~float64](from, to T) bool {
	return math.Abs(float64(to-from)) > noticeable*float64(max(from, to))
}
