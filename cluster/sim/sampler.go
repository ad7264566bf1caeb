package sim

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// lateBy is how many intervals a late sample is late.
const lateBy = 5

// sampler reads, at each multiple of the interval, the nodes that have changed.
type sampler struct {
	watched []*node
	nextAt  units.Seconds
}

// meter is a node's power agent as far as measuring goes.
type meter struct {
	// While watched is set, the agent has been adding up since sampledTo.
	watched       bool
	sampledTo     units.Seconds
	joules, other units.Joules
	throttled     bool
	changedAt     units.Seconds
	// before is the node's state until its first change in the interval.
	before scheduler.Sample

	// mute and late count the faults that stop and delay its samples.
	mute, late int
	// deliveredAt is when the last sample arrives, which no later one overtakes.
	deliveredAt units.Seconds
}

func (n *node) throttled() bool { return n.share < 1 && n.cap > 0 }

func (n *node) instantSample(now units.Seconds) scheduler.Sample {
	return scheduler.Sample{
		Node: n.info.Name, Start: now, End: now, Watts: n.watts, Other: n.other,
		Cap: n.cap, Throttled: n.throttled(), Source: scheduler.SourceSim, State: n.sleep.state,
	}
}

// accrue adds the time up to now at the node's present power.
func (m *meter) accrue(n *node, now units.Seconds) {
	if !m.watched {
		m.before = n.instantSample(now)
		return
	}
	elapsed := now - n.caughtUp
	m.joules, m.other = m.joules+n.watts.Over(elapsed), m.other+n.other.Over(elapsed)
	m.throttled = m.throttled || n.throttled()
}

// watch has a node that has just changed sampled at the end of this interval.
func (s *Sim) watch(n *node) {
	m, interval := &n.meter, s.config.SampleInterval
	if m.changedAt = s.now; m.watched || !n.ours {
		return
	}
	if s.sampler.nextAt == units.Never {
		s.sampler.nextAt = onTick(units.Seconds(s.now.Intervals(interval)+1) * interval)
	}
	m.watched, m.sampledTo = true, max(m.sampledTo, min(onTick(s.sampler.nextAt-interval), s.now))
	quiet := s.now - m.sampledTo
	m.joules, m.other, m.throttled = m.before.Watts.Over(quiet), m.before.Other.Over(quiet), m.before.Throttled && quiet > 0
	s.sampler.watched = append(s.sampler.watched, n)
}

// sample ends an interval. A node that changed during it is read once more, for a
// sample that shows only its new level.
func (s *Sim) sample() {
	still := s.sampler.watched[:0]
	for _, n := range s.sampler.watched {
		s.catchUp(n)
		m := &n.meter
		if length := s.now - m.sampledTo; length > 0 {
			sample := n.instantSample(s.now)
			sample.Start, sample.Watts, sample.Other, sample.Throttled = m.sampledTo, m.joules.Per(length), m.other.Per(length), m.throttled
			s.misread(&sample)
			s.deliver(n, sample)
		}
		if m.watched = m.changedAt > m.sampledTo || m.sampledTo == s.now; m.watched {
			still = append(still, n)
		}
		m.sampledTo, m.joules, m.other, m.throttled = s.now, 0, 0, false
	}
	if s.sampler.watched, s.sampler.nextAt = still, units.Never; len(still) > 0 {
		s.sampler.nextAt = onTick(s.now + s.config.SampleInterval)
	}
}

func (s *Sim) deliver(n *node, sample scheduler.Sample) {
	m := &n.meter
	if m.mute > 0 {
		return
	}
	if m.late > 0 {
		m.deliveredAt = s.now + lateBy*s.config.SampleInterval
	}
	if m.deliveredAt < s.now || m.deliveredAt == 0 {
		s.post(sample)
		return
	}
	late := sample // only a late sample is worth a closure
	s.at(m.deliveredAt, func() {
		if m.mute == 0 {
			s.post(late)
		}
	})
}
