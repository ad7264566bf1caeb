package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/schedulers"
)

// checkThresholds refuses a reactive capper whose thresholds the cluster cannot
// reach, at any step of the first of the budgets that covers all nodes.
func (s *session) checkThresholds(budgets []scheduler.Budget, meters map[string]scheduler.Meter) error {
	capper, given := s.config.Capper, s.settings.Capper
	if capper == nil || !capper.Reactive() {
		return nil
	}
	steps := []scheduler.BudgetStep{{}}
	if i := slices.IndexFunc(budgets, func(b scheduler.Budget) bool { return b.Name == "" }); i >= 0 {
		steps = budgets[i].Steps
	} else if strings.Contains(given.Hi+given.Lo, "%") && s.options.Service == nil {
		return fmt.Errorf("%w: capper.hi or capper.lo is a share of the budget, and the cluster has none; give one with --budget, or give watts", schedulers.ErrThreshold)
	}
	for _, step := range steps {
		if err := schedulers.CheckThresholds(capper, step.Watts, maps.Values(meters)); err != nil {
			return err
		}
	}
	return nil
}
