package scheduler

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/units"
)

// stallTime is how long tasks wait with nothing running before that is worth a warning.
const stallTime = 120

// waitLog samples why the queue waits, for the journal.
type waitLog struct {
	*admission
	count  int
	nextAt units.Seconds
	// changed is set when something has been recorded since the last sample, and
	// patient when that was put off.
	changed, patient bool
	// last is the latest reason. stallAt is when to warn that nothing runs, or 0.
	last          string
	stallAt       units.Seconds
	sample, stall alarm.Alarm
}

func (w *waitLog) watchStall() {
	switch now := w.clock.Now(); {
	case w.counts.Running > 0 || w.counts.Waiting == 0 || slices.ContainsFunc(w.roster.off, booting):
		w.stallAt = 0
	case w.stallAt == 0:
		w.stallAt = now + stallTime
	case now >= w.stallAt:
		w.stallAt = units.Never
		w.out.Warn("nothing has run for %s; %s", units.Seconds(stallTime), w.last)
	}
	w.clock.Set(&w.stall, cmp.Or(w.stallAt, units.Never))
}

// log samples once a second at first, and at most once a minute in a long run. A sample
// looks at every node, so on a large cluster they are a second apart for each.
func (w *waitLog) log() {
	w.changed = w.changed || len(w.out.Records) > 0 || w.count == 0
	w.watchStall()
	head, now := w.queue.First(), w.clock.Now()
	if head == nil {
		w.sample.Clear()
	}
	switch {
	case head == nil && w.count > 0:
		w.count = 0
		w.out.record(Record{Kind: KindWait})
	case head == nil || !w.changed:
	case now < w.nextAt:
		w.clock.Set(&w.sample, w.nextAt)
	default:
		why := w.why(head)
		// Freed room is offered within a round, so that is no cause unless it lasts.
		if w.patient = !w.patient && (why.Cause == NoOffer || why.Cause == Fits && w.supply.Awaiting()); w.patient {
			w.nextAt = now + 1.5
			w.clock.Set(&w.sample, w.nextAt)
			return
		}
		w.last = head.spec.Name + " waits: " + why.Reason
		w.count, w.changed, w.nextAt = w.counts.Waiting, false, now+min(max(now/200, 1), max(60, units.Seconds(len(w.roster.nodes))))
		w.out.record(Record{Kind: KindWait, Count: w.count, Name: head.spec.Name, Cause: cmp.Or(why.Cause, "turn"), Reason: why.Reason})
	}
}
