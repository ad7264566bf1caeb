// Package minheap is a priority queue whose entries can be moved or removed
// where they stand.
package minheap

import "container/heap"

// Entry is a value's place in at most one [Heap]. Its zero value is in none.
type Entry[T any] struct {
	Value T
	in    *Heap[T]
	at    int
}

// Heap keeps the least of its entries on top.
type Heap[T any] struct {
	// Before reports whether a is less than b.
	Before  func(a, b T) bool
	entries []*Entry[T]
}

// Top returns the least value, or the zero value if there is none.
func (h *Heap[T]) Top() (top T) {
	if len(h.entries) > 0 {
		top = h.entries[0].Value
	}
	return top
}

// Pop removes and returns the least value of a heap that is not empty.
func (h *Heap[T]) Pop() T { return heap.Pop((*sorter[T])(h)).(*Entry[T]).Value }

// Put adds an entry, taking it from any other heap, or moves one whose value has changed.
func (h *Heap[T]) Put(e *Entry[T]) {
	if e.in == h {
		heap.Fix((*sorter[T])(h), e.at)
		return
	}
	e.Remove()
	heap.Push((*sorter[T])(h), e)
}

// Heap returns the heap that the entry is in, or nil.
func (e *Entry[T]) Heap() *Heap[T] { return e.in }

// Remove takes the entry out of its heap, if it is in one.
func (e *Entry[T]) Remove() {
	if e.in != nil {
		heap.Remove((*sorter[T])(e.in), e.at)
	}
}

// sorter is a Heap as container/heap needs it.
type sorter[T any] Heap[T]

func (s *sorter[T]) Len() int           { return len(s.entries) }
func (s *sorter[T]) Less(i, j int) bool { return s.Before(s.entries[i].Value, s.entries[j].Value) }

func (s *sorter[T]) Swap(i, j int) {
	s.entries[i], s.entries[j] = s.entries[j], s.entries[i]
	s.entries[i].at, s.entries[j].at = i, j
}

func (s *sorter[T]) Push(x any) {
	e := x.(*Entry[T])
	e.in, e.at, s.entries = (*Heap[T])(s), len(s.entries), append(s.entries, e)
}

func (s *sorter[T]) Pop() any {
	last := len(s.entries) - 1
	e := s.entries[last]
	e.in, s.entries[last], s.entries = nil, nil, s.entries[:last]
	return e
}
