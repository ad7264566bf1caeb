package experiment

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

// isInput reports whether a setting says what is run and where. Cells that differ in one cannot be compared.
func isInput(key string) bool {
	section, _, _ := strings.Cut(key, ".")
	return slices.Contains([]string{"workload", "cluster", "master", "nodes", "window", "variation"}, section) ||
		slices.Contains([]string{"grid.carbon", "grid.price", "grid.start"}, key)
}

func (p *Plan) isInput(key string) bool { return isInput(key) || slices.Contains(p.InputKeys, key) }

// Baselines returns, for each cell, the index of the one that it is compared
// with. That has the baseline's values, and shares all the cell's other settings.
// It is -1 if that cell was left out, which [ReadPlan] refuses.
func Baselines(plan Plan) []int {
	keys := plan.BaselineKeys
	if len(keys) == 0 {
		keys = plan.defaultKeys()
	}
	number := map[string]int{}
	for i, c := range plan.Cells {
		number[fmt.Sprintf("%q", c.Values)] = i + 1
	}
	baselines := make([]int, len(plan.Cells))
	for i, c := range plan.Cells {
		values := slices.Clone(c.Values)
		for k, key := range plan.Keys {
			if slices.Contains(keys, key) && !plan.isInput(key) {
				values[k] = plan.Cells[plan.Baseline].Values[k]
			}
		}
		baselines[i] = number[fmt.Sprintf("%q", values)] - 1
	}
	return baselines
}

// defaultKeys returns the key whose first value is the baseline where none is named.
func (p *Plan) defaultKeys() []string {
	for _, key := range slices.Concat([]string{"policy", "capper"}, p.Keys) {
		if slices.Contains(p.Keys, key) && !p.isInput(key) {
			return []string{key}
		}
	}
	return nil
}

// setBaseline finds the first cell that has the baseline's values, which are a map
// by key, a label or a value of any one key.
func (p *Plan) setBaseline(baseline tree.Node, axes []axis) error {
	has := func(cell Cell) bool {
		return slices.Contains(cell.Values, baseline.Text) || strings.Contains(" "+cell.Label+" ", " "+baseline.Text+" ")
	}
	if baseline.Kind != tree.Scalar {
		wanted, err := patternOf(baseline, axes)
		if err != nil {
			return err
		}
		has = func(cell Cell) bool { return wanted.matches(p.Keys, cell.Values) }
	}
	if p.Baseline = slices.IndexFunc(p.Cells, has); p.Baseline < 0 {
		return fmt.Errorf("no cell has %s; write its values as they are under vary", spell(baseline))
	}
	for i, key := range p.Keys {
		value := p.Cells[p.Baseline].Values[i]
		if baseline.Kind == tree.Scalar && (baseline.Text == value || strings.Contains(" "+baseline.Text+" ", " "+key+"="+value+" ")) ||
			slices.ContainsFunc(baseline.Items, func(item tree.Node) bool { return input.Fold(item.Key) == key }) {
			p.BaselineKeys = append(p.BaselineKeys, key)
		}
	}
	if i := slices.Index(Baselines(*p), -1); i >= 0 {
		return fmt.Errorf("the cell that %s would be compared with is excluded; keep it, or give baseline a value of more of the keys", p.Cells[i].Label)
	}
	return nil
}
