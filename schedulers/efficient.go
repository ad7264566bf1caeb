package schedulers

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// leisure is how many times its length the queue must last for a task to be in no hurry.
const leisure = 3

// efficient starts the longest tasks first, each on the kind of node where it
// costs the fewest joules without lengthening the run. Smaller tasks fill the
// gaps, as far as a [claim] lets them. While the queue is deep and every node will
// be full anyway, a [packer] chooses instead, guided by a [plan].
type efficient struct {
	claim  claim
	packer packer
	plan   plan
	// horizon is when the last of the tasks launched so far is expected to end.
	horizon units.Seconds
	// cores is the size of the cluster, which had so many nodes.
	cores float64
	nodes int
	// options is scratch space for cheapest.
	options []*scheduler.Node
}

func newEfficient() scheduler.Policy { return &efficient{plan: newPlan()} }

func (e *efficient) Place(v scheduler.View) {
	if nodes := v.Nodes(); len(nodes) != e.nodes {
		e.nodes, e.cores = len(nodes), 0
		for _, n := range nodes {
			e.cores += n.Total().CPU.Float()
		}
	}
	e.claim.beginRound()
	e.packer.update(v)
	e.plan.revise(v, &e.packer)
	if len(e.plan.steps) > 0 {
		// Planned launches come first, or another node might take their tasks.
		for n := range v.Offers() {
			for e.follow(v, n) {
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

// follow launches the next task that is planned for a node, if it can start.
func (e *efficient) follow(v scheduler.View, n *scheduler.Node) bool {
	t := e.plan.next(v, n, e.packer.shapes)
	// The plan sees to it that long tasks start in time, so only the oldest has a claim.
	return t != nil && e.claim.vet(v, n, t, units.Never) == t && e.launch(v, t, n, true)
}

// placeOne launches the task that a node would take next. The task may prefer
// another node, and gets it unless that node prefers another task, which is then
// placed instead. Each such step moves up the queue, so it ends.
func (e *efficient) placeOne(v scheduler.View, n *scheduler.Node) bool {
	t, packed := e.choose(v, n)
	if t == nil {
		return false
	}
	for !packed {
		better := e.cheapest(v, t, n)
		if better == n {
			break
		}
		rival, packed := e.choose(v, better)
		if rival == nil || packed {
			break
		}
		n = better
		if !rival.Before(t, scheduler.Longest) {
			if rival != t && e.claim.node == better {
				t = rival
			}
			break
		}
		t = rival
	}
	return e.launch(v, t, n, false)
}

func (e *efficient) launch(v scheduler.View, t *scheduler.Task, n *scheduler.Node, planned bool) bool {
	e.horizon = max(e.horizon, v.Now()+t.RunTime(n.Kind()))
	if !v.Launch(t, n) {
		return false
	}
	e.plan.launched(n, planned)
	e.packer.launched(t)
	e.packer.update(v)
	return true
}

// choose returns the task that a node should take next, or nil. packed is set if
// the packer chose it for this very node.
func (e *efficient) choose(v scheduler.View, n *scheduler.Node) (t *scheduler.Task, packed bool) {
	if t = v.Find(n, scheduler.Query{Order: scheduler.Longest}); t == nil {
		return nil, false
	}
	drain := e.timeToDrain(v)
	if better := e.packer.pick(v, n, t); better != nil {
		t, packed = better, true
	} else if learned := t.RunTime(n.Kind()); v.Budgeted() && t.Spec().Estimate == 0 && learned > 0 && leisure*learned < drain {
		// Learned lengths sort the queue by name, and tasks of one name draw alike and
		// peak together. A budget goes further on a mix.
		t = v.Find(n, scheduler.Query{Order: scheduler.Oldest})
	}
	return e.claim.vet(v, n, t, drain), packed
}

// timeToDrain is how long the whole cluster needs for the tasks that wait.
func (e *efficient) timeToDrain(v scheduler.View) units.Seconds {
	return units.Seconds(v.Backlog() / e.cores)
}

// cheapest returns the offered node on which a task costs the fewest joules,
// among those on which it ends no later than the run would anyway. n is one that
// it fits.
func (e *efficient) cheapest(v scheduler.View, t *scheduler.Task, n *scheduler.Node) *scheduler.Node {
	e.options = append(e.options[:0], n)
	here := n.Kind()
	quickest := length(t, here)
	for _, k := range v.Kinds() {
		if k == here || joules(t, k) >= joules(t, here) && length(t, k) >= length(t, here) {
			continue
		}
		if other := v.Offered(k, t); other != nil {
			e.options, quickest = append(e.options, other), min(quickest, length(t, k))
		}
	}
	// Learned run times differ a little between classes that are equally fast.
	allowed := quickest * 1.01
	if t.RunTime(here) > 0 {
		allowed = max(allowed, e.horizon-v.Now(), e.timeToDrain(v))
	}
	var best *scheduler.Node
	for _, option := range e.options {
		if k := option.Kind(); length(t, k) <= allowed && (best == nil || joules(t, k) < joules(t, best.Kind())) {
			best = option
		}
	}
	return best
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
