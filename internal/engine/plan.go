package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/schedulers"
)

// setup is the core's settings, and the name that its capper goes by.
type setup struct {
	scheduler.Config
	capperName string
}

// coreConfig turns settings into the core's. Each call makes a new policy and capper.
func coreConfig(settings configs.Run, start time.Time) (setup, error) {
	config := setup{Config: scheduler.Config{
		Watts: scheduler.WattsMode(settings.Watts), IgnoreClassWatts: !settings.ClassToWatts,
		Margin: settings.Budget.Margin, KillOverBudget: settings.Budget.Kill,
		MaxSlowdown: settings.Capper.MaxSlowdown,
		FailFast:    settings.FailFast, AtMostOnce: settings.AtMostOnce,
		OfferHold: settings.OfferHold,
	}}
	var err error
	if config.Policy, config.PolicyName, err = newPolicy(settings); err != nil {
		return config, err
	}
	if config.Budgets, err = settings.Budgets(start); err != nil {
		return config, err
	}
	if config.Sleep, err = settings.Sleep.Rule(); err != nil {
		return config, err
	}
	fallback := "none"
	if len(config.Budgets) > 0 {
		fallback = "share"
	}
	config.Capper, config.capperName, err = NewCapper(cmp.Or(settings.Capper.Name, fallback), settings)
	return config, err
}

// NewCapper makes a capper with a run's settings.
func NewCapper(name string, settings configs.Run) (scheduler.Capper, string, error) {
	return schedulers.NewCapper(name, schedulers.CapperOptions(settings.Thresholds()))
}

func newPolicy(settings configs.Run) (scheduler.Policy, string, error) {
	s := settings.Switching
	if s.File == "" {
		return schedulers.NewTuned(settings.Policy, settings.Params)
	}
	taskDist, err := runfile.ReadSwitching(s.File)
	if err != nil {
		return nil, "", err
	}
	policy, err := schedulers.NewSwitching(schedulers.Switching{TaskDist: taskDist, Criteria: s.Criteria, First: s.First, Window: s.Window, Params: settings.Params})
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", s.File, err)
	}
	return policy, "switching by " + s.Criteria, nil
}
