package fleet

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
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

// startLocal runs this machine's agent in process. A first run on a laptop finds RAPL
// readable only by root, so here alone that falls back to the GPUs on offer, or to the model.
func startLocal(ctx context.Context, local configs.Local, resume string, uncapped bool, warn func(string, ...any)) (*localAgent, error) {
	s := agent.Settings{Metering: Metering(local)}
	if err := s.Complete(); err != nil {
		return nil, fault.Inputf("local: %w", err)
	}
	options := agent.Options{Role: agent.Embedded, Uncapped: uncapped}
	if resume != "" {
		options.Resume = filepath.Join(resume, meterFile)
	}
	_, unread := rapl.Zones(rapl.Dir(s.Sysfs))
	a, err := agent.Start(ctx, s, options)
	if errors.Is(err, rapl.ErrHidden) || errors.Is(err, rapl.ErrUnreadable) {
		if unread, s.Exclude = err, append(slices.Clone(s.Exclude), "rapl"); local.GPUs == 0 {
			s.Source, s.Exclude = string(scheduler.SourceModel), local.Exclude
		}
		a, err = agent.Start(ctx, s, options)
	}
	if err != nil {
		return nil, err
	}
	switch node, _ := a.Node(ctx); {
	case unread == nil:
	case node.Source == scheduler.SourceModel:
		warn("power is estimated from CPU use, not measured, because %v", unread)
	case !slices.Contains(node.Domains, scheduler.DomainNode):
		warn("the processors' power is not measured, because %v", unread)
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

// Metering returns how a run measures this machine.
func Metering(local configs.Local) agent.Metering {
	return agent.Metering{
		Source: "auto", Sysfs: local.Sysfs, Exclude: local.Exclude, StateDir: local.StateDir, Interval: local.Interval,
		IdleWatts: local.IdleWatts, MaxWatts: local.MaxWatts, Curve: local.Curve,
	}
}
