package configs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Budgets returns the cluster's budget, if it has one, and then the groups'.
// Dates and times of day in a schedule are counted from start, and are in its
// time zone unless they give their own.
func (r Run) Budgets(start time.Time) ([]scheduler.Budget, error) {
	var budgets []scheduler.Budget
	for _, group := range slices.Concat([]BudgetGroup{{Limit: r.Budget.Limit}}, r.Budget.Groups) {
		if group.Limit == "" {
			continue
		}
		steps, err := stepsOf(group.Limit, start)
		if err != nil {
			return nil, err
		}
		budgets = append(budgets, scheduler.Budget{Name: group.label(), Where: group.Where, Steps: steps})
	}
	return budgets, nil
}

// Set reports whether there is a budget, of the cluster or of a group.
func (b Budget) Set() bool { return b.Limit != "" || len(b.Groups) > 0 }

func stepsOf(limit string, start time.Time) ([]scheduler.BudgetStep, error) {
	if watts, err := units.ParseWatts(limit); err == nil {
		return []scheduler.BudgetStep{{Watts: watts}}, nil
	}
	return readSchedule(limit, start)
}

func (g BudgetGroup) label() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(g.Where)) {
		pairs = append(pairs, fmt.Sprintf("%s=%s", key, g.Where[key]))
	}
	return cmp.Or(g.Name, strings.Join(pairs, ","))
}
