package agent

import (
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

const (
	// dramMargin is allowed above the DRAM's recent peak.
	dramMargin = 1.05
	// repayTime is the time over which an overshoot is paid back.
	repayTime units.Seconds = 3
	// reserveSlack is how far the reserve may exceed the need before limits are
	// written again.
	reserveSlack units.Watts = 1
)

// dramReserve is the part of a cap that is kept back for DRAM. It follows the
// DRAM's recent peak. When the DRAM outruns it and takes the node over its cap,
// the packages pay those joules back, so that the mean holds.
type dramReserve struct {
	watts units.Watts
	// peak is the most that the DRAM has ever drawn.
	peak   units.Watts
	recent [8]units.Watts
	seen   int
	debt   units.Joules
}

// observe takes in an interval's mean power. limit is the cap that was in force
// through all of it, or 0.
func (r *dramReserve) observe(dram, total, limit units.Watts, length units.Seconds) {
	if limit > 0 {
		over := total - limit
		if over > 0 {
			over = min(over, max(dram-r.watts, 0))
		}
		r.debt = max(r.debt+over.Over(length), 0)
	}
	r.recent[r.seen%len(r.recent)] = dram
	r.peak = max(r.peak, dram)
	need := slices.Max(r.recent[:])*dramMargin + r.debt.Per(max(repayTime, length))
	if r.seen == 0 || need > r.watts || need < r.watts-reserveSlack {
		r.watts = need
	}
	r.seen++
}
