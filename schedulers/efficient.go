package schedulers

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// asFast is the ratio within which run times count as equal. Learned ones differ
	// a little between classes that are equally fast.
	asFast = 1.01
	// slack is how many times its length the queue must last for a task to be in no hurry.
	slack = 3
	// offerDelay is how long a node that has come free may take to be offered.
	offerDelay = 5
)

// efficient is list scheduling, longest task first, with each task on the kind of
// node where it takes the least energy without lengthening the run. A queue of few
// task types is packed instead, see [packer], and [reservations] keep any task from
// starving. Jobs on several nodes go by [placeJobs]. What a rule buys was measured in the simulator, by switching it off on
// the workloads of docs/results.md.
type efficient struct {
	packer       packer
	reservations reservations
	// horizon is when the last of the tasks launched so far is expected to end.
	horizon units.Seconds
	// fasterDue is when a faster node should have come free, while a task waits for one.
	fasterDue units.Seconds
	cores     float64
}

func newEfficient() scheduler.Policy {
	return &efficient{reservations: reservations{held: map[*scheduler.Task]*reservation{}}, fasterDue: units.Never}
}

func (e *efficient) Place(v scheduler.View) {
	if v.Wide() {
		placeJobs(v)
		return
	}
	e.cores = 0
	for _, k := range v.Kinds() {
		e.cores += cores(k)
	}
	e.packer.update(v)
	if v.Budgeted() {
		e.reservations.keepWatts(v)
		// Busy nodes go first: an empty one costs its lowest cap, however light the task.
		for n := range v.Offers() {
			for n.Unused() != n.Total() && e.placeOne(v, n) {
				continue
			}
		}
	}
	for n := range v.Offers() {
		for e.placeOne(v, n) {
			continue
		}
	}
}

// placeOne launches the task that a node would take next, there or on a better node.
func (e *efficient) placeOne(v scheduler.View, n *scheduler.Node) bool {
	t := e.choose(v, n)
	if t == nil {
		return false
	}
	// Where every node will be full anyway, moving a task spoils the packing, by 1 to 5 %.
	if !e.packer.fillsCluster {
		if better := leastThrottled(v, t, e.leastEnergy(v, t, n)); better != n {
			if rival := e.choose(v, better); rival != nil {
				// A task with no choice of node, or with a reservation, has the first call on it.
				if v.Check(rival, n) != scheduler.Fits || e.reservations.allow(v, better, t) != t {
					t = rival
				}
				n = better
			}
		}
	}
	e.horizon = max(e.horizon, v.Now()+t.RunTime(n.Kind()))
	if !v.Launch(t, n) {
		return false
	}
	if v.Now() < e.fasterDue {
		e.fasterDue = units.Never
	}
	e.packer.launched(t)
	return true
}

// choose returns the task that a node should take next, or nil.
func (e *efficient) choose(v scheduler.View, n *scheduler.Node) *scheduler.Task {
	t := v.Find(n, scheduler.Query{Order: scheduler.Longest})
	if t == nil {
		return nil
	}
	if sooner := e.byWaiting(v, t, n); sooner > 0 {
		if t = v.Find(n, scheduler.Query{Order: scheduler.Longest, Within: sooner}); t == nil {
			return nil
		}
	} else if oldest := e.reservations.first(v); oldest != nil && t.Spec().Submit > oldest.Spec().Submit {
		// Where tasks keep arriving, the longest first would more than double the mean wait.
		t = v.Find(n, scheduler.Query{Order: scheduler.Smallest})
	} else if packed := e.packer.pick(v, n, t.Spec().Priority); packed != nil {
		t = packed
	} else if learned := t.RunTime(n.Kind()); v.Capping() && t.Spec().Estimate == 0 && learned > 0 && slack*learned < e.timeToDrain(v) {
		// Learned lengths sort the queue by name, and tasks of one name peak together.
		// Keeping them mixed ends CRESCO6 2.4 % sooner without caps, and lets eco learn
		// from one run of a name before the next.
		t = v.Find(n, scheduler.Query{Order: scheduler.Oldest})
	}
	return e.reservations.allow(v, n, t)
}

