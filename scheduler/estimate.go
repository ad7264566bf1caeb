package scheduler

import (
	"math"

	"github.com/rheostat-sched/rheostat/scheduler/internal/learn"
	"github.com/rheostat-sched/rheostat/scheduler/internal/shapes"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

const (
	// shareSlack is how far above its cores' share of a node's watts a learned
	// figure may be and still be charged only that share. Tasks that fill a node's
	// cores also take it to its maximum, and without this, noise would leave a core idle.
	shareSlack = 1.25
	// caution is how many times its cores' share a job may turn out to draw.
	caution = 2
	// blindWatts stands for a core's share where a node's range is unknown, as on AMD
	// before a calibration. It is on the high side for a server.
	blindWatts = 8
	// drift is how far above its peak so far a task is allowed to go.
	drift = 0.02
	// unknownTime sorts tasks of unknown length as the longest, so that they start
	// early and their length is learned.
	unknownTime = math.MaxFloat32
)

// figure is what is expected of a task on one kind of node.
type figure struct {
	// charge is what it takes of the node's watts.
	charge units.Milli
	// watts is its mean draw and top its highest, with no margin. reserve is what a
	// budget sets aside for it until it has been measured, and least what will do
	// when nothing else is running.
	watts, top, reserve, least float32
	// declared is the lowest that its top is ever taken to be, however steady it is.
	declared, runTime float32
	// learned is set when the charge was not declared, and phased when the task's
	// name is known to peak well above its mean.
	learned, phased bool
	// unproven is set when the charge is a guess that no finished task supports.
	unproven bool
}

// declared returns the watts that a task declares for a class, or 0.
func (c *Core) declared(spec *workload.Task, class string) units.Watts {
	if watts := spec.ClassToWatts[class]; watts > 0 && !c.cfg.IgnoreClassWatts {
		return watts
	}
	return spec.Watts
}

// estimate is the one place that says what a task will draw and how long it will run.
func (c *Core) estimate(r *row, k *NodeKind) figure {
	f := figure{runTime: float32(r.spec.Estimate / units.Seconds(k.host.Speed))}
	if f.runTime == 0 {
		f.runTime = float32(r.lesson.Name.RunTime(k.host))
	}
	declared := c.declared(r.spec, k.key.class)
	f.learned = declared == 0 || c.cfg.Watts == WattsLearned
	var guess learn.Guess
	if f.learned || len(c.ledger.limits) > 0 {
		guess = r.lesson.Guess(k.host)
	}
	share := min(k.host.PerCore*units.Watts(r.spec.CPU), k.span)

	var charge, watts, top units.Watts
	switch {
	case !f.learned:
		charge, watts, top = declared, declared, max(declared, guess.Peak)
	case guess.Basis == learn.Unknown:
		if watts = max(declared, guess.Mean); declared == 0 {
			watts = max(c.model.Typical(r.lesson, k.host), guess.Mean)
		}
		if charge, top = max(declared, guess.Mean), max(share, declared, guess.Peak); charge <= shareSlack*share {
			charge = share
		}
	default:
		if charge, watts, top = guess.Mean+guess.Error, guess.Mean, guess.Peak; watts <= shareSlack*share {
			charge = min(charge, share)
		}
	}

	if k.span == 0 {
		share = blindWatts * units.Watts(r.spec.CPU)
	}
	margin := units.Watts(c.cfg.Margin)
	f.unproven = f.learned && !guess.Proven
	f.phased = guess.Proven && guess.Peak > swing*guess.Mean
	if top = max(top, guess.Peak+margin*guess.Error); f.unproven {
		top = max(top, share)
	}
	f.declared = float32(declared)
	if r.overruns > 0 {
		// Its share of a node's power may have been put down to its neighbours.
		top = min(top*units.Watts(math.Exp2(float64(r.overruns))), max(k.span, share))
		f.declared = float32(top)
	}
	reserve := max(top, guess.Peak+2*margin*guess.Error) + margin*drift*top
	if f.learned && guess.Basis < learn.Settled {
		// A name's past says little of a new job of that name.
		reserve = max(reserve, min(margin, 1)*caution*share)
	} else if guess.Basis == learn.Unknown {
		reserve = max(reserve, min(margin, 1)*share)
	}
	if k.span > 0 {
		top, reserve = min(top, k.span), min(reserve, k.span)
		if f.learned {
			charge, watts = min(charge, k.span), min(watts, k.span)
		}
	}
	f.least, f.declared = float32(min(top, r.least(k, declared, guess, f))), min(f.declared, float32(top))
	if c.cfg.Watts != WattsIgnore {
		// Rounding down lets shares that add up to a node fit on it.
		if f.charge = units.ToMilli(charge); f.learned {
			f.charge = units.Milli(charge * 1000)
		}
	}
	f.watts, f.top, f.reserve = float32(watts), float32(top), float32(reserve)
	return f
}

// least is what a row's task needs of a budget when nothing else runs. What was
// worked out from shared nodes may delay it, but does not overrule its own figure.
func (r *row) least(k *NodeKind, declared units.Watts, guess learn.Guess, f figure) units.Watts {
	switch drew := r.drew[k.host.Class]; {
	case declared > 0 && (!f.learned || f.unproven):
		return max(declared, drew)
	case f.unproven:
		return math.MaxFloat32
	default:
		return max(guess.Peak, drew)
	}
}

// figure works out a waiting task's figures and rank, and returns its shape.
func (c *Core) figure(t *Task) shapes.Shape {
	kinds := c.roster.kinds
	if len(t.figures) != len(kinds) {
		t.figures = make([]figure, len(kinds))
	}
	shape := shapes.Unlimited()
	shape[shapes.CPU], shape[shapes.RAM], shape[shapes.GPUs] = float32(t.need.CPU), float32(t.need.RAM), float32(t.need.GPUs)
	var weight, runTime, size float32
	for i, k := range kinds {
		f := c.estimate(t.row, k)
		t.figures[i] = f
		watts, reserve := shapes.Watts+i%shapes.Lanes, shapes.Reserve+i%shapes.Lanes
		shape[watts] = min(shape[watts], float32(f.charge))
		if len(c.ledger.limits) == 0 {
			f.reserve = 0
		}
		shape[reserve] = min(shape[reserve], f.reserve)
		shape[shapes.Time] = min(shape[shapes.Time], f.runTime)
		weight, runTime, size = weight+f.watts, runTime+f.runTime, size+float32(t.Needs(k).Share(k.largest))
	}
	count := float32(max(len(kinds), 1))
	t.rank.Priority = int32(min(max(t.spec.Priority, math.MinInt32+1), math.MaxInt32))
	t.rank.Weight, t.rank.Time, t.rank.Size = weight/count, runTime/count, size/count
	if t.spec.Watts > 0 && c.cfg.Watts != WattsLearned {
		t.rank.Weight = float32(t.spec.Watts)
	}
	if runTime == 0 {
		t.rank.Time = unknownTime
	}
	return shape
}

// outdate notes that the guesses for a name have changed.
func (q *queue) outdate(name *learn.Name) {
	f := q.families[name]
	if f == nil || len(f.waiting) == 0 {
		return
	}
	if !f.outdated {
		f.outdated, q.outdated = true, append(q.outdated, f)
	}
}

// earn is called for each launch. Figuring a large family again at every change
// would cost the square of the queue's size, so each launch pays for a fixed amount
// of that work: enough to keep a queue of some thousands current.
func (q *queue) earn() { q.credit = min(q.credit+max(1, 1<<18/q.peak), 1<<20) }

// learns reports whether learning can change a row's figures.
func (c *Core) learns(spec *workload.Task) bool {
	return spec.Estimate == 0 || spec.Watts == 0 || c.cfg.Watts == WattsLearned || len(c.ledger.limits) > 0
}

// refigure brings outdated families up to date, as far as the credit goes.
func (c *Core) refigure() {
	q := &c.queue
	for len(q.outdated) > 0 && q.credit > 0 {
		f := q.outdated[0]
		q.outdated[0], q.outdated, f.outdated = nil, q.outdated[1:], false
		q.credit -= len(f.waiting)
		for _, t := range f.waiting {
			c.refigureTask(t)
		}
	}
}

// cheapened notes that a task needs less than was thought. Acting on that means
// looking at every node again, so a large cluster lets such news collect for a
// while. A node on which a task ends is looked at regardless.
func (c *Core) cheapened(t *Task) {
	const nodesPerSecond = 200
	if delay := len(c.roster.nodes) / nodesPerSecond; delay > 0 {
		c.offers.retryAt = min(c.offers.retryAt, c.now+units.Seconds(delay))
	} else {
		c.loosen(t.need)
	}
}

func (c *Core) refigureAll() {
	for t := range c.queue.all {
		c.follow(t)
		c.refigureTask(t)
	}
}

func (c *Core) refigureTask(t *Task) {
	var buffer [shapes.Lanes]figure
	old, oldWork := append(buffer[:0], t.figures...), t.work()
	shape := c.figure(t)
	t.line.index.Change(&t.item, shape, t.rank)
	c.queue.work += (t.work() - oldWork) * float64(t.Left())
	for i, f := range t.figures {
		if i >= len(old) || f.charge < old[i].charge || f.reserve < old[i].reserve && c.ledger.binds {
			c.cheapened(t)
			return
		}
	}
}
