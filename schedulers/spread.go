package schedulers

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// spread deals the oldest tasks out to the nodes in turn, one each, and takes up
// in each round where it left off.
type spread struct {
	// position is each node's place in the ring, and next the position whose turn it is.
	position map[*scheduler.Node]int
	next     int
	ring     []*scheduler.Node
}

func newSpread() scheduler.Policy { return &spread{position: map[*scheduler.Node]int{}} }

func (s *spread) Place(v scheduler.View) {
	nodes := v.Nodes()
	for i := len(s.position); i < len(nodes); i++ {
		s.position[nodes[i]] = i
	}
	place := func(n *scheduler.Node) bool {
		launched := launchFirst(v, n, scheduler.Oldest)
		if launched {
			s.next = s.position[n] + 1
		}
		return launched
	}

	// On a lightly loaded cluster the next few nodes take everything, and there is
	// no need to line up the rest.
	const fewNodes = 16
	for position, misses := s.next, 0; misses < min(fewNodes, len(nodes)); position++ {
		if misses++; place(nodes[position%len(nodes)]) {
			misses = 0
		}
	}

	turn := func(n *scheduler.Node) int { return (s.position[n] - s.next + len(nodes)) % len(nodes) }
	s.ring = slices.AppendSeq(s.ring[:0], v.Offers())
	slices.SortFunc(s.ring, func(a, b *scheduler.Node) int { return cmp.Compare(turn(a), turn(b)) })
	for len(s.ring) > 0 {
		stillOpen := s.ring[:0]
		for _, n := range s.ring {
			if place(n) {
				stillOpen = append(stillOpen, n)
			}
		}
		s.ring = stillOpen
	}
}
