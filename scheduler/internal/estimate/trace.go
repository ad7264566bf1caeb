package estimate

import "github.com/rheostat-sched/rheostat/units"

// reading is a task's share of one sample.
type reading struct {
	perCore, doubt units.Watts
	// trust falls from 1 as doubt grows.
	trust  float64
	capped bool
}

// Trace follows one attempt.
type Trace struct {
	row  *Row
	host Host
	job  *job
	// last stands from until onward, for as long as no sample replaces it.
	last  reading
	until units.Seconds
	// Level is the attempt's latest draw, and Peak its highest.
	Level, Peak units.Watts
	// Capped is set once a cap has held its node down.
	Capped bool
	usage  usage
}

// Trace starts to follow an instance of the row.
func (r *Row) Trace(host Host) Trace { return Trace{row: r, host: host} }

// Measured reports whether any sample has covered the attempt.
func (t *Trace) Measured() bool { return t.job != nil }

// Observe learns from a sample during the whole of which exactly these attempts
// ran on one node. watts is what they drew between them, and allowed what a cap left
// them, or 0 without one.
func (m *Model) Observe(traces []*Trace, watts, allowed units.Watts, start, end units.Seconds, capped bool) {
	if len(traces) == 0 || end <= start {
		return
	}
	mixes := &m.class(traces[0].host.Class).mixes
	mixes.split(traces, max(watts, 0), capped, func(t *Trace, r reading) {
		m.record(t, r, start, end)
		t.usage.add(t.Level*max(allowed/max(watts, 1), 1), t.Level, capped, start, end)
	})
}

func (m *Model) record(t *Trace, r reading, start, end units.Seconds) {
	first := false
	if t.job == nil {
		t.job, first = t.row.jobOn(t.host)
	} else if start > t.until {
		t.job.credit(t.last, start-t.until)
	}
	t.job.credit(r, end-start)
	t.last, t.until = r, end
	t.Level = r.perCore * units.Watts(t.row.size(t.host))
	t.Peak = max(t.Peak, t.Level)
	t.Capped = t.Capped || r.capped
	if first && !r.capped {
		c := m.class(t.host.Class)
		if c.typical == 0 {
			c.typical = r.perCore
		}
		c.typical += (r.perCore - c.typical) / 16
	}
	if t.job.announce() || first {
		m.changed(t.row.Name)
	}
}

func (r *Row) jobOn(host Host) (j *job, made bool) {
	if j := r.on(host.Class); j != nil {
		return j, false
	}
	j = &job{traits: r.traits}
	r.Name.historyOn(host).add(j)
	r.jobs = append(r.jobs, j)
	return j, true
}

// Prove says that an attempt has by now run long enough to have shown its peak.
func (m *Model) Prove(t *Trace, now units.Seconds) {
	if !t.Measured() {
		return
	}
	j := t.job
	if now > t.until {
		j.credit(t.last, now-t.until)
		t.until = now
	}
	if j.announce() || !j.proven {
		j.proven, j.history.memoOK = true, false
		m.changed(t.row.Name)
	}
}

// Alone notes what an attempt drew under a budget with a node to itself.
func (t *Trace) Alone(watts units.Watts) {
	if t.row.alone == nil {
		t.row.alone = map[string]units.Watts{}
	}
	t.row.alone[t.host.Class] = max(t.row.alone[t.host.Class], watts)
}

// Cores returns what watts per core are to be multiplied by for the attempt.
func (t *Trace) Cores() units.Watts { return units.Watts(t.row.size(t.host)) }
