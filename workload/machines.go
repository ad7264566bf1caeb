package workload

import (
	"cmp"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// Machine is a kind of node in the cluster that a trace is replayed on.
type Machine struct {
	Count     int
	CPU, GPUs float64
	RAM       units.MiB
	Idle, Max units.Watts
}

// machines has first the size of node that holds the most cores: the usual node.
type machines []Machine

// anyMachines stands in for a cluster that is not known.
var anyMachines = machines{{Count: maxInstances, CPU: 1, GPUs: maxAmount, RAM: maxAmount, Max: maxAmount}}

func machinesOf(kinds []Machine) machines {
	if len(kinds) == 0 {
		return anyMachines
	}
	cores := map[float64]float64{}
	for _, m := range kinds {
		cores[m.CPU] += m.CPU * float64(m.Count)
	}
	return slices.SortedStableFunc(slices.Values(kinds), func(a, b Machine) int {
		return cmp.Or(cmp.Compare(cores[b.CPU], cores[a.CPU]), cmp.Compare(b.CPU, a.CPU), cmp.Compare(b.Count, a.Count))
	})
}

// shape is a job's nodes, and what it takes of each.
type shape struct {
	nodes     int
	cpu, gpus float64
	ram       units.MiB
}

// shapeOn lays a job out for nodes like m. One whose nodes are not on record takes as
// few as hold its processors and their memory, and the same of each.
func (j *pastJob) shapeOn(m Machine) shape {
	nodes := float64(j.nodes)
	if nodes == 0 {
		each := m.CPU
		if j.ram > 0 {
			each = min(each, max(math.Floor(float64(m.RAM/j.ram)*j.cores+1e-9), 1))
		}
		nodes = math.Ceil(j.cores / each)
	}
	return shape{
		nodes: int(min(nodes, maxAmount)), cpu: cmp.Or(thousandths(j.cores/nodes), m.CPU), gpus: math.Ceil(j.gpus / nodes),
		ram: max(thousandths(j.ram/units.MiB(nodes)), leastRAM),
	}
}

func thousandths[T ~float64](amount T) T { return T(math.Round(float64(amount)*1000) / 1000) }

func (m Machine) holds(s shape) bool { return m.CPU >= s.cpu && m.RAM >= s.ram && m.GPUs >= s.gpus }

// holding counts the nodes that can hold a part of a job, and returns the commonest.
func (ms machines) holding(s shape) (count int, usual Machine) {
	for _, m := range slices.Backward(ms) {
		if m.holds(s) {
			count, usual = count+m.Count, m
		}
	}
	return count, usual
}

// fit lays a job out for the commonest nodes on which it can run, and returns those.
// If there are none, the shape is that for the usual node.
func (ms machines) fit(j *pastJob) (s shape, on Machine, fits bool) {
	sizes := ms
	if j.cores == 0 {
		sizes = ms[:1] // Whole nodes stay whole.
	}
	for _, m := range sizes {
		s = j.shapeOn(m)
		if count, usual := ms.holding(s); count >= s.nodes {
			return s, usual, true
		}
	}
	return j.shapeOn(ms[0]), ms[0], false
}

func (ms machines) cores() (total float64) {
	for _, m := range ms {
		total += m.CPU * float64(m.Count)
	}
	return total
}

func (ms machines) fits(j pastJob) bool {
	_, _, fits := ms.fit(&j)
	return fits
}

// largest returns the most cores that a node has.
func (ms machines) largest() float64 {
	return slices.MaxFunc(ms, func(a, b Machine) int { return cmp.Compare(a.CPU, b.CPU) }).CPU
}
