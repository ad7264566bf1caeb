package schedulers

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// spread deals the oldest tasks out to the nodes in turn, one each, and takes up
// in each round where it left off.
type spread struct {
	// seat is each node's place in the ring, and next the seat whose turn it is.
	seat map[*scheduler.Node]int
	next int
	ring []*scheduler.Node
}

func newSpread() scheduler.Policy { return &spread{seat: map[*scheduler.Node]int{}} }

func (s *spread) Place(v scheduler.View) {
	nodes := v.Nodes()
	for i := len(s.seat); i < len(nodes); i++ {
		s.seat[nodes[i]] = i
	}
	deal := func(n *scheduler.Node) bool {
		launched := launchFirst(v, n, scheduler.Oldest)
		if launched {
			s.next = s.seat[n] + 1
		}
		return launched
	}

	// On a lightly loaded cluster the next few nodes take everything, and there is
	// no need to line up the rest.
	const fewNodes = 16
	for seat, misses := s.next, 0; misses < min(fewNodes, len(nodes)); seat++ {
		if misses++; deal(nodes[seat%len(nodes)]) {
			misses = 0
		}
	}

	turn := func(n *scheduler.Node) int { return (s.seat[n] - s.next + len(nodes)) % len(nodes) }
	s.ring = slices.AppendSeq(s.ring[:0], v.Offers())
	slices.SortFunc(s.ring, func(a, b *scheduler.Node) int { return cmp.Compare(turn(a), turn(b)) })
	for len(s.ring) > 0 {
		takers := s.ring[:0]
		for _, n := range s.ring {
			if deal(n) {
				takers = append(takers, n)
			}
		}
		s.ring = takers
	}
}
