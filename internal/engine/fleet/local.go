package fleet

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/guard"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// meterFile is the agent's checkpoint in the run directory.
const meterFile = "meter.json"

// localAgent is this machine's agent. It is in the scheduler's process, and is suspended
// or killed with it, so its caps have a guard.
type localAgent struct {
	*agent.Agent
	settings agent.Settings
	warn     func(string, ...any)

	// guarding is done once the guard has been started, or must no longer be.
	guarding, closing sync.Once
	guard             *guard.Guard
}

// startLocal runs this machine's agent in process. A first run on a laptop finds
// RAPL readable only by root, so here alone that falls back to the model.
func startLocal(ctx context.Context, local configs.Local, resume string, warn func(string, ...any)) (*localAgent, error) {
	s := agent.Settings{Metering: agent.Metering{
		Source: string(scheduler.SourceRAPL), Sysfs: local.Sysfs, StateDir: local.StateDir, Interval: local.Interval,
		IdleWatts: local.IdleWatts, MaxWatts: local.MaxWatts, Curve: local.Curve,
	}}
	if err := s.Complete(); err != nil {
		return nil, fault.Inputf("local: %w", err)
	}
	options := agent.Options{Role: agent.Embedded}
	if resume != "" {
		options.Resume = filepath.Join(resume, meterFile)
	}
	a, err := agent.Start(ctx, s, options)
	for _, reason := range []error{rapl.ErrAbsent, rapl.ErrHidden, rapl.ErrUnreadable} {
		if errors.Is(err, reason) {
			warn("power is estimated from CPU use, not measured, because %v", err)
			s.Source = string(scheduler.SourceModel)
			a, err = agent.Start(ctx, s, options)
			break
		}
	}
	if err != nil {
		return nil, err
	}
	l := &localAgent{Agent: a, settings: s, warn: warn}
	if l.cap() != nil { // which an earlier run left
		l.guarding.Do(l.startGuard)
	}
	return l, nil
}

func (l *localAgent) cap() *agent.Cap {
	node, _ := l.Node(context.Background()) // An agent in this process always answers.
	return node.Cap
}

func (l *localAgent) startGuard() {
	var err error
	if l.guard, err = guard.Start(l.settings); err != nil {
		l.warn("after a crash, this machine's cap would stay until 'rheostat agent restore': %v", err)
	}
}

func (l *localAgent) SetCap(ctx context.Context, request agent.CapRequest) (agent.Cap, error) {
	l.guarding.Do(l.startGuard)
	return l.Agent.SetCap(ctx, request)
}

// Close leaves the guard, which ends as soon as no cap is left.
func (l *localAgent) Close() (err error) {
	l.closing.Do(func() {
		err = l.Agent.Close()
		l.guarding.Do(func() {})
		if l.guard != nil {
			l.guard.Detach()
		}
	})
	return err
}
