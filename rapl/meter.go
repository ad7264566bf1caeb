package rapl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/units"
)

// ErrTooSoon says that a counter has not moved yet. It is not a gap: the
// interval stays open, and the next reading covers it.
var ErrTooSoon = errors.New("the energy counters have not moved yet")

var errUnmoved = errors.New("its counter is stuck; check that the BIOS has RAPL on, and reload intel_rapl_msr")

// stuckAfter is how long a counter may stand still. Hardware moves it every
// millisecond, but a hypervisor that passes it on may be far slower.
const stuckAfter = 900 * time.Millisecond

// shortestRange is the least range of any known counter, in microjoules: AMD's.
const shortestRange = 65_532_610_987

// Energy is what one zone spent in an interval.
type Energy struct {
	Zone   string
	Kind   Kind
	Joules units.Joules
}

// Total adds up the zones that make a node's total.
func Total(zones []Energy) units.Joules {
	var total units.Joules
	for _, zone := range zones {
		if zone.Kind.Counted() {
			total += zone.Joules
		}
	}
	return total
}

// Meter turns a machine's counters into the energy of successive intervals. It
// is not safe for concurrent use.
type Meter struct {
	fsys     FS
	counters []counter
	// listed is the directory of zones as it was when they were last looked for.
	listed []string
	// The last read of the counters lay between began and ended.
	began, ended time.Time
}

// counter is a zone with its count at the start of the open interval.
type counter struct {
	Zone
	count uint64
	// fault, if set, is why count cannot start an interval.
	fault error
	moved bool
}

// NewMeter finds the zones and starts the first interval. Its errors are those of [Zones].
func NewMeter(fsys FS) (*Meter, error) {
	m := &Meter{fsys: fsys}
	m.listed, _ = fsys.List(classDir) // Zones says what is wrong.
	zones, err := Zones(fsys)
	if err != nil {
		return nil, err
	}
	m.began = time.Now()
	for _, zone := range zones {
		c := counter{Zone: zone}.reread()
		if fault := cmp.Or(c.fault, zone.rangeDenied); fault != nil && zone.Kind.Counted() {
			return nil, fmt.Errorf("%w: %w", ErrUnreadable, fault)
		}
		m.counters = append(m.counters, c)
	}
	m.ended = time.Now()
	return m, nil
}

// LastRead returns the middle of the read that started the open interval, and its length.
func (m *Meter) LastRead() (at time.Time, took time.Duration) {
	took = m.ended.Sub(m.began)
	return m.began.Add(took / 2), took
}

// Counts returns the zones' counts at that read, for [Meter.Rewind].
func (m *Meter) Counts() map[string]uint64 {
	counts := map[string]uint64{}
	for _, c := range m.counters {
		if c.fault == nil {
			counts[c.Name] = c.count
		}
	}
	return counts
}

// Rewind starts the open interval at another meter's read since the machine started.
// It does nothing, and reports false, unless the same zones could be read then.
func (m *Meter) Rewind(counts map[string]uint64, at time.Time) bool {
	if !maps.EqualFunc(counts, m.Counts(), func(uint64, uint64) bool { return true }) {
		return false
	}
	for i := range m.counters {
		m.counters[i].count = counts[m.counters[i].Name]
	}
	m.began, m.ended = at, at
	return true
}

// Read returns each zone's energy since the last read, and starts the next
// interval. Any error but [ErrTooSoon] makes the interval a gap, and says why. A
// faulty zone that is not part of the total is merely left out.
func (m *Meter) Read() ([]Energy, error) {
	if listed, err := m.fsys.List(classDir); err == nil && !slices.Equal(listed, m.listed) && m.rescan() {
		m.listed = listed
	}
	began, next := time.Now(), make([]counter, len(m.counters))
	for i, before := range m.counters {
		next[i] = before.reread()
	}
	ended := time.Now()
	// A slow read must make a counter seem neither stuck nor too fast.
	shortest, longest := began.Sub(m.ended), units.SecondsOf(ended.Sub(m.began))
	energies := make([]Energy, 0, len(m.counters))
	var gap error
	for i, before := range m.counters {
		joules, err := next[i].since(before, longest)
		switch {
		case err == nil:
			energies = append(energies, Energy{Zone: before.Name, Kind: before.Kind, Joules: joules})
			continue
		case !before.Kind.Counted():
			continue
		case errors.Is(err, errUnmoved) && before.Kind == DRAM && !before.moved:
			// Some boards list a DRAM zone that they never feed.
			continue
		case errors.Is(err, errUnmoved) && shortest < stuckAfter && before.fault == nil:
			return nil, ErrTooSoon
		case errors.Is(err, errUnmoved):
			// Nobody knows when it starts again, so that interval is lost as well.
			next[i].fault = errors.New("its counter was stuck")
		}
		gap = cmp.Or(gap, fmt.Errorf("%s: %w", before.Name, err))
	}
	m.counters, m.began, m.ended = next, began, ended
	if gap != nil {
		m.rescan()
		return nil, gap
	}
	return energies, nil
}

func (c counter) reread() counter {
	if c.dir == "" {
		return c
	}
	count, err := readNumber(c.fsys, c.dir+"/energy_uj")
	c.moved = c.moved || (err == nil && c.count != 0 && count != c.count)
	c.count, c.fault = count, withRemedy(err)
	return c
}

// since returns the energy between two readings of a counter.
func (c counter) since(before counter, elapsed units.Seconds) (units.Joules, error) {
	switch {
	case c.fault != nil:
		return 0, c.fault
	case c.count == before.count:
		return 0, errUnmoved
	case before.fault != nil:
		return 0, before.fault
	}
	// A counter that moves in steps can put a whole step into a very short interval.
	most := c.mostWatts().Over(max(elapsed, 0.25))
	if most > units.Joules(cmp.Or(c.maxRange, shortestRange))/1e6 {
		return 0, fmt.Errorf("its counter went unread for %v, in which it may have wrapped twice", elapsed)
	}
	microjoules := c.count - before.count
	if c.count < before.count {
		if c.maxRange < before.count {
			return 0, cmp.Or(c.rangeDenied, errors.New("its counter wrapped or was reset, and its range is unknown: "+rangeFile+" does not give it"))
		}
		microjoules += c.maxRange
	}
	joules := units.Joules(microjoules) / 1e6
	if joules > most {
		return 0, fmt.Errorf("its counter was reset or jumped: %v is impossible", joules.Per(elapsed))
	}
	return joules, nil
}

// mostWatts is more than the zone can draw even in a burst.
func (z Zone) mostWatts() units.Watts {
	if z.Kind == Psys {
		return 4000
	}
	return max(1000, 3*z.Rated)
}

// rescan follows zones that have moved to another index, and takes in new ones.
// A zone that is gone stays a fault, since a total without it would be too low.
// It reports whether the zones could be listed.
func (m *Meter) rescan() bool {
	zones, err := Zones(m.fsys)
	if err != nil && !errors.Is(err, ErrAbsent) {
		return false
	}
	for i := range m.counters {
		c := &m.counters[i]
		at := slices.IndexFunc(zones, func(z Zone) bool { return z.Name == c.Name })
		if at < 0 {
			c.dir, c.fault = "", errors.New("the zone has vanished: its CPUs are offline or the driver was unloaded")
			continue
		}
		if zones[at].dir != c.dir {
			c.fault = errors.New("the zone has only just come back")
		}
		c.Zone = zones[at]
		zones = slices.Delete(zones, at, at+1)
	}
	for _, zone := range zones {
		m.counters = append(m.counters, counter{Zone: zone, fault: errors.New("the zone has only just appeared")})
	}
	return true
}
