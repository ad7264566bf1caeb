package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/scheduler/internal/shift"
	"github.com/rheostat-sched/rheostat/units"
)

// Follow says whether tasks are held for the grid's better hours. Its zero value holds none.
type Follow struct {
	// Signal is what is to be low. With Forecast set, [grid.Forecast] stands in for it.
	Signal   grid.Signal
	Forecast bool
	// MaxDelay is the longest that any task is held.
	MaxDelay units.Seconds
	// Start is the zero of the run's clock, for reasons to give dates by. It may be zero.
	Start time.Time
}

func (f Follow) series() grid.Signal {
	if f.Forecast {
		return grid.Forecast
	}
	return f.Signal
}

// reviews is how often, within the longest delay, all that is held is booked afresh.
const reviews = 24

// holds keeps tasks that have arrived out of the queue until their bookings. They count as
// future ones. Bookings follow from the rest of the state, so a restored core makes them again.
type holds struct {
	*allocations
	held    []*held
	tasks   int
	rooms   *rooms
	lengths shift.Lengths
	// outlook is nil when the forecast has changed. At reviewAt, the bookings are out of date.
	outlook  *shift.Outlook
	reviewAt units.Seconds
	due      alarm.Alarm
	// arrivals are for the next review.
	arrivals []*Task
}

// held is a task and its bookings, in order of time and of id.
type held struct {
	*Task
	bookings []shift.Booking
}

func (h *holds) init(work *allocations) {
	h.allocations, work.holds = work, h
}

// learn takes the length of a part that has finished. A row's instances are alike, so one stands for all.
func (h *holds) learn(p *part) {
	if h.cfg.Follow.Signal != "" && p.Task == p.job.first {
		h.lengths.Learn(p.Spec.Name, p.Spec.Submit, p.End-p.Start, p.Spec.Estimate/units.Seconds(p.node.kind.Speed()))
	}
}

// outdate has all that is held booked afresh.
func (h *holds) outdate() { h.rooms = nil }

// latest returns when a task is let go at the latest, which leaves a little time to launch it.
func (h *holds) latest(t *Task) units.Seconds {
	delay := h.cfg.Follow.MaxDelay
	if own := t.spec.MaxDelay; own != nil {
		delay = min(delay, *own)
	}
	const launch = 5
	return t.spec.Submit + delay - min(max(delay/250, launch), delay/4)
}

// takes reports whether an arrival is left to the next review.
func (h *holds) takes(t *Task) bool {
	if h.cfg.Follow.Signal == "" {
		return false
	}
	h.hold(t.row)
	h.arrivals, h.tasks, h.counts.Future = append(h.arrivals, t), h.tasks+t.tasks(), h.counts.Future+t.tasks()
	return true
}

// review books what has arrived, and lets go of what is due.
func (h *holds) review() {
	now := h.clock.Now()
	if len(h.arrivals) == 0 && (len(h.held) == 0 || h.due.Pending() && h.rooms != nil) {
		return
	}
	from := len(h.held)
	for _, t := range h.arrivals {
		h.held = append(h.held, &held{Task: t})
	}
	clear(h.arrivals)
	if h.arrivals = h.arrivals[:0]; now >= h.reviewAt {
		h.outdate()
	}
	// What has no room joins the queue, where it may take the room of others. If that
	// goes on, the cluster is too full for any delay to be safe.
	const passes = 3
	for pass := 1; !h.book(from); pass, from = pass+1, 0 {
		if h.outdate(); pass == passes {
			h.releaseAll()
		}
	}
	next := h.reviewAt
	h.held = slices.DeleteFunc(h.held, func(k *held) bool {
		for ; len(k.bookings) > 0 && k.bookings[0].At <= now; k.bookings = k.bookings[1:] {
			h.release(k.Task, k.bookings[0].Count)
		}
		if len(k.bookings) > 0 {
			next = min(next, k.bookings[0].At)
			h.announce(k)
		}
		return len(k.bookings) == 0
	})
	if h.clock.Set(&h.due, next); len(h.held) == 0 {
		h.due.Clear()
	}
}

