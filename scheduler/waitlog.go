package scheduler

import (
	"cmp"

	"github.com/rheostat-sched/rheostat/units"
)

// waitLog samples why the queue waits, for the journal.
type waitLog struct {
	count  int
	nextAt units.Seconds
	// changed is set when something has been recorded since the last sample.
	changed bool
	// patient is set when the last sample was put off.
	patient bool
	// last and cause are the latest reason. stallAt is when to warn that nothing runs, or 0.
	last    string
	cause   Cause
	stallAt units.Seconds
}

// stallTime is how long tasks wait with nothing running before that is worth a warning.
const stallTime = 120

func (c *Core) watchStall() {
	switch w := &c.waits; {
	case c.counts.Running > 0 || c.counts.Waiting == 0:
		w.stallAt = 0
		return
	case w.stallAt == 0:
		w.stallAt = c.now + stallTime
	case c.now >= w.stallAt:
		w.stallAt = units.Never
		c.warn("nothing has run for %s; %s", units.Seconds(stallTime), w.last)
	}
	c.wakeAt(c.waits.stallAt)
}

// logWaits samples once a second at first, and at most once a minute in a long run.
func (c *Core) logWaits() {
	w := &c.waits
	w.changed = w.changed || len(c.out.Records) > 0 || w.count == 0
	c.watchStall()
	head := c.queue.oldest
	switch {
	case head == nil && w.count > 0:
		w.count = 0
		c.record(Record{Kind: KindWait})
	case head == nil || !w.changed:
	case c.now < w.nextAt:
		c.wakeAt(w.nextAt)
	default:
		why := c.why(head)
		// Freed room is offered within a round, so that is no cause unless it lasts.
		if w.patient = !w.patient && (why.Cause == NoOffer || why.Cause == Fits && c.now < c.offers.awaitUntil); w.patient {
			w.nextAt = c.now + 1.5
			c.wakeAt(w.nextAt)
			return
		}
		w.last, w.cause = head.spec.Name+" waits: "+why.Reason, why.Cause
		w.count, w.changed, w.nextAt = c.counts.Waiting, false, c.now+min(max(c.now/200, 1), 60)
		c.record(Record{Kind: KindWait, Count: w.count, Name: head.spec.Name, Cause: string(cmp.Or(why.Cause, "turn")), Reason: why.Reason})
	}
}
