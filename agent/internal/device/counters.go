package device

import (
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// Counters is a read of the processors' meter, from which another process can carry on.
type Counters struct {
	Source scheduler.Source `json:"source"`
	At     time.Time        `json:"at"`
	// Zones has RAPL's counts, and Busy and All are the machine's seconds of CPU time.
	Zones map[string]uint64 `json:"zones,omitempty"`
	Busy  float64           `json:"busy_s"`
	All   float64           `json:"all_s"`
}

// Usage returns the machine's usage at the time of the read.
func (c Counters) Usage() Usage { return Usage{c.At, c.Busy, c.All} }

// cumulative is a [Device] whose counters run on while no process reads them.
type cumulative interface {
	counters() Counters
	// rewind makes the next read start at an earlier one, and reports whether it could.
	rewind(Counters) bool
}

// Counters returns the read at which the last interval ended, if there is such a one:
// only the processors count on while nothing reads them.
// It is for use just after [Set.Read] has ended an interval.
func (s *Set) Counters() (c Counters, ok bool) {
	r := s.processors
	d, ok := r.device.(cumulative)
	if !ok || r.answer != nil || r.lost || s.Source() != r.name {
		return c, false
	}
	c = d.counters()
	c.Source, c.At = r.name, r.start.at
	return c, true
}

// Rewind makes a new set's first interval start at an earlier one's read, and reports
// whether it could.
func (s *Set) Rewind(c Counters) bool {
	r := s.processors
	d, ok := r.device.(cumulative)
	if ok = ok && s.Source() == c.Source && d.rewind(c); ok {
		r.start.at, r.last = c.At, c.At
	}
	return ok
}

func (d raplDevice) counters() Counters {
	usage, _ := ReadUsage() // What cannot be read shows as 0.
	return Counters{Zones: d.Counts(), Busy: usage.busy, All: usage.all}
}

func (d raplDevice) rewind(c Counters) bool { return d.Rewind(c.Zones, c.At) }

func (m *model) counters() Counters { return Counters{Busy: m.last.busy, All: m.last.all} }

func (m *model) rewind(c Counters) bool {
	m.last = c.Usage()
	return true
}
