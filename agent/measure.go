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
	// Domains are those of [scheduler.Meter].
	Domains []string `json:"domains,omitempty"`
	// Zones has each zone's mean watts. See [ZoneShare].
	Zones map[string]units.Watts `json:"zones"`
	// Tasks is the part of Joules that went to tasks, above idle. TasksUnknown, if set,
	// says why that is not all that they spent.
	Tasks        units.Joules `json:"-"`
	TasksUnknown string       `json:"-"`
}

// Measure returns what the node spends while work runs. It fails if any of that
// time could not be measured, since the sum would then be too low.
func (a *Agent) Measure(ctx context.Context, work func()) (Measurement, error) {
	before, from := a.mark(ctx)
	work()
	after, to := a.mark(ctx)
	m := Measurement{
		Joules: to.Total - from.Total, Seconds: to.End - from.End, Source: to.Source,
		Tasks: after.tasks - before.tasks, TasksUnknown: after.lastBlank, Zones: map[string]units.Watts{},
	}
	node, _ := a.Node(ctx)
	m.Domains = node.Domains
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

// mark waits for a sample that reaches the present, and returns it with the sums up to its end.
func (a *Agent) mark(ctx context.Context) (sums, Sample) {
	for now := a.clock(time.Now()); ; wait.For(ctx, 5*time.Millisecond) {
		a.sampleSoon(ctx, 0)
		a.mu.Lock()
		sums, latest := a.history.sums, a.history.latest()
		sums.zones = maps.Clone(sums.zones)
		a.mu.Unlock()
		if latest.End >= now || ctx.Err() != nil {
			return sums, latest
		}
	}
}
