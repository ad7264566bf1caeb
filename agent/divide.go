package agent

import (
	"cmp"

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
)

// divide returns each part's limit under a cap, leaving reserve for the DRAM, which
// no limit holds down. unthrottled has the draw of the parts that want no more, whose
// spare watts go to the others. total is what the limits and the reserve add up to.
func (h *hardware) divide(request CapRequest, reserve units.Watts, unthrottled map[string]units.Watts) (limits map[string]rapl.Limit, total units.Watts) {
	shares, spare := make([]units.Watts, len(h.parts)), request.Watts-reserve
	for i, p := range h.parts {
		percentage := cmp.Or(p.rated, p.found) * units.Watts(request.Percent) / 100
		shares[i] = min(max(percentage, p.nominal()*floorShare), p.ceiling())
		spare -= shares[i]
	}
	spare = h.distribute(shares, spare, func(p cappable) units.Watts {
		if draw, known := unthrottled[p.name]; known {
			return min(max(draw*headroom, p.nominal()*honouredShare), p.ceiling())
		}
		return p.ceiling()
	})
	h.distribute(shares, spare, cappable.ceiling)

	limits, total = make(map[string]rapl.Limit, len(h.parts)), reserve
	for i, p := range h.parts {
		limits[p.name] = rapl.LimitOf(shares[i] + roundoff)
		total += limits[p.name].Watts()
	}
	return limits, total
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
