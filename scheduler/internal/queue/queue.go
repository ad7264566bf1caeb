// Package queue holds the work that waits: in order of arrival, and indexed by
// constraint and by shape so that the first entry to fit is found without a scan.
package queue

import (
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler/internal/queue/kdtree"
)

// Constraint keeps work to nodes whose host name starts with Host and, unless that
// is empty, whose class is Class.
type Constraint struct{ Host, Class string }

// Allows reports whether a node meets the constraint.
func (k Constraint) Allows(host, class string) bool {
	return strings.HasPrefix(host, k.Host) && (k.Class == "" || k.Class == class)
}

// Line is the part of the queue with one constraint.
type Line[T any] struct {
	Constraint
	nodes []int
	index kdtree.Index[T]
}

// Nodes returns the nodes that meet the constraint. The caller does not change the slice.
func (l *Line[T]) Nodes() []int { return l.nodes }

// Entry is a value's place in a [Queue].
type Entry[T any] struct {
	item         kdtree.Item[T]
	line         *Line[T]
	older, newer *Entry[T]
}

// Line returns the line that the entry waits in, or nil if it does not wait.
func (e *Entry[T]) Line() *Line[T] { return e.line }

// Queue is the entries that wait. Its zero value is empty.
type Queue[T any] struct {
	oldest, newest *Entry[T]
	size           int

	lines        []*Line[T]
	byConstraint map[Constraint]*Line[T]
	nodes        []node[T]
}

type node[T any] struct {
	host, class string
	lines       []*Line[T]
}

// Len returns the number of entries.
func (q *Queue[T]) Len() int { return q.size }

// First returns the value at the front, or the zero value.
func (q *Queue[T]) First() (first T) {
	if q.oldest != nil {
		first = q.oldest.item.Value
	}
	return first
}

// All yields the values in order of arrival. The one in hand may be removed.
func (q *Queue[T]) All(yield func(T) bool) {
	for e := q.oldest; e != nil; {
		newer := e.newer
		if !yield(e.item.Value) {
			return
		}
		e = newer
	}
}

// SetNode describes a node. Nodes are numbered from 0 in the order in which they join.
func (q *Queue[T]) SetNode(i int, host, class string) {
	if i == len(q.nodes) {
		q.nodes = append(q.nodes, node[T]{})
	} else if q.nodes[i].host == host && q.nodes[i].class == class {
		return
	}
	for _, l := range q.nodes[i].lines {
		l.nodes = slices.DeleteFunc(l.nodes, func(j int) bool { return j == i })
	}
	q.nodes[i] = node[T]{host: host, class: class}
	for _, l := range q.lines {
		q.match(l, i)
	}
}

func (q *Queue[T]) match(l *Line[T], i int) {
	if n := &q.nodes[i]; l.Allows(n.host, n.class) {
		l.nodes, n.lines = append(l.nodes, i), append(n.lines, l)
	}
}

// Line returns the line for a constraint.
func (q *Queue[T]) Line(k Constraint) *Line[T] {
	l := q.byConstraint[k]
	if l == nil {
		if q.byConstraint == nil {
			q.byConstraint = map[Constraint]*Line[T]{}
		}
		l = &Line[T]{Constraint: k}
		q.byConstraint[k], q.lines = l, append(q.lines, l)
		for i := range q.nodes {
			q.match(l, i)
		}
	}
	return l
}

// Add makes a value wait: last, or first if it has been to the front before.
func (q *Queue[T]) Add(e *Entry[T], value T, k Constraint, shape kdtree.Shape, rank kdtree.Rank, first bool) {
	switch {
	case q.oldest == nil:
		q.oldest, q.newest = e, e
	case first:
		e.newer, q.oldest.older, q.oldest = q.oldest, e, e
	default:
		e.older, q.newest.newer, q.newest = q.newest, e, e
	}
	q.size++
	e.line, e.item.Value = q.Line(k), value
	e.line.index.Add(&e.item, shape, rank)
}

// Change gives a waiting entry a new shape and rank.
func (q *Queue[T]) Change(e *Entry[T], shape kdtree.Shape, rank kdtree.Rank) {
	e.line.index.Change(&e.item, shape, rank)
}

// Remove takes a waiting entry out.
func (q *Queue[T]) Remove(e *Entry[T]) {
	if e.older == nil {
		q.oldest = e.newer
	} else {
		e.older.newer = e.newer
	}
	if e.newer == nil {
		q.newest = e.older
	} else {
		e.newer.older = e.older
	}
	q.size--
	e.line.index.Remove(&e.item)
	e.line, e.older, e.newer = nil, nil, nil
}

// Search returns the first value that a search finds, or the zero value.
func (q *Queue[T]) Search(s *kdtree.Search[T]) T { return search(s, q.lines) }

// Extend goes on with a search, whose limit may have changed, and leaves its result in it.
func (q *Queue[T]) Extend(s *kdtree.Search[T]) {
	for _, l := range q.lines {
		l.index.Search(s)
	}
}

// SearchFor is [Queue.Search] among the entries whose constraints a node meets.
func (q *Queue[T]) SearchFor(node int, s *kdtree.Search[T]) T { return search(s, q.nodes[node].lines) }

func search[T any](s *kdtree.Search[T], lines []*Line[T]) (found T) {
	for _, l := range lines {
		l.index.Search(s)
	}
	if item := s.Take(); item != nil {
		found = item.Value
	}
	return found
}
