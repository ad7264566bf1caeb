package experiment

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platforms"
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
	// Keys are what varies, in the file's order, and InputKeys those that change what is run or where.
	Keys, InputKeys []string
	// Cells are the combinations of their values. The last key changes fastest.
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
	Vary     tree.Node     `key:"vary" help:"settings to vary, each with a list of values; or a name of your own, with named sets of settings"`
	Exclude  tree.Node     `key:"exclude" help:"cells to leave out, as a list of maps of varied keys to values"`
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
	axes, cells, err := axesOf(f.Vary)
	if err != nil {
		return Plan{}, input.In(path, input.About("vary", err))
	}
	excluded, err := exclusionsOf(f.Exclude, axes)
	if err != nil {
		return Plan{}, input.In(path, input.At(f.Exclude.Line, input.About("exclude", err)))
	}
	if err := p.expand(file, axes, cells, excluded); err != nil {
		return Plan{}, input.In(path, input.At(f.Vary.Line, err))
	}
	if p.Repeats > 1 && slices.Contains(p.Keys, "seed") {
		return Plan{}, input.In(path, input.At(f.Vary.Line, errors.New("repeats already vary the seed, so cells would share runs; remove seed from vary, or set repeats to 1")))
	}
	return p, input.In(path, input.At(f.Baseline.Line, input.About("baseline", p.setBaseline(f.Baseline, axes))))
}

func exclusionsOf(exclude tree.Node, axes []axis) (patterns []pattern, err error) {
	if exclude.Kind == tree.Map {
		exclude = tree.Node{Kind: tree.List, Items: []tree.Node{exclude}}
	}
	if err := exclude.Want(tree.List); err != nil {
		return nil, err
	}
	for _, item := range exclude.Items {
		p, err := patternOf(item, axes)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

// expand makes a cell of every choice of one value on each axis, less those that are excluded.
func (p *Plan) expand(file settings.File, axes []axis, cells int, excluded []pattern) (err error) {
	for _, a := range axes {
		if p.Keys = append(p.Keys, a.key); a.setsInputs() {
			p.InputKeys = append(p.InputKeys, a.key)
		}
	}
	labelBytes := 0
	for i := range cells {
		var cell Cell
		var pairs []string
		var changes []tree.Node
		stride := cells
		for _, a := range axes {
			stride /= len(a.choices)
			c := a.choices[i/stride%len(a.choices)]
			changes, cell.Values, pairs = append(changes, c.settings...), append(cell.Values, c.value), append(pairs, a.key+"="+c.value)
			labelBytes += len(spell(tree.Node{Kind: tree.Map, Items: c.settings}))
		}
		cell.Label = cmp.Or(strings.Join(pairs, " "), "base")
		if labelBytes += len(cell.Label); labelBytes > maxLabelBytes {
			return fmt.Errorf("vary: the cells' values come to more than %d MiB; vary less", maxLabelBytes>>20)
		}
		if slices.ContainsFunc(excluded, func(e pattern) bool { return e.matches(p.Keys, cell.Values) }) {
			continue
		}
		if cell.Run, err = p.settingsWith(file, changes); err != nil {
			return err
		}
		p.Cells = append(p.Cells, cell)
	}
	if len(p.Cells) == 0 {
		return errors.New("exclude leaves no cell; exclude less")
	}
	return nil
}

// settingsWith returns a cell's settings. A key such as params.patience changes one entry of that map.
func (p *Plan) settingsWith(file settings.File, changes []tree.Node) (configs.Run, error) {
	base := p.Base
	file.Root = tree.Node{Kind: tree.Map}
	for _, change := range changes {
		if name, ok := strings.CutPrefix(change.Key, "params."); !ok {
			file.Root.Items = append(file.Root.Items, change)
		} else if change.Kind != tree.Null {
			params := map[string]string{}
			maps.Copy(params, base.Params)
			base.Params, params[name] = params, spell(change)
		}
	}
	run, err := settings.Change(base, file, runfile.CheckNames)
	if p.Repeats > 1 && platforms.TraitsOf(run.Master).Simulated && run.Variation.Mode == "auto" {
		run.Variation.Mode = "on"
	}
	return run, err
}

// Repeat returns the settings of one of the cell's repeats, which count from 0.
func (c Cell) Repeat(n int) configs.Run {
	run := c.Run
	run.Resume = "" // It names the experiment, and no run.
	run.Seed += int64(n)
	run.Window.From += run.Window.Length * units.Seconds(n)
	return run
}
