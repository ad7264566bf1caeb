package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// addForeign journals someone else's job as a submission that has started.
func (w *allocations) addForeign(e Foreign) {
	var nodes []*Node
	for _, name := range e.Nodes {
		if n := w.roster.byName[name]; n != nil {
			nodes = append(nodes, n)
		}
	}
	if w.foreign[e.Task.Job] != nil || len(nodes) == 0 {
		return
	}
	spec, now := &e.Task, w.clock.Now()
	started := min(cmp.Or(e.At, now), now)
	spec.Inst, spec.Nodes, spec.Submit = 1, len(nodes), min(spec.Submit, started)
	r := w.newRow(spec)
	w.out.record(Record{Kind: KindSubmit, AttemptID: AttemptID{Task: r.first}, Spec: spec, Foreign: true, More: true})
	a := w.allocate(r, past{}, r.first, nodes)
	a.foreign = true
	for i := range a.parts {
		p := &a.parts[i]
		p.Apply(w.out.record(Record{Kind: KindLaunch, AttemptID: p.AttemptID, Node: p.node.info.Name, Happened: started, More: true}))
	}
	for i := range a.parts {
		p := &a.parts[i]
		p.Apply(w.out.record(Record{Kind: KindState, AttemptID: p.AttemptID, Node: p.Node, State: Running, Happened: started, More: i < len(nodes)-1}))
	}
	w.adopt(a)
}

func (w *allocations) endForeign(e ForeignEnded) {
	if a := w.foreign[e.Job]; a != nil && e.State.Final() {
		for i := range a.parts {
			w.logSlowdown(&a.parts[i])
			w.update(Update{Attempt: a.parts[i].AttemptID, State: e.State, At: e.At})
		}
	}
}

// Foreign returns the cluster's ids of others' jobs that are taken to be running, in order.
func (c *Core) Foreign() []string { return slices.Sorted(maps.Keys(c.work.foreign)) }

// Slowdown is what caps have done to an attempt so far.
type Slowdown struct {
	// Throttled is the time for which a cap held its node down. Delay is at most how much
	// sooner it would have been without that, by the cube law of power and speed.
	Throttled units.Seconds `json:"throttled_s"`
	Delay     units.Seconds `json:"delay_s"`
}

// noteThrottled adds a sample in which a cap held a node down to others' jobs there.
func (w *allocations) noteThrottled(n *Node, s *Sample) {
	lost := units.Seconds(1 - 1/n.power.Slowdown())
	for _, p := range n.parts {
		if length := s.End - max(s.Start, p.Start); p.job.foreign && length > 0 {
			total := *cmp.Or(p.slowing, p.Slowdown, &Slowdown{})
			p.slowing = &Slowdown{total.Throttled + length, total.Delay + lost*length}
			// Each record is a tenth more than the last, which is the most that a crash loses.
			if p.slowing.Throttled > 1.1*cmp.Or(p.Slowdown, &Slowdown{}).Throttled+5 {
				w.logSlowdown(p)
			}
		}
	}
}

func (w *allocations) logSlowdown(p *part) {
	if p.slowing != nil {
		p.Apply(w.out.record(Record{Kind: KindSlowed, AttemptID: p.AttemptID, Slowdown: p.slowing}))
		p.slowing = nil
	}
}
