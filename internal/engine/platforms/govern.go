package platforms

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/rheostat-sched/rheostat/cluster/slurm"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// autoSleep is what "auto" stands for where others' jobs may come at any time.
const autoSleep = 600

func governSlurm(run platform.Run) (platform.Platform, error) {
	p, settings := newLive(run), run.Settings
	p.settings.Agents.AllowUnmeasured = !slurmTraits.NeedsAgents(settings)
	sleep, err := settings.Sleep.Rule()
	if sleep.Auto {
		sleep.After = autoSleep
	}
	staysOn, badExcept := settings.Sleep.Excepted()
	if err = cmp.Or(err, badExcept); err != nil {
		return nil, fault.Input(err)
	}
	site, err := slurm.NewSite(slurm.SiteOptions{
		Slurm: settings.Slurm, Picks: run.Nodes, Known: p.resumed.Nodes, Past: run.Governor, Since: p.resumed.Logged,
		Lease: settings.Capper.Lease, SleepAfter: sleep.After, StaysOn: staysOn, DryRun: settings.DryRun, Notice: run.Notice,
	})
	if err != nil {
		return nil, fault.Input(err)
	}
	p.cluster, p.jobSpent = site, run.Governor.Spent
	p.list = func(ctx context.Context) ([]scheduler.NodeInfo, error) {
		if sleep.After > 0 && !settings.DryRun {
			if err := slurm.CheckSleep(ctx); err != nil {
				return nil, err
			}
		}
		return site.Probe(ctx)
	}
	run.Governor.NoteWith(site.Note)
	g := &governed{live: p, sleep: settings.Sleep, meters: map[string]scheduler.Meter{}, silentSince: map[string]units.Seconds{}}
	if settings.DryRun {
		return &rehearsal{governed: g, notice: run.Notice, caps: map[string]units.Watts{}, told: map[string]units.Watts{}}, nil
	}
	return g, nil
}

// governed is a site that switches its own nodes. It gives the power log rows for those
// that sleep.
type governed struct {
	*live
	sleep  configs.Sleep
	meters map[string]scheduler.Meter
	// silentSince has the end of the last row of each node whose agent is silent.
	silentSince map[string]units.Seconds
}

func (g *governed) Survey(ctx context.Context) ([]scheduler.Event, error) {
	events, err := g.live.Survey(ctx)
	return g.follow(events), err
}

func (g *governed) Wait(until units.Seconds) []scheduler.Event { return g.follow(g.live.Wait(until)) }

func (g *governed) follow(events []scheduler.Event) []scheduler.Event {
	now := g.Now()
	for _, event := range events {
		switch e := event.(type) {
		case scheduler.Metered:
			g.meters[e.Node] = e.Meter
		case scheduler.Silent:
			g.silentSince[e.Node] = now
		case scheduler.Sample:
			delete(g.silentSince, e.Node)
		case scheduler.Access:
			for node, since := range g.silentSince {
				if g.silentSince[node] = now; e.Nodes[node].Asleep {
					g.power(scheduler.Sample{
						Node: node, Start: since, End: now, Watts: g.sleep.Profile(g.meters[node]).Watts, Source: scheduler.SourceDeclared, State: scheduler.Asleep,
					})
				}
			}
		}
	}
	return events
}

// rehearsal sets no cap, and shows the core the readings that its caps would have given.
// The power log has the true ones.
type rehearsal struct {
	*governed
	notice func(string)
	// caps are those that would be in force, and told the last that the user heard of.
	caps, told map[string]units.Watts
}

func (r *rehearsal) Do(orders *scheduler.Orders) {
	for _, o := range orders.Caps {
		r.caps[o.Node] = o.Watts
		r.post(scheduler.CapResult{Node: o.Node, Seq: o.Seq, Watts: o.Watts})
		// The journal has every step.
		if was := r.told[o.Node]; o.Watts > 0 && math.Abs(float64(o.Watts-was)) > 0.1*float64(was) {
			r.told[o.Node] = o.Watts
			r.notice(fmt.Sprintf("would cap %s at %s", o.Node, o.Watts))
		}
	}
	orders.Caps = nil
	r.live.Do(orders)
}

func (r *rehearsal) Wait(until units.Seconds) []scheduler.Event {
	events := r.governed.Wait(until)
	for i, event := range events {
		if s, ok := event.(scheduler.Sample); ok && r.caps[s.Node] > 0 {
			s.Cap = r.caps[s.Node]
			s.Watts = min(s.Watts, s.Cap)
			events[i] = s
		}
	}
	return events
}
