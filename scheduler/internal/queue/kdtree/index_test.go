package kdtree

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type thing struct {
	item  Item[*thing]
	shape Shape
	rank  Rank
}

func (th *thing) reshape(r *rand.Rand) {
	for _, d := range []int{CPU, RAM, Watts, Watts + 1, Time} {
		th.shape[d] = float32(r.IntN(20))
	}
	th.rank = Rank{int32(r.IntN(3) - 1), th.shape[Watts], th.shape[Time], th.shape[CPU], th.shape[RAM], th.rank.Arrival}
}

func TestSearchAgreesWithAScan(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var index Index[*thing]
	var things []*thing
	accept := func(th *thing) bool { return th.rank.Arrival%7 != 0 }
	hits := 0
	for step := range 30_000 {
		growing := step/3000%2 == 0
		switch roll := r.IntN(10); {
		case len(things) == 0 || roll < 2 || growing && roll < 6:
			th := &thing{rank: Rank{Arrival: uint64(step)}}
			th.item.Value = th
			th.reshape(r)
			index.Add(&th.item, th.shape, th.rank)
			things = append(things, th)
		case roll < 7:
			i := r.IntN(len(things))
			index.Remove(&things[i].item)
			things = slices.Delete(things, i, i+1)
		case roll < 8:
			th := things[r.IntN(len(things))]
			th.reshape(r)
			index.Change(&th.item, th.shape, th.rank)
		default:
			s := Search[*thing]{Order: Order(r.IntN(int(orders))), Limit: Unlimited(), Accept: accept}
			s.Lane = r.IntN(2)
			for _, d := range []int{CPU, RAM, Watts + s.Lane} {
				s.Limit[d] = float32(r.IntN(20))
			}
			var want *Item[*thing]
			for _, th := range things {
				if th.shape.within(&s.Limit, s.Lane) && accept(th) && (want == nil || th.rank.Before(&want.Value.rank, s.Order)) {
					want = &th.item
				}
			}
			index.Search(&s)
			if found := s.Take(); found != want {
				t.Fatalf("step %d: found %+v, want %+v", step, found, want)
			}
			if want != nil {
				hits++
			}
		}
	}
	if hits < 1000 {
		t.Fatalf("only %d searches found anything", hits)
	}
}
