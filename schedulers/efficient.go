package schedulers

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// leisure is how many times its length the queue must last for a task to be in no hurry.
const leisure = 3

// efficient starts the longest tasks first, each on the kind of node where it
// costs the fewest joules without lengthening the run. Smaller tasks fill the
// gaps, as far as the [claims] let them. While the queue is deep and every node will
// be full anyway, a [packer] chooses instead, guided by a [plan].
type efficient struct {
	claims claims
	packer packer
	plan   plan
	// horizon is when the last of the tasks launched so far is expected to end.
	horizon units.Seconds
	// launchDue is when a faster node should have come free, while a task waits for one.
	launchDue units.Seconds
	// cores is the size of the cluster, which had so many nodes.
	cores float64
	nodes int
	// options is scratch space for cheapest.
	options []*scheduler.Node
}

func newEfficient() scheduler.Policy {
	return &efficient{claims: claims{held: map[*scheduler.Task]*claim{}}, plan: newPlan(), launchDue: units.Never}
}

func (e *efficient) Place(v scheduler.View) {
	if nodes := v.Nodes(); len(nodes) != e.nodes {
		e.nodes, e.cores = len(nodes), 0
		for _, n := range nodes {
			e.cores += n.Total().CPU.Float()
		}
	}
	e.claims.beginRound()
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
	if t == nil {
		return false
	}
	if _, slow := e.tooSlow(v, t, n); slow {
		return false
	}
	// The plan sees to it that long tasks start in time, so only the oldest has a claim.
	return e.claims.vet(v, n, t, units.Never) == t && e.launch(v, t, n, true)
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
			if rival != t && e.claims.latest == better {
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
	if v.Now() < e.launchDue {
		e.launchDue = units.Never
	}
	e.plan.launched(n, planned)
	e.packer.launched(t)
	e.packer.update(v)
	return true
}

// choose returns the task that a node should take next, or nil. packed is set if
// it was chosen for this very node.
func (e *efficient) choose(v scheduler.View, n *scheduler.Node) (t *scheduler.Task, packed bool) {
	if t = v.Find(n, scheduler.Query{Order: scheduler.Longest}); t == nil {
		return nil, false
	}
	drain := e.timeToDrain(v)
	if within, slow := e.tooSlow(v, t, n); slow {
		if t = v.Find(n, scheduler.Query{Order: scheduler.Longest, Within: within}); t == nil {
			return nil, false
		}
		return e.claims.vet(v, n, t, drain), true
	}
	if better := e.packer.pick(v, n, t); better != nil {
		t, packed = better, true
	} else if learned := t.RunTime(n.Kind()); v.Budgeted() && t.Spec().Estimate == 0 && learned > 0 && leisure*learned < drain {
		// Learned lengths sort the queue by name, and tasks of one name draw alike and
		// peak together. A budget goes further on a mix.
		t = v.Find(n, scheduler.Query{Order: scheduler.Oldest})
	}
	return e.claims.vet(v, n, t, drain), packed
}

// timeToDrain is how long the whole cluster needs for the tasks that wait.
func (e *efficient) timeToDrain(v scheduler.View) units.Seconds {
	return units.Seconds(v.Backlog() / e.cores)
}
