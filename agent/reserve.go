package agent

import (
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

const (
	// reserveMargin is allowed above the recent peak.
	reserveMargin = 1.05
	// repayTime is the time over which an overshoot is paid back.
	repayTime units.Seconds = 3
	// reserveSlack is how far the reserve may exceed the need before limits are
	// written again.
	reserveSlack units.Watts = 1
)

// reserve is the part of a cap that is kept back for what no limit holds down: DRAM, the
// rest of a whole node, and AMD's processors. It follows their recent peak. When they
// outrun it and take the node over its cap, the other parts pay those joules back, so
// that the mean holds.
type reserve struct {
	watts units.Watts
	// peak is the most that they have ever drawn.
	peak   units.Watts
	recent [8]units.Watts
	seen   int
	debt   units.Joules
}

// observe takes in an interval's mean power. limit is the cap that was in force
// through all of it, or 0.
func (r *reserve) observe(drawn, total, limit units.Watts, length units.Seconds) {
	if limit > 0 {
		over := total - limit
		if over > 0 {
			over = min(over, max(drawn-r.watts, 0))
		}
		r.debt = max(r.debt+over.Over(length), 0)
	}
	r.recent[r.seen%len(r.recent)] = drawn
	r.peak = max(r.peak, drawn)
	need := slices.Max(r.recent[:])*reserveMargin + r.debt.Per(max(repayTime, length))
	if r.seen == 0 || need > r.watts || need < r.watts-reserveSlack {
		r.watts = need
	}
	r.seen++
}
