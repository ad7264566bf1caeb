package plan

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/units"
)

// Nothing changes from horizon on.
const horizon = 30

func cores(n int) units.Resources { return units.Resources{CPU: units.Milli(n)} }

// seconds is the oracle: what is free in each second.
type seconds [2 * horizon]int

func (s *seconds) add(from, until, amount int) {
	for at := from; at < until; at++ {
		s[at] += amount
	}
}

func (s *seconds) holds(at, length, need int) bool { return slices.Min(s[at:at+length]) >= need }

func randomProfile(r *rand.Rand) (Profile, *seconds) {
	free, now := &seconds{}, r.IntN(4)
	free.add(0, len(free), now)
	changes := make([]Step, r.IntN(5))
	for i := range changes {
		at, amount := r.IntN(horizon), r.IntN(3)
		changes[i] = Step{units.Seconds(at), cores(amount)}
		free.add(at, len(free), amount)
	}
	p := Profile{{At: 99}}.Build(Step{Free: cores(now)}, changes)
	for range r.IntN(4) {
		from := r.IntN(horizon - 10)
		until, end := from+1+r.IntN(9), units.Never
		if r.IntN(5) == 0 {
			until = len(free)
		} else {
			end = units.Seconds(until)
		}
		p.Take(units.Seconds(from), end, cores(2))
		free.add(from, until, -2)
	}
	return p, free
}

func firstSecond(after int, fits func(at int) bool) units.Seconds {
	for at := after; at <= horizon; at++ {
		if fits(at) {
			return units.Seconds(at)
		}
	}
	return units.Never
}

func TestTheEarliestStartAgreesWithTryingEverySecond(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var s Search
	for trial := range 3000 {
		after, length, need, width := r.IntN(10), 1+r.IntN(10), 1+r.IntN(3), 1+r.IntN(4)
		var nodes [5]*seconds
		s.Reset()
		for i := range nodes {
			p, free := randomProfile(r)
			want := firstSecond(after, func(at int) bool { return free.holds(at, length, need) })
			if got := p.Earliest(units.Seconds(after), units.Seconds(length), cores(need)); got != want {
				t.Fatalf("%d for %d s after %d s in %v: got %v, want %v", need, length, after, p, got, want)
			}
			nodes[i] = free
			s.Add(i, p, cores(need), units.Seconds(length))
		}
		want := firstSecond(after, func(at int) bool {
			return len(slices.DeleteFunc(slices.Clone(nodes[:]), func(s *seconds) bool { return !s.holds(at, length, need) })) >= width
		})
		if got := s.Earliest(units.Seconds(after), width); got != want {
			t.Fatalf("trial %d: %d nodes are free at %v, want %v", trial, width, got, want)
		}
		if want == units.Never {
			continue
		}
		for _, w := range s.Choose(want, width) {
			if nodes[w.Node] == nil || !nodes[w.Node].holds(int(want), length, need) {
				t.Fatalf("trial %d: node %d is chosen twice, or has no room", trial, w.Node)
			}
			nodes[w.Node] = nil
		}
	}
}

func TestChoiceOfNodes(t *testing.T) {
	for why, c := range map[string]struct {
		other Profile
		at    units.Seconds
	}{
		"the one that would stand idle the least": {Profile{{0, cores(0)}, {5, cores(4)}}, 9},
		"the emptiest, if they must be drained":   {Profile{{0, cores(0)}, {Far, cores(4)}}, Far},
	} {
		var s Search
		s.Add(0, c.other, cores(4), 1)
		s.Add(1, Profile{{0, cores(3)}, {c.at, cores(4)}}, cores(4), 1)
		if got := s.Choose(c.at, 1); got[0].Node != 1 {
			t.Errorf("%s: got %v", why, got)
		}
	}
}
