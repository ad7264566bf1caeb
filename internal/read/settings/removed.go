package settings

import (
	"slices"

	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

// WithoutRemoved returns settings that an earlier release stored, less those that T
// has lost since.
func WithoutRemoved[T any](stored tree.Node) tree.Node {
	return without(stored, "", slices.DeleteFunc(Fields[T](), func(f Field) bool { return !f.Removed() }))
}

func without(node tree.Node, prefix string, removed []Field) tree.Node {
	items := node.Items
	node.Items = nil
	for _, item := range items {
		if key := prefix + item.Key; !slices.ContainsFunc(removed, func(f Field) bool { return f.Key == key }) {
			node.Items = append(node.Items, without(item, key+".", removed))
		}
	}
	return node
}
