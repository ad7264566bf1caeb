package scheduler

import (
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/plumbing/minheap"
	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/scheduler/internal/queue"
	"github.com/rheostat-sched/rheostat/scheduler/internal/queue/kdtree"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

const (
	// unknownTime sorts tasks of unknown length as the longest, so that they start
	// early and their length is learned.
	unknownTime = math.MaxFloat32
	// minDelay keeps a policy that always asks for another turn from stopping the clock.
	minDelay = 0.001
)

// backlog is the tasks that wait or have yet to arrive, with their figures kept current.
type backlog struct {
	*accounts
	queue     queue.Queue[*Task]
	future    queue.Arrivals[*Task]
	holds     *holds
	followers estimate.Followers[*Task]
	// wide has the jobs on several nodes that could run, oldest on top.
	wide minheap.Heap[*Task]
	// unchecked are the tasks that have come since the misfits were last looked for.
	unchecked []*Task

	nextID TaskID
	// arrived counts rows, and edits the entries that have come or been discarded.
	arrived, edits uint64
	// arrivedAt and emptiedAt are when a task last arrived and when the last left.
	arrivedAt, emptiedAt units.Seconds
	// work is the core-seconds that the waiting tasks of known length stand for.
	work float64
	// These are of all the tasks that have waited.
	peak, widest, lowestPriority int

	// era moves on whenever a task may fit where it did not.
	era uint64
	// epoch does so only for a change to the queue or a budget, not with each decision.
	epoch uint64
	// picking is set while the policy lets the core pick the nodes, which it can do
	// without their offers in hand.
	picking bool
	// timed is set once a reservation or a maintenance window has gone by tasks' lengths.
	timed          bool
	arrival, retry alarm.Alarm
}

func (b *backlog) init(a *accounts) {
	b.accounts, b.nextID, b.widest, b.epoch = a, 1, 1, 1
	b.wide.Before = func(t, u *Task) bool { return t.Before(u, Oldest) }
	b.retry.Ring, b.model.OnChange = b.reconsiderAll, b.followers.Outdate
}

// newRow gives a submission its ids.
func (b *backlog) newRow(spec *workload.Task) *row {
	r := newRow(spec, b.nextID)
	b.nextID += TaskID(spec.Tasks())
	return r
}

// expect holds a task until its arrival.
func (b *backlog) expect(t *Task) {
	b.future.Add(t, t.spec.Submit, int64(t.next))
	b.counts.Future += t.tasks()
	b.clock.SetBy(&b.arrival, t.spec.Submit)
}

// update lets in the tasks that have arrived, and what has been learned.
func (b *backlog) update() {
	b.era++
	if !b.arrival.Pending() {
		for t := range b.future.Take(b.clock.Now()) {
			if b.counts.Future -= t.tasks(); !b.holds.takes(t) {
				b.add(t, false)
				b.arrivedAt = b.clock.Now()
			}
		}
		b.clock.Set(&b.arrival, b.future.Next())
	}
	b.followers.Refresh(b.refigure)
	b.holds.review()
}

// hold keeps what has been learned of a row's name until a matching release.
func (b *backlog) hold(r *row) {
	if r.place == 0 {
		b.arrived++
		r.place = b.arrived
	}
	b.learn(r).Hold()
}

func (a *accounts) learn(r *row) *estimate.Row {
	if r.model == nil {
		r.model = a.model.Row(r.spec)
	}
	return r.model
}

// add makes a task wait. One that has been to the front before returns there.
func (b *backlog) add(t *Task, again bool) {
	width := t.spec.Width()
	if b.widest = max(b.widest, width); width > 1 && !b.model.Recent {
		b.model.Recent = true
		b.refigureAll()
	}
	b.hold(t.row)
	b.follow(t)
	t.rank.Arrival = t.place<<32 | uint64(t.next-t.first)
	shape := b.figure(t)
	b.queue.Add(&t.entry, t, t.constraint(), shape, t.rank, again)
	if width > 1 {
		t.wide = &minheap.Entry[*Task]{Value: t}
		b.wide.Put(t.wide)
	}
	b.edits++
	b.peak, b.lowestPriority = max(b.peak, b.queue.Len()), min(b.lowestPriority, t.spec.Priority)
	b.counts.Waiting, b.work = b.counts.Waiting+t.tasks(), b.work+t.work()*float64(t.tasks())
	b.unchecked = append(b.unchecked, t)
	b.reconsider(t.need)
}

// remove takes a task out, with whatever instances it has left.
func (b *backlog) remove(t *Task) {
	b.queue.Remove(&t.entry)
	b.followers.Remove(&t.follower)
	if t.misfit = false; t.wide != nil {
		t.wide.Remove()
	}
	b.counts.Waiting, b.work = b.counts.Waiting-t.tasks(), b.work-t.work()*float64(t.tasks())
	if b.queue.Len() == 0 {
		b.emptiedAt, b.work = b.clock.Now(), 0
	}
	t.model.Release()
}

// take removes a task's next instance from the queue, and returns its first id. It
// counts as waiting until it is launched.
func (b *backlog) take(t *Task) TaskID {
	id, width := t.next, t.spec.Width()
	b.followers.Earn(b.peak)
	b.work -= t.work() * float64(width)
	if t.next += TaskID(width); t.next == t.end {
		b.remove(t)
	}
	return id
}

// withdraw ends, in some state, the jobs that wait or have yet to arrive and have a task
// that matches. It returns how many tasks they had.
func (b *backlog) withdraw(match func(TaskID, *workload.Task) bool, end Record) (tasks int) {
	matches := func(t *Task, from, to TaskID) bool {
		for id := from; id < to; id++ {
			if match(id, t.spec) {
				return true
			}
		}
		return false
	}
	// All are taken out, and their survivors put back as arrivals that are already due.
	b.holds.giveBack()
	taken := slices.Collect(b.future.Take(units.Never))
	b.counts.Future = 0
	for t := range b.queue.All {
		if matches(t, t.next, t.end) {
			taken = append(taken, t)
			b.remove(t)
		}
	}
	for _, t := range taken {
		from, width := t.next, TaskID(t.spec.Width())
		for id := t.next; id <= t.end; id += width {
			if id < t.end && !matches(t, id, id+width) {
				continue
			}
			if from < id {
				b.expect(&Task{row: t.row, past: t.past, next: from, end: id})
			}
			if from = id + width; id < t.end {
				b.giveUp(t, id, from, end)
				tasks += int(width)
			}
		}
		b.discard(t)
	}
	return tasks
}

// giveUp ends some of a task's instances, which will not be launched, with a record's
// State, Cause and Reason.
func (b *backlog) giveUp(t *Task, from, to TaskID, end Record) {
	for id := from; id < to; id++ {
		end.Kind, end.AttemptID, end.More = KindState, AttemptID{id, t.tries + 1}, int(id+1-from)%t.spec.Width() != 0
		b.out.record(end)
	}
	b.counts.Add(end.State, int(to-from))
}

// discard empties a task that is out of the queue, for any policy that still holds it.
func (b *backlog) discard(t *Task) {
	t.next = t.end
	if b.edits++; b.queue.Len() > 0 {
		b.retryIn(minDelay) // Others may have been waiting behind it.
	}
}

// reconsider notes that a task that needs at least so much may now fit where none did.
func (b *backlog) reconsider(need Resources) {
	if b.era, b.epoch = b.era+1, b.epoch+1; b.picking {
		need.CPU = plenty // No refused offer is worth reviving.
	}
	b.supply.Reconsider(need)
}

func (b *backlog) reconsiderAll() { b.reconsider(Resources{}) }

// retryIn asks for a round over all offers within some time.
func (b *backlog) retryIn(delay units.Seconds) {
	b.clock.SetBy(&b.retry, b.after(delay))
}

// after returns the time after a delay that a policy or a capper asks for, which may be NaN.
func (a *accounts) after(delay units.Seconds) units.Seconds {
	if delay > minDelay {
		return a.clock.Now() + delay
	}
	return a.clock.Now() + minDelay
}

// follow has a task figured again as its name is learned, if that can matter.
func (b *backlog) follow(t *Task) {
	if b.model.Learns(t.spec) {
		b.followers.Add(&t.follower, t, t.model.Name)
	}
}

// figure works out a waiting task's figures and rank, and returns its shape.
func (b *backlog) figure(t *Task) kdtree.Shape {
	kinds := b.roster.kinds
	if len(t.figures) != len(kinds) {
		t.figures = make([]estimate.Figure, len(kinds))
	}
	shape := kdtree.Unlimited()
	shape[kdtree.CPU], shape[kdtree.RAM], shape[kdtree.GPUs] = float32(t.need.CPU), float32(t.need.RAM), float32(t.need.GPUs)
	if shape[kdtree.Width] = float32(t.spec.Width()); t.need.CPU == 0 {
		shape[kdtree.Width] = 1
	}
	var weight, runTime, likely, size float32
	for i, k := range kinds {
		f := &t.figures[i]
		*f = b.model.Figure(t.model, &k.model)
		watts, reserve := kdtree.Watts+i%kdtree.Lanes, kdtree.Reserve+i%kdtree.Lanes
		shape[watts] = min(shape[watts], float32(f.Charge))
		shape[reserve] = min(shape[reserve], b.model.Indexed(f))
		shape[kdtree.Time] = min(shape[kdtree.Time], float32(min(t.length(f), unknownTime)))
		weight, runTime, likely, size = weight+f.Watts, runTime+f.RunTime, likely+f.Likely, size+float32(t.Needs(k).Share(k.largest))
	}
	count, r := float32(max(len(kinds), 1)), &t.rank
	priority := 2 * t.spec.Priority
	if t.heldUntil > 0 {
		priority++ // Having been held, it goes before its equals, or they could make it late.
	}
	r.Priority = int32(min(max(priority, math.MinInt32+1), math.MaxInt32))
	r.Weight, r.Time, r.Size = weight/count, runTime/count, size/count*float32(t.spec.Width())
	if r.Area = r.Size * likely / count; runTime == 0 {
		r.Time = unknownTime
	}
	if t.spec.Watts > 0 && !b.model.PreferLearned {
		r.Weight = float32(t.spec.Watts)
	}
	return shape
}

func (b *backlog) refigureAll() {
	for t := range b.queue.All {
		b.follow(t)
		b.refigure(t)
	}
}

func (b *backlog) refigure(t *Task) {
	var buffer [kdtree.Lanes]estimate.Figure
	old, oldWork := append(buffer[:0], t.figures...), t.work()
	shape := b.figure(t)
	b.queue.Change(&t.entry, shape, t.rank)
	b.work += (t.work() - oldWork) * float64(t.tasks())
	timed := b.timed || b.widest > 1 || b.ledger.Keeps()
	for i := range t.figures {
		f := &t.figures[i]
		if i < len(old) && f.Charge >= old[i].Charge && b.model.Indexed(f) >= b.model.Indexed(&old[i]) && (!timed || f.RunTime == 0 || old[i].RunTime > 0) {
			continue
		}
		// It needs less than was thought. Acting on that means looking at every node
		// again, so a large cluster lets such news collect for a while.
		const nodesPerSecond = 200
		if delay := len(b.roster.nodes) / nodesPerSecond; delay > 0 {
			b.retryIn(units.Seconds(delay))
		} else {
			b.reconsider(t.need)
		}
		return
	}
}
