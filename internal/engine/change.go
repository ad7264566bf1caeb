package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/schedulers"
	"github.com/rheostat-sched/rheostat/units"
)

const maxBudget units.Watts = 1e12

// Change is new settings for a long-lived run. What is empty stays as it is.
type Change struct {
	Policy string `json:"policy,omitempty"`
	Capper string `json:"capper,omitempty"`
	// Budgets are limits by the budget's name, "" being the cluster's. 0 lifts one.
	Budgets map[string]units.Watts `json:"budgets,omitempty"`
}

// InForce returns the names of the policy and the capper, and every budget's limit.
// Like [Control.Apply], it is for use within [Control.Call] or [Service.Open].
func (c *Control) InForce() Change {
	s := c.s
	now := Change{s.config.PolicyName, s.config.capperName, map[string]units.Watts{"": s.core.Budget("")}}
	for _, b := range s.config.Budgets {
		now.Budgets[b.Name] = s.core.Budget(b.Name)
	}
	return now
}

// Apply checks a change as a run's start would, and makes all of it or none. Its
// records have the given reason. A change that is restored, from before a restart,
// is checked as a resume's settings are.
func (c *Control) Apply(change Change, reason string, restored bool) (err error) {
	s, now := c.s, c.s.platform.Now()
	trial := *s
	if change.Policy != "" {
		if trial.config.Policy, trial.config.PolicyName, err = schedulers.NewPolicy(change.Policy); err != nil {
			return err
		}
	}
	budgets, err := trial.changeBudgets(change.Budgets, restored)
	if err != nil {
		return err
	}
	meters := metersOf(s.core.Nodes())
	if !restored {
		changed := trial
		changed.config.Budgets = budgets
		if err := changed.checkBudgets(meters); err != nil {
			return err
		}
	}
	trial.settings.Capper.Name = cmp.Or(change.Capper, s.settings.Capper.Name)
	limited := slices.ContainsFunc(budgets, func(b scheduler.Budget) bool { return b.Steps[0].Watts > 0 })
	byDefault := limited && trial.settings.Capper.Name == "" && s.config.Capper == nil
	if change.Capper != "" || byDefault {
		if trial.config.Capper, trial.config.capperName, err = NewCapper(cmp.Or(change.Capper, "share"), s.settings); err != nil {
			return err
		}
		if err := trial.checkCapper(meters, restored); err != nil {
			return err
		}
	}
	if _, given := change.Budgets[""]; !restored && (given || change.Capper != "") {
		inForce := scheduler.Budget{Steps: []scheduler.BudgetStep{{Watts: s.core.Budget("")}}}
		if err := trial.checkThresholds(append(budgets, inForce), meters); err != nil {
			return err
		}
	}

	s.config, s.settings.Capper.Name = trial.config, trial.settings.Capper.Name
	if change.Policy != "" {
		s.core.SetPolicy(now, s.config.PolicyName, s.config.Policy, reason)
	}
	if byDefault {
		s.core.SetCapper(now, s.config.capperName, s.config.Capper, "the default under a budget")
	} else if change.Capper != "" {
		s.core.SetCapper(now, s.config.capperName, s.config.Capper, reason)
	}
	for _, b := range budgets {
		s.core.SetBudget(now, b.Name, b.Steps[0].Watts, reason)
	}
	return nil
}

// metersOf returns the meters of the nodes that are up. After a restart none is until
// the cluster has been joined, and then it returns them all.
func metersOf(nodes []*scheduler.Node) map[string]scheduler.Meter {
	meters, joined := map[string]scheduler.Meter{}, slices.ContainsFunc(nodes, (*scheduler.Node).Up)
	for _, n := range nodes {
		if n.Up() || !joined {
			meters[n.Info().Name] = n.Meter()
		}
	}
	return meters
}

// changeBudgets returns the budgets that have new limits, each with one step.
func (s *session) changeBudgets(limits map[string]units.Watts, restored bool) ([]scheduler.Budget, error) {
	known := s.config.Budgets
	if !slices.ContainsFunc(known, func(b scheduler.Budget) bool { return b.Name == "" }) {
		known = append([]scheduler.Budget{{}}, known...)
	}
	var changed []scheduler.Budget
	var names []string
	for _, b := range known {
		names = append(names, b.Name)
		if watts, ok := limits[b.Name]; ok {
			b.Steps = []scheduler.BudgetStep{{Watts: watts}}
			changed = append(changed, b)
		}
	}
	for name, watts := range limits {
		switch {
		case watts < 0 || watts > maxBudget:
			return nil, fmt.Errorf("a budget of %s is out of range; give up to %s", watts, maxBudget)
		case !restored && !slices.Contains(names, name):
			return nil, fmt.Errorf("%w (groups are named under budget.groups in the run file)", input.Unknown("budget group", name, names[1:]))
		}
	}
	return changed, nil
}
