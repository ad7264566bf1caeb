package kdtree

import (
	"math/bits"
	"slices"
)

// build makes a tree of live entries.
func build[T any](entries []entry[T], timed bool) *tree[T] {
	count := len(entries)
	leaves := 1 << bits.Len(uint((count-1)/leafSize))
	t := &tree[T]{shapes: make([]Shape, count), ranks: make([]Rank, count), items: make([]*Item[T], count), live: count, least: make([]Shape, 2*leaves)}
	points := make([]point, count)
	for i := range points {
		points[i].entry = int32(i)
	}
	if leaves > 1 {
		by := varied(entries, timed)
		for i := range points {
			for axis, d := range by {
				points[i].at[axis] = entries[i].shape[d]
			}
		}
		split(points, leaves*leafSize, len(by), 0)
	}
	for i, p := range points {
		e := &entries[p.entry]
		t.shapes[i], t.ranks[i], t.items[i] = e.shape, e.rank, e.item
		e.item.tree, e.item.at = t, i
	}
	for b := len(t.least) - 1; b > 0; b-- {
		t.least[b] = t.leastOf(b)
	}
	return t
}

// splittable are the dimensions that a tree may be split on, besides time. The
// lanes of a dimension rise and fall together, so one stands for all.
var splittable = [...]int{CPU, RAM, GPUs, Width, Watts, Reserve}

// point is an entry, with only what splitting needs.
type point struct {
	at    [len(splittable) + 1]float32
	entry int32
}

// varied returns the dimensions worth splitting on. Time helps only the searches
// that go by it.
func varied[T any](entries []entry[T], timed bool) []int {
	var found []int
	for _, d := range splittable {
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

// split arranges points for a branch that has room for the given number.
func split(points []point, room, axes, depth int) {
	if len(points) <= leafSize {
		return
	}
	half := room / 2
	if len(points) <= half {
		split(points, half, axes, depth)
		return
	}
	// A split among equals would prune nothing.
	for tried := 1; tried < axes && level(points, depth%axes); tried++ {
		depth++
	}
	partition(points, half, depth%axes)
	split(points[:half], half, axes, depth+1)
	split(points[half:], half, axes, depth+1)
}

func level(points []point, axis int) bool {
	return !slices.ContainsFunc(points, func(p point) bool { return p.at[axis] != points[0].at[axis] })
}

// partition moves the k points that are least on an axis to the front.
func partition(points []point, k, axis int) {
	for lo, hi := 0, len(points)-1; lo < hi; {
		a, b, c := points[lo].at[axis], points[k].at[axis], points[hi].at[axis]
		pivot := max(min(a, b), min(max(a, b), c))
		i, j := lo, hi
		for i <= j {
			for points[i].at[axis] < pivot {
				i++
			}
			for points[j].at[axis] > pivot {
				j--
			}
			if i <= j {
				points[i], points[j] = points[j], points[i]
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
