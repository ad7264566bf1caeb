package schedulers

import (
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// CapperOptions are the settings that a capper may use.
type CapperOptions struct {
	// Hi and Lo are the cluster's power above which to cap and below which to uncap.
	// Either may be infinite.
	Hi, Lo units.Watts
	// HiShare and LoShare, if set, replace them by shares of the budget while one is in force.
	HiShare, LoShare float64
	// DeriveLo is set if Lo was not given. Under a budget it then lies between idle and Hi.
	DeriveLo bool
	// MaxSlowdown is the most that a task may be slowed, or 0 if that is not set.
	MaxSlowdown float64
}

// derivedLo is how far lo is on the way from idle to hi, unless it is given.
const derivedLo = 0.75

// thresholds returns hi and lo under a budget, which is 0 while there is none.
func (o CapperOptions) thresholds(budget, idle units.Watts) (hi, lo units.Watts) {
	hi, lo = o.Hi, o.Lo
	if budget > 0 && o.HiShare > 0 {
		hi = units.Watts(o.HiShare) * budget
	}
	switch {
	case budget > 0 && o.LoShare > 0:
		lo = units.Watts(o.LoShare) * budget
	case o.DeriveLo && (budget > 0 || unlimited(lo)):
		lo = idle + derivedLo*(hi-idle)
	case unlimited(lo):
		lo = hi
	}
	return hi, lo
}

func unlimited(w units.Watts) bool { return math.IsInf(float64(w), 1) }

// ErrThreshold is what the errors of [CheckThresholds] wrap.
var ErrThreshold = errors.New("a threshold is out of reach")

// CheckThresholds refuses one of Elektron's cappers that could never cap, or never
// uncap, nodes with these meters under a budget, which is 0 for none.
func CheckThresholds(capper scheduler.Capper, budget units.Watts, meters iter.Seq[scheduler.Meter]) error {
	r, ok := capper.(*reactive)
	if !ok {
		return nil
	}
	var idle, most units.Watts
	for m := range meters {
		if idle, most = idle+m.Idle, most+m.Max; m.Max == 0 {
			most = units.Watts(math.Inf(1))
		}
	}
	hi, lo := r.options.thresholds(budget, idle)
	// A budget that the cluster cannot exceed rightly calls for no cap.
	ample := r.options.HiShare > 0 && budget >= most
	switch {
	case most == 0 || unlimited(hi):
		return nil
	case hi >= most && !ample:
		return fmt.Errorf("%w: capper.hi is %s, but the nodes draw at most %s, so none would ever be capped; give a lower --capper-hi, or leave it out and give a --budget", ErrThreshold, hi, most)
	case hi <= idle:
		return fmt.Errorf("%w: capper.hi is %s, but the nodes draw %s when idle, so all would always be capped; give a higher --capper-hi or --budget", ErrThreshold, hi, idle)
	case lo <= idle:
		return fmt.Errorf("%w: capper.lo is %s, but the nodes draw %s when idle, so no cap would ever be lifted; give a higher --capper-lo", ErrThreshold, lo, idle)
	case lo > hi:
		return fmt.Errorf("%w: under a budget of %s, capper.hi is %s and below capper.lo, %s; give both in watts or both as shares", ErrThreshold, budget, hi, lo)
	}
	return nil
}
