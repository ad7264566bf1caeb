package experiment

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

// axis is an entry of vary: a setting with a list of values, or a name of the user's own
// with a map of named sets of settings, which go together.
type axis struct {
	key     string
	choices []choice
}

type choice struct {
	value    string
	settings []tree.Node
}

// axesOf returns the entries of vary, and the number of their combinations.
func axesOf(vary tree.Node) (axes []axis, cells int, err error) {
	if err := vary.Want(tree.Map); err != nil {
		return nil, 0, err
	}
	cells = 1
	for _, entry := range vary.Items {
		choices, err := choicesOf(entry)
		if cells *= len(choices); cells > maxCells {
			err = fmt.Errorf("makes more than %d cells; vary less", maxCells)
		}
		if err != nil {
			return nil, 0, input.At(entry.Line, input.About(entry.Key, err))
		}
		axes = append(axes, axis{input.Fold(entry.Key), choices})
	}
	return axes, cells, nil
}

var errNoChoices = errors.New("expected a list of values, as in [a, b], or named sets of settings, as in {lean: {policy: easy, sleep: auto}}")

func choicesOf(entry tree.Node) (choices []choice, err error) {
	if len(entry.Items) == 0 {
		return nil, errNoChoices
	}
	seen := map[string]bool{}
	for _, item := range entry.Items {
		c := choice{item.Key, item.Items}
		if entry.Kind == tree.List {
			item.Key = entry.Key
			c = choice{spell(item), []tree.Node{item}}
		} else if item.Want(tree.Map) != nil {
			return nil, errNoChoices
		}
		if seen[c.value] {
			return nil, fmt.Errorf("%s is there twice; remove one, and use repeats", c.value)
		}
		choices, seen[c.value] = append(choices, c), true
	}
	return choices, nil
}

// setsInputs reports whether the axis changes what is run or where.
func (a axis) setsInputs() bool {
	return slices.ContainsFunc(a.choices, func(c choice) bool {
		return slices.ContainsFunc(c.settings, func(s tree.Node) bool { return isInput(input.Fold(s.Key)) })
	})
}

// spell writes a value on one line. Null leaves a setting as the base has it.
func spell(value tree.Node) string {
	parts := make([]string, len(value.Items))
	for i, item := range value.Items {
		if parts[i] = spell(item); value.Kind == tree.Map {
			parts[i] = item.Key + ":" + parts[i]
		}
	}
	switch value.Kind {
	case tree.Null:
		return "default"
	case tree.List:
		return "[" + strings.Join(parts, ",") + "]"
	case tree.Map:
		return "{" + strings.Join(parts, ",") + "}"
	}
	return value.Text
}

// pattern picks cells by the values of some of their keys. A list stands for any of its values.
type pattern tree.Node

// patternOf checks that every key and value of a map is one that is varied.
func patternOf(node tree.Node, axes []axis) (pattern, error) {
	if err := node.Want(tree.Map); err != nil {
		return pattern{}, err
	}
	for _, want := range node.Items {
		at := slices.IndexFunc(axes, func(a axis) bool { return a.key == input.Fold(want.Key) })
		if at < 0 {
			return pattern{}, input.At(want.Line, fmt.Errorf("%.60q is not varied; use the keys under vary", want.Key))
		}
		if !slices.ContainsFunc(axes[at].choices, func(c choice) bool { return stands(want, c.value) }) {
			return pattern{}, input.At(want.Line, fmt.Errorf("no cell has %s; write its values as they are under vary", spell(want)))
		}
	}
	return pattern(node), nil
}

func stands(want tree.Node, value string) bool {
	return spell(want) == value || want.Kind == tree.List && slices.ContainsFunc(want.Items, func(item tree.Node) bool { return spell(item) == value })
}

func (p pattern) matches(keys, values []string) bool {
	return !slices.ContainsFunc(p.Items, func(want tree.Node) bool { return !stands(want, values[slices.Index(keys, input.Fold(want.Key))]) })
}
