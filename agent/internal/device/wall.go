package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/bmc"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// wallResolution is the shortest time that a reading stands for.
	wallResolution = time.Second
	// restLife is how long the rest stands while a meter is slow or out of reach.
	restLife = 30 * time.Second
	// refusalRetry is the pause after a wrong password, lest the account be locked.
	refusalRetry = time.Minute
	// mostWatts is twice what the largest servers draw. Firmware's "all ones" is above it.
	mostWatts = 30_000
)

// wallMeter measures the whole node, slowly and late. It is polled in the background,
// and gives the rest: what the node draws beyond the fast meters.
type wallMeter struct {
	name string
	// read marks with [bmc.ErrNoReading] an answer that has no watts.
	read func(context.Context) (units.Watts, error)
	// period is the time between reads, and lag how far back a reading may reach.
	period, lag time.Duration

	mu sync.Mutex
	// readings came since the last sample, the latest at readAt. failure is the last read's.
	readings []level
	readAt   time.Time
	failure  error

	// recent is what the fast meters have lately read, in stretches of wallResolution or more
	// but for the last, which began at opened.
	recent []level
	opened time.Time
	rest   units.Watts
	known  bool
}

type level struct {
	until time.Time
	watts units.Watts
}

// poll closes tried after the first read.
func (m *wallMeter) poll(ctx context.Context, tried chan struct{}) {
	done, opened := sync.OnceFunc(func() { close(tried) }), time.Now()
	for pause := time.Duration(0); wait.For(ctx, pause); done() {
		call, cancel := context.WithTimeout(ctx, 2*restLife)
		watts, err := m.read(call)
		if cancel(); err == nil && watts > mostWatts {
			err = noReading(fmt.Sprintf("it reads %s, which no node draws", watts))
		}
		m.mu.Lock()
		if m.failure, pause = err, m.period; err == nil {
			m.readings, m.readAt = append(m.readings[max(len(m.readings)-100, 0):], level{time.Now(), watts}), time.Now()
		} else if errors.Is(err, bmc.ErrRefused) {
			pause = refusalRetry
		} else if m.readAt.IsZero() {
			pause = max(pause, wait.Backoff(opened))
		}
		m.mu.Unlock()
	}
}

// lacking says why the meter is left out: it answers, but has never had a reading.
func (m *wallMeter) lacking() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.readAt.IsZero() && errors.Is(m.failure, bmc.ErrNoReading) {
		return m.failure
	}
	return nil
}

// restOver returns the rest in an interval in which the fast meters read some watts. A
// reading may be of any moment within the lag, so the rest moves only as far as it must
// for one of those to explain it. Otherwise each step in load would come back as a spike.
func (m *wallMeter) restOver(r Reading, fast units.Watts) (units.Watts, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.note(r, fast)
	if len(m.readings) > 0 {
		// Those from a gap in the fast meters are of no use.
		for len(m.readings) > 1 && m.readings[0].until.Before(r.Start) {
			m.readings = m.readings[1:]
		}
		var mean units.Watts
		for _, reading := range m.readings {
			mean += reading.watts / units.Watts(len(m.readings))
		}
		least, most := mean-fast, mean-fast
		for _, l := range m.recent {
			least, most = min(least, mean-l.watts), max(most, mean-l.watts)
		}
		if !m.known {
			m.rest = mean - fast
		}
		m.rest, m.known, m.readings = max(min(m.rest, most), least, 0), true, nil
	}
	if errors.Is(m.failure, bmc.ErrNoReading) || time.Since(m.readAt) > restLife {
		m.known = false
		return 0, fmt.Errorf("the %s meter: %w", m.name, cmp.Or(m.failure, errors.New("it has not answered")))
	}
	return m.rest, nil
}

func (m *wallMeter) note(r Reading, fast units.Watts) {
	if last := len(m.recent) - 1; last >= 0 && m.recent[last].until.Equal(r.Start) && r.Start.Sub(m.opened) < wallResolution {
		weight := units.Watts(r.End.Sub(r.Start)) / units.Watts(r.End.Sub(m.opened))
		m.recent[last] = level{r.End, m.recent[last].watts + weight*(fast-m.recent[last].watts)}
	} else {
		m.recent, m.opened = append(m.recent, level{r.End, fast}), r.Start
	}
	m.recent = slices.DeleteFunc(m.recent, func(l level) bool { return !l.until.After(r.Start.Add(-m.lag)) })
}
