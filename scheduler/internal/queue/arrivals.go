package queue

import (
	"cmp"
	"iter"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// Arrivals holds work until it is due. Its zero value is empty.
type Arrivals[T any] struct {
	list     []arrival[T]
	unsorted bool
}

type arrival[T any] struct {
	at    units.Seconds
	id    int64
	value T
}

func (a arrival[T]) compare(b arrival[T]) int {
	return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.id, b.id))
}

// Add holds a value until a time. Those of one time come in order of id.
func (a *Arrivals[T]) Add(value T, at units.Seconds, id int64) {
	added := arrival[T]{at, id, value}
	a.unsorted = a.unsorted || len(a.list) > 0 && added.compare(a.list[len(a.list)-1]) < 0
	a.list = append(a.list, added)
}

// Next returns when the first value is due, or [units.Never].
func (a *Arrivals[T]) Next() units.Seconds {
	if a.unsorted {
		a.unsorted = false
		slices.SortFunc(a.list, arrival[T].compare)
	}
	if len(a.list) == 0 {
		return units.Never
	}
	return a.list[0].at
}

// Take removes and yields the values that are due by a time.
func (a *Arrivals[T]) Take(until units.Seconds) iter.Seq[T] {
	return func(yield func(T) bool) {
		for len(a.list) > 0 && a.Next() <= until {
			value := a.list[0].value
			a.list[0], a.list = arrival[T]{}, a.list[1:]
			if !yield(value) {
				return
			}
		}
	}
}

// All yields the values that are held.
func (a *Arrivals[T]) All(yield func(T) bool) {
	for _, held := range a.list {
		if !yield(held.value) {
			return
		}
	}
}
