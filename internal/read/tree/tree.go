// Package tree reads YAML and JSON into one small form that keeps the order and
// case of keys, the text of numbers and the line of every value.
//
// Its errors carry the line; callers add the file with [input.In].
package tree

import (
	"fmt"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// maxDepth is far beyond the nesting of any of our formats.
const maxDepth = 32

var errTooDeep = fmt.Errorf("nested more than %d levels deep; flatten it, or check for brackets that are not closed", maxDepth)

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
