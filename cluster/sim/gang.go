package sim

import (
	"math"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// gang is a job on several nodes. Its parts wait for each other, so all go at the pace
// of the slowest. They spin while they wait, and so draw what their caps allow.
type gang struct {
	first scheduler.AttemptID
	nodes []*node
	// speed is that of its slowest node without caps, and slowdown how many times as
	// long as at that speed it takes at present.
	speed, slowdown units.Seconds
	running         int
	unpaced         bool
}

// joinGang returns the gang of a part that starts, or nil if it is a job by itself.
func (s *Sim) joinGang(l *scheduler.Launch) *gang {
	if l.Gang == nil {
		return nil
	}
	first := scheduler.AttemptID{Task: l.Gang.First, Try: l.Attempt.Try}
	g := s.gangs[first]
	if g == nil {
		g = &gang{first: first, speed: math.MaxFloat64, slowdown: 1}
		for _, name := range l.Gang.Nodes {
			n := s.byName[name]
			g.nodes, g.speed = append(g.nodes, n), min(g.speed, units.Seconds(n.group.Speed))
		}
		s.gangs[first] = g
	}
	g.running++
	return g
}

func (s *Sim) leaveGang(g *gang) {
	if g != nil {
		if g.running--; g.running == 0 {
			delete(s.gangs, g.first)
		}
	}
}

func (s *Sim) unpace(g *gang) {
	if g != nil && !g.unpaced {
		g.unpaced, s.unpaced = true, append(s.unpaced, g)
	}
}

// pace works out, before time moves on, the slowdown of the gangs whose nodes have changed.
func (s *Sim) pace() {
	for _, g := range s.unpaced {
		slowdown := units.Seconds(1)
		for _, n := range g.nodes {
			for i := range n.tasks {
				if t := &n.tasks[i]; t.gang == g {
					slowdown = max(slowdown, n.ownSlowdown(t)*g.speed/units.Seconds(n.group.Speed))
				}
			}
		}
		if g.unpaced = false; slowdown == g.slowdown {
			continue
		}
		for _, n := range g.nodes {
			s.catchUp(n)
		}
		g.slowdown = slowdown
		for _, n := range g.nodes {
			s.reschedule(n)
		}
	}
	s.unpaced = s.unpaced[:0]
}
