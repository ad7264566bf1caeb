package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/gpu"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Set is all of a node's devices. It is not safe for concurrent use.
type Set struct {
	config Config
	// processors' reads time the samples. The others are read in the background.
	processors *reader
	boards     *gpu.Boards
	walls      []*wallMeter
	stop       context.CancelFunc
}

// Open finds a node's devices, and starts the first interval.
func Open(ctx context.Context, c Config) (*Set, error) {
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &Set{config: c, stop: stop}
	if !c.Remote && c.Source != scheduler.SourceModel {
		s.boards = c.Boards
		s.openWalls(ctx, background, c)
	}
	var err error
	if s.processors, err = s.openProcessors(ctx); err != nil {
		stop()
		return nil, err
	}
	_, _ = s.boards.Take() // Their first interval starts now too.
	if s.wall() != nil {
		wait.For(ctx, wallResolution) // A shorter one would say little of the rest.
	}
	return s, nil
}

func (s *Set) openProcessors(ctx context.Context) (*reader, error) {
	for _, kind := range processorMeters {
		// An estimate is never added to a measurement.
		if kind.name == scheduler.SourceModel && (s.boards.Expected() || s.wall() != nil) {
			return newReader("", &clock{time.Now()}), nil
		}
		if slices.Contains(s.config.Exclude, string(kind.name)) {
			continue
		}
		if d, err := kind.open(ctx, s.config); err == nil {
			return newReader(kind.name, d), nil
		} else if !errors.Is(err, errAbsent) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("there is no source %q", s.config.Source)
}

// lookAgain takes up a meter that has appeared on a node whose processors had none, as
// when its driver is loaded late. It reports whether it did.
func (s *Set) lookAgain(ctx context.Context) bool {
	old := s.processors
	if !s.Estimated() && old.name != "" {
		return false
	}
	found, err := s.openProcessors(ctx)
	if err != nil || found.name == old.name || found.name == scheduler.SourceModel {
		return false
	}
	found.start.at, found.last, s.processors = old.last, old.last, found
	_, _ = s.boards.Take() // Their interval starts now too.
	return true
}

func (s *Set) openWalls(ctx, background context.Context, c Config) {
	ctx, cancel := context.WithTimeout(ctx, c.Patience)
	defer cancel()
	for _, open := range wallMeters {
		m := open(c)
		if m == nil || slices.Contains(c.Exclude, m.name) || s.wall() != nil {
			continue
		}
		tried := make(chan struct{})
		go m.poll(background, tried)
		select {
		case <-tried:
		case <-ctx.Done():
		}
		s.walls = append(s.walls, m)
	}
}

// wall returns the meter of the whole node, or nil.
func (s *Set) wall() *wallMeter {
	if at := slices.IndexFunc(s.walls, func(m *wallMeter) bool { return m.lacking() == nil }); at >= 0 {
		return s.walls[at]
	}
	return nil
}

// Estimated reports whether the power is the model's.
func (s *Set) Estimated() bool { return s.processors.name == scheduler.SourceModel }

// Source names the meters, such as "rapl" or "rapl+nvidia+acpi".
func (s *Set) Source() scheduler.Source {
	if s.Estimated() {
		return scheduler.SourceModel
	}
	names := []string{string(s.processors.name)}
	for _, b := range s.boards.List() {
		names = append(names, b.Vendor)
	}
	if m := s.wall(); m != nil {
		names = append(names, m.name)
	}
	return scheduler.Source(strings.Trim(strings.Join(slices.Compact(names), "+"), "+"))
}

// Warnings says which of the node's devices are not measured.
func (s *Set) Warnings() []string {
	warnings := s.boards.Warnings()
	for _, m := range s.walls {
		if err := m.lacking(); err != nil {
			warnings = append(warnings, fmt.Sprintf("the %s meter is not used: %v", m.name, err))
		}
	}
	return warnings
}

// Read reports false if the interval stays open. A gap in any device is a gap for the
// node, whose total would be too low.
func (s *Set) Read(ctx context.Context) (Reading, bool) {
	if s.processors.begin(ctx); !s.processors.await(hungAfter) {
		return Reading{}, false
	}
	r := s.processors.latest
	if s.lookAgain(ctx) {
		return Reading{Start: r.Start, End: r.End, Gap: errors.New("a meter has only just appeared")}, true
	} else if s.Estimated() {
		return r, true
	}
	draws, gap := s.boards.Take()
	r.Gap, r.Domains = cmp.Or(r.Gap, gap), slices.Clip(r.Domains)
	for _, d := range draws {
		inPackage := d.Integrated && s.processors.name != ""
		r.Domains = append(r.Domains, Energy{Domain{d.Name, GPU, WholeNode, inPackage}, d.Watts.Over(r.Length())})
	}
	if m := s.wall(); m != nil && r.Gap == nil {
		var rest units.Watts
		fast := r.Total()
		rest, r.Gap = m.restOver(r, fast.Per(r.Length()))
		r.Domains = append(r.Domains,
			Energy{Domain{Name: Rest, Kind: Rest, Within: WholeNode}, rest.Over(r.Length())},
			Energy{Domain{Name: WholeNode, Kind: WholeNode}, fast + rest.Over(r.Length())})
	}
	if r.Gap == nil && len(r.Domains) == 0 {
		r.Gap = errors.New("no device gives a reading")
	}
	if r.Gap != nil {
		r.Domains = nil
	}
	return r, true
}

// Close closes the devices, without waiting for one that hangs. The boards are the caller's.
func (s *Set) Close() error {
	s.stop()
	return s.processors.close()
}

// clock times the samples of a node whose processors have no meter.
type clock struct{ last time.Time }

func (c *clock) Read(context.Context) ([]Energy, error) {
	c.last = time.Now()
	return nil, nil
}

func (c *clock) LastRead() (time.Time, time.Duration) { return c.last, 0 }

func (*clock) Close() error { return nil }
