package influx

import (
	"math"
	"slices"
	"strconv"

	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/plumbing/minheap"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// awaitedEnergies is how many ended attempts are remembered, since their joules
// may come later.
const awaitedEnergies = 1 << 16

// tasks is what the points about tasks need to know. It forgets finished ones.
type tasks struct {
	fold scheduler.Fold
	// upcoming are the submissions that have yet to arrive. future has how many tasks
	// each has left, and those add up to futureTasks.
	upcoming    minheap.Heap[*workload.Task]
	future      map[*workload.Task]int
	futureTasks int

	attempts map[scheduler.AttemptID]attempt
	ended    []scheduler.AttemptID
	// slots says which rows of each node's timeline are taken.
	slots map[string][]bool
}

type attempt struct {
	name, node string
	slot       int
	over       bool
	start, end units.Seconds
	// charged is the timestamp of the attempt's joules, once it has one.
	charged int64
}

func newTasks() tasks {
	t := tasks{future: map[*workload.Task]int{}, attempts: map[scheduler.AttemptID]attempt{}, slots: map[string][]bool{}}
	t.upcoming.Before = func(a, b *workload.Task) bool { return a.Submit < b.Submit }
	return t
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

// progress writes the points for a record about tasks.
func (p *points) progress(r *scheduler.Record) {
	t := &p.tasks
	before := t.fold.Counts()
	changed, err := t.fold.Add(r)
	if r.Kind == scheduler.KindSubmit && err == nil && !r.Foreign && r.Spec.Submit > r.At {
		t.future[r.Spec], t.futureTasks = r.Spec.Tasks(), t.futureTasks+r.Spec.Tasks()
		t.upcoming.Put(&minheap.Entry[*workload.Task]{Value: r.Spec})
		return
	}
	for _, a := range changed {
		if _, future := t.future[a.Spec]; future && a.Settled {
			change := -1 // It was given up before it arrived.
			if a.Again {
				change = 1
			}
			t.future[a.Spec], t.futureTasks = t.future[a.Spec]+change, t.futureTasks+change
		}
		if a.AttemptID == r.AttemptID && r.Kind != scheduler.KindKill {
			p.changeState(r, a)
		}
	}
	if t.fold.Counts() != before {
		p.depth(r.At)
	}
}

// arrivals queues the tasks that have arrived by now.
func (p *points) arrivals(now units.Seconds) {
	for t := &p.tasks; t.upcoming.Top() != nil && t.upcoming.Top().Submit <= now; {
		spec := t.upcoming.Pop()
		t.futureTasks -= t.future[spec]
		delete(t.future, spec)
		p.depth(spec.Submit)
	}
}

// depth replaces any earlier point of the same instant.
func (p *points) depth(at units.Seconds) {
	counts := p.tasks.fold.Counts()
	p.begin("queue").number("waiting", float64(counts.Waiting-p.tasks.futureTasks)).number("running", float64(counts.Running))
	p.end(at)
}

func (p *points) changeState(r *scheduler.Record, latest *scheduler.Attempt) {
	a, launched := p.tasks.attempts[r.AttemptID]
	if a.name = latest.Spec.Name; r.Kind == scheduler.KindLaunch {
		a.node, a.slot = r.Node, p.tasks.takeSlot(r.Node)
		p.tasks.attempts[r.AttemptID] = a
	}
	p.lifecycle(r, a, latest.State)
	switch {
	case r.Kind == scheduler.KindLaunch:
		p.occupy(r.At, a, a.name)
	case launched && latest.State.Final():
		p.tasks.slots[a.node][a.slot], a.over = false, true
		a.start, a.end = latest.Start, latest.End
		p.occupy(r.At, a, "")
		p.tasks.remember(r.AttemptID, a)
		p.charge(r)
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
	known(l, "co2_g", p.signals[grid.Carbon].Of(r.Joules, a.start, a.end))
	known(l, "cost", p.signals[grid.Price].Of(r.Joules, a.start, a.end))
	p.endAt(a.charged)
}
