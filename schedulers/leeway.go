package schedulers

import (
	"math"

	"github.com/rheostat-sched/rheostat/units"
)

// Parts of a node's range of watts.
const (
	// trivialShare is a change that is not worth an order.
	trivialShare = 0.004
	// A cap may stray from its target by playShare times the root of the number of
	// busy nodes, up to mostPlay. While the watts are all in use, that costs speed
	// only in the second order, and a task's watts move to a few nodes, not to all.
	playShare = 0.001
	mostPlay  = 0.05
	// slackShare, of all the busy nodes' ranges, may stay unspent.
	slackShare = 0.0005
)

// leeway is where a node's cap should be, and how far from that it may be moved to
// balance a budget.
type leeway struct{ target, lowest, highest, trifle units.Watts }

// settle turns the targets, in each stake's high, into caps with few changes.
func (s *share) settle() {
	play := units.Watts(min(max(playShare*math.Sqrt(float64(len(s.all))), trivialShare), mostPlay))
	for _, st := range s.all {
		st.keepCap(play)
	}
	for _, p := range s.pots {
		p.cutExcess()
	}
	for _, p := range s.pots {
		p.count()
	}
	for _, p := range s.pots {
		p.spendSpare()
	}
}

// keepCap leaves a node the cap that it has, if that is near enough to its target.
// There is no play in a demand that was met, or in a floor.
func (st *stake) keepCap(play units.Watts) {
	span := st.Meter.Max - st.Meter.Idle
	st.target, st.trifle = st.high, trivialShare*span
	below, above := play*span, play*span
	if wanted := min(st.demand, st.Meter.Max); st.low >= wanted {
		extra := st.target - wanted
		below, above = extra/2+st.trifle, extra/2+st.trifle
	}
	if st.target <= st.Floor {
		above = st.trifle
	}
	st.lowest = max(st.target-(below-st.trifle)/2, st.Floor)
	st.highest = max(min(st.target+(above-st.trifle)/2, st.Meter.Max), st.target)
	if st.Cap >= max(st.Floor, st.target-below) && st.Cap <= st.target+above {
		st.high = st.Cap
	}
}

// count works out the pot's spare watts.
func (p *pot) count() {
	p.spare = p.watts
	for _, st := range p.stakes {
		p.spare -= st.high
	}
}

// cutExcess lowers caps that are above their targets until the pot bears them all.
func (p *pot) cutExcess() {
	p.count()
	for _, st := range p.stakes {
		if p.spare >= 0 {
			return
		}
		if st.high > st.target {
			to := min(max(st.high+p.spare, st.lowest), st.target)
			p.spare, st.high = p.spare+st.high-to, to
		}
	}
}

// spendSpare raises caps that are below their targets, if much is going unused.
func (p *pot) spendSpare() {
	var ranges units.Watts
	for _, st := range p.stakes {
		ranges += st.Meter.Max - st.Meter.Idle
	}
	if p.spare <= slackShare*ranges {
		return
	}
	for _, st := range p.stakes {
		if st.high >= st.target {
			continue
		}
		rise := st.highest - st.high
		for _, q := range st.pots {
			rise = min(rise, q.spare)
		}
		if rise <= st.trifle {
			continue
		}
		st.high += rise
		for _, q := range st.pots {
			q.spare -= rise
		}
	}
}
