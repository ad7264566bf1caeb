package agent

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/attribution"
	"github.com/rheostat-sched/rheostat/agent/internal/device"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

// interval is the time that a sample covers.
type interval struct{ start, end time.Time }

func (i interval) length() units.Seconds { return units.SecondsOf(i.end.Sub(i.start)) }

// sample ends the open interval, if the devices can.
func (a *Agent) sample(ctx context.Context) {
	reading, ended := a.devices.Read(ctx)
	if !ended || ctx.Err() != nil {
		return
	}
	if !a.devices.Estimated() {
		a.leases.measured()
	}
	a.mu.Lock()
	idle, most := a.rating.node.Idle, a.rating.most
	a.mu.Unlock()
	i, used := interval{reading.Start, reading.End}, a.usage()
	sample := Sample{Start: a.clock(i.start), End: a.clock(i.end), Source: a.devices.Source(), CPU: used.cores, RAM: used.ram}
	a.checkpoints.Lock()
	defer a.checkpoints.Unlock()
	defer a.noteCheckpoint()
	var divide func(*attribution.Tracker) attribution.Split
	if reading.Gap != nil {
		sample.Gap, divide = reading.Gap.Error(), (*attribution.Tracker).Gap
	} else {
		microjoules := int64(math.Round(float64(reading.Total()) * 1e6))
		sample.Joules = fromMicrojoules(microjoules)
		sample.Watts = sample.Joules.Per(i.length())
		boards := a.boardShares(reading, idle)
		divide = func(tr *attribution.Tracker) attribution.Split {
			return tr.Split(microjoules, i.length(), idle, boards...)
		}
	}
	split := divide(a.tasks)
	running := totals(split)
	if tracker := a.tasks.Jobs(); tracker != nil {
		jobs := divide(tracker)
		for id, joules := range totals(jobs) {
			running[SlurmKey(id)] = joules
		}
		sample.attributeToJobs(jobs)
		a.expectTasks()
	}
	if sample.attribute(split); len(split.Tasks) > 0 {
		a.expectTasks()
	}
	for _, e := range reading.Domains {
		if e.Name != "" {
			sample.Zones = append(sample.Zones, ZoneShare{Name: e.Name, Joules: e.Joules})
		}
	}
	sample.Cap, sample.Throttled = a.leases.observe(reading, most)
	a.record(sample, running, reading, used.load)
}

// raplZones counts the packages and DRAM of a reading.
func raplZones(reading device.Reading) (zones int) {
	for _, e := range reading.Domains {
		if rapl.Kind(e.Kind).Counted() {
			zones++
		}
	}
	return zones
}

func fromMicrojoules(n int64) units.Joules { return units.Joules(n) / 1e6 }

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
		s.Ended = appendEnded(s.Ended, task)
	}
}

func (s *Sample) attributeToJobs(split attribution.Split) {
	for _, job := range split.Tasks {
		s.Slurm, s.SlurmEnded = s.Slurm+fromMicrojoules(job.Energy), appendEnded(s.SlurmEnded, job)
	}
}

func appendEnded(ended []EndedTask, task attribution.Task) []EndedTask {
	switch {
	case !task.Final:
		return ended
	case task.Unknown != "":
		return append(ended, EndedTask{Key: task.Key, Unknown: task.Unknown})
	}
	return append(ended, EndedTask{Key: task.Key, Joules: fromMicrojoules(task.Total)})
}

// totals returns the energy so far of the tasks for which that is known.
func totals(split attribution.Split) map[string]units.Joules {
	known := make(map[string]units.Joules, len(split.Tasks))
	for _, task := range split.Tasks {
		if task.Unknown == "" {
			known[task.Key] = fromMicrojoules(task.Total)
		}
	}
	return known
}

func (a *Agent) record(sample Sample, running map[string]units.Joules, reading device.Reading, load float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if wasGap := a.history.latest().Gap != ""; sample.Gap != "" && !wasGap {
		a.log.Warn("power is unknown", "reason", sample.Gap)
	} else if sample.Gap == "" && wasGap {
		a.log.Info("power is measured again")
	}
	a.history.add(sample)
	a.history.running = running
	a.rating.source, a.warnings = sample.Source, a.devices.Warnings()
	if zones := raplZones(reading); zones > a.zones {
		// What the node drew with fewer zones says nothing of its idle power.
		a.zones, a.rating.host = zones, extremes{}
	}
	a.rating.rated = a.leases.rated()
	a.rating.observe(reading, sample.Throttled, load)
	if err := a.rating.loadCalibration(a.calibrationPath); err != nil {
		a.log.Warn("the new calibration is ignored", "reason", err)
	}
	a.rerate()
}

// modelWatts is the model's power at a load, under the settings in force.
func (a *Agent) modelWatts(load float64) units.Watts {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.rating.curve.at(load)
}
