package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/schedulers"
	"github.com/rheostat-sched/rheostat/units"
)

const maxBudget units.Watts = 1e12

// Origin is why a record changes a policy, a capper or a budget. Journals hold it as
// the record's reason.
type Origin string

// The origins of a change that lasts, of its repetition after a restart, and of its end.
const (
	SetOnRequest Origin = "set on request"
	setBefore    Origin = "as set before the restart"
	AsConfigured Origin = "as configured"
)

// OriginOf reports whether a record begins or ends a change that lasts, and which.
func OriginOf(r *scheduler.Record) (Origin, bool) {
	origin := Origin(r.Reason)
	setting := r.Kind == scheduler.KindPolicy || r.Kind == scheduler.KindCapper || r.Kind == scheduler.KindBudget
	return origin, setting && (origin == SetOnRequest || origin == AsConfigured)
}

// Change is new settings for a long-lived run. What is empty stays as it is.
type Change struct {
	// Reset puts what is empty back to the run's settings instead.
	Reset  bool   `json:"-"`
	Policy string `json:"policy,omitempty"`
	Capper string `json:"capper,omitempty"`
	// Budgets are limits by the budget's name, "" being the cluster's. 0 lifts one.
	Budgets map[string]units.Watts `json:"budgets,omitempty"`
}

// InForce returns the names of the policy and the capper, and every budget's limit.
// Like [Control.Apply], it is for use within [Control.Call] or [Service.Open].
func (c *Control) InForce() Change {
	s := c.s
	now := Change{Policy: s.config.PolicyName, Capper: s.config.capperName, Budgets: map[string]units.Watts{"": s.core.Budget("")}}
	for _, b := range s.config.Budgets {
		now.Budgets[b.Name] = s.core.Budget(b.Name)
	}
	return now
}

// Apply checks a change as a run's start would, and makes all of it or none.
func (c *Control) Apply(change Change) error { return c.apply(change, SetOnRequest) }

// CheckBudgets refuses the configured budgets if the nodes rule them out.
func (c *Control) CheckBudgets() error {
	return fault.Input(c.s.checker(metersOf(c.s.core.Nodes())).checkBudgets(c.s.config.Budgets))
}

// Restore makes a change from before a restart, checked as a resume's settings are.
func (c *Control) Restore(change Change) error { return c.apply(change, setBefore) }

func (c *Control) apply(change Change, origin Origin) (err error) {
	s, restored := c.s, origin != SetOnRequest
	trial := s.checker(metersOf(s.core.Nodes()))
	if change.Policy != "" {
		trial.config.Policy, trial.config.PolicyName, err = schedulers.NewTuned(change.Policy, s.settings.Params)
	} else if change.Reset {
		trial.config.Policy, trial.config.PolicyName, err = newPolicy(s.settings)
	}
	if err != nil {
		return err
	}
	budgets, err := s.changeBudgets(change, restored)
	if err != nil {
		return err
	}

	if change.Reset {
		trial.settings.Capper.Name = c.configuredCapper
	}
	trial.settings.Capper.Name = cmp.Or(change.Capper, trial.settings.Capper.Name)
	capper, limited := trial.settings.Capper.Name, slices.ContainsFunc(budgets, hasLimit)
	byDefault := limited && capper == "" && (change.Reset || s.config.Capper == nil)
	if byDefault {
		capper = "share"
	}
	newCapper := change.Capper != "" || change.Reset || byDefault
	if newCapper {
		if trial.config.Capper, trial.config.capperName, err = NewCapper(cmp.Or(capper, "none"), s.settings); err != nil {
			return err
		}
		if err := trial.checkCapper(restored || change.Capper == ""); err != nil {
			return err
		}
	}
	if !restored {
		if err := trial.checkChange(change, budgets); err != nil {
			return err
		}
	}

	s.config, s.settings.Capper.Name = trial.config, trial.settings.Capper.Name
	now := s.platform.Now()
	why := func(named bool) string {
		if named {
			return string(origin)
		}
		return string(AsConfigured)
	}
	if change.Policy != "" || change.Reset {
		s.core.SetPolicy(now, s.config.PolicyName, s.config.Policy, why(change.Policy != ""))
	}
	if newCapper {
		s.core.SetCapper(now, s.config.capperName, s.config.Capper, why(change.Capper != ""))
	}
	for _, b := range budgets {
		_, named := change.Budgets[b.Name]
		s.core.SetSchedule(now, b.Name, b.Steps, why(named))
	}
	return nil
}

func hasLimit(b scheduler.Budget) bool {
	return slices.ContainsFunc(b.Steps, func(step scheduler.BudgetStep) bool { return step.Watts > 0 })
}

// checkChange refuses the limits and the capper that a change names, if the nodes rule them out.
func (c *checker) checkChange(change Change, budgets []scheduler.Budget) error {
	named := slices.DeleteFunc(slices.Clone(budgets), func(b scheduler.Budget) bool {
		_, given := change.Budgets[b.Name]
		return !given
	})
	if err := c.checkBudgets(named); err != nil {
		return err
	}
	if _, given := change.Budgets[""]; !given && change.Capper == "" {
		return nil
	}
	inForce := scheduler.Budget{Steps: []scheduler.BudgetStep{{Watts: c.core.Budget("")}}}
	return c.checkThresholds(append(slices.Clip(budgets), inForce))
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

// changeBudgets returns the budgets that a change gives new steps.
func (s *session) changeBudgets(change Change, restored bool) ([]scheduler.Budget, error) {
	known := s.config.Budgets
	if !slices.ContainsFunc(known, func(b scheduler.Budget) bool { return b.Name == "" }) {
		known = append([]scheduler.Budget{{}}, known...)
	}
	var changed []scheduler.Budget
	var names []string
	for _, b := range known {
		names = append(names, b.Name)
		watts, named := change.Budgets[b.Name]
		if named {
			b.Steps = []scheduler.BudgetStep{{Watts: watts}}
		}
		if named || change.Reset {
			changed = append(changed, b)
		}
	}
	for name, watts := range change.Budgets {
		switch {
		case watts < 0 || watts > maxBudget:
			return nil, fmt.Errorf("a budget of %s is out of range; give up to %s", watts, maxBudget)
		case !restored && !slices.Contains(names, name):
			return nil, fmt.Errorf("%w (groups are named under budget.groups in the run file)", input.Unknown("budget group", name, names[1:]))
		}
	}
	return changed, nil
}
