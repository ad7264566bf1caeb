package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	maxCells = 10_000
	// maxLabelBytes is for all the cells, and so bounds their settings too.
	maxLabelBytes = 16 << 20
)

// Plan is a matrix of settings.
type Plan struct {
	// Base is the settings before any is varied.
	Base configs.Run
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
	Run    configs.Run
}

// File is the keys of an experiment file: a run file's, and more.
type File struct {
	configs.Run
	Vary     tree.Node     `key:"vary" help:"settings to vary, each with a list of values"`
	Baseline tree.Node     `key:"baseline" help:"values that each cell is compared with, its other settings unchanged (default: the first policy)"`
	Repeats  int           `key:"repeats" default:"1" min:"1" max:"10000" help:"runs of each cell"`
	Warmup   int           `key:"warmup" default:"1" max:"100" help:"discarded runs before the first, on a real cluster"`
	Settle   units.Seconds `key:"settle" default:"60s" help:"longest wait for power to settle between runs, on a real cluster"`
}

// Complete puts off the run's checks until the cells have their values.
func (*File) Complete() error { return nil }

// ReadPlan is [runfile.Load] for an experiment file. A varied value wins over the
// file's own, a variable and a flag.
func ReadPlan(path string, flags *pflag.FlagSet) (Plan, error) {
	file, err := runfile.Read(path)
	if err != nil {
		return Plan{}, err
	}
	f, err := settings.Overlay(settings.Defaults[File](), file, flags, func(f File) error { return runfile.CheckNames(f.Run) })
	if err != nil {
		return Plan{}, err
	}
	p := Plan{Base: f.Run, Repeats: f.Repeats, Warmup: f.Warmup, Settle: f.Settle}
	if err := p.expand(file, f.Vary); err != nil {
		return Plan{}, input.In(path, err)
	}
	if p.Repeats > 1 && slices.Contains(p.Keys, "seed") {
		return Plan{}, input.In(path, input.At(f.Vary.Line, errors.New("repeats already vary the seed, so cells would share runs; remove seed from vary, or set repeats to 1")))
	}
	if p.Baseline, err = p.find(f.Baseline); err == nil {
		p.BaselineKeys = p.keysOf(f.Baseline)
	}
	return p, input.In(path, input.At(f.Baseline.Line, input.About("baseline", err)))
}

// expand makes a cell of every choice of one value for each key.
func (p *Plan) expand(file settings.File, vary tree.Node) error {
	axes, cells, err := axesOf(vary)
	if err != nil {
		return input.About("vary", err)
	}
	for _, values := range axes {
		p.Keys = append(p.Keys, values[0].Key)
	}
	labelBytes := 0
	for i := range cells {
		var cell Cell
		var pairs []string
		file.Root = tree.Node{Kind: tree.Map}
		stride := cells
		for _, values := range axes {
			stride /= len(values)
			value := values[i/stride%len(values)]
			file.Root.Items, cell.Values = append(file.Root.Items, value), append(cell.Values, spell(value))
			pairs = append(pairs, value.Key+"="+spell(value))
		}
		cell.Label = cmp.Or(strings.Join(pairs, " "), "base")
		if labelBytes += len(cell.Label); labelBytes > maxLabelBytes {
			return input.At(vary.Line, fmt.Errorf("vary: the cells' values come to more than %d MiB; vary less", maxLabelBytes>>20))
		}
		if cell.Run, err = settings.Change(p.Base, file, runfile.CheckNames); err != nil {
			return err
		}
		p.Cells = append(p.Cells, cell)
	}
	return nil
}

// axesOf returns the values of each key, and the number of their combinations.
func axesOf(vary tree.Node) (axes [][]tree.Node, cells int, err error) {
	if err := vary.Want(tree.Map); err != nil {
		return nil, 0, err
	}
	cells = 1
	for _, axis := range vary.Items {
		values, err := valuesOf(axis)
		if cells *= len(values); cells > maxCells {
			err = fmt.Errorf("makes more than %d cells; vary less", maxCells)
		}
		if err != nil {
			return nil, 0, input.At(axis.Line, input.About(axis.Key, err))
		}
		axes = append(axes, values)
	}
	return axes, cells, nil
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
func (p *Plan) find(baseline tree.Node) (int, error) {
	if baseline.Kind == tree.List {
		return 0, baseline.Want(tree.Map)
	}
	for _, want := range baseline.Items {
		if !slices.Contains(p.Keys, input.Fold(want.Key)) {
			return 0, fmt.Errorf("%.60q is not varied; use the keys under vary", want.Key)
		}
	}
	i := slices.IndexFunc(p.Cells, func(cell Cell) bool {
		if baseline.Kind == tree.Scalar {
			return slices.Contains(cell.Values, baseline.Text) || strings.Contains(" "+cell.Label+" ", " "+baseline.Text+" ")
		}
		return !slices.ContainsFunc(baseline.Items, func(want tree.Node) bool {
			return cell.Values[slices.Index(p.Keys, input.Fold(want.Key))] != spell(want)
		})
	})
	if i < 0 {
		return 0, fmt.Errorf("no cell has %s; write its values as they are under vary", spell(baseline))
	}
	return i, nil
}

// keysOf returns the keys that a baseline names, once it is found.
func (p *Plan) keysOf(baseline tree.Node) (keys []string) {
	for i, key := range p.Keys {
		value := p.Cells[p.Baseline].Values[i]
		if baseline.Kind == tree.Scalar && (baseline.Text == value || strings.Contains(" "+baseline.Text+" ", " "+key+"="+value+" ")) ||
			slices.ContainsFunc(baseline.Items, func(item tree.Node) bool { return input.Fold(item.Key) == key }) {
			keys = append(keys, key)
		}
	}
	return keys
}
