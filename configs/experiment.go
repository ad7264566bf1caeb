package configs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
	"github.com/rheostat-sched/rheostat/units"
)

const maxCells = 10_000

// Experiment is a matrix of settings.
type Experiment struct {
	// Base is the settings before any is varied.
	Base Run
	// Keys are the settings that vary, in the file's order.
	Keys []string
	// Cells are every combination of their values. The last key changes fastest.
	Cells []Cell
	// Baseline is the index of the first cell that has the baseline's values, and
	// BaselineKeys are the keys that it names.
	Baseline     int
	BaselineKeys []string
	// Repeats is the number of runs of each cell, and Warmup that of the
	// discarded runs before them all.
	Repeats, Warmup int
	// Settle is the longest wait for power to settle between runs.
	Settle units.Seconds
}

// Cell is one combination of an experiment's values.
type Cell struct {
	// Label is unique in the experiment, and like "policy=max-min budget=12kW".
	Label string
	// Values are as the file wrote them, one for each of the experiment's Keys.
	Values []string
	Run    Run
}

// experimentFile is a run file, and more.
type experimentFile struct {
	Run
	Vary     tree.Node     `key:"vary" help:"settings to vary, each with a list of values"`
	Baseline tree.Node     `key:"baseline" help:"values that each cell is compared with, its other settings unchanged (default: the first policy)"`
	Repeats  int           `key:"repeats" default:"1" min:"1" max:"10000" help:"runs of each cell"`
	Warmup   int           `key:"warmup" default:"1" max:"100" help:"discarded runs before the first, on a real cluster"`
	Settle   units.Seconds `key:"settle" default:"60s" help:"longest wait for power to settle between runs, on a real cluster"`
}

// Complete puts off the run's checks until the cells have their values.
func (*experimentFile) Complete() error { return nil }

// AddExperimentFlags adds the flags of [AddFlags], and those of an experiment.
func AddExperimentFlags(flags *pflag.FlagSet) { settings.AddFlags[experimentFile](flags) }

// LoadExperiment is [Load] for an experiment file. A varied value wins over the
// file's own, a variable and a flag.
func LoadExperiment(path string, flags *pflag.FlagSet) (Experiment, error) {
	file, err := readRunFile(path)
	if err != nil {
		return Experiment{}, err
	}
	f, err := settings.Overlay(settings.Defaults[experimentFile](), file, flags, func(f experimentFile) error { return checkNames(f.Run) })
	if err != nil {
		return Experiment{}, err
	}
	e := Experiment{Base: f.Run, Repeats: f.Repeats, Warmup: f.Warmup, Settle: f.Settle}
	if err := e.expand(file, f.Vary); err != nil {
		return Experiment{}, input.In(path, err)
	}
	if e.Repeats > 1 && slices.Contains(e.Keys, "seed") {
		return Experiment{}, input.In(path, input.At(f.Vary.Line, errors.New("repeats already vary the seed, so cells would share runs; remove seed from vary, or set repeats to 1")))
	}
	if e.Baseline, err = e.find(f.Baseline); err == nil {
		e.BaselineKeys = e.keysOf(f.Baseline)
	}
	return e, input.In(path, input.At(f.Baseline.Line, input.About("baseline", err)))
}

func (e *Experiment) expand(file settings.File, vary tree.Node) error {
	combinations, err := e.combine(vary)
	if err != nil {
		return input.About("vary", err)
	}
	for _, values := range combinations {
		var cell Cell
		var pairs []string
		for _, value := range values {
			cell.Values = append(cell.Values, spell(value))
			pairs = append(pairs, value.Key+"="+spell(value))
		}
		cell.Label = cmp.Or(strings.Join(pairs, " "), "base")
		file.Root = tree.Node{Kind: tree.Map, Items: values}
		if cell.Run, err = settings.Change(e.Base, file, checkNames); err != nil {
			return err
		}
		e.Cells = append(e.Cells, cell)
	}
	return nil
}

// combine returns every choice of one value for each key, and sets Keys.
func (e *Experiment) combine(vary tree.Node) ([][]tree.Node, error) {
	if err := vary.Want(tree.Map); err != nil {
		return nil, err
	}
	combinations := [][]tree.Node{nil}
	for _, axis := range vary.Items {
		values, err := valuesOf(axis)
		if err == nil && len(combinations)*len(values) > maxCells {
			err = fmt.Errorf("makes more than %d cells; vary less", maxCells)
		}
		if err != nil {
			return nil, input.At(axis.Line, input.About(axis.Key, err))
		}
		var longer [][]tree.Node
		for _, combination := range combinations {
			for _, value := range values {
				longer = append(longer, append(slices.Clone(combination), value))
			}
		}
		e.Keys, combinations = append(e.Keys, values[0].Key), longer
	}
	return combinations, nil
}

func valuesOf(axis tree.Node) ([]tree.Node, error) {
	if axis.Kind != tree.List || len(axis.Items) == 0 {
		return nil, errors.New("expected a list of values, as in [a, b]")
	}
	values := slices.Clone(axis.Items)
	seen := map[string]bool{}
	for i, value := range values {
		if seen[spell(value)] {
			return nil, fmt.Errorf("%s is there twice; remove one, and use repeats", spell(value))
		}
		values[i].Key, seen[spell(value)] = input.Fold(axis.Key), true
	}
	return values, nil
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

// find returns the first cell that has the baseline's values, which are a map
// by key, a label or a value of any one key.
func (e *Experiment) find(baseline tree.Node) (int, error) {
	if baseline.Kind == tree.List {
		return 0, baseline.Want(tree.Map)
	}
	for _, want := range baseline.Items {
		if !slices.Contains(e.Keys, input.Fold(want.Key)) {
			return 0, fmt.Errorf("%.60q is not varied; use the keys under vary", want.Key)
		}
	}
	i := slices.IndexFunc(e.Cells, func(cell Cell) bool {
		if baseline.Kind == tree.Scalar {
			return slices.Contains(cell.Values, baseline.Text) || strings.Contains(" "+cell.Label+" ", " "+baseline.Text+" ")
		}
		return !slices.ContainsFunc(baseline.Items, func(want tree.Node) bool {
			return cell.Values[slices.Index(e.Keys, input.Fold(want.Key))] != spell(want)
		})
	})
	if i < 0 {
		return 0, fmt.Errorf("no cell has %s; write its values as they are under vary", spell(baseline))
	}
	return i, nil
}

// keysOf returns the keys that a baseline names, once it is found.
func (e *Experiment) keysOf(baseline tree.Node) (keys []string) {
	for i, key := range e.Keys {
		value := e.Cells[e.Baseline].Values[i]
		if baseline.Kind == tree.Scalar && (baseline.Text == value || strings.Contains(" "+baseline.Text+" ", " "+key+"="+value+" ")) ||
			slices.ContainsFunc(baseline.Items, func(item tree.Node) bool { return input.Fold(item.Key) == key }) {
			keys = append(keys, key)
		}
	}
	return keys
}
