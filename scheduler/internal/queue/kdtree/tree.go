package kdtree

import "math"

// leafSize is the number of entries under a leaf.
const leafSize = 8

// tree is a complete binary tree in slices: branch b has children 2b and 2b+1,
// and the second half of the branches are the leaves. Searches are bound by
// memory, so what they read is kept apart from what they do not.
type tree[T any] struct {
	// shapes, ranks and items are the entries. A removed one has the shape gone.
	shapes []Shape
	ranks  []Rank
	items  []*Item[T]
	// live counts those not removed, and moved the changes of shape since the build.
	live, moved int

	// least is each branch's least of every dimension, and first its first key in
	// each order that has been asked for.
	least []Shape
	first [orders][]key
}

// gone is within no limit.
var gone = filled(float32(math.Inf(1)))

func (t *tree[T]) leaves() int { return len(t.least) / 2 }

// under returns the range of a leaf's entries.
func (t *tree[T]) under(leaf int) (from, to int) {
	from = min((leaf-t.leaves())*leafSize, len(t.shapes))
	return from, min(from+leafSize, len(t.shapes))
}

func (t *tree[T]) leastOf(b int) Shape {
	below := t.least
	from, to := 2*b, 2*b+2
	if b >= t.leaves() {
		below = t.shapes
		from, to = t.under(b)
	}
	least := gone
	for i := from; i < to; i++ {
		for d, v := range &below[i] {
			if v < least[d] {
				least[d] = v
			}
		}
	}
	return least
}

func (t *tree[T]) firstOf(b int, o Order) key {
	if b < t.leaves() {
		if left, right := t.first[o][2*b], t.first[o][2*b+1]; right.less(left) {
			return right
		}
		return t.first[o][2*b]
	}
	first := last
	for i, to := t.under(b); i < to; i++ {
		if k := t.ranks[i].key(o); t.items[i] != nil && k.less(first) {
			first = k
		}
	}
	return first
}

// sort makes the tree searchable in an order.
func (t *tree[T]) sort(o Order) {
	if t.first[o] == nil {
		t.first[o] = make([]key, len(t.least))
		for b := len(t.least) - 1; b > 0; b-- {
			t.first[o][b] = t.firstOf(b, o)
		}
	}
}

// set replaces an entry, and mends the branches above it as far as they change.
func (t *tree[T]) set(at int, e *entry[T]) {
	leaf := t.leaves() + at/leafSize
	if t.shapes[at] != e.shape {
		if t.shapes[at] = e.shape; e.item != nil {
			t.moved++
		}
		for b := leaf; b > 0; b /= 2 {
			least := t.leastOf(b)
			if least == t.least[b] {
				break
			}
			t.least[b] = least
		}
	}
	if t.ranks[at] == e.rank && e.item != nil {
		return
	}
	t.ranks[at], t.items[at] = e.rank, e.item
	for o, first := range &t.first {
		for b := leaf; b > 0 && first != nil; b /= 2 {
			k := t.firstOf(b, Order(o))
			if k == first[b] {
				break
			}
			first[b] = k
		}
	}
}

func (t *tree[T]) search(s *Search[T], b int) {
	first := t.first[s.Order]
	if !first[b].less(s.key) || !t.least[b].within(&s.Limit, s.Lane) || s.excluded != nil && s.excludes(&t.least[b]) {
		return
	}
	if b < t.leaves() {
		sooner := 2 * b
		if first[sooner+1].less(first[sooner]) {
			sooner++
		}
		t.search(s, sooner)
		t.search(s, sooner^1)
		return
	}
	for i, to := t.under(b); i < to; i++ {
		if s.asked = &t.shapes[i]; !s.asked.within(&s.Limit, s.Lane) || s.excluded != nil && s.excludes(s.asked) {
			continue
		}
		if k := t.ranks[i].key(s.Order); k.less(s.key) && (s.Accept == nil || s.Accept(t.items[i].Value)) {
			if s.found, s.key = &t.items[i], k; s.Any {
				s.key = key{} // nothing comes before it, so the search ends
			}
		}
	}
}
