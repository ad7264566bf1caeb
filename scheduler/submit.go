package scheduler

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Submit adds tasks, and returns the first of their consecutive ids. Each
// arrives its Submit time from now. The core takes over the slice. batch names
// the submission in the journal, and may be empty.
func (c *Core) Submit(now units.Seconds, tasks []workload.Task, batch string) TaskID {
	c.begin(now)
	first := c.nextID
	// The spare room keeps the nodes' records from copying a large workload's.
	c.out.Records = slices.Grow(c.out.Records, len(tasks)+len(tasks)/8)
	for i := range tasks {
		spec := &tasks[i]
		spec.Submit += c.now
		c.record(Record{Kind: KindSubmit, AttemptID: AttemptID{Task: c.nextID}, Spec: spec, Batch: batch, More: i < len(tasks)-1})
		c.expect(&Task{row: newRow(spec, c.nextID), next: c.nextID, end: c.nextID + TaskID(spec.Inst)})
		c.nextID += TaskID(spec.Inst)
	}
	return first
}

// Records hands over the records made so far, which [Core.Decide] then leaves
// out. It is for the start and the end of a run, when nothing is to be decided.
func (c *Core) Records() []Record {
	c.begin(c.now)
	records := c.out.Records
	c.out.Records = nil
	return records
}

func newRow(spec *workload.Task, first TaskID) *row {
	need := Resources{CPU: units.ToMilli(spec.CPU), RAM: units.ToMilli(spec.RAM), GPUs: units.ToMilli(spec.GPUs)}
	return &row{spec: spec, first: first, need: need}
}

// expect holds a task until its arrival.
func (c *Core) expect(t *Task) {
	c.queue.future, c.queue.shuffled = append(c.queue.future, t), true
	c.counts.Future += t.Left()
}

func (c *Core) admitArrivals() {
	q := &c.queue
	if q.shuffled {
		q.shuffled = false
		slices.SortFunc(q.future, func(a, b *Task) int {
			return cmp.Or(cmp.Compare(a.spec.Submit, b.spec.Submit), cmp.Compare(a.next, b.next))
		})
	}
	for len(q.future) > 0 && q.future[0].spec.Submit <= c.now {
		t := q.future[0]
		q.future[0], q.future = nil, q.future[1:]
		c.counts.Future -= t.Left()
		if t.place == 0 {
			q.arrived++
			t.place = q.arrived
		}
		c.enqueue(t, false)
		q.arrivedAt = c.now
	}
}

// Stop ends the run: waiting tasks become [Unscheduled] and running ones are killed.
func (c *Core) Stop(now units.Seconds, reason string) {
	c.begin(now)
	if c.stopped != "" {
		return
	}
	c.stopped = reason
	c.record(Record{Kind: KindStop, Reason: reason})
	c.cancel(func(TaskID, *workload.Task) bool { return true }, Unscheduled, reason)
}

// Cancel ends the tasks that match, for good, and returns how many there were.
// Those that wait become [Killed], as running ones do.
func (c *Core) Cancel(now units.Seconds, match func(TaskID, *workload.Task) bool, reason string) int {
	c.begin(now)
	return c.cancel(match, Killed, reason)
}

// cancel leaves the waiting tasks that match in the given state.
func (c *Core) cancel(match func(TaskID, *workload.Task) bool, state State, reason string) int {
	for _, n := range c.roster.nodes {
		if slices.ContainsFunc(n.staged, func(a *attempt) bool { return match(a.id.Task, a.spec) }) {
			c.unstage(n)
		}
	}
	cancelled := 0
	for _, a := range c.liveAttempts() {
		if match(a.id.Task, a.spec) {
			c.kill(a, reason, forGood)
			cancelled++
		}
	}
	// Waiting and future tasks alike are taken out, and their survivors put back
	// as arrivals that are already due.
	tasks := c.queue.future
	c.queue.future, c.counts.Future = nil, 0
	for t := range c.queue.all {
		for id := t.next; id < t.end; id++ {
			if match(id, t.spec) {
				tasks = append(tasks, t)
				c.dequeue(t)
				break
			}
		}
	}
	for _, t := range tasks {
		from := t.next
		for id := t.next; id <= t.end; id++ {
			if id < t.end && !match(id, t.spec) {
				continue
			}
			if from < id {
				c.expect(&Task{row: t.row, past: t.past, next: from, end: id})
			}
			if from = id + 1; id < t.end {
				c.giveUp(t, id, state, reason)
				cancelled++
			}
		}
		c.queue.discard(t)
	}
	return cancelled
}

// giveUp ends an instance that will not be launched.
func (c *Core) giveUp(t *Task, id TaskID, state State, reason string) {
	c.record(Record{Kind: KindState, AttemptID: AttemptID{id, t.tries + 1}, State: state, Reason: reason})
	c.counts.Add(state, 1)
}
