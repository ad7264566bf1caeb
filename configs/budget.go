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
// starts at grid.start, the earliest date in the schedules, where the grid's
// series begin, or else at midnight.
func (r Run) Budgets(start time.Time) ([]scheduler.Budget, error) {
	return r.budgets(start, r.Master != "sim")
}

// BudgetsFrom is [Run.Budgets] for a simulation that has a start, as a dated trace gives it.
func (r Run) BudgetsFrom(start time.Time) ([]scheduler.Budget, error) { return r.budgets(start, true) }

func (r Run) budgets(start time.Time, dated bool) ([]scheduler.Budget, error) {
	limits, schedules, err := r.schedules(start.Location())
	if err != nil || len(schedules) == 0 {
		return nil, err
	}
	if !dated || r.Master == "sim" && r.Grid.Start != "" {
		start = r.simulatedStart(schedules, start.Location())
	}
	// Groups that have the same limit share its steps.
	steps := make([][]scheduler.BudgetStep, len(schedules))
	for i, s := range schedules {
		steps[i] = s.from(start)
	}
	var budgets []scheduler.Budget
	for _, group := range r.Budget.all() {
		budgets = append(budgets, scheduler.Budget{Name: group.label(), Where: group.Where, Steps: steps[limits[group.Limit]]})
	}
	return budgets, nil
}

// all returns the cluster's budget, if it has one, and then the groups'.
func (b Budget) all() []BudgetGroup {
	return slices.DeleteFunc(slices.Concat([]BudgetGroup{{Limit: b.Limit}}, b.Groups), func(g BudgetGroup) bool { return g.Limit == "" })
}

// schedules reads each limit once, and returns where among the schedules it is.
func (r Run) schedules(zone *time.Location) (limits map[string]int, schedules []*schedule, err error) {
	limits = map[string]int{}
	for _, group := range r.Budget.all() {
		if _, known := limits[group.Limit]; known {
			continue
		}
		s, err := scheduleOf(group.Limit, zone)
		if err != nil {
			return nil, nil, err
		}
		limits[group.Limit], schedules = len(schedules), append(schedules, s)
	}
	return limits, schedules, nil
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
