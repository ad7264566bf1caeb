package schedulers

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// together is how close ends must be for their room to come in one offer.
	together = 0.5
	// A play costs its makespan and, with these weights, what rewards nodes for
	// ending early even when another ends last, and tasks for taking cheap nodes.
	evenness = 0.1
	thrift   = 0.2
)

// rehearsal plays the rest of the run through under the packer's rule, as if
// nothing more were to arrive. Every waiting task's length is known.
type rehearsal struct {
	now units.Seconds
	// queue and nodes are where each play starts. A shape has an entry in its tasks
	// for each instance, and the nodes that it is best to fill come first.
	queue []shape
	nodes []stage
	// noise is the largest share by which a length is made to miss.
	noise float64

	// These are the play in hand.
	shapes []shape
	stages []stage
	dice   *rand.Rand
}

// stage is a node in a play.
type stage struct {
	node *scheduler.Node
	// open has a bit for each shape that may run on it.
	open uint
	free scheduler.Resources
	// tenants are in order, the last to end first.
	tenants []scheduler.Tenant
	// at is when it is next filled, and ends when its last task ends.
	at, ends units.Seconds
}

// outcome is how a play went.
type outcome struct {
	steps []step
	// ends has the time from now until each shape's last task ends.
	ends   [maxShapes]units.Seconds
	joules units.Joules
	cost   float64
	// waits is set if some task cannot start at once.
	waits bool
}

func newRehearsal(v scheduler.View, shapes []shape, noise float64) *rehearsal {
	r := &rehearsal{now: v.Now(), queue: slices.Clone(shapes), noise: noise}
	heat := map[*scheduler.NodeKind]units.Joules{}
	for i := range r.queue {
		var instances []*scheduler.Task
		for _, t := range shapes[i].tasks {
			instances = append(instances, slices.Repeat([]*scheduler.Task{t}, t.Left())...)
		}
		r.queue[i].tasks, r.queue[i].left = instances, len(instances)
		for _, k := range v.Kinds() {
			heat[k] += joules(instances[0], k) * units.Joules(len(instances))
		}
	}
	for _, n := range v.Nodes() {
		if n.Up() && n.Kind() != nil {
			r.nodes = append(r.nodes, r.stageOf(v, n))
		}
	}
	slices.SortStableFunc(r.nodes, func(a, b stage) int {
		j, k := a.node.Kind(), b.node.Kind()
		return cmp.Or(cmp.Compare(k.Speed(), j.Speed()), cmp.Compare(heat[j], heat[k]))
	})
	r.stages = make([]stage, len(r.nodes))
	return r
}

func (r *rehearsal) stageOf(v scheduler.View, n *scheduler.Node) stage {
	s := stage{node: n, free: n.Unused(), at: r.now, ends: r.now}
	if n.Total().Watts == 0 {
		s.free.Watts = n.Free().Watts
	}
	for t := range n.Tenants() {
		if t.Ends == units.Never || t.Ends <= r.now {
			// With no end in sight, the longer it has run the longer it is likely to.
			t.Ends = r.now + together + (r.now-t.Since)/4
		}
		s.tenants = append(s.tenants, t)
	}
	for i, shape := range r.queue {
		if cause := v.Check(shape.tasks[0], n); cause != scheduler.WrongHost && cause != scheduler.WrongClass {
			s.open |= 1 << i
		}
	}
	return s
}

// play fills in how the run goes at some prices. One take has the same noise at
// all prices, so that they are compared fairly.
func (r *rehearsal) play(at prices, take uint64, o *outcome) {
	*o = outcome{steps: o.steps[:0]}
	left := r.reset(at, take)
	for len(o.steps) < left {
		next := &r.stages[0]
		for i := range r.stages {
			if r.stages[i].at < next.at {
				next = &r.stages[i]
			}
		}
		if next.at == units.Never {
			break // the rest fit no node
		}
		r.fill(next, o)
	}
	var makespan, fourths float64
	for _, s := range r.stages {
		end := float64(s.ends - r.now)
		makespan, fourths = max(makespan, end), fourths+end*end*end*end/float64(len(r.stages))
	}
	o.cost = (makespan + evenness*math.Pow(fourths, 0.25)) * math.Pow(float64(o.joules+1), thrift)
}

// reset sets up a play, and returns how many instances wait.
func (r *rehearsal) reset(at prices, take uint64) (left int) {
	r.shapes, r.dice = append(r.shapes[:0], r.queue...), rand.New(rand.NewPCG(take, 0))
	for i := range r.shapes {
		r.shapes[i].price, left = at[i], left+r.shapes[i].left
	}
	for i, start := range r.nodes {
		s, tenants := &r.stages[i], r.stages[i].tenants[:0]
		*s, s.tenants = start, tenants
		for _, t := range start.tenants {
			s.host(t.Holds, t.Since+r.blur(t.Ends-t.Since))
		}
	}
	return left
}

func (r *rehearsal) blur(length units.Seconds) units.Seconds {
	return length * units.Seconds(1+r.noise*(2*r.dice.Float64()-1))
}

func (s *stage) host(holds scheduler.Resources, ends units.Seconds) {
	place, _ := slices.BinarySearchFunc(s.tenants, ends, func(t scheduler.Tenant, ends units.Seconds) int { return cmp.Compare(ends, t.Ends) })
	s.tenants, s.ends = slices.Insert(s.tenants, place, scheduler.Tenant{Holds: holds, Ends: ends}), max(s.ends, ends)
}

// fill ends what is due on a node, and launches what fits it then.
func (r *rehearsal) fill(s *stage, o *outcome) {
	for last := len(s.tenants) - 1; last >= 0 && s.tenants[last].Ends <= s.at+together; last-- {
		s.free, s.tenants = s.free.Plus(s.tenants[last].Holds), s.tenants[:last]
	}
	kind := s.node.Kind()
	fits := func(i int) bool {
		return r.shapes[i].left > 0 && s.open&(1<<i) != 0 && s.free.Holds(r.shapes[i].tasks[0].Needs(kind))
	}
	for {
		fitting, drain := make([]lot, 0, maxShapes), drainOf(r.shapes)
		for i := range r.shapes {
			if fits(i) {
				fitting = append(fitting, lotOf(r.shapes, i, kind, drain))
			}
		}
		if len(fitting) == 0 {
			break
		}
		for i, count := bestMix(fitting, s.free); count > 0 && fits(i); count-- {
			r.launch(i, s, o)
		}
	}
	if s.at = units.Never; len(s.tenants) > 0 {
		s.at = s.tenants[len(s.tenants)-1].Ends
	}
}

func (r *rehearsal) launch(i int, s *stage, o *outcome) {
	shape, kind := &r.shapes[i], s.node.Kind()
	t := shape.tasks[0]
	ends := s.at + r.blur(length(t, kind))
	s.free = s.free.Minus(t.Needs(kind))
	s.host(t.Needs(kind), ends)
	if shape.tasks, shape.left = shape.tasks[1:], shape.left-1; shape.left > 0 {
		shape.length *= length(shape.tasks[0], kind) / length(t, kind)
	}
	o.steps, o.waits = append(o.steps, step{s.node, t}), o.waits || s.at > r.now
	o.ends[i], o.joules = max(o.ends[i], ends-r.now), o.joules+joules(t, kind)
}
