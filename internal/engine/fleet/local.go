package fleet

import (
	"context"
	"errors"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// startLocal runs this machine's agent in process. A first run on a laptop finds
// RAPL readable only by root, so here alone that falls back to the model.
func startLocal(ctx context.Context, local configs.Local, warn func(string, ...any)) (*agent.Agent, error) {
	s := agent.Settings{Metering: agent.Metering{
		Source: string(scheduler.SourceRAPL), Sysfs: local.Sysfs, StateDir: local.StateDir, Interval: local.Interval,
		IdleWatts: local.IdleWatts, MaxWatts: local.MaxWatts, Curve: local.Curve,
	}}
	if err := s.Complete(); err != nil {
		return nil, fault.Inputf("local: %w", err)
	}
	options := agent.Options{Role: agent.Embedded}
	a, err := agent.Start(ctx, s, options)
	for _, reason := range []error{rapl.ErrAbsent, rapl.ErrHidden, rapl.ErrUnreadable} {
		if errors.Is(err, reason) {
			warn("power is estimated from CPU use, not measured, because %v", err)
			s.Source = string(scheduler.SourceModel)
			return agent.Start(ctx, s, options)
		}
	}
	return a, err
}
