package scheduler

import (
	"math"

	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// studiedNodes is how many nodes of a kind are enough to learn from.
	studiedNodes = 128
	// maxWarnings bounds each sort of warning that is made per task.
	maxWarnings = 20
	// noticeable is the least draw of others that may hide ours.
	noticeable = 5
)

func (c *Core) sampled(s *Sample) {
	n := c.roster.byName[s.Node]
	if n == nil || s.State != Awake {
		return
	}
	if n.power.Silent && n.power.Governed() {
		c.backlog.reconsiderAll()
	}
	reading := power.Reading{Start: s.Start, Watts: s.Watts, Other: s.Other, Cap: s.Cap, Throttled: s.Throttled}
	c.ledger.Read(&n.power, reading, func(capped bool) { c.work.observe(n, s, capped) })
	if c.cfg.Governing != nil && n.power.Last.Throttled {
		c.work.noteThrottled(n, s)
	}
}

func (c *Core) silenced(e Silent) {
	if n := c.roster.byName[e.Node]; n != nil && !n.power.Silent && n.power.Awake() {
		c.out.record(Record{Kind: KindGap, Node: e.Node, Reason: e.Reason})
		c.ledger.Silence(&n.power)
	}
}

func (c *Core) capAnswered(e CapResult) {
	if n := c.roster.byName[e.Node]; n != nil {
		failed := n.power.Cap.Failed
		if c.ledger.Answer(&n.power, e.Seq, e.Watts, e.Err); failed && !n.power.Cap.Failed {
			c.backlog.reconsiderAll()
		}
	}
}

// study decides whether a part's samples are learned from. On a large cluster that
// would be most of the core's work and teach little, so beyond the first nodes of
// each kind it is done only for a budget or for a name that is still new.
func (p *part) study() {
	n := p.node
	if p.studied = n.slot < studiedNodes || n.power.Governed() || p.load.Figure.Unproven; p.studied {
		n.studied++
	}
}

// observe learns from a sample what the node's tasks draw.
func (w *allocations) observe(n *Node, s *Sample, capped bool) {
	if n.studied == 0 && !capped {
		return
	}
	// Out of touch, tasks may have ended unseen.
	since, known := w.supply.Connected()
	known = known && n.Up() && n.power.Steady() && s.Start >= since
	traces := w.traces[:0]
	for _, p := range n.parts {
		if p.live() {
			p.load.Trace.Capped = p.load.Trace.Capped || capped
			known, traces = known && p.started(), append(traces, &p.load.Trace)
		}
	}
	// A busy node with nothing put down to us may only mean that its agent cannot match our tasks.
	if ours := s.Watts - n.meter.Idle - s.Other; known && (s.Other < noticeable || ours > s.Other/100) {
		w.model.Observe(traces, ours, s.Cap-n.meter.Idle-n.power.Stranded()-s.Other, s.Start, s.End, capped)
		if len(traces) == 1 && n.power.Governed() {
			traces[0].Alone(ours)
		}
	}
	clear(traces)
	w.traces = traces
}

// learnFrom takes the lessons of a part that has finished.
func (w *allocations) learnFrom(p *part) {
	n, trace := p.node, &p.load.Trace
	w.model.Prove(trace, p.End)
	w.holds.learn(p)
	if p.Rank == 0 {
		w.model.Timed(trace, p.End-p.Start, p.length())
		w.model.Responded(trace, p.Start, p.End)
	}
	switch {
	case !p.studied:
	case !trace.Measured():
		if w.model.Await(p.awaited(), trace, p.End-p.Start); p.Joules != nil {
			w.model.Spent(p.awaited(), *p.Joules)
		}
	case w.warnings < maxWarnings:
		declared := w.model.Declared(p.Spec, n.info.Class)
		if draws, far := w.model.Misdeclared(trace, declared); far {
			w.warnings++
			w.out.Warn("%s declares %s but draws %s above idle on %s (source: %s); 'rheostat profile' or --watts learned finds better figures",
				p.Spec.Name, declared, units.Watts(math.Round(float64(draws))), n.info.Name, n.meter.Source)
		}
	}
}

func (id AttemptID) awaited() estimate.Attempt {
	return estimate.Attempt{Task: int64(id.Task), Try: id.Try}
}
