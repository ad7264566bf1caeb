package configs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// Budgets returns the cluster's budget, if it has one, and then the groups'.
// Dates and times of day in a schedule are counted from start, and are in its
// time zone unless they give their own. A simulation takes only the zone: it
// starts at the earliest date in the schedules, or else at midnight.
func (r Run) Budgets(start time.Time) ([]scheduler.Budget, error) {
	return r.budgets(start, r.Master != "sim")
}

// BudgetsFrom is [Run.Budgets] for a simulation that has a start, as a dated trace gives it.
func (r Run) BudgetsFrom(start time.Time) ([]scheduler.Budget, error) { return r.budgets(start, true) }

func (r Run) budgets(start time.Time, dated bool) ([]scheduler.Budget, error) {
	groups := slices.Concat([]BudgetGroup{{Limit: r.Budget.Limit}}, r.Budget.Groups)
	groups = slices.DeleteFunc(groups, func(g BudgetGroup) bool { return g.Limit == "" })
	// Groups that have the same limit share its steps.
	position := map[string]int{}
	var schedules []*schedule
	for _, group := range groups {
		if _, known := position[group.Limit]; known {
			continue
		}
		s, err := scheduleOf(group.Limit, start.Location())
		if err != nil {
			return nil, err
		}
		position[group.Limit], schedules = len(schedules), append(schedules, s)
	}
	if !dated {
		start = simulatedStart(schedules)
	}
	steps := make([][]scheduler.BudgetStep, len(schedules))
	for i, s := range schedules {
		steps[i] = s.from(start)
	}
	var budgets []scheduler.Budget
	for _, group := range groups {
		budgets = append(budgets, scheduler.Budget{Name: group.label(), Where: group.Where, Steps: steps[position[group.Limit]]})
	}
	return budgets, nil
}

// Set reports whether there is a budget, of the cluster or of a group.
func (b Budget) Set() bool { return b.Limit != "" || len(b.Groups) > 0 }

func scheduleOf(limit string, zone *time.Location) (*schedule, error) {
	if watts, err := input.ParseWatts(limit); err == nil {
		return &schedule{kind: sinceStart, steps: []scheduler.BudgetStep{{Watts: watts}}}, nil
	}
	return readSchedule(limit, zone)
}

func (g BudgetGroup) label() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(g.Where)) {
		pairs = append(pairs, fmt.Sprintf("%s=%s", key, g.Where[key]))
	}
	return cmp.Or(g.Name, strings.Join(pairs, ","))
}
