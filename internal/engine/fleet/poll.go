package fleet

import (
	"cmp"
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// poller fetches one node's samples during a session.
type poller struct {
	*node
	session *session
	pcp     pcpMetrics

	connected bool
	meter     *scheduler.Meter
	// measured is set once a sample has been posted, and silence while the core
	// believes that power is unknown.
	measured bool
	silence  string
	// gap is the agent's reason for having no reading at present.
	gap string
	// warned has the agent's warnings that have been passed on.
	warned []string
}

func (p *poller) run() {
	ctx := p.session.ctx
	p.firstSample(ctx)
	for {
		select {
		case <-ctx.Done():
			return
		case request := <-p.session.flushes:
			p.catchUp(ctx, request.until)
			close(request.done)
		case <-time.After(p.pause()):
			p.poll(ctx, false)
		}
	}
}

func (p *poller) firstSample(ctx context.Context) {
	deadline := time.Now().Add(patience)
	for {
		reached := p.poll(ctx, true)
		switch {
		case p.measured && (p.silence == "" || !reached):
			p.session.endProbe("")
		case time.Now().Before(deadline) && wait.For(ctx, retryPause):
			continue
		case ctx.Err() != nil:
		case reached:
			p.session.endProbe(noReading(cmp.Or(p.silence, p.gap, "it is slow to answer, or its counters do not move")).Error())
		default:
			p.session.endProbe(p.silence)
		}
		return
	}
}

// catchUp polls until the samples reach a time and no attempt awaits its energy.
func (p *poller) catchUp(ctx context.Context, until units.Seconds) {
	deadline := time.Now().Add(patience)
	for {
		p.poll(ctx, true)
		done := p.timeline.reached >= until && !p.energy.awaited()
		if done || !p.measured || time.Now().After(deadline) || !wait.For(ctx, retryPause) {
			return
		}
	}
}

// pause times the next poll for just after the agent's next sample, so that the
// core hears of it at once. Nodes sample out of step, which spreads the polls too.
func (p *poller) pause() time.Duration {
	interval := max(p.fleet.interval, 0.1)
	age := units.Seconds(math.Mod(float64(max(p.fleet.run.Now()-p.timeline.end, 0)), float64(interval)))
	return (interval - age + min(interval/10, 0.05)).Duration()
}

// poll posts all that is new, and reports whether the agent answered.
func (p *poller) poll(ctx context.Context, fresh bool) bool {
	for more := true; more; {
		var err error
		more, err = p.fetch(ctx, fresh)
		if p.energy.away.Store(err != nil); err != nil {
			if ctx.Err() == nil {
				p.send(p.fallSilent(nil, err.Error()))
			}
			return false
		}
	}
	p.energy.expire()
	return true
}

func (p *poller) connect(ctx context.Context) error {
	f, info := p.fleet, p.session.info
	if f.local != nil {
		p.use(f.local)
		return nil
	}
	if f.dialer.exposesToken(hostOf(info)) {
		f.warnOnce("the power agents' token crosses the network unencrypted, first to %s; give the agents a cert_file and set agents.ca_file", info.Host)
	}
	link, err := f.dialer.connect(ctx, info)
	if err != nil {
		return err
	}
	_, throughPCP := link.(*agent.Agent)
	p.energy.pcpOnly.Store(throughPCP)
	p.use(link)
	return nil
}

func (p *poller) fetch(ctx context.Context, fresh bool) (more bool, err error) {
	if !p.connected {
		if err := p.connect(ctx); err != nil {
			return false, err
		}
		p.connected = true
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, link := p.current()
	t := &p.timeline
	var page agent.Page
	sent := p.fleet.run.Now()
	if t.epoch == "" {
		page.Node, err = link.Node(ctx)
	} else {
		page, err = link.Samples(ctx, t.seq, fresh)
	}
	if err == nil && page.Node.Epoch == "" {
		err = errors.New("its answer is not a Rheostat agent's")
	}
	if err != nil {
		return false, p.fleet.dialer.explain(p.session.info, err)
	}
	received := p.fleet.run.Now()
	p.gap = page.Node.Gap
	p.lease.observe(page.Node, sent)
	if page.Node.Epoch != t.epoch {
		p.noteHolder(page.Node)
		p.energy.newAgent()
		// A new run has no use for the past. After an agent's restart or a resume, all
		// that the agent has is wanted.
		t.begin(page.Node, sent, t.epoch != "" || p.fleet.run.Resumed)
		return true, nil
	}
	t.synchronise(page.Node.Now, sent, received)
	p.post(page)
	return page.More, nil
}

func (p *poller) post(page agent.Page) {
	for _, warning := range page.Node.Warnings {
		if !slices.Contains(p.warned, warning) {
			p.warned = append(p.warned, warning)
			p.fleet.warn("%s: %s", p.name, warning)
		}
	}
	events := p.describe(page.Node)
	for _, sample := range page.Samples {
		start, end, share := p.timeline.place(sample)
		switch {
		case end <= start:
		case sample.Gap != "":
			events = p.fallSilent(events, sample.Gap)
		default:
			p.measured, p.silence = true, ""
			events = append(events, p.translate(sample, start, end, share, page.Node.Now-sample.End))
		}
	}
	p.send(events)
	p.energy.follow(page.Running)
	for _, sample := range page.Samples {
		p.energy.take(sample, p.timeline.offset)
	}
}

func (p *poller) send(events []scheduler.Event) {
	if len(events) > 0 {
		p.fleet.run.Post(events...)
	}
}

// describe returns a [scheduler.Metered] if the node is not as the core knows it.
// An agent with no idle figure has nothing to tell yet.
func (p *poller) describe(node agent.Node) []scheduler.Event {
	meter := node.Meter
	if node.ReadOnly {
		meter.CanCap, meter.MinCap = false, 0
	}
	// The core sets no cap above Max, so that must be one that slows nothing.
	if meter.CanCap && node.MaxFrom != agent.FromSettings {
		meter.Max = max(meter.Max, node.MaxCap)
	}
	if node.Idle == 0 || (p.meter != nil && reflect.DeepEqual(*p.meter, meter)) {
		return nil
	}
	p.meter = &meter
	return []scheduler.Event{scheduler.Metered{Node: p.name, Meter: meter}}
}

func (p *poller) fallSilent(events []scheduler.Event, reason string) []scheduler.Event {
	if p.silence == "" && p.measured {
		events = append(events, scheduler.Silent{Node: p.name, Reason: reason})
	}
	p.silence = reason
	return events
}

// translate spreads a share of a sample's joules over its place on the run's clock.
func (p *poller) translate(s agent.Sample, start, end units.Seconds, share float64, age units.Seconds) scheduler.Sample {
	watts := func(j units.Joules) units.Watts { return (j * units.Joules(share)).Per(end - start) }
	out := scheduler.Sample{
		Node: p.name, Start: start, End: end, Watts: watts(s.Joules), Cap: s.Cap, Throttled: s.Throttled, Source: s.Source,
		Metrics: make([]scheduler.Metric, 0, len(s.Zones)+2),
	}
	for _, zone := range s.Zones {
		out.Metrics = append(out.Metrics, scheduler.Metric{Name: "zone_watts", Instance: zone.Name, Value: float64(watts(zone.Joules))})
	}
	if s.Throttled {
		out.Metrics = append(out.Metrics, scheduler.Metric{Name: "throttled", Value: 1})
	}
	// With no agent on the node, nothing tells the run's draw from anyone else's.
	if !p.energy.pcpOnly.Load() {
		out.Other = watts(s.Other)
		for _, run := range s.Runs {
			if run.Run != p.fleet.run.ID {
				out.Other += watts(run.Joules)
			}
		}
		if p.fleet.jobSpent != nil {
			out.Other = watts(max(s.Joules-s.Idle-s.Slurm, 0))
		}
		out.Metrics = append(out.Metrics, scheduler.Metric{Name: "cpu_used", Value: s.CPU}, scheduler.Metric{Name: "ram_used", Value: float64(s.RAM)})
	}
	if age < 2*p.fleet.interval {
		out.Metrics = append(out.Metrics, p.pcp.take()...)
	}
	return out
}
