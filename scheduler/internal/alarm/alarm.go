// Package alarm is the core's clock, and the one heap of all that is due by time alone.
package alarm

import (
	"github.com/rheostat-sched/rheostat/internal/plumbing/minheap"
	"github.com/rheostat-sched/rheostat/units"
)

// Alarm goes off once at the time that it is set for. Its zero value is not set.
type Alarm struct {
	// Ring is called when it goes off. An alarm without one only wakes the core.
	Ring func()

	at units.Seconds
	// serial keeps alarms of one time in the order in which they were set.
	serial uint64
	entry  minheap.Entry[*Alarm]
}

// Pending reports whether the alarm is set.
func (a *Alarm) Pending() bool { return a.entry.Heap() != nil }

// Clear keeps the alarm from going off.
func (a *Alarm) Clear() { a.entry.Remove() }

// Clock is the time on the run's clock, and the alarms that are set.
type Clock struct {
	now    units.Seconds
	serial uint64
	alarms minheap.Heap[*Alarm]
}

// NewClock returns a clock at time 0.
func NewClock() *Clock {
	before := func(a, b *Alarm) bool { return a.at < b.at || a.at == b.at && a.serial < b.serial }
	return &Clock{alarms: minheap.Heap[*Alarm]{Before: before}}
}

// Now returns the time.
func (c *Clock) Now() units.Seconds { return c.now }

// Advance moves the clock on, never back. No alarm goes off before [Clock.Ring].
func (c *Clock) Advance(to units.Seconds) { c.now = max(c.now, to) }

// Set sets an alarm for a time, in place of any other. [units.Never] clears it.
func (c *Clock) Set(a *Alarm, at units.Seconds) {
	switch {
	case at == units.Never:
		a.Clear()
	case !a.Pending() || a.at != at:
		c.serial++
		a.at, a.serial, a.entry.Value = at, c.serial, a
		c.alarms.Put(&a.entry)
	}
}

// SetBy has an alarm go off no later than a time.
func (c *Clock) SetBy(a *Alarm, at units.Seconds) {
	if !a.Pending() || at < a.at {
		c.Set(a, at)
	}
}

// Next returns when the next alarm is due, which is not in the past, or [units.Never].
func (c *Clock) Next() units.Seconds {
	if a := c.alarms.Top(); a != nil {
		return max(a.at, c.now)
	}
	return units.Never
}

// Ring sets off the alarms that are due, earliest first.
func (c *Clock) Ring() {
	for a := c.alarms.Top(); a != nil && a.at <= c.now; a = c.alarms.Top() {
		if a.Clear(); a.Ring != nil {
			a.Ring()
		}
	}
}
