package device

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// promptRead is how long a sample waits for a device other than the first.
const promptRead = 20 * time.Millisecond

// Set is all of a node's devices. It is not safe for concurrent use.
type Set struct{ readers []*reader }

// Open finds a node's devices, and starts the first interval.
func Open(ctx context.Context, c Config) (*Set, error) {
	s, measured := &Set{}, map[string]bool{}
	for _, kind := range registry {
		if measured[kind.part] {
			continue
		}
		switch d, err := kind.open(ctx, c); {
		case err == nil:
			s.readers, measured[kind.part] = append(s.readers, newReader(kind.name, d)), true
		case !errors.Is(err, errAbsent):
			return nil, errors.Join(err, s.Close())
		}
	}
	if !measured[registry[0].part] {
		return nil, errors.Join(fmt.Errorf("there is no source %q", c.Source), s.Close())
	}
	return s, nil
}

// Source names the processors' meter.
func (s *Set) Source() scheduler.Source { return s.readers[0].name }

// Read reads all devices at once, and reports false if the interval stays open.
// The interval is the first device's. Each other counts at its mean power between
// its own last two reads, so that a slow one holds nothing up. A gap in any is a
// gap for the node, whose total would be too low.
func (s *Set) Read(ctx context.Context) (Reading, bool) {
	for _, r := range s.readers {
		r.begin(ctx)
	}
	if !s.readers[0].await(hungAfter) {
		return Reading{}, false
	}
	reading := s.readers[0].latest
	for _, r := range s.readers[1:] {
		if r.await(promptRead); reading.Gap == nil {
			reading.Gap = r.latest.Gap
		}
		for _, e := range r.latest.Domains {
			e.Joules = e.Joules.Per(r.latest.Length()).Over(reading.Length())
			reading.Domains = append(reading.Domains, e)
		}
	}
	if reading.Gap != nil {
		reading.Domains = nil
	}
	return reading, true
}

// Close closes the devices, without waiting for one that hangs.
func (s *Set) Close() (err error) {
	for _, r := range s.readers {
		err = errors.Join(err, r.close())
	}
	return err
}
