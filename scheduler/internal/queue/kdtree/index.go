// Package kdtree finds the first item, in one of several orders, that fits
// within a limit, without looking at the items that do not.
//
// Items sit in k-d trees whose every branch knows the least of each dimension
// and the first item of each order below it. Those summaries are all that a
// search relies on, so an item may change shape where it stands. Trees are
// static: new items form a small tree, and trees of like size are merged.
package kdtree

import (
	"math"
	"slices"
)

// Lanes is the number of figures kept for a dimension that differs by kind of
// node. Further kinds share lanes, which then hold the least of them.
const Lanes = 4

// The dimensions of a [Shape].
const (
	CPU = iota
	RAM
	GPUs
	Width
	Time
	Watts
	Reserve = Watts + Lanes
	dims    = Reserve + Lanes
)

// Shape is what an item needs, or a limit on that. Rounding to float32 keeps
// order, so it can let through an item that does not fit but never hides one.
type Shape [dims]float32

// Unlimited returns the limit that every shape is within.
func Unlimited() Shape { return unlimited }

var unlimited = filled(math.MaxFloat32)

func filled(with float32) Shape {
	var s Shape
	for d := range s {
		s[d] = with
	}
	return s
}

// within compares the dimensions that a search on one lane has limits for.
func (s *Shape) within(limit *Shape, lane int) bool {
	return s[CPU] <= limit[CPU] && s[RAM] <= limit[RAM] && s[Watts+lane] <= limit[Watts+lane] &&
		s[Time] <= limit[Time] && s[GPUs] <= limit[GPUs] && s[Width] <= limit[Width] && s[Reserve+lane] <= limit[Reserve+lane]
}

// Item is a value's place in an [Index].
type Item[T any] struct {
	Value T
	tree  *tree[T]
	// at is the position in tree, or among the index's recent entries.
	at int
}

type entry[T any] struct {
	shape Shape
	rank  Rank
	item  *Item[T] // nil once removed
}

// Index holds items. Its zero value is empty.
type Index[T any] struct {
	trees  []*tree[T] // largest first
	recent []entry[T] // added since the last search
	// timed is set once a search has gone by run time.
	timed bool
	// last is the order of the last search. Each order in use has to be kept up.
	last Order
}

// Add puts in an item that is in no index.
func (x *Index[T]) Add(item *Item[T], shape Shape, rank Rank) {
	item.tree, item.at = nil, len(x.recent)
	x.recent = append(x.recent, entry[T]{shape, rank, item})
}

// Change gives an item a new shape and rank.
func (x *Index[T]) Change(item *Item[T], shape Shape, rank Rank) {
	x.set(item, entry[T]{shape, rank, item})
}

// Remove takes an item out.
func (x *Index[T]) Remove(item *Item[T]) {
	x.set(item, entry[T]{shape: gone})
	if item.tree != nil {
		item.tree.live--
		item.tree = nil
	}
}

func (x *Index[T]) set(item *Item[T], e entry[T]) {
	if item.tree == nil {
		x.recent[item.at] = e
	} else {
		item.tree.set(item.at, &e)
	}
}

// Search is a query that may span several indexes.
type Search[T any] struct {
	// Order is ignored if Any is set: then the search is for any item at all.
	Order Order
	Any   bool
	// Limit applies to Lane, and to the dimensions that have no lanes.
	Limit Shape
	Lane  int
	// Accept, if set, has the last word on each item that is within Limit.
	Accept func(T) bool

	// found is where the first item so far is, and key its key.
	found **Item[T]
	key   key
	// asked is the shape of the item that Accept is being asked about.
	asked    *Shape
	excluded []Shape
}

// Exclude is for Accept to say that it would also refuse any item that needs at least as
// much as this one, and is wider than given.
func (s *Search[T]) Exclude(width int) {
	// More would cost more to go through than they save.
	if len(s.excluded) < 16 {
		s.excluded = append(s.excluded, *s.asked)
		s.excluded[len(s.excluded)-1][Width] = float32(width + 1)
	}
}

func (s *Search[T]) excludes(shape *Shape) bool {
next:
	for i := range s.excluded {
		for d, least := range &s.excluded[i] {
			if shape[d] < least {
				continue next
			}
		}
		return true
	}
	return false
}

// Take returns the first item of those searched, or nil, and starts afresh.
func (s *Search[T]) Take() *Item[T] {
	if s.found == nil {
		return nil
	}
	item := *s.found
	s.found = nil
	return item
}

// Search adds the index's items to those searched.
func (x *Index[T]) Search(s *Search[T]) {
	if s.Any {
		s.Order = x.last
	}
	x.timed, x.last = x.timed || s.Order == Longest, s.Order
	x.tidy()
	if s.found == nil {
		s.key = last
	}
	for _, t := range x.trees {
		t.sort(s.Order)
		t.search(s, 1)
	}
}

// tidy builds the recent entries into a tree. It takes in every smaller tree
// that is not much larger, so trees stay few and each item is rebuilt a logarithmic
// number of times, and any that is mostly removed or has changed too much to prune well.
func (x *Index[T]) tidy() {
	keep, size := len(x.trees), len(x.recent)
	for ; keep > 0; keep-- {
		t := x.trees[keep-1]
		if t.live > 2*size && t.live > len(t.items)/16 && t.moved <= t.live/3+leafSize*leafSize {
			break
		}
		size += t.live
	}
	if keep == len(x.trees) && size == 0 {
		return
	}
	entries := slices.DeleteFunc(x.recent, func(e entry[T]) bool { return e.item == nil })
	entries = slices.Grow(entries, size-len(entries))
	for _, t := range x.trees[keep:] {
		for i, item := range t.items {
			if item != nil {
				entries = append(entries, entry[T]{t.shapes[i], t.ranks[i], item})
			}
		}
	}
	clear(x.trees[keep:])
	x.trees, x.recent = x.trees[:keep], nil
	if len(entries) > 0 {
		x.trees = append(x.trees, build(entries, x.timed))
	}
}
