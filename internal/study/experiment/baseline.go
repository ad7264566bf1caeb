package experiment

import (
	"fmt"
	"slices"
)

// inputKeys say what is run and where. Cells that differ in one cannot be compared.
var inputKeys = []string{"workload", "cluster", "master", "nodes"}

// Baselines returns, for each cell, the index of the one that it is compared
// with. That has the baseline's values, and shares all the cell's other settings.
func Baselines(plan Plan) []int {
	keys := plan.BaselineKeys
	if len(keys) == 0 {
		keys = defaultKeys(plan.Keys)
	}
	index := map[string]int{}
	for i, c := range plan.Cells {
		index[fmt.Sprintf("%q", c.Values)] = i
	}
	baselines := make([]int, len(plan.Cells))
	for i, c := range plan.Cells {
		values := slices.Clone(c.Values)
		for k, key := range plan.Keys {
			if slices.Contains(keys, key) && !slices.Contains(inputKeys, key) {
				values[k] = plan.Cells[plan.Baseline].Values[k]
			}
		}
		baselines[i] = index[fmt.Sprintf("%q", values)]
	}
	return baselines
}

// defaultKeys returns the key whose first value is the baseline where none is named.
func defaultKeys(varied []string) []string {
	for _, key := range slices.Concat([]string{"policy", "capper"}, varied) {
		if slices.Contains(varied, key) && !slices.Contains(inputKeys, key) {
			return []string{key}
		}
	}
	return nil
}