// book books the held tasks from some place on, or all if the bookings are out of date.
// It lets go of those that find no room, and reports whether the others' bookings stand.
func (h *holds) book(from int) bool {
	now, follow := h.clock.Now(), h.cfg.Follow
	if h.outlook == nil {
		h.outlook = shift.NewOutlook(h.grid[follow.series()])
	}
	if h.rooms == nil {
		// A long list is gone over less often, so that it takes a bounded share of the time.
		h.rooms, h.reviewAt, from = newRooms(h.allocations, h.outlook), now+max(follow.MaxDelay/reviews, units.Seconds(len(h.held))), 0
	}
	stand := true
	for _, k := range h.held[from:] {
		left := k.Left()
		if k.bookings = nil; left > 0 && k.tries == 0 {
			k.bookings, left = h.rooms.book(k.Task, h.latest(k.Task))
		}
		if left > 0 {
			stand = false
			h.rooms.queue(k.Task, left)
			h.release(k.Task, left)
		}
	}
	return stand || h.tasks == 0
}

func (h *holds) releaseAll() {
	for _, k := range h.held {
		if k.Left() > 0 {
			h.release(k.Task, k.Left())
		}
	}
}

// release puts a held task's next instances in the queue.
func (h *holds) release(t *Task, instances int) {
	let := &Task{row: t.row, past: t.past, next: t.next, end: t.next + TaskID(instances*t.spec.Width())}
	h.tasks, h.counts.Future = h.tasks-let.tasks(), h.counts.Future-let.tasks()
	h.add(let, false)
	if h.arrivedAt, t.next = h.clock.Now(), let.end; t.next == t.end {
		t.model.Release()
	}
}

// giveBack makes all that is held arrive again.
func (h *holds) giveBack() {
	for _, k := range h.held {
		h.counts.Future -= k.tasks()
		h.expect(k.Task)
		k.model.Release()
	}
	h.held, h.tasks = nil, 0
	h.due.Clear()
	h.outdate()
}

// announce journals a hold that is new, or has moved by much.
func (h *holds) announce(k *held) {
	at := k.bookings[0].At
	if k.heldUntil == 0 || max(at-k.heldUntil, k.heldUntil-at) > h.cfg.Follow.MaxDelay/8 {
		w := h.why(k.Task, k.next, k.bookings[0])
		k.heldUntil = at
		h.out.record(Record{Kind: KindHold, AttemptID: AttemptID{Task: w.First}, Name: k.spec.Name, Count: k.tasks(), Until: at, Reason: w.Reason})
	}
}

// waits yields what is held, and why.
func (h *holds) waits(yield func(Wait) bool) {
	for _, k := range h.held {
		first := k.next
		for _, b := range k.bookings {
			w := h.why(k.Task, first, b)
			if first += TaskID(w.Count); !yield(w) {
				return
			}
		}
	}
}

func (h *holds) why(t *Task, first TaskID, b shift.Booking) Wait {
	follow := h.cfg.Follow
	better, value := "cleaner", func(v float64) string { return fmt.Sprintf("%.0f g", v) }
	if follow.Signal == grid.Price {
		better, value = "cheaper", func(v float64) string { return grid.Money(v, h.grid[follow.series()].Currency) }
	}
	until := b.At.String() + " into the run"
	if !follow.Start.IsZero() {
		until = follow.Start.Add(b.At.Duration()).Round(time.Second).Format("2006-01-02 15:04:05 MST")
	}
	reason := fmt.Sprintf("it is held until %s for %s power (%s per kWh expected, against %s now)", until, better, value(b.Then), value(b.Now))
	if b.Then >= b.Now {
		reason = fmt.Sprintf("it is held until %s, for the %s power that there is room for", until, strings.TrimSuffix(better, "r")+"st")
	}
	return Wait{t.spec, first, b.Count * t.spec.Width(), Held, reason}
}
