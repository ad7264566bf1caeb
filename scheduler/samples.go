package scheduler

import (
	"math"

	"github.com/rheostat-sched/rheostat/scheduler/internal/learn"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// nearCap is the share of its cap from which a node is taken to be held down by it.
	nearCap = 0.99
	// strayTime is how long a node may still run a task that was given up for lost.
	strayTime = 30
	// A measured draw is worth a warning when it is off the declared one by both.
	farRatio = 0.25
	farWatts = 5
	// studiedNodes is how many nodes of a kind are enough to learn from.
	studiedNodes = 128
	// maxWarnings bounds each sort of warning that is made per task.
	maxWarnings = 20
	// maxUnmeasured bounds the attempts kept while their energy is on its way.
	maxUnmeasured = 4096
)

// nodePower is what is known of a node's draw.
type nodePower struct {
	// silent is set until the first sample, and between a gap and the next.
	silent bool
	// The rest of this group is from the last sample.
	watts, other, cap units.Watts
	start, end        units.Seconds
	throttled         bool
	// excess is how far the last sample that could tell was above the node's cap.
	excess units.Watts

	// changedAt is when a task last came, started or left, and endedAt when one left.
	changedAt, endedAt units.Seconds
	strayUntil         units.Seconds

	// The ledger keeps these: see [Core.weigh].
	active                  bool
	exposed, planned, floor units.Watts
	comfort                 units.Watts
	// wanted is the most that the node's tasks are expected to draw between them.
	wanted units.Watts
	sums   tenantSums
}

// lessons is the core's side of learning.
type lessons struct {
	traces []*learn.Trace
	// unmeasured are finished attempts that no sample covered.
	unmeasured map[AttemptID]shortAttempt
	warnings   int
	// surprise is a moving average, over timed attempts, of their run times' errors.
	surprise float64
	timed    int
}

// time notes how long an attempt took, if any length was expected of it.
func (l *lessons) time(took, expected units.Seconds) {
	const memory = 32
	if expected > 0 {
		l.timed = min(l.timed+1, memory)
		l.surprise += (math.Abs(float64(took-expected))/float64(max(took, expected)) - l.surprise) / float64(l.timed)
	}
}

type shortAttempt struct {
	trace  learn.Trace
	length units.Seconds
}

func (c *Core) sampled(s *Sample) {
	n := c.roster.byName[s.Node]
	if n == nil {
		return
	}
	p := &n.power
	// The cap may have changed during the interval, so the one before counts too.
	near := func(limit units.Watts) bool { return limit > 0 && s.Watts >= nearCap*limit }
	p.throttled = s.Throttled || near(s.Cap)
	capped := p.throttled || near(p.cap) && s.Start < n.cap.confirmedAt
	if p.silent && c.governed(n) {
		c.loosen(Resources{})
	}
	p.silent, p.watts, p.other, p.cap, p.start, p.end = false, s.Watts, s.Other, s.Cap, s.Start, s.End
	p.sums.current = false
	n.measureExcess(s)
	c.verifyCap(n, s)
	c.powerChanged()

	if n.studied == 0 && !capped {
		return
	}
	traces := c.lessons.traces[:0]
	for _, a := range n.attempts {
		if a.trace.Capped = a.trace.Capped || capped; a.running {
			traces = append(traces, &a.trace)
		}
	}
	// Out of touch, tasks may have ended unseen. And a busy node with nothing of ours
	// on its bill may only mean that its agent cannot match our tasks.
	ours := s.Watts - n.meter.Idle - s.Other
	known := c.offers.connected && !n.down && s.Start >= max(p.changedAt, c.offers.connectedAt) && len(traces) == len(n.attempts)
	if known && (s.Other < farWatts || ours > s.Other/100) {
		c.model.Observe(traces, ours, s.Start, s.End, capped)
		if len(traces) == 1 && n.kind != nil && c.governed(n) {
			n.attempts[0].noteAlone(n.kind.host.Class, ours)
		}
	}
	clear(traces)
	c.lessons.traces = traces
}

// study decides whether an attempt's samples are learned from. On a large cluster
// that would be most of the core's work and teach little, so beyond the first
// nodes of each kind it is done only for a budget or for a name that is still new.
func (c *Core) study(a *attempt) {
	n := a.node
	if a.studied = n.slot < studiedNodes || c.governed(n) || a.figure.unproven; a.studied {
		n.studied++
	}
}

func (c *Core) silenced(e Silent) {
	n := c.roster.byName[e.Node]
	if n == nil || n.power.silent {
		return
	}
	n.power.silent = true
	c.record(Record{Kind: KindGap, Node: e.Node, Reason: e.Reason})
	if n.cap.asked != (capLevel{}) && !c.cfg.CapsHold {
		c.doubtCap(n)
	}
	c.powerChanged()
}

func (c *Core) spent(e Spent) {
	c.record(Record{Kind: KindEnergy, AttemptID: e.Attempt, Joules: &e.Joules})
	if short, ok := c.lessons.unmeasured[e.Attempt]; ok {
		delete(c.lessons.unmeasured, e.Attempt)
		c.model.Spent(&short.trace, e.Joules, short.length)
	}
}

// learnFrom takes the lessons of an attempt that has finished.
func (c *Core) learnFrom(a *attempt, end units.Seconds, joules *units.Joules) {
	if !a.running || a.node.kind == nil {
		return
	}
	c.lessons.time(end-a.startedAt, a.expectedLength())
	c.model.Finish(&a.trace, a.startedAt, end)
	switch {
	case !a.studied:
	case a.trace.Measured():
		c.compareDeclared(a)
	case joules != nil:
		c.model.Spent(&a.trace, *joules, end-a.startedAt)
	default:
		if len(c.lessons.unmeasured) >= maxUnmeasured {
			clear(c.lessons.unmeasured)
		}
		c.lessons.unmeasured[a.id] = shortAttempt{a.trace, end - a.startedAt}
	}
}

// compareDeclared warns, once for a name, of declared watts that are far off.
func (c *Core) compareDeclared(a *attempt) {
	n := a.node
	declared := c.declared(a.spec, n.info.Class)
	if declared == 0 || a.family.warned || c.lessons.warnings >= maxWarnings {
		return
	}
	g := a.lesson.Guess(n.kind.host)
	// Users declare means or peaks, so anything between the two is right.
	off := max(min(g.Mean, a.trace.Level)-declared, 0)
	if g.Basis == learn.ThisJob {
		off = max(off, declared-g.Peak)
	}
	if off-2*g.Error > max(farRatio*declared, farWatts) {
		a.family.warned = true
		c.lessons.warnings++
		c.warn("%s declares %s but draws %s above idle on %s (source: %s); 'rheostat profile' or --watts learned finds better figures",
			a.spec.Name, declared, units.Watts(math.Round(float64(g.Mean))), n.info.Name, n.meter.Source)
	}
}

// Draw returns the latest total power of the nodes that are not silent, and how
// many of the run's nodes that is.
func (c *Core) Draw() (watts units.Watts, nodes int) {
	for _, n := range c.roster.nodes {
		if !n.power.silent {
			watts, nodes = watts+n.power.watts, nodes+1
		}
	}
	return watts, nodes
}
