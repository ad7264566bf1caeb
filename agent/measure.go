package agent

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Measurement is the whole node's energy over some time.
type Measurement struct {
	Watts   units.Watts      `json:"watts"`
	Joules  units.Joules     `json:"joules"`
	Seconds units.Seconds    `json:"seconds"`
	Source  scheduler.Source `json:"source"`
	// Zones has each zone's mean watts. Only packages and DRAM are part of the total.
	Zones map[string]units.Watts `json:"zones"`
	// Tasks is the part of Joules that went to tasks, above idle.
	Tasks units.Joules `json:"-"`
}

// Measure returns what the node spends while work runs. It fails if any of that
// time could not be measured, since the sum would then be too low.
func (a *Agent) Measure(ctx context.Context, work func()) (Measurement, error) {
	before, from := a.mark(ctx)
	work()
	after, to := a.mark(ctx)
	m := Measurement{
		Joules: to.Total - from.Total, Seconds: to.End - from.End, Source: to.Source,
		Tasks: after.tasks - before.tasks, Zones: map[string]units.Watts{},
	}
	if lost := after.unmeasured - before.unmeasured; lost > 0 {
		return m, fmt.Errorf("power was unknown for %v of %v: %s", lost, m.Seconds, after.lastGap)
	}
	if m.Seconds <= 0 {
		return m, ctx.Err()
	}
	m.Watts = m.Joules.Per(m.Seconds)
	for name, joules := range after.zones {
		m.Zones[name] = (joules - before.zones[name]).Per(m.Seconds)
	}
	return m, nil
}

// mark takes a sample, and returns it with the sums up to its end.
func (a *Agent) mark(ctx context.Context) (sums, Sample) {
	a.sampling.Lock()
	defer a.sampling.Unlock()
	for a.sample(ctx); a.sampler.since != a.sampler.tried && wait.For(ctx, 5*time.Millisecond); {
		a.sample(ctx)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	sums := a.history.sums
	sums.zones = maps.Clone(sums.zones)
	return sums, a.history.latest()
}
