package plan

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// Window is the times at which a job's part could start on a node.
type Window struct {
	Node        int
	First, Last units.Seconds
	// Lacking is the largest share of a resource that the part is short of now.
	Lacking float64
}

// Search finds the nodes for a job. Its zero value is ready, and it can be used again.
type Search struct {
	windows      []Window
	firsts, last []units.Seconds
	chosen       []Window
}

// Reset forgets the nodes.
func (s *Search) Reset() { s.windows, s.firsts, s.last = s.windows[:0], s.firsts[:0], s.last[:0] }

// Add considers a node on which a part needs so much for so long.
func (s *Search) Add(node int, p Profile, need units.Resources, length units.Seconds) {
	for from, until := range p.Gaps(need, length) {
		w := Window{Node: node, First: from, Last: until}
		if until != units.Never {
			w.Last = max(until-length, from)
			s.last = append(s.last, w.Last)
		}
		if from >= Far {
			w.Lacking = need.Minus(p[0].Free).Share(need)
		}
		s.windows, s.firsts = append(s.windows, w), append(s.firsts, from)
	}
}

// Earliest returns the first time, no sooner than given, at which so many of the nodes
// have room at once, or [units.Never].
func (s *Search) Earliest(after units.Seconds, width int) units.Seconds {
	slices.Sort(s.firsts)
	slices.Sort(s.last)
	closed := 0
	for i, first := range s.firsts {
		at := max(first, after)
		for closed < len(s.last) && s.last[closed] < at {
			closed++
		}
		if i+1-closed >= width {
			return at
		}
	}
	return units.Never
}

// Choose returns that many of the nodes that have room at a time that Earliest gave.
// It takes those that would otherwise stand idle the least, which leaves the most for
// backfilling. If the time is [Far] they have to be drained, so it takes the emptiest.
// The slice is valid until the next call.
func (s *Search) Choose(at units.Seconds, width int) []Window {
	s.chosen = s.chosen[:0]
	for _, w := range s.windows {
		if w.First <= at && at <= w.Last {
			s.chosen = append(s.chosen, w)
		}
	}
	slices.SortFunc(s.chosen, func(a, b Window) int {
		if at >= Far {
			return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Lacking, b.Lacking), a.Node-b.Node)
		}
		return cmp.Or(cmp.Compare(b.First, a.First), cmp.Compare(a.Last, b.Last), a.Node-b.Node)
	})
	return s.chosen[:width]
}
