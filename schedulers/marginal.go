package schedulers

import (
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// dither is how much more or less a node gets whose tasks have been seen at only one
// cap, so that the next runs show the slope.
const dither = 0.15

// marginal ranks a [claimant]'s watts by the speed that they buy. A rank is the level at
// which a task of unknown response gains as much, taking power to go with the cube of
// speed. So the zero value ranks a watt by its own level.
type marginal struct {
	// segments are of the concave hull of speed against level, lowest first.
	segments []segment
	bias     units.Watts
}

type segment struct{ until, rank units.Watts }

// learn takes in the response of a node that is at level 1 with so many watts above idle.
func (m *marginal) learn(points []scheduler.ResponsePoint, idle, width units.Watts, odd bool) {
	if m.segments, m.bias = m.segments[:0], 0; len(points) == 0 {
		return
	}
	if first, last := points[0].Cap-idle, points[len(points)-1].Cap-idle; last < first*(1+dither/2) {
		if m.bias = dither; odd {
			m.bias = -dither
		}
		return
	}
	// Below what is measured, a step is taken on trust, and then speed may go with the watts.
	below := responseAt(points, points[0].Cap-exploreStep*(points[len(points)-1].Cap-idle))
	var level units.Watts
	var speed float64
	for rest := append([]scheduler.ResponsePoint{below}, points...); len(rest) > 0; {
		slope := func(p scheduler.ResponsePoint) float64 {
			return (1/p.Slowdown - speed) / float64((p.Cap-idle)/width-level)
		}
		steepest := 0
		for i, p := range rest {
			if slope(p) >= slope(rest[steepest]) {
				steepest = i
			}
		}
		p := rest[steepest]
		rank := units.Watts(math.Pow(3*max(slope(p), 0.01), -1.5))
		level, speed, rest = (p.Cap-idle)/width, 1/p.Slowdown, rest[steepest+1:]
		m.segments = append(m.segments, segment{level, rank})
	}
}

// rank returns that of the watt at a level. Lower is needier.
func (m *marginal) rank(level units.Watts) units.Watts {
	if len(m.segments) == 0 {
		return level * (1 + m.bias)
	}
	if i := slices.IndexFunc(m.segments, func(s segment) bool { return level < s.until }); i >= 0 {
		return m.segments[i].rank
	}
	// Above what is measured, too, a step is taken on trust.
	last := m.segments[len(m.segments)-1]
	return last.rank * max(level/last.until-dither, 1)
}
