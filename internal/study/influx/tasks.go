package influx

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"strconv"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// awaitedEnergies is how many ended attempts are remembered, since their joules
// may come later.
const awaitedEnergies = 1 << 16

// tasks is what the points about tasks need to know. It forgets finished ones.
type tasks struct {
	// groups are the submissions with unfinished tasks, in order of task id.
	groups   []*group
	spent    int
	upcoming upcoming
	attempts map[scheduler.AttemptID]attempt
	ended    []scheduler.AttemptID
	// slots says which rows of each node's timeline are taken.
	slots            map[string][]bool
	waiting, running int
	// stopped keeps the groups that a stop ends, since a resume may take them up again.
	stopped bool
}

// group is the tasks of one submission.
type group struct {
	first, end scheduler.TaskID
	name       string
	arrives    units.Seconds
	arrived    bool
	unfinished int
}

type attempt struct {
	name, node string
	slot       int
	over       bool
	// charged is the timestamp of the attempt's joules, once it has one.
	charged int64
}

func newTasks() tasks {
	return tasks{attempts: map[scheduler.AttemptID]attempt{}, slots: map[string][]bool{}}
}

// group returns nil for a task that is not known.
func (t *tasks) group(id scheduler.TaskID) *group {
	i, _ := slices.BinarySearchFunc(t.groups, id+1, func(g *group, end scheduler.TaskID) int { return cmp.Compare(g.end, end) })
	if i == len(t.groups) || t.groups[i].first > id {
		return nil
	}
	return t.groups[i]
}

// finishOne counts off a task, and now and then drops the groups with none left.
func (t *tasks) finishOne(g *group) {
	if g.unfinished--; g.unfinished == 0 {
		t.spent++
	}
	if t.spent > len(t.groups)/2 && !t.stopped {
		t.groups, t.spent = slices.DeleteFunc(t.groups, func(g *group) bool { return g.unfinished == 0 }), 0
	}
}

func (t *tasks) takeSlot(node string) int {
	slot := slices.Index(t.slots[node], false)
	if slot < 0 {
		slot = len(t.slots[node])
		t.slots[node] = append(t.slots[node], true)
	}
	t.slots[node][slot] = true
	return slot
}

func (t *tasks) remember(id scheduler.AttemptID, a attempt) {
	t.attempts[id] = a
	if t.ended = append(t.ended, id); len(t.ended) > awaitedEnergies {
		delete(t.attempts, t.ended[0])
		t.ended = t.ended[1:]
	}
}

func (p *points) submit(r *scheduler.Record) {
	if r.Spec == nil {
		return
	}
	g := &group{first: r.Task, end: r.Task + scheduler.TaskID(r.Spec.Inst), name: r.Spec.Name, arrives: max(r.At, r.Spec.Submit), unfinished: r.Spec.Inst}
	p.tasks.groups, p.tasks.stopped = append(p.tasks.groups, g), false
	heap.Push(&p.tasks.upcoming, g)
	p.arrivals(r.At)
}

// arrivals queues the tasks that have arrived by now.
func (p *points) arrivals(now units.Seconds) {
	for t := &p.tasks; len(t.upcoming) > 0 && t.upcoming[0].arrives <= now; {
		g := heap.Pop(&t.upcoming).(*group)
		g.arrived = true
		p.changeDepth(g.arrives, g.unfinished, 0)
	}
}

// changeDepth replaces any earlier point of the same instant.
func (p *points) changeDepth(at units.Seconds, waiting, running int) {
	p.tasks.waiting += waiting
	p.tasks.running += running
	p.begin("queue").number("waiting", float64(p.tasks.waiting)).number("running", float64(p.tasks.running))
	p.end(at)
}

func (p *points) launch(r *scheduler.Record) {
	g := p.tasks.group(r.Task)
	if g == nil {
		return
	}
	a := attempt{name: g.name, node: r.Node, slot: p.tasks.takeSlot(r.Node)}
	p.tasks.attempts[r.AttemptID] = a
	p.lifecycle(r, a, scheduler.Launched)
	p.occupy(r.At, a, a.name)
	p.changeDepth(r.At, -1, 1)
}

func (p *points) changeState(r *scheduler.Record) {
	g := p.tasks.group(r.Task)
	a, launched := p.tasks.attempts[r.AttemptID]
	if g == nil || a.over {
		return
	}
	a.name = g.name
	p.lifecycle(r, a, r.State)
	if !r.State.Final() {
		return
	}
	waiting, running := 0, 0
	if launched {
		running = -1
		p.tasks.slots[a.node][a.slot] = false
		p.occupy(r.At, a, "")
		a.over = true
		p.tasks.remember(r.AttemptID, a)
		p.charge(r)
	} else if g.arrived {
		waiting = -1
	}
	if r.Again {
		waiting++
	} else {
		p.tasks.finishOne(g)
	}
	p.changeDepth(r.At, waiting, running)
}

func (p *points) requeue(r *scheduler.Record) {
	if g := p.tasks.group(r.Task); g != nil {
		if g.unfinished++; g.arrived {
			p.changeDepth(r.At, 1, 0)
		}
	}
}

func (p *points) lifecycle(r *scheduler.Record, a attempt, state scheduler.State) {
	l := p.begin("task").tag("node", a.node).tag("state", string(state))
	nanos := p.event(l, r.At)
	l.text("task_id", r.Task.Label(a.name)).text("task_name", a.name).number("attempt", float64(r.Try))
	if r.Watts > 0 {
		l.number("watts", float64(r.Watts))
	}
	if r.Reason != "" {
		l.text("message", r.Reason)
	}
	p.endAt(nanos)
}

// occupy says what a row of a node's timeline shows from now on.
func (p *points) occupy(at units.Seconds, a attempt, name string) {
	l := p.begin("slot").tag("node", a.node).tag("slot", strconv.Itoa(a.slot+1))
	nanos := p.event(l, at)
	l.text("task_name", name)
	p.endAt(nanos)
}

// charge gives an ended attempt its joules. A later figure replaces an earlier one.
func (p *points) charge(r *scheduler.Record) {
	a := p.tasks.attempts[r.AttemptID]
	if !a.over || r.Joules == nil {
		return
	}
	l := p.begin("task_energy").tag("node", a.node)
	if a.charged == 0 {
		a.charged = p.event(l, r.At)
		p.tasks.attempts[r.AttemptID] = a
	}
	l.text("task_id", r.Task.Label(a.name)).text("task_name", a.name).number("attempt", float64(r.Try))
	l.number("joules", math.Round(float64(*r.Joules)*1e3)/1e3)
	p.endAt(a.charged)
}

// upcoming is a heap of the groups that have yet to arrive.
type upcoming []*group

func (u upcoming) Len() int           { return len(u) }
func (u upcoming) Less(i, j int) bool { return u[i].arrives < u[j].arrives }
func (u upcoming) Swap(i, j int)      { u[i], u[j] = u[j], u[i] }
func (u *upcoming) Push(g any)        { *u = append(*u, g.(*group)) }

func (u *upcoming) Pop() any {
	last := (*u)[len(*u)-1]
	*u = (*u)[:len(*u)-1]
	return last
}
