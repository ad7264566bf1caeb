package scheduler

import (
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler/internal/learn"
	"github.com/rheostat-sched/rheostat/scheduler/internal/shapes"
	"github.com/rheostat-sched/rheostat/units"
)

// queue is the tasks that wait, indexed by constraint and by shape.
type queue struct {
	// future are the tasks that have not arrived: by arrival, unless shuffled is set.
	future   []*Task
	shuffled bool

	oldest, newest *Task
	// size is the number of entries, and peak the most that there have been.
	size, peak int
	// arrived counts rows. edits counts the entries that have come or been discarded.
	arrived, edits uint64
	// arrivedAt and emptiedAt are when a task last arrived and when the last left.
	arrivedAt, emptiedAt units.Seconds
	// work is the core-seconds that the waiting tasks of known length stand for.
	work float64

	// lowestPriority is of all the tasks that have waited, and at most 0.
	lowestPriority int

	// order is the one last asked for. The indexes keep up only those that are.
	order Order

	lines        []*line
	byConstraint map[constraint]*line

	families map[*learn.Name]*family
	// outdated are the families whose figures learning has overtaken, and credit
	// the number of entries that may be figured again now.
	outdated []*family
	credit   int
}

type constraint struct{ host, class string }

func (k constraint) allows(n *Node) bool {
	return strings.HasPrefix(n.info.Host, k.host) && (k.class == "" || k.class == n.info.Class)
}

// line is the part of the queue with one constraint.
type line struct {
	constraint
	index shapes.Index[*Task]
	// nodes meet the constraint. holders are a few of them that between them have
	// been large enough for every task so far.
	nodes, holders []*Node
}

// family is the waiting and running tasks of one name.
type family struct {
	name *learn.Name
	// waiting are the entries whose figures depend on learning.
	waiting []*Task
	// members counts waiting entries and attempts.
	members          int
	outdated, warned bool
	// launchedAt is when a member was last admitted, and cohort the one it joined.
	launchedAt units.Seconds
	cohort     *cohort
}

func newQueue() queue {
	return queue{byConstraint: map[constraint]*line{}, families: map[*learn.Name]*family{}}
}

// all yields the waiting tasks in order of arrival. The one in hand may be removed.
func (q *queue) all(yield func(*Task) bool) {
	for t := q.oldest; t != nil; {
		newer := t.newer
		if !yield(t) {
			return
		}
		t = newer
	}
}

// enrol puts a new or changed node on the lines whose constraints it meets.
func (q *queue) enrol(n *Node) {
	for _, l := range n.lines {
		l.nodes = slices.DeleteFunc(l.nodes, func(m *Node) bool { return m == n })
		l.holders = nil
	}
	n.lines = n.lines[:0]
	for _, l := range q.lines {
		l.enrol(n)
	}
}

func (l *line) enrol(n *Node) {
	if l.allows(n) {
		l.nodes, n.lines = append(l.nodes, n), append(n.lines, l)
	}
}

func (c *Core) lineFor(r *row) *line {
	key := constraint{r.spec.Host, r.spec.Class}
	l := c.queue.byConstraint[key]
	if l == nil {
		l = &line{constraint: key}
		c.queue.byConstraint[key], c.queue.lines = l, append(c.queue.lines, l)
		for _, n := range c.roster.nodes {
			l.enrol(n)
		}
	}
	return l
}

// join counts one more waiting entry or attempt in a row's family.
func (c *Core) join(r *row) {
	if r.lesson == nil {
		r.lesson = c.model.Row(r.spec)
	}
	if r.family == nil || r.family.members == 0 {
		if r.family = c.queue.families[r.lesson.Name]; r.family == nil {
			r.family = &family{name: r.lesson.Name, launchedAt: -units.Never}
			c.queue.families[r.lesson.Name] = r.family
		}
	}
	r.family.members++
	r.lesson.Hold()
}

// leave undoes join.
func (c *Core) leave(r *row) {
	r.lesson.Release()
	if r.family.members--; r.family.members == 0 {
		delete(c.queue.families, r.family.name)
	}
}

// enqueue makes a task wait. One that has been to the front before returns there.
func (c *Core) enqueue(t *Task, again bool) {
	q := &c.queue
	switch {
	case q.oldest == nil:
		q.oldest, q.newest = t, t
	case again:
		t.newer, q.oldest.older, q.oldest = q.oldest, t, t
	default:
		t.older, q.newest.newer, q.newest = q.newest, t, t
	}
	q.size++
	q.edits++
	q.peak, q.lowestPriority = max(q.peak, q.size), min(q.lowestPriority, t.spec.Priority)
	c.counts.Waiting += t.Left()

	c.join(t.row)
	t.sibling = -1
	c.follow(t)
	t.line, t.item.Value = c.lineFor(t.row), t
	t.rank.Arrival = t.place<<32 | uint64(t.next-t.first)
	shape := c.figure(t)
	t.line.index.Add(&t.item, shape, t.rank)
	q.work += t.work() * float64(t.Left())
	c.checkFit(t)
	c.loosen(t.need)
}

// follow has a task figured again as its name is learned, if that can matter.
func (c *Core) follow(t *Task) {
	if t.sibling < 0 && c.learns(t.spec) {
		t.sibling, t.family.waiting = len(t.family.waiting), append(t.family.waiting, t)
	}
}

// dequeue takes a task out, with whatever instances it has left.
func (c *Core) dequeue(t *Task) {
	q := &c.queue
	if t.older == nil {
		q.oldest = t.newer
	} else {
		t.older.newer = t.newer
	}
	if t.newer == nil {
		q.newest = t.older
	} else {
		t.newer.older = t.older
	}
	t.older, t.newer = nil, nil
	c.counts.Waiting -= t.Left()
	q.work -= t.work() * float64(t.Left())
	if q.size--; q.size == 0 {
		q.emptiedAt, q.work = c.now, 0
	}

	if siblings := &t.family.waiting; t.sibling >= 0 {
		if moved := popLast(siblings); moved != t {
			(*siblings)[t.sibling], moved.sibling = moved, t.sibling
		}
	}
	t.line.index.Remove(&t.item)
	t.line, t.misfit = nil, false
	c.leave(t.row)
}

// discard empties a task that is out of the queue, for any policy that still holds it.
func (q *queue) discard(t *Task) {
	t.next = t.end
	q.edits++
}

// takeInstance removes a task's next instance from the queue.
func (c *Core) takeInstance(t *Task) TaskID {
	id := t.next
	t.next++
	c.queue.earn()
	c.counts.Waiting--
	c.queue.work -= t.work()
	if t.Left() == 0 {
		c.dequeue(t)
	}
	return id
}

// work is the core-seconds of one instance, or 0 if its length is unknown.
func (t *Task) work() float64 {
	if t.rank.Time == unknownTime {
		return 0
	}
	return float64(t.rank.Time) * t.spec.CPU
}
