package server

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func (s *Server) set(r *http.Request) (client.Settings, error) {
	given, err := decode[client.Settings](r, `{"budget_watts": 900, "policy": "spread"}`)
	if err != nil {
		return client.Settings{}, err
	}
	change := engine.Change{Reset: given.Reset, Policy: given.Policy, Capper: given.Capper, Budgets: map[string]units.Watts{}}
	if maps.Copy(change.Budgets, given.Groups); given.Budget != nil {
		change.Budgets[""] = *given.Budget
	}
	var result client.Settings
	err = s.change(r, func(*scheduler.Core, units.Seconds) error {
		if err := s.control.Apply(change); err != nil {
			return refusal(http.StatusBadRequest, "%v", err)
		}
		result = s.inForce()
		return nil
	})
	return result, err
}

func (s *Server) inForce() client.Settings {
	now := s.control.InForce()
	budget := now.Budgets[""]
	delete(now.Budgets, "")
	return client.Settings{Policy: now.Policy, Capper: now.Capper, Budget: &budget, Groups: now.Budgets}
}

// restoreChanges puts back into force what was set before a restart, but for what
// this start asks for anew.
func (s *Server) restoreChanges() error {
	if s.last.Budgets != nil && !maps.Equal(s.start.Budgets, s.last.Budgets) {
		if err := s.control.CheckBudgets(); err != nil {
			return err
		}
	}
	kept, superseded := s.start.keeps(s.index.Changes, s.last)
	kept.Reset = superseded
	if err := s.control.Restore(kept); err != nil {
		return fmt.Errorf("what 'rheostat set' changed cannot be restored: %w; name another with --policy or --capper", err)
	}
	if kept.Policy != "" || kept.Capper != "" || len(kept.Budgets) > 0 {
		s.notice("what 'rheostat set' changed is still in force, where this start asks for nothing new; 'rheostat set --reset' undoes it")
	}
	return nil
}

func describeChange(r *scheduler.Record) string {
	subject := "the budget of " + cmp.Or(r.Name, "the cluster")
	switch {
	case r.Kind != scheduler.KindBudget:
		return fmt.Sprintf("the %s is set to %s", r.Kind, r.Name)
	case r.Watts == 0:
		return subject + " is lifted"
	}
	return subject + " is set to " + r.Watts.String()
}
