package agent

import (
	"cmp"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// floorShare of its nominal power is the lowest limit that a part is ever given.
	floorShare = 0.1
	// honouredShare of its nominal power is about what a busy package draws at its
	// lowest frequency. It may not meet a limit below that.
	honouredShare = 0.3
	// throttledShare of its limit is where a part is taken to be held down by it.
	throttledShare = 0.95
	// headroom over its draw keeps a part clear of that.
	headroom = 1.1
	// roundoff absorbs the error of floating point before a limit is rounded down.
	roundoff = 1e-6
	// boardStep is what a board's limit moves by. A write is slow, so smaller changes are
	// left to the packages.
	boardStep = 5
	// worthMoving is the gain, as a share of its nominal power, for which boards' limits are written.
	worthMoving = 0.03
)

// divide returns each part's limit under a cap, leaving reserve for all that
// no limit holds down. unthrottled has the draw of the parts that want no more, whose
// spare watts go to the others. total is what the limits and the reserve add up to.
func (h *hardware) divide(request CapRequest, reserve units.Watts, unthrottled map[string]units.Watts) (limits map[string]rapl.Limit, total units.Watts) {
	shares, spare := make([]units.Watts, len(h.parts)), request.Watts-reserve
	for i, p := range h.parts {
		percentage := cmp.Or(p.rated, p.found) * units.Watts(request.Percent) / 100
		shares[i] = min(max(percentage, p.floor()), p.ceiling())
		spare -= shares[i]
	}
	spare = h.distribute(shares, spare, func(p cappable) units.Watts { return p.wanted(unthrottled) })
	spare = h.distribute(shares, spare, cappable.ceiling)
	for i, p := range h.parts {
		if p.board() && shares[i] < p.ceiling() {
			stepped := max(units.Watts(math.Floor(float64(shares[i]+roundoff)/boardStep)*boardStep), p.floor())
			shares[i], spare = stepped, spare+shares[i]-stepped
		}
	}
	h.distribute(shares, spare, func(p cappable) units.Watts {
		if p.board() {
			return 0
		}
		return p.ceiling()
	})

	limits, total = make(map[string]rapl.Limit, len(h.parts)), reserve
	for i, p := range h.parts {
		if limits[p.name] = rapl.LimitOf(shares[i] + roundoff); p.board() {
			limits[p.name] = boardLimit(shares[i])
		}
		total += limits[p.name].Watts()
	}
	return limits, total
}

func (c cappable) board() bool {
	_, is := c.limiter.(boardLimiter)
	return is
}

// wanted is the limit that would not hold the part down.
func (c cappable) wanted(unthrottled map[string]units.Watts) units.Watts {
	if draw, known := unthrottled[c.name]; known {
		return min(max(draw*headroom, c.honoured()), c.ceiling())
	}
	return c.ceiling()
}

// steady reports whether a node with boards may keep the limits that it has, in place of
// the next: they fit in the room, and no part would gain much that it wants.
// unthrottled is nil in a gap.
func (h *hardware) steady(have, next map[string]rapl.Limit, room units.Watts, unthrottled map[string]units.Watts) bool {
	for _, p := range h.parts {
		room -= have[p.name].Watts()
		gain := min(next[p.name].Watts(), p.wanted(unthrottled)) - have[p.name].Watts()
		if !have[p.name].Enabled || unthrottled != nil && gain > p.nominal()*worthMoving {
			return false
		}
	}
	return room >= -roundoff && len(have) == len(next) && slices.ContainsFunc(h.parts, cappable.board)
}

// distribute adds spare watts to the shares in proportion to the parts' nominal power,
// taking none beyond its most. It returns what is left over.
func (h *hardware) distribute(shares []units.Watts, spare units.Watts, most func(cappable) units.Watts) units.Watts {
	for range h.parts {
		var weight units.Watts
		for i, p := range h.parts {
			if shares[i] < most(p) {
				weight += p.nominal()
			}
		}
		if weight == 0 || spare <= 0 {
			break
		}
		perWatt := spare / weight
		for i, p := range h.parts {
			next := max(shares[i], min(shares[i]+perWatt*p.nominal(), most(p)))
			shares[i], spare = next, spare-(next-shares[i])
		}
	}
	return spare
}
