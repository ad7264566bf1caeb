package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// preflight looks at the nodes, and refuses a run that they rule out.
func (s *session) preflight(ctx context.Context, tasks []workload.Task) error {
	resumed := s.settings.Resume != ""
	events, err := s.platform.Survey(ctx)
	if err != nil {
		return err
	}
	meters := map[string]scheduler.Meter{}
	for _, event := range events {
		s.core.Handle(s.platform.Now(), event)
		if e, ok := event.(scheduler.Metered); ok {
			meters[e.Node] = e.Meter
			s.reporter.modelled = s.reporter.modelled || e.Source == scheduler.SourceModel
		}
	}
	if err := s.checkCapper(meters, resumed); err != nil {
		return fault.Input(err)
	}
	// A resume has tasks to look after, but a mistyped flag must not cost those that wait.
	if counts := s.core.Counts(); resumed && (s.options.Stop || s.options.Service != nil || counts.Open() == counts.Running || !s.settingsChanged()) {
		return nil
	}
	if err := s.checkBudgets(meters); err != nil {
		return fault.Input(err)
	}
	if err := s.checkThresholds(s.config.Budgets, meters); err != nil {
		return fault.Input(err)
	}
	s.checkClasses(tasks)
	return fault.Input(s.checkTasks())
}

func (s *session) checkCapper(meters map[string]scheduler.Meter, resumed bool) error {
	capper, name, nodes := s.config.Capper, s.config.capperName, s.core.Nodes()
	if capper == nil || len(nodes) == 0 {
		return nil
	}
	var unable []string
	for _, n := range nodes {
		if !meters[n.Info().Name].CanCap {
			unable = append(unable, n.Info().Name)
		}
	}
	switch {
	case len(unable) == len(nodes) && s.platform.Outlook().NodesExpected:
		s.warn("no node that is there at the start can be capped, and only admission limits their power")
	case len(unable) == len(nodes) && !resumed && s.settings.Capper.Name != "":
		why := "'rheostat doctor' says why"
		if s.kind.Simulated {
			why = "the cluster file's can_cap says so"
		}
		return fmt.Errorf("capper %s: no node can be capped (%s); leave the capper out, and a budget is kept by admission alone", name, why)
	case len(unable) == len(nodes):
		// The capper stays, for any node that can cap and joins later.
		s.warn("no node can be capped, so the budget is kept by admission alone")
		s.config.capperName = "none"
	case len(unable) > 0:
		s.warn("%d of %d nodes cannot be capped, and only admission limits their power: %s", len(unable), len(nodes), input.Abridge(unable))
	}
	if len(s.config.Budgets) == 0 && !capper.Reactive() && s.options.Service == nil {
		s.warn("capper %s has no budget to keep, and sets no caps; give one with --budget", name)
	}
	return nil
}

func (s *session) checkBudgets(meters map[string]scheduler.Meter) error {
	for _, b := range s.config.Budgets {
		idle, nodes, whose := units.Watts(0), 0, ""
		for _, n := range s.core.Nodes() {
			if n.Info().Matches(b.Where) {
				idle, nodes = idle+meters[n.Info().Name].Idle, nodes+1
			}
		}
		if b.Name != "" {
			whose = " for " + b.Name
		}
		if nodes == 0 && len(s.core.Nodes()) > 0 {
			// A mistyped rack would go unguarded.
			if !s.platform.Outlook().NodesExpected {
				return fmt.Errorf("none of the run's nodes has the attributes of the budget%s; check their spelling and case, or remove that group", whose)
			}
			s.warn("no node has the attributes of the budget%s yet", whose)
		}
		if len(b.Steps) > 0 && !slices.ContainsFunc(b.Steps, func(step scheduler.BudgetStep) bool { return step.Watts > 0 }) && s.options.Service == nil {
			s.warn("the schedule of the budget%s has no limit from now on; check its dates", whose)
		}
		for _, step := range b.Steps {
			if step.Watts > 0 && step.Watts < idle {
				remedy := "raise it"
				if nodes > 1 {
					remedy += ", or use fewer nodes with --nodes"
				}
				return fmt.Errorf("the budget of %s%s is below the %s that its nodes draw when idle; %s", step.Watts, whose, idle, remedy)
			}
		}
	}
	return nil
}

// checkClasses warns of class_to_watts figures that only their letter case keeps
// from a node.
func (s *session) checkClasses(tasks []workload.Task) {
	classes, given := map[string]bool{}, map[string]units.Watts{}
	for i := range tasks {
		maps.Copy(given, tasks[i].ClassToWatts)
	}
	for _, n := range s.core.Nodes() {
		classes[n.Info().Class] = true
	}
	for _, named := range slices.Sorted(maps.Keys(given)) {
		for class := range classes {
			if !classes[named] && strings.EqualFold(named, class) {
				s.warn("class_to_watts has figures for %q, but the nodes' class is %q, so they are not used; write it as the nodes do", named, class)
				break
			}
		}
	}
}

// checkTasks refuses, on this machine, a task that it could never hold.
func (s *session) checkTasks() error {
	if !s.kind.ThisMachine {
		return nil
	}
	w, found := s.core.Misfit(s.platform.Now())
	if !found {
		return nil
	}
	remedy := "ask for less"
	switch w.Cause {
	case scheduler.LacksWatts:
		remedy += ", or run with --watts learned or --watts ignore"
	case scheduler.LacksCPU, scheduler.LacksRAM, scheduler.LacksGPUs:
		remedy += fmt.Sprintf(", or offer more with --local-%s", w.Cause)
	case scheduler.WrongHost:
		remedy = "remove its host"
	case scheduler.WrongClass:
		remedy = "remove its class, or give this machine that one with --local-class"
	case scheduler.OverBudget:
		if remedy = "raise the budget"; w.Spec.Watts == 0 {
			remedy += ", or declare the task's watts"
		}
		if !s.core.Nodes()[0].Meter().CanCap {
			remedy += "; 'rheostat doctor' says why no cap can hold it instead"
		}
	}
	return fmt.Errorf("%s: task %s can never run on this machine: %s; %s", cmp.Or(s.settings.Workload, "the example"), w.First.Label(w.Spec.Name), w.Reason, remedy)
}
