package shapes

// leafSize is the number of entries under a leaf.
const leafSize = 8

// tree is a complete binary tree in a slice: branch b has children 2b and 2b+1,
// and the second half of branches are the leaves.
type tree[T any] struct {
	entries []entry[T]
	// least and first are the branches' summaries, kept apart so that a search
	// reads only its own order's.
	least []Shape
	first [orders][]key
	live  int
}

// summary describes the live entries under a branch.
type summary struct {
	least Shape
	first [orders]key
}

var empty = summary{Unlimited(), [orders]key{last, last, last, last}}

func (s *summary) lower(shape *Shape) {
	for d, v := range shape {
		if v < s.least[d] {
			s.least[d] = v
		}
	}
}

func (s *summary) advance(o Order, k key) {
	if k.less(s.first[o]) {
		s.first[o] = k
	}
}

func (t *tree[T]) leaves() int { return len(t.least) / 2 }

func (t *tree[T]) get(b int) summary {
	return summary{t.least[b], [orders]key{t.first[0][b], t.first[1][b], t.first[2][b], t.first[3][b]}}
}

func (t *tree[T]) put(b int, s *summary) {
	t.least[b] = s.least
	for o := range orders {
		t.first[o][b] = s.first[o]
	}
}

func (t *tree[T]) under(leaf int) []entry[T] {
	from := min((leaf-t.leaves())*leafSize, len(t.entries))
	return t.entries[from:min(from+leafSize, len(t.entries))]
}

func (t *tree[T]) summarize(b int) summary {
	if b < t.leaves() {
		s, right := t.get(2*b), t.get(2*b+1)
		s.lower(&right.least)
		for o := range orders {
			s.advance(o, right.first[o])
		}
		return s
	}
	s, entries := empty, t.under(b)
	for i := range entries {
		if e := &entries[i]; e.item != nil {
			s.lower(&e.shape)
			for o := range orders {
				s.advance(o, e.rank.key(o))
			}
		}
	}
	return s
}

// refit mends the summaries above an entry that has changed.
func (t *tree[T]) refit(at int) {
	for b := t.leaves() + at/leafSize; b > 0; b /= 2 {
		s := t.summarize(b)
		if s == t.get(b) {
			return
		}
		t.put(b, &s)
	}
}

func (t *tree[T]) search(s *Search[T], b int) {
	first := t.first[s.Order]
	if !first[b].less(s.key) || !t.least[b].within(&s.Limit, s.Lane) {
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
	entries := t.under(b)
	for i := range entries {
		e := &entries[i]
		if e.item == nil || !e.shape.within(&s.Limit, s.Lane) {
			continue
		}
		if k := e.rank.key(s.Order); k.less(s.key) && (s.Accept == nil || s.Accept(e.item.Value)) {
			s.Found, s.key = e.item, k
		}
	}
}
