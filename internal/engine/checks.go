package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/schedulers"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// checker holds settings against the nodes, at a run's start or before they are changed.
// It has copies of them, so that a change can be tried on it.
type checker struct {
	settings configs.Run
	config   setup

	core                   *scheduler.Core
	meters                 map[string]scheduler.Meter
	traits                 platform.Traits
	nodesExpected, serving bool
	warn                   func(format string, args ...any)
}

func (s *session) checker(meters map[string]scheduler.Meter) *checker {
	return &checker{
		settings: s.settings, config: s.config, core: s.core, meters: meters, traits: s.kind.Traits,
		nodesExpected: s.platform.Outlook().NodesExpected, serving: s.options.Service != nil, warn: s.warn,
	}
}

func (c *checker) checkCapper(resumed bool) error {
	capper, name, nodes := c.config.Capper, c.config.capperName, c.core.Nodes()
	if capper == nil || len(nodes) == 0 {
		return nil
	}
	var unable []string
	for _, n := range nodes {
		if !c.meters[n.Info().Name].CanCap && (n.State() == scheduler.Awake || !n.Meter().CanCap) {
			unable = append(unable, n.Info().Name)
		}
	}
	switch {
	case len(unable) == len(nodes) && c.nodesExpected:
		c.warn("no node that is there at the start can be capped, and only admission limits their power")
	case len(unable) == len(nodes) && !resumed && c.settings.Capper.Name != "":
		why := "'rheostat doctor' says why"
		if c.traits.Simulated {
			why = "the cluster file's can_cap says so"
		}
		return fmt.Errorf("capper %s: no node can be capped (%s); leave the capper out, and a budget is kept by admission alone", name, why)
	case len(unable) == len(nodes):
		// The capper stays, for any node that can cap and joins later.
		c.warn("no node can be capped, so the budget is kept by admission alone")
		c.config.capperName = "none"
	case len(unable) > 0:
		c.warn("%d of %d nodes cannot be capped, and only admission limits their power: %s", len(unable), len(nodes), input.Abridge(unable))
	}
	if _, saves := capper.(scheduler.SavingCapper); len(c.config.Budgets) == 0 && !capper.Reactive() && !saves && !c.serving {
		c.warn("capper %s has no budget to keep, and sets no caps; give one with --budget", name)
	}
	return nil
}

func (c *checker) checkBudgets(budgets []scheduler.Budget) error {
	for _, b := range budgets {
		idle, nodes, whose := units.Watts(0), 0, ""
		for _, n := range c.core.Nodes() {
			if n.Info().Matches(b.Where) {
				idle, nodes = idle+c.meters[n.Info().Name].Idle, nodes+1
			}
		}
		if b.Name != "" {
			whose = " for " + b.Name
		}
		if nodes == 0 && len(c.core.Nodes()) > 0 {
			// A mistyped rack would go unguarded.
			if !c.nodesExpected {
				return fmt.Errorf("none of the run's nodes has the attributes of the budget%s; check their spelling and case, or remove that group", whose)
			}
			c.warn("no node has the attributes of the budget%s yet", whose)
		}
		if len(b.Steps) > 0 && !slices.ContainsFunc(b.Steps, func(step scheduler.BudgetStep) bool { return step.Watts > 0 }) && !c.serving {
			c.warn("the schedule of the budget%s has no limit from now on; check its dates", whose)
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

// checkThresholds refuses a reactive capper whose thresholds the cluster cannot
// reach, at any step of the first of the budgets that covers all nodes.
func (c *checker) checkThresholds(budgets []scheduler.Budget) error {
	capper, given := c.config.Capper, c.settings.Capper
	if capper == nil || !capper.Reactive() {
		return nil
	}
	steps := []scheduler.BudgetStep{{}}
	if i := slices.IndexFunc(budgets, func(b scheduler.Budget) bool { return b.Name == "" }); i >= 0 {
		steps = budgets[i].Steps
	} else if strings.Contains(given.Hi+given.Lo, "%") && !c.serving {
		return fmt.Errorf("%w: capper.hi or capper.lo is a share of the budget, and the cluster has none; give one with --budget, or give watts", schedulers.ErrThreshold)
	}
	for _, step := range steps {
		if err := schedulers.CheckThresholds(capper, step.Watts, maps.Values(c.meters)); err != nil {
			return err
		}
	}
	return nil
}

// checkClasses refuses class_to_watts figures that only their letter case keeps from a node.
func (c *checker) checkClasses(tasks []workload.Task) error {
	classes, named := map[string]bool{}, map[string]units.Watts{}
	for i := range tasks {
		maps.Copy(named, tasks[i].ClassToWatts)
	}
	for _, n := range c.core.Nodes() {
		classes[n.Info().Class] = true
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		for class := range classes {
			if _, both := named[class]; !both && !classes[name] && !c.config.IgnoreClassWatts && strings.EqualFold(name, class) {
				return fmt.Errorf("class_to_watts has figures for %q, but the nodes' class is %q; write it as the nodes do", name, class)
			}
		}
	}
	return nil
}

// checkTasks refuses, on this machine, a task that it could never hold.
func (c *checker) checkTasks(now units.Seconds) error {
	if !c.traits.ThisMachine {
		return nil
	}
	w, found := c.core.Misfit(now)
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
		if !c.core.Nodes()[0].Meter().CanCap {
			remedy += "; 'rheostat doctor' says why no cap can hold it instead"
		}
	}
	return fmt.Errorf("%s: task %s can never run on this machine: %s; %s", cmp.Or(c.settings.Workload, "the example"), w.First.Label(w.Spec.Name), w.Reason, remedy)
}
