package scheduler

import (
	"cmp"
	"maps"
	"slices"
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
			w.update(Update{Attempt: a.parts[i].AttemptID, State: e.State, At: e.At})
		}
	}
}

// Foreign returns the cluster's ids of others' jobs that are taken to be running, in order.
func (c *Core) Foreign() []string { return slices.Sorted(maps.Keys(c.work.foreign)) }
