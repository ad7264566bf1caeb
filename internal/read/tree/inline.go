package tree

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// A listed item runs to the next comma that is outside brackets.
var listed = regexp.MustCompile(`(?:\[[^\]]*\]|[^,])+`)

// As returns n as a list or a map. A scalar is taken for one written on a line,
// as in a flag or a cell: in JSON or YAML with its brackets, or as "a,b" or
// "A=90,B=65".
func (n Node) As(kind Kind) (Node, error) {
	if n.Kind != Scalar {
		return n, n.Want(kind)
	}
	text := strings.TrimSpace(n.Text)
	read := plain
	if strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		read = bracketed
	}
	node, err := read(text, kind)
	return node.on(n.Line), input.At(n.Line, err)
}

func bracketed(text string, kind Kind) (Node, error) {
	node, err := ParseJSON([]byte(text))
	if err != nil && !errors.Is(err, errTooMany) {
		node, err = ParseYAML([]byte(text))
	}
	if errors.Is(err, errTooMany) {
		return Node{}, errTooMany
	}
	if err != nil || node.Kind != kind {
		return Node{}, fmt.Errorf("%.40q is not %v; check its brackets and quotes", text, kind)
	}
	return node, nil
}

func plain(text string, kind Kind) (Node, error) {
	node := Node{Kind: kind}
	if strings.Count(text, ",") >= maxItems {
		return Node{}, errTooMany
	}
	for _, part := range listed.FindAllString(text, -1) {
		item := Text(strings.TrimSpace(part))
		if kind == Map {
			key, value, ok := strings.Cut(part, "=")
			if !ok {
				return Node{}, fmt.Errorf(`%.40q is not %v; write it like A=1,B=2 or {"A": 1, "B": 2}`, text, kind)
			}
			item.Key, item.Text = strings.TrimSpace(key), strings.TrimSpace(value)
		}
		node.Items = append(node.Items, item)
	}
	return node, nil
}

// on moves a tree that has just been made to one line.
func (n Node) on(line int) Node {
	n.Line = line
	for i, item := range n.Items {
		n.Items[i] = item.on(line)
	}
	return n
}
