package minheap

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEntriesMoveWithinAndBetweenHeaps(t *testing.T) {
	r, less := rand.New(rand.NewPCG(1, 1)), func(a, b int) bool { return a < b }
	heaps := []*Heap[int]{{Before: less}, {Before: less}}
	var entries [30]Entry[int]
	var in [len(entries)]*Heap[int]
	sorted := func(h *Heap[int]) (values []int) {
		for i := range entries {
			if in[i] == h {
				values = append(values, entries[i].Value)
			}
		}
		slices.Sort(values)
		return values
	}
	for step := range 5000 {
		i, h := r.IntN(len(entries)), heaps[r.IntN(2)]
		if e := &entries[i]; r.IntN(3) == 0 {
			e.Remove()
			in[i] = nil
		} else {
			e.Value, in[i] = 1+r.IntN(50), h
			h.Put(e)
		}
		if want := append(sorted(h), 0)[0]; h.Top() != want || entries[i].Heap() != in[i] {
			t.Fatalf("step %d: the top is %d, want %d; the entry is in %p, want %p", step, h.Top(), want, entries[i].Heap(), in[i])
		}
	}
	for _, want := range append(sorted(heaps[0]), 0) {
		if got := heaps[0].Top(); got != want || want != 0 && heaps[0].Pop() != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	}
}
