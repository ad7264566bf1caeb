package shapes

import (
	"math/bits"
	"slices"
)

// build makes a tree of live entries.
func build[T any](entries []entry[T], timed bool) *tree[T] {
	leaves := 1 << bits.Len(uint((len(entries)-1)/leafSize))
	t := &tree[T]{entries: entries, least: make([]Shape, 2*leaves), live: len(entries)}
	for o := range t.first {
		t.first[o] = make([]key, 2*leaves)
	}
	if leaves > 1 {
		split(entries, leaves*leafSize, varied(entries, timed), 0)
	}
	for i := range entries {
		entries[i].item.tree, entries[i].item.at = t, i
	}
	for b := len(t.least) - 1; b > 0; b-- {
		s := t.summarize(b)
		t.put(b, &s)
	}
	return t
}

// varied returns the dimensions worth splitting on. The lanes of a dimension
// rise and fall together, so one stands for all. Splitting on time helps only
// the searches that go by it.
func varied[T any](entries []entry[T], timed bool) []int {
	var found []int
	for _, d := range []int{CPU, RAM, GPUs, Watts, Reserve} {
		for i := range entries {
			if entries[i].shape[d] != entries[0].shape[d] {
				found = append(found, d)
				break
			}
		}
	}
	if timed || found == nil {
		found = slices.Insert(found, 0, Time)
	}
	return found
}

// split arranges entries for a branch that has room for the given number.
func split[T any](entries []entry[T], room int, by []int, depth int) {
	if len(entries) <= leafSize {
		return
	}
	half := room / 2
	if len(entries) <= half {
		split(entries, half, by, depth)
		return
	}
	partition(entries, half, by[depth%len(by)])
	split(entries[:half], half, by, depth+1)
	split(entries[half:], half, by, depth+1)
}

// partition moves the k entries that are least in dimension d to the front.
func partition[T any](entries []entry[T], k, d int) {
	for lo, hi := 0, len(entries)-1; lo < hi; {
		a, b, c := entries[lo].shape[d], entries[k].shape[d], entries[hi].shape[d]
		pivot := max(min(a, b), min(max(a, b), c))
		i, j := lo, hi
		for i <= j {
			for entries[i].shape[d] < pivot {
				i++
			}
			for entries[j].shape[d] > pivot {
				j--
			}
			if i <= j {
				entries[i], entries[j] = entries[j], entries[i]
				i, j = i+1, j-1
			}
		}
		if j < k {
			lo = i
		}
		if k < i {
			hi = j
		}
	}
}
