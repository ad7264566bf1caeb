package scheduler

import (
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// Interrupted is the reason for the one kind of stop that a run can be carried on from.
const Interrupted = "interrupted"

// CarryOn returns the records that lift an interrupt at the end of a journal, and nil
// if the run was not stopped so. What the interrupt ended is left to do, but for
// tasks that were launched under atMostOnce.
func CarryOn(journal []Record, now units.Seconds, atMostOnce bool) []Record {
	stop, left := "", map[TaskID]Record{}
	for i := range journal {
		switch r := &journal[i]; {
		case r.Kind == KindResume:
			stop = ""
			clear(left)
		case r.Kind == KindStop:
			stop = r.Reason
		case stop == "":
		case r.Kind == KindKill && !atMostOnce:
			// Unless its end follows, the attempt is still being killed.
			left[r.Task] = Record{Kind: KindKill, AttemptID: r.AttemptID, Again: true, Cause: string(interrupt), Reason: stop}
		case r.State == Finished:
			delete(left, r.Task)
		case r.State == Unscheduled || r.State == Killed && !atMostOnce:
			left[r.Task] = Record{Kind: KindRequeue, AttemptID: r.AttemptID, State: r.State}
		}
	}
	if stop != Interrupted {
		return nil
	}
	var records []Record
	for _, id := range slices.Sorted(maps.Keys(left)) {
		r := left[id]
		r.At, r.More = now, true
		records = append(records, r)
	}
	return append(records, Record{At: now, Kind: KindResume})
}
