package profile

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// probe is one instance of a workload's row, on a node that stands for its class.
type probe struct {
	row  int
	node scheduler.NodeInfo
}

// batch is the probes of one run. The run has their nodes and no others, one of
// each class, so a task's class is enough to give it a node of its own.
type batch []probe

// plan returns the runs to make, and a failed figure for each kind that fits no node.
func plan(tasks []workload.Task, nodes []scheduler.NodeInfo) (batches []batch, unplaced []Figure) {
	var kinds []Kind
	rows := map[Kind][]int{}
	for i := range tasks {
		kind := kindOf(&tasks[i])
		if rows[kind] == nil {
			kinds = append(kinds, kind)
		}
		rows[kind] = append(rows[kind], i)
	}
	for _, kind := range kinds {
		probes := probesOf(rows[kind], tasks, nodes)
		if len(probes) == 0 {
			unplaced = append(unplaced, Figure{Kind: kind, Err: errors.New("no measured node can hold it; check its cpu, ram, gpus, host and class")})
			continue
		}
		// A task cannot ask for a node with no class, so that one is a run's only node.
		if len(probes) > 1 && probes[0].node.Class == "" {
			batches, probes = append(batches, probes[:1]), probes[1:]
		}
		batches = append(batches, probes)
	}
	return batches, unplaced
}

// probesOf picks, in order of class, each class's first node that holds one of the rows.
func probesOf(rows []int, tasks []workload.Task, nodes []scheduler.NodeInfo) (probes batch) {
	covered := map[string]bool{}
	for _, node := range nodes {
		if covered[node.Class] {
			continue
		}
		if at := slices.IndexFunc(rows, func(row int) bool { return holds(node, &tasks[row]) }); at >= 0 {
			probes, covered[node.Class] = append(probes, probe{rows[at], node}), true
		}
	}
	slices.SortFunc(probes, func(a, b probe) int { return cmp.Compare(a.node.Class, b.node.Class) })
	return probes
}

func holds(node scheduler.NodeInfo, t *workload.Task) bool {
	return strings.HasPrefix(node.Host, t.Host) && (t.Class == "" || t.Class == node.Class) &&
		units.ToMilli(t.CPU) <= node.Total.CPU && units.ToMilli(t.RAM) <= node.Total.RAM && units.ToMilli(t.GPUs) <= node.Total.GPUs
}

func (b batch) nodeNames() (names []string) {
	for _, p := range b {
		names = append(names, p.node.Name)
	}
	return names
}

func (b batch) workload(from workload.Workload, limit units.Seconds) *workload.Workload {
	var w workload.Workload
	for _, p := range b {
		task := from.Tasks[p.row]
		task.Inst, task.Submit, task.Class = 1, 0, p.node.Class
		if limit > 0 && (task.Timeout == 0 || limit < task.Timeout) {
			task.Timeout = limit
		}
		if task.Timeout > 0 {
			task.Retries = 0 // reaching the limit is no failure here
		}
		w.Tasks, w.Truths = append(w.Tasks, task), append(w.Truths, from.Truths[p.row])
	}
	w.Hash = workload.Hash(w.Tasks, w.Truths)
	return &w
}
