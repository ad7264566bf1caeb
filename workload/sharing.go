package workload

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/units"
)

// tenancy is a job's coming to a node or, with negative cores, its leaving.
type tenancy struct {
	at    units.Seconds
	cores float64
	job   *slurmJob
}

// shareNodes divides the power of a node among the jobs that were on it together, by
// their cores. Slurm charges each of them all the node's energy.
func (a *accounting) shareNodes() error {
	if !slices.ContainsFunc(a.records, func(j slurmJob) bool { return j.watts > 0 }) {
		return nil
	}
	nodes, parts := map[string]int{}, 0
	var tenancies [][]tenancy
	for i := range a.records {
		j := &a.records[i]
		if parts += j.nodes; parts > maxInstances {
			return input.At(j.line, errTooManyRows)
		}
		hosts, cores := input.Hosts(j.hosts, j.nodes), j.cores/float64(max(j.nodes, 1))
		if j.start == 0 || j.runtime <= 0 || cores == 0 || len(hosts) < j.nodes {
			a.count(j.watts > 0 && cores > 0 && cores < a.machines[0].CPU,
				"had part of a node, and may have shared it; charged all its power, for want of Start and NodeList")
			continue
		}
		for _, host := range hosts {
			if _, known := nodes[host]; !known {
				nodes[host], tenancies = len(tenancies), append(tenancies, nil)
			}
			n := nodes[host]
			tenancies[n] = append(tenancies[n], tenancy{j.start, cores, j}, tenancy{j.start + j.runtime, -cores, j})
		}
	}
	for _, changes := range tenancies {
		shareNode(changes)
	}
	for i := range a.records {
		j := &a.records[i]
		j.share = thousandths(1000*j.share) / 1000
		a.count(j.watts > 0 && j.share > 0 && j.share < 1, "shared nodes, whose power is divided among their jobs by cores")
	}
	return nil
}

// shareNode adds to each job's share what it had of one node.
func shareNode(changes []tenancy) {
	slices.SortStableFunc(changes, func(a, b tenancy) int { return cmp.Compare(a.at, b.at) })
	// perCore is how many of the node's seconds so far fall to a core that was taken throughout.
	var perCore, taken float64
	for i, c := range changes {
		if taken > 1e-6 {
			perCore += float64(c.at-changes[i-1].at) / taken
		}
		taken += c.cores
		c.job.share -= c.cores * perCore / (float64(c.job.runtime) * float64(c.job.nodes))
	}
}
