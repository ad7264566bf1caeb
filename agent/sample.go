package agent

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/attribution"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// sampler holds the open interval.
type sampler struct {
	source source
	name   scheduler.Source
	// since is the interval's start, and tried the last attempt to end it.
	since, tried time.Time
	usage        usage
	memory       memory
}

func (s *sampler) open(ctx context.Context, m Metering, o Options) (err error) {
	s.usage, _ = readUsage()
	s.source, s.name, err = openSource(ctx, m, o.Sysfs, time.Now())
	s.since = time.Now()
	s.tried = s.since
	return err
}

// sample ends the open interval. The caller holds a.sampling.
func (a *Agent) sample(ctx context.Context) {
	a.mu.Lock()
	curve, idle := a.rating.curve, a.rating.node.Idle
	watchful := a.settings.MesosAgent != "" || a.settings.Interval > 1
	a.mu.Unlock()
	s := &a.sampler
	var used usage
	var ram units.MiB
	var usageErr error
	if a.role != Remote {
		used, usageErr = readUsage()
		ram = s.memory.read()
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
	sample := Sample{Start: a.clock(i.start), End: a.clock(i.end), Source: s.name, RAM: ram}
	sample.CPU = math.Round(max(float64((used.busy-s.usage.busy)/i.length()), 0)*1000) / 1000
	var split attribution.Split
	if err != nil {
		zones, sample.Gap, split = nil, err.Error(), a.ledger.Gap()
	} else {
		microjoules := int64(math.Round(float64(joules) * 1e6))
		sample.measure(fromMicrojoules(microjoules), zones, i.length())
		split = a.ledger.Split(microjoules, i.length(), idle)
	}
	if sample.attribute(split); watchful || len(split.Tasks) > 0 {
		a.expectTasks()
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
func (s *Sample) attribute(split attribution.Split) {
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
