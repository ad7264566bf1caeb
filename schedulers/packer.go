package schedulers

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

const (
	// maxTypes is the most task types that are packed. A more varied queue fills a
	// node's gaps by itself.
	maxTypes = 12
	// urgency is how much more a task is worth for being as long as the queue. It ends
	// short runs 2 to 4 % sooner.
	urgency = 3
	// unknownLength is how many times the longest known length an unknown one is taken
	// to be, so that it is learned early. It ends short runs 2 % sooner.
	unknownLength = 2
	// scanRate is how many waiting tasks may be regrouped for each round or launch,
	// so that the cost of a placement does not grow with the queue.
	scanRate = 32
)

// packer fills each node as a knapsack. A task's value is the share of the cluster
// that it would take if only its type were left, gaps included, so types that need
// different resources end up side by side. It ends runs 3 to 5 % sooner.
type packer struct {
	// types has the longest first. It is empty while the queue is too varied.
	types []taskType
	// fillsCluster is set if at the start of the round they would not all fit at once.
	fillsCluster bool
	// edits is [scheduler.View.Edits] at the last regrouping, and pause the rounds and
	// launches until the next.
	edits           uint64
	pause, launches int
}

// taskType is the waiting tasks that have one name, size and set of constraints.
type taskType struct {
	// tasks has the longest first, and left counts their instances.
	tasks []*scheduler.Task
	left  int
	// share and length are an instance's share of the cluster and its run time.
	share, length float64
}

func typeOf(types []taskType, t *workload.Task) int {
	return slices.IndexFunc(types, func(tt taskType) bool {
		u := tt.tasks[0].Spec()
		return t.CPU == u.CPU && t.RAM == u.RAM && t.GPUs == u.GPUs && t.Priority == u.Priority &&
			t.Name == u.Name && t.Class == u.Class && t.Host == u.Host
	})
}

// update begins a round.
func (p *packer) update(v scheduler.View) {
	if p.pause--; p.pause < 0 && (len(p.types) == 0 || p.edits != v.Edits()) {
		p.regroup(v)
	}
	p.prune()
	var load, longest float64
	for i := range p.types {
		tt, atOnce := &p.types[i], 0
		for _, k := range v.Kinds() {
			atOnce += len(k.Nodes()) * howMany(tt.tasks[0].Needs(k), k.Nodes()[0].Total())
		}
		tt.share, tt.length = 1/float64(max(atOnce, 1)), float64(meanRunTime(tt.tasks[0], v.Kinds()))
		load, longest = load+tt.share*float64(tt.left), max(longest, tt.length)
	}
	for i := range p.types {
		p.types[i].length = cmp.Or(p.types[i].length, unknownLength*longest, 1)
	}
	slices.SortStableFunc(p.types, func(a, b taskType) int { return cmp.Compare(b.length, a.length) })
	p.fillsCluster = load >= 1
}

func (p *packer) regroup(v scheduler.View) {
	scanned := 0
	p.types, p.edits = nil, v.Edits()
	for t := range v.Waiting() {
		i := typeOf(p.types, t.Spec())
		if scanned++; i < 0 && len(p.types) == maxTypes {
			p.types, p.pause = nil, scanRate+scanned/scanRate
			return
		} else if i < 0 {
			i, p.types = len(p.types), append(p.types, taskType{})
		}
		p.types[i].tasks, p.types[i].left = append(p.types[i].tasks, t), p.types[i].left+t.Left()
	}
	p.pause = scanned / scanRate
	for _, tt := range p.types {
		slices.SortFunc(tt.tasks, func(a, b *scheduler.Task) int {
			if a.Before(b, scheduler.Longest) {
				return -1
			}
			return 1
		})
	}
}

func (p *packer) launched(t *scheduler.Task) {
	if i := typeOf(p.types, t.Spec()); i >= 0 {
		p.types[i].left = max(p.types[i].left-1, 1)
	}
	p.pause, p.launches = p.pause-1, p.launches+1
	p.prune()
}

// prune drops the tasks and types that no longer wait.
func (p *packer) prune() {
	for i := range p.types {
		for tt := &p.types[i]; len(tt.tasks) > 0 && tt.tasks[0].Left() == 0; {
			tt.tasks = tt.tasks[1:]
		}
	}
	p.types = slices.DeleteFunc(p.types, func(tt taskType) bool { return len(tt.tasks) == 0 })
}

// item is a task type as one node's knapsack sees it.
type item struct {
	task  *scheduler.Task
	left  int
	need  scheduler.Resources
	value float64
}

// pick returns the task of a priority that a node should take next, or nil.
func (p *packer) pick(v scheduler.View, n *scheduler.Node, priority int) *scheduler.Task {
	if len(p.types) == 0 {
		return nil
	}
	var drain float64
	for _, tt := range p.types {
		drain += tt.length * tt.share * float64(tt.left)
	}
	items := make([]item, 0, maxTypes)
	first, urgent := 0, float64(urgency)
	if v.Capping() && slack*p.types[0].length < drain {
		// Until the end nears, types take turns: a capper can do more with a mix.
		first, urgent = p.launches, 0
	}
	for i := range p.types {
		tt := &p.types[(first+i)%len(p.types)]
		if t := tt.tasks[0]; t.Spec().Priority == priority && v.Check(t, n) == scheduler.Fits {
			items = append(items, item{t, tt.left, t.Needs(n.Kind()), tt.share * (1 + urgent*tt.length/drain)})
		}
	}
	return bestPair(items, n.Free())
}

// bestPair returns the longer task of the most valuable way to fill some room with two
// types. Two are enough while at most two resources are scarce, and asking again
// after a launch brings in more.
func bestPair(items []item, room scheduler.Resources) (best *scheduler.Task) {
	var most float64
	for i, first := range items {
		free := room
		for count := 1; count <= first.left && free.Holds(first.need); count++ {
			free = free.Minus(first.need)
			var rest float64
			for _, second := range items[i+1:] {
				rest = max(rest, float64(min(second.left, howMany(second.need, free)))*second.value)
			}
			if value := float64(count)*first.value + rest; value > most*(1+1e-9) {
				best, most = first.task, value
			}
		}
	}
	return best
}

// howMany returns how many of need fit in room.
func howMany(need, room scheduler.Resources) int {
	if share := need.Share(room); share > 0 && room.Holds(need) {
		return int(1/share + 1e-9)
	}
	return 0
}
