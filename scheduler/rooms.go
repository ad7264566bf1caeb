package scheduler

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/plan"
	"github.com/rheostat-sched/rheostat/scheduler/internal/queue"
	"github.com/rheostat-sched/rheostat/scheduler/internal/shift"
	"github.com/rheostat-sched/rheostat/units"
)

// rooms is the nodes, the cluster's budget and the work that is not held, as a [shift.Plan].
type rooms struct {
	shift.Plan
	work *allocations
	// full is set if the queue alone outlasts the longest delay.
	full bool
	// budgeted is set if watts count, and mostWatts is the most above idle within the longest delay.
	budgeted  bool
	mostWatts units.Milli
	// waking is the longest that a node that sleeps may need to be ready.
	waking units.Seconds
	pools  map[queue.Constraint]*shift.Pool
	shares map[request]Resources
}

// request is what a task asks of one node.
type request struct {
	queue.Constraint
	need  Resources
	watts units.Watts
}

func newRooms(work *allocations, outlook *shift.Outlook) *rooms {
	const grains = 1440
	maxDelay := work.cfg.Follow.MaxDelay
	r := &rooms{work: work, pools: map[queue.Constraint]*shift.Pool{}, shares: map[request]Resources{}}
	var watts []plan.Step
	for _, b := range work.ledger.Budgets() {
		if b.Name != "" {
			continue
		}
		var had units.Milli
		for at, room := range b.Rooms() {
			has := units.ToMilli(room + b.Floor() - b.Idle())
			r.budgeted, watts, had = true, append(watts, plan.Step{At: at, Free: Resources{Watts: has - had}}), has
			if at <= work.clock.Now()+maxDelay {
				r.mostWatts = max(r.mostWatts, has)
			}
		}
	}
	r.Plan = shift.Plan{Outlook: outlook, Cluster: r.newPool(queue.Constraint{}, watts), Grain: max(maxDelay/grains, minDelay)}
	r.Spare = spare(work.roster.nodes)
	for _, n := range work.roster.nodes {
		if p := n.info.Sleep; p != nil && work.cfg.Sleep != (Sleep{}) {
			r.waking = max(r.waking, p.Shutdown+p.Boot)
		}
	}
	for t := range work.queue.All {
		if r.queue(t, t.Left()); r.full {
			break
		}
	}
	return r
}

// queue counts some instances that are not held.
func (r *rooms) queue(t *Task, instances int) {
	if now := r.work.clock.Now(); !r.full && !t.misfit && r.share(t.row) != (Resources{}) {
		j := r.job(t, now+r.work.cfg.Follow.MaxDelay)
		j.Count = instances
		r.full = !r.Queue(now, j)
	}
}

// book returns starts, in order, for those of a task's instances that have room, and how many have none.
func (r *rooms) book(t *Task, latest units.Seconds) (bookings []shift.Booking, left int) {
	if r.full || r.share(t.row) == (Resources{}) {
		return nil, t.Left()
	}
	bookings, left = r.Book(r.work.clock.Now(), r.job(t, latest-r.waking))
	slices.SortFunc(bookings, func(a, b shift.Booking) int { return cmp.Compare(a.At, b.At) })
	return bookings, left
}

// newPool returns what the nodes that meet a constraint have free as their tasks end.
func (r *rooms) newPool(k queue.Constraint, changes []plan.Step) *shift.Pool {
	var free Resources
	now := r.work.clock.Now()
	for _, n := range r.work.roster.nodes {
		if !usable(n) || refuses(k, n) != Fits {
			continue
		}
		total := n.Total()
		total.Watts = 0
		free = free.Plus(total)
		for _, p := range n.parts {
			takes := r.share(p.job.row)
			if r.budgeted && k == (queue.Constraint{}) {
				takes.Watts = units.ToMilli(p.Predicted)
			}
			// One that has overrun, or whose length is unknown, is taken to be half way.
			ends := p.ends()
			if ends <= now || ends == units.Never {
				ends = min(now+max(now-p.since, 1), p.latestEnd(now))
			}
			free, changes = free.Minus(takes), append(changes, plan.Step{At: ends, Free: takes})
		}
	}
	if k != (queue.Constraint{}) {
		free.Watts = plenty
	}
	return shift.NewPool(now, free, changes...)
}

// spare returns the cpu to leave for work that is yet to come: that of half the nodes that
// are busy now, up to a quarter of all.
func spare(nodes []*Node) (cpu units.Milli) {
	busy := slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return len(n.parts) == 0 })
	for _, n := range busy[:min(len(busy)/2, len(nodes)/4)] {
		cpu += n.Total().CPU
	}
	return cpu
}

func usable(n *Node) bool { return n.kind != nil && !n.power.Gone && n.State() != SetAside }

// share returns what a task takes of a sum over nodes: what it needs, and its part of what
// a node that is full of such tasks has left over. It is nothing if no node would do.
func (r *rooms) share(of *row) Resources {
	key := request{of.constraint(), of.need, of.spec.Watts}
	share, known := r.shares[key]
	if known {
		return share
	}
	var total Resources
	places := 0
	for _, n := range r.work.roster.nodes {
		need := of.need
		if n.Total().Watts > 0 && r.work.cfg.Watts != WattsIgnore && r.work.cfg.Watts != WattsLearned {
			need.Watts = units.ToMilli(r.work.model.Declared(of.spec, n.info.Class))
		}
		if usable(n) && refuses(key.Constraint, n) == Fits {
			total, places = total.Plus(n.Total()), places+shift.Fit(n.Total(), need)
		}
	}
	if places > 0 {
		share = shift.Scale(of.need, float64(shift.Fit(total, of.need))/float64(places))
	}
	r.shares[key] = share
	return share
}

// job describes a task's instances on an average node.
func (r *rooms) job(t *Task, latest units.Seconds) shift.Job {
	j := shift.Job{Need: r.share(t.row), Count: t.Left(), Latest: latest}
	var watts, length, nodes float32
	for _, k := range r.work.roster.kinds {
		if t.spec.Class == "" || t.spec.Class == k.Class() {
			f, n := r.work.model.Figure(t.model, &k.model), float32(len(k.nodes))
			watts, length, nodes = watts+n*f.Watts, length+n*f.RunTime, nodes+n
		}
	}
	nodes = max(nodes, 1)
	j.Length = cmp.Or(units.Seconds(length/nodes), t.spec.Timeout)
	estimate := j.Length
	if t.spec.Estimate == 0 {
		estimate = 0
	}
	j.Likely = r.work.holds.lengths.Of(t.spec.Name, estimate)
	if r.budgeted {
		j.Need.Watts = units.ToMilli(float64(watts / nodes))
	}
	j.Need = shift.Scale(j.Need, float64(t.spec.Width()))
	j.Need.Watts = min(j.Need.Watts, r.mostWatts) // A job that wants more runs alone, under caps.
	if k := t.constraint(); k != (queue.Constraint{}) {
		if r.pools[k] == nil {
			r.pools[k] = r.newPool(k, nil)
		}
		j.Pool = r.pools[k]
	}
	return j
}
