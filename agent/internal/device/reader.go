package device

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
)

const (
	// A read is cancelled after readTimeout. hungAfter leaves it time to say why it failed.
	readTimeout = 3 * time.Second
	hungAfter   = readTimeout + 200*time.Millisecond
	// timingTolerance is the share of an interval by which its two reads may differ in
	// length. Nobody knows when in a slow read the counter was taken.
	timingTolerance = 0.05
	// longestMerge is the wait for a read that is good enough, after which there is a gap.
	longestMerge = 10 * time.Second
)

// reader turns a device's reads into intervals whose length can be trusted.
type reader struct {
	name   scheduler.Source
	device Device
	// answer is not nil while a read, which started at began, is under way.
	answer chan answer
	began  time.Time

	// start is the open interval's, merged its energy so far, and last its latest read.
	start  instant
	merged []Energy
	last   time.Time
	// lost is set while the open interval does not start at a read.
	lost   bool
	latest Reading
}

// instant is the time of a read, and how long it took.
type instant struct {
	at   time.Time
	took time.Duration
}

type answer struct {
	instant
	energy []Energy
	err    error
}

func newReader(name scheduler.Source, d Device) *reader {
	at, took := d.LastRead()
	return &reader{
		name: name, device: d, start: instant{at, took}, last: at,
		latest: Reading{Gap: fmt.Errorf("the %s meter has been read only once", name)},
	}
}

// begin starts a read, unless one is under way.
func (r *reader) begin(ctx context.Context) {
	if r.answer != nil {
		return
	}
	answered := make(chan answer, 1)
	r.answer, r.began = answered, time.Now()
	go func() {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		var a answer
		a.energy, a.err = r.device.Read(ctx)
		a.at, a.took = r.device.LastRead()
		answered <- a
	}()
}

// await waits until the read is some time old, and reports whether an interval has ended.
func (r *reader) await(age time.Duration) bool {
	if len(r.answer) == 0 {
		select {
		case a := <-r.answer:
			return r.take(a)
		case <-time.After(age - time.Since(r.began)):
		}
	}
	if len(r.answer) > 0 {
		return r.take(<-r.answer)
	}
	return time.Since(r.began) >= hungAfter && r.fail(instant{}, fmt.Errorf("the %s meter does not answer", r.name))
}

func (r *reader) take(a answer) bool {
	r.answer = nil
	switch {
	case errors.Is(a.err, ErrTooSoon):
		return false
	case a.err != nil:
		return r.fail(a.instant, a.err)
	case r.lost:
		return r.fail(a.instant, fmt.Errorf("the %s meter has only just come back", r.name))
	}
	waited := r.merged != nil
	r.merged = add(r.merged, a.energy)
	length, slower := a.at.Sub(r.start.at), a.took-r.start.took
	switch {
	case length > 0 && float64(slower.Abs()) <= timingTolerance*float64(length):
		r.end(a.instant, Reading{Domains: r.merged})
		return true
	case slower < 0 && r.latest.End.IsZero():
		// Nothing has been reported yet, so the first interval can start at the better read.
		r.start, r.merged = a.instant, nil
	case slower < 0 && r.latest.Gap != nil:
		return r.fail(a.instant, r.latest.Gap)
	case slower > 0 && waited && length >= longestMerge:
		return r.fail(a.instant, fmt.Errorf("the %s meter has become too slow to be timed: a read took %v", r.name, a.took.Round(time.Millisecond)))
	}
	r.last = a.at
	return false
}

// fail ends the interval as a gap: at a read if there was one, or else now.
func (r *reader) fail(read instant, why error) bool {
	if r.lost = !read.at.After(r.last); r.lost {
		read = instant{at: time.Now()}
	}
	r.end(read, Reading{Gap: why})
	return true
}

func (r *reader) end(read instant, reading Reading) {
	reading.Start, reading.End = r.start.at, read.at
	r.latest, r.start, r.last, r.merged = reading, read, read.at, nil
}

func add(sum, more []Energy) []Energy {
	if sum == nil {
		return more
	}
	for _, e := range more {
		if i := slices.IndexFunc(sum, func(s Energy) bool { return s.Name == e.Name }); i >= 0 {
			sum[i].Joules += e.Joules
		} else {
			sum = append(sum, e)
		}
	}
	return sum
}

func (r *reader) close() error {
	if r.answer == nil {
		return r.device.Close()
	}
	go func() {
		<-r.answer
		_ = r.device.Close() // Nobody is left to tell.
	}()
	return nil
}
