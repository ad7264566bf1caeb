package workload

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
	"github.com/rheostat-sched/rheostat/units"
)

// entry is a row of a workload file. A duration that it does not give is
// [units.Never], and a draw that it does not give is negative.
type entry struct {
	Task
	Truth
	draw units.Watts
}

// field is a key of an entry, or a column.
type field struct {
	name string
	// numeric fields are subject to a table's decimal mark.
	numeric bool
	// nested fields hold a map, and may have a column for each key of it.
	nested bool
	set    func(*entry, tree.Node) error
}

var fields = []field{
	text("name", func(e *entry) *string { return &e.Name }),
	text("cmd", func(e *entry) *string { return &e.Cmd }),
	amount("cpu", input.ParseNumber, func(e *entry) *float64 { return &e.CPU }),
	amount("ram", input.ParseMiB, func(e *entry) *units.MiB { return &e.RAM }),
	amount("inst", input.ParseInt, func(e *entry) *int { return &e.Inst }),
	amount("nodes", parseNodes, func(e *entry) *int { return &e.Nodes }),
	text("image", func(e *entry) *string { return &e.Image }),
	text("dir", func(e *entry) *string { return &e.Dir }),
	amount("gpus", input.ParseNumber, func(e *entry) *float64 { return &e.GPUs }),
	amount("watts", input.ParseWatts, func(e *entry) *units.Watts { return &e.Watts }),
	mapping("class_to_watts", input.ParseWatts, func(e *entry) *map[string]units.Watts { return &e.ClassToWatts }),
	text("watts_source", func(e *entry) *string { return &e.WattsSource }),
	text("host", func(e *entry) *string { return &e.Host }),
	text("class", func(e *entry) *string { return &e.Class }),
	mapping("env", verbatim, func(e *entry) *map[string]string { return &e.Env }),
	text("job", func(e *entry) *string { return &e.Job }),
	amount("priority", input.ParseInt, func(e *entry) *int { return &e.Priority }),
	amount("retries", input.ParseInt, func(e *entry) *int { return &e.Retries }),
	amount("estimate", input.ParseSeconds, func(e *entry) *units.Seconds { return &e.Estimate }),
	amount("timeout", input.ParseSeconds, func(e *entry) *units.Seconds { return &e.Timeout }),
	amount("max_delay", optionalSeconds, func(e *entry) **units.Seconds { return &e.MaxDelay }),
	amount("submit", input.ParseSeconds, func(e *entry) *units.Seconds { return &e.Submit }),
	amount("duration", input.ParseSeconds, func(e *entry) *units.Seconds { return &e.Duration }),
	{name: "draw", numeric: true, set: setDraw},
	amount("sensitivity", input.ParseNumber, func(e *entry) *float64 { return &e.Sensitivity }),
	{name: "response", numeric: true, set: setResponse},
	// Elektron reads this and does nothing with it.
	{name: "taskid", set: func(*entry, tree.Node) error { return nil }},
}

var fieldNames, fieldIndex = func() (names []string, index map[string]int) {
	index = map[string]int{}
	for i, f := range fields {
		names, index[f.name] = append(names, f.name), i
	}
	return names, index
}()

func findField(name string) (int, error) {
	i, ok := fieldIndex[name]
	if !ok {
		i, ok = fieldIndex[input.Fold(name)]
	}
	if !ok {
		return 0, input.Unknown("field", name, fieldNames)
	}
	return i, nil
}

func optionalSeconds(text string) (*units.Seconds, error) {
	seconds, err := input.ParseSeconds(text)
	return &seconds, err
}

// parseNodes refuses 0, which in a Task stands for 1.
func parseNodes(text string) (int, error) {
	nodes, err := input.ParseInt(text)
	if err == nil && nodes < 1 {
		err = fmt.Errorf("%d is out of range; give 1 or more, or leave it out for one node", nodes)
	}
	return nodes, err
}

func verbatim(text string) (string, error) { return text, nil }

func scalar[T any](node tree.Node, parse func(string) (T, error)) (value T, err error) {
	if err = node.Want(tree.Scalar); err == nil {
		value, err = parse(node.Text)
	}
	return value, input.At(node.Line, err)
}

func text(name string, place func(*entry) *string) field {
	f := amount(name, func(text string) (string, error) { return strings.TrimSpace(text), nil }, place)
	f.numeric = false
	return f
}

func amount[T any](name string, parse func(string) (T, error), place func(*entry) *T) field {
	return field{name: name, numeric: true, set: func(e *entry, node tree.Node) (err error) {
		*place(e), err = scalar(node, parse)
		return err
	}}
}

func mapping[T any](name string, parse func(string) (T, error), place func(*entry) *map[string]T) field {
	var zero T
	_, isText := any(zero).(string)
	return field{name: name, numeric: !isText, nested: true, set: func(e *entry, node tree.Node) error {
		node, err := node.As(tree.Map)
		if err != nil {
			return err
		}
		values := place(e)
		for _, item := range node.Items {
			if *values == nil {
				*values = make(map[string]T, len(node.Items))
			}
			if _, twice := (*values)[item.Key]; twice {
				return fmt.Errorf("%.40q is there twice; remove one", item.Key)
			}
			if (*values)[item.Key], err = scalar(item, parse); err != nil {
				return input.About(item.Key, err)
			}
		}
		return nil
	}}
}

func setDraw(e *entry, node tree.Node) (err error) {
	if node.Kind == tree.Scalar && (node.Text == "" || node.Text[0] != '[') {
		e.draw, err = input.ParseWatts(node.Text)
		return err
	}
	if node, err = node.As(tree.List); err != nil {
		return err
	}
	e.Phases = make([]Phase, len(node.Items))
	for i, pair := range node.Items {
		if e.Phases[i], err = phaseOf(pair); err != nil {
			return input.At(pair.Line, input.About("phase "+strconv.Itoa(i+1), err))
		}
	}
	return nil
}

func phaseOf(pair tree.Node) (phase Phase, err error) {
	if pair.Kind != tree.List || len(pair.Items) != 2 {
		return phase, errors.New("expected [seconds, watts]")
	}
	if phase.Duration, err = scalar(pair.Items[0], input.ParseSeconds); err == nil {
		phase.Draw, err = scalar(pair.Items[1], input.ParseWatts)
	}
	return phase, err
}
