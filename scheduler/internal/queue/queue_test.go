package queue

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/scheduler/internal/queue/kdtree"
	"github.com/rheostat-sched/rheostat/units"
)

type job struct {
	entry Entry[*job]
	Constraint
	shape kdtree.Shape
	rank  kdtree.Rank
}

func TestTheQueueAgreesWithAList(t *testing.T) {
	r, hosts, classes := rand.New(rand.NewPCG(1, 1)), []string{"", "a", "ab", "b"}, []string{"", "x", "y"}
	some := func() Constraint { return Constraint{hosts[r.IntN(4)], classes[r.IntN(3)]} }
	var q Queue[*job]
	var list []*job
	var nodes []Constraint
	for step := range 5000 {
		shape, rank := kdtree.Shape{kdtree.CPU: float32(r.IntN(8))}, kdtree.Rank{Weight: float32(r.IntN(9)), Arrival: uint64(step)}
		switch roll, i := r.IntN(10), r.IntN(len(list)+1); {
		case roll == 0 || nodes == nil:
			n := r.IntN(min(len(nodes)+1, 6))
			nodes = slices.Replace(nodes, n, min(n+1, len(nodes)), some())
			q.SetNode(n, nodes[n].Host, nodes[n].Class)
		case roll < 5 || i == len(list):
			j, at := &job{Constraint: some(), shape: shape, rank: rank}, len(list)*r.IntN(2)
			q.Add(&j.entry, j, j.Constraint, shape, rank, at == 0)
			list = slices.Insert(list, at, j)
		case roll < 6:
			list[i].shape, list[i].rank = shape, rank
			q.Change(&list[i].entry, shape, rank)
		default:
			q.Remove(&list[i].entry)
			list = slices.Delete(list, i, i+1)
		}
		if got := slices.Collect(q.All); !slices.Equal(got, list) || q.Len() != len(list) || len(list) > 0 && q.First() != list[0] {
			t.Fatalf("step %d: the queue is %v, want %v", step, got, list)
		}
		n, s := r.IntN(len(nodes)), kdtree.Search[*job]{Order: kdtree.Lightest, Limit: kdtree.Unlimited(), Accept: func(*job) bool { return true }}
		s.Limit[kdtree.CPU] = 4
		var want *job
		for _, j := range list {
			allowed := j.Allows(nodes[n].Host, nodes[n].Class)
			if slices.Contains(j.entry.Line().Nodes(), n) != allowed {
				t.Fatalf("step %d: the line of %v has the nodes %v of %v", step, j.Constraint, j.entry.Line().Nodes(), nodes)
			}
			if allowed && j.shape[kdtree.CPU] <= 4 && (want == nil || j.rank.Before(&want.rank, s.Order)) {
				want = j
			}
		}
		if got := q.SearchFor(n, &s); got != want {
			t.Fatalf("step %d: found %+v, want %+v", step, got, want)
		}
	}
	for j := range q.All {
		q.Remove(&j.entry)
	}
	if q.Len() != 0 || q.First() != nil {
		t.Errorf("%d are left after removing each in turn", q.Len())
	}
}

func TestArrivalsComeByTimeAndThenID(t *testing.T) {
	var a Arrivals[int64]
	for id, at := range map[int64]units.Seconds{1: 5, 2: 0, 3: 9, 4: 5, 5: 1} {
		a.Add(id, at, id)
	}
	if got := slices.Collect(a.Take(5)); !slices.Equal(got, []int64{2, 5, 1, 4}) || a.Next() != 9 {
		t.Errorf("got %v, and the next at %v", got, a.Next())
	}
	a.Add(6, 7, 6)
	if got := slices.Collect(a.Take(units.Never)); !slices.Equal(got, []int64{6, 3}) || a.Next() != units.Never {
		t.Errorf("got %v, and the next at %v", got, a.Next())
	}
}
