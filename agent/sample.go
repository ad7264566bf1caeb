package agent

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/internal/ledger"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// minSpacing is the shortest sample that a caller can ask for. Finer RAPL readings
// are noise, and a side channel.
const minSpacing = 100 * time.Millisecond

// sampler holds the open interval.
type sampler struct {
	source source
	name   scheduler.Source
	// since is the interval's start, and tried the last attempt to end it.
	since, tried time.Time
	usage        usage
}

func (s *sampler) open(ctx context.Context, m Metering, o Options) (err error) {
	s.usage, _ = readUsage()
	s.source, s.name, err = openSource(ctx, m, o.Sysfs, time.Now())
	s.since = time.Now()
	s.tried = s.since
	return err
}

// Samples returns the samples that follow the one numbered after, as far back as
// they are kept. With fresh, it first takes one that reaches the present.
func (a *Agent) Samples(ctx context.Context, after uint64, fresh bool) (Page, error) {
	if fresh {
		a.sampleSoon(ctx)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	page := Page{Node: a.node()}
	page.Samples, page.More = a.history.after(after)
	return page, ctx.Err()
}

// sampleSoon samples as soon as minSpacing allows. Callers that wait together
// share one sample.
func (a *Agent) sampleSoon(ctx context.Context) {
	asked := time.Now()
	for {
		wait := a.sampleIfOlder(ctx, minSpacing, asked)
		if wait == 0 || !sleep(ctx, wait) {
			return
		}
	}
}

func (a *Agent) keepSampling(ctx context.Context) {
	for wait := time.Duration(0); sleep(ctx, wait); {
		a.mu.Lock()
		spacing := max(a.settings.Interval.Duration(), minSpacing)
		a.mu.Unlock()
		if wait = a.sampleIfOlder(ctx, spacing, time.Now()); wait == 0 {
			wait = spacing
		}
	}
}

// sampleIfOlder returns 0 once a sample has been tried since the time asked, and
// otherwise how long it is until the spacing allows one.
func (a *Agent) sampleIfOlder(ctx context.Context, spacing time.Duration, asked time.Time) time.Duration {
	a.sampling.Lock()
	defer a.sampling.Unlock()
	if a.sampler.tried.After(asked) {
		return 0
	}
	wait := max(spacing-time.Since(a.sampler.tried), 0)
	if wait == 0 {
		// A caller that gives up must not turn everybody's sample into a gap.
		a.sample(context.WithoutCancel(ctx))
	}
	return wait
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// sample ends the open interval. The caller holds a.sampling.
func (a *Agent) sample(ctx context.Context) {
	a.mu.Lock()
	curve, idle := a.rating.curve, a.rating.node.Idle
	a.mu.Unlock()
	s := &a.sampler
	var used usage
	var usageErr error
	if a.role != Remote {
		used, usageErr = readUsage()
	}
	s.tried = time.Now()
	i := interval{start: s.since, end: s.tried, load: used.loadSince(s.usage), curve: curve}
	joules, zones, err := s.source.read(ctx, i)
	if errors.Is(err, rapl.ErrTooSoon) {
		return
	}
	if s.name == scheduler.SourceModel {
		err = usageErr
	}
	sample := Sample{Start: a.clock(i.start), End: a.clock(i.end), Source: s.name, RAM: used.ram}
	sample.CPU = math.Round(max(float64((used.busy-s.usage.busy)/i.length()), 0)*1000) / 1000
	if err != nil {
		zones, sample.Gap = nil, err.Error()
		sample.attribute(a.ledger.Gap())
	} else {
		microjoules := int64(math.Round(float64(joules) * 1e6))
		sample.measure(fromMicrojoules(microjoules), zones, i.length())
		sample.attribute(a.ledger.Split(microjoules, i.length(), idle))
	}
	sample.Cap, sample.Throttled = a.leases.observe(zones, i)
	s.since, s.usage = i.end, used
	a.record(sample, zones, i.load)
}

func (s *Sample) measure(joules units.Joules, zones []rapl.Energy, length units.Seconds) {
	s.Joules, s.Watts = joules, joules.Per(length)
	s.Zones = make([]ZoneShare, len(zones))
	for i, zone := range zones {
		s.Zones[i] = ZoneShare{Name: zone.Zone, Joules: zone.Joules}
	}
}

// attribute keeps running tasks only as a sum for each run, so that an hour of
// samples stays small however many tasks there are.
func (s *Sample) attribute(split ledger.Split) {
	s.Idle, s.Other = fromMicrojoules(split.Idle), fromMicrojoules(split.Other)
	for _, task := range split.Tasks {
		if task.Energy > 0 {
			run := runOf(task.Key)
			at := slices.IndexFunc(s.Runs, func(share RunShare) bool { return share.Run == run })
			if at < 0 {
				at, s.Runs = len(s.Runs), append(s.Runs, RunShare{Run: run})
			}
			s.Runs[at].Joules += fromMicrojoules(task.Energy)
		}
		switch {
		case task.Final && task.Unknown != "":
			s.Ended = append(s.Ended, EndedTask{Key: task.Key, Unknown: task.Unknown})
		case task.Final:
			s.Ended = append(s.Ended, EndedTask{Key: task.Key, Joules: fromMicrojoules(task.Total)})
		}
	}
}

func (a *Agent) record(sample Sample, zones []rapl.Energy, load float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if wasGap := a.history.latest().Gap != ""; sample.Gap != "" && !wasGap {
		a.log.Warn("power is unknown", "reason", sample.Gap)
	} else if sample.Gap == "" && wasGap {
		a.log.Info("power is measured again")
	}
	keep := units.Seconds(3600)
	if a.role == Remote {
		keep = 60
	}
	a.history.add(sample, keep)
	a.rating.observe(sample, zones, load)
	if a.role == Daemon {
		if err := a.rating.loadCalibration(a.settings.stateDir()); err != nil {
			a.log.Warn("the new calibration is ignored", "reason", err)
		}
	}
	a.rerate()
}