// leastEnergy returns the offered node on which a task takes the fewest joules,
// among those on which it ends no later than the run would anyway. n is one that
// it fits. This saves 15 to 19 % of the energy at light load.
func (e *efficient) leastEnergy(v scheduler.View, t *scheduler.Task, n *scheduler.Node) *scheduler.Node {
	options, here := append(make([]*scheduler.Node, 0, 8), n), n.Kind()
	quickest := length(t, here)
	for _, k := range v.Kinds() {
		if joules(t, k) < joules(t, here) || length(t, k) < length(t, here) {
			if other := v.Offered(k, t); other != nil {
				options, quickest = append(options, other), min(quickest, length(t, k))
			}
		}
	}
	allowed := quickest * asFast
	if t.RunTime(here) > 0 {
		allowed = max(allowed, e.horizon-v.Now(), e.timeToDrain(v))
	}
	var best *scheduler.Node
	for _, option := range options {
		if k := option.Kind(); length(t, k) <= allowed && (best == nil || joules(t, k) < joules(t, best.Kind())) {
			best = option
		}
	}
	return best
}

// leastThrottled returns n, unless its group's budget would slow a task that another
// offered node could run sooner. Beside a tight rack, that ends a run 31 % sooner.
func leastThrottled(v scheduler.View, t *scheduler.Task, n *scheduler.Node) *scheduler.Node {
	if v.Squeeze(t, n) <= asFast {
		return n
	}
	throttled := func(n *scheduler.Node) float64 { return float64(length(t, n.Kind())) * v.Squeeze(t, n) }
	for _, other := range v.Nodes() {
		if v.Check(t, other) == scheduler.Fits && throttled(other)*asFast < throttled(n) {
			n = other
		}
	}
	return n
}

// byWaiting returns how soon a task would end if it waited for all that runs to end,
// and for the faster nodes to work off the whole queue, or 0 if n is no slower than
// that. Those nodes may be another framework's, so after one wait in vain there is
// no other. With nodes at a quarter of the speed, this halves a short run.
func (e *efficient) byWaiting(v scheduler.View, t *scheduler.Task, n *scheduler.Node) units.Seconds {
	now, here, kinds := v.Now(), t.RunTime(n.Kind()), v.Kinds()
	if spec := t.Spec(); here <= e.horizon-now || now >= e.fasterDue || spec.Host != "" || spec.Class != "" {
		return 0
	}
	// pace is how many cores of an average kind the faster nodes stand for.
	var pace float64
	var there units.Seconds
	for _, k := range kinds {
		if runTime := t.RunTime(k); runTime > 0 && runTime*asFast < here && couldHold(v, k.Nodes()[0], t) {
			pace, there = pace+cores(k)*float64(meanRunTime(t, kinds)/runTime), max(there, runTime)
		}
	}
	wait := max(e.horizon-now, 0) + units.Seconds(v.Backlog()/pace)
	if pace == 0 || wait+there >= here {
		return 0
	}
	e.fasterDue = min(e.fasterDue, now+wait+offerDelay)
	v.Later(e.fasterDue - now)
	return wait + there
}

// timeToDrain is how long the whole cluster needs for the tasks that wait.
func (e *efficient) timeToDrain(v scheduler.View) units.Seconds {
	return units.Seconds(v.Backlog() / e.cores)
}

// couldHold reports whether a task could start on a node if nothing else ran.
func couldHold(v scheduler.View, n *scheduler.Node, t *scheduler.Task) bool {
	if cause := v.Check(t, n); cause == scheduler.WrongHost || cause == scheduler.WrongClass || cause == scheduler.BeyondBudget {
		return false
	}
	need, total := t.Needs(n.Kind()), n.Total()
	if total.Watts == 0 {
		need.Watts = 0
	}
	return total.Holds(need)
}

// length is a task's run time on a kind of node or, where that is unknown, a
// figure in proportion to it.
func length(t *scheduler.Task, k *scheduler.NodeKind) units.Seconds {
	if runTime := t.RunTime(k); runTime > 0 {
		return runTime
	}
	return units.Seconds(1 / k.Speed())
}

func joules(t *scheduler.Task, k *scheduler.NodeKind) units.Joules {
	return t.Watts(k).Over(length(t, k))
}

func meanRunTime(t *scheduler.Task, kinds []*scheduler.NodeKind) (mean units.Seconds) {
	for _, k := range kinds {
		mean += t.RunTime(k) / units.Seconds(len(kinds))
	}
	return mean
}

func cores(k *scheduler.NodeKind) float64 {
	return float64(len(k.Nodes())) * k.Nodes()[0].Total().CPU.Float()
}
