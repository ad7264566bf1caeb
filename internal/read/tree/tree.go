// Package tree reads YAML and JSON into one small form that keeps the order and
// case of keys, the text of numbers and the line of every value.
//
// Its errors carry the line; callers add the file with [input.In].
package tree

import (
	"fmt"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// These bound the memory that a document takes or, in a list that is read an
// item at a time, one item.
const (
	maxDepth = 32
	// maxItems is for each list or map, and maxValues for them all.
	maxItems     = 1_000_000
	maxValues    = 4_000_000
	maxJSONBytes = 16 << 20
	maxYAMLMarks = 500_000
)

var (
	errTooDeep = fmt.Errorf("nested more than %d levels deep; flatten it, or check for brackets that are not closed", maxDepth)
	errTooMany = fmt.Errorf("past the limit of %d values in a list or map, or %d in all; split it", maxItems, maxValues)
)

// Kind is the shape of a value.
type Kind uint8

// The shapes of values. Numbers and booleans are scalars, as text is.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a map of keys and values"}[k]
}

// Node is a value. Nodes may share their Items, which must not be changed.
type Node struct {
	Kind Kind
	// Key is set on the items of a map.
	Key   string
	Text  string
	Items []Node
	// Line counts from 1. It is 0 for a value that is not from a file.
	Line int
}

// Text returns a scalar.
func Text(text string) Node { return Node{Kind: Scalar, Text: text} }

// Want returns an error unless n is of the given kind, or null.
func (n Node) Want(kind Kind) error {
	if n.Kind == kind || n.Kind == Null {
		return nil
	}
	return input.At(n.Line, fmt.Errorf("expected %v, found %v", kind, n.Kind))
}
