package pcp

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/pcp/internal/pmcd"
)

// perfevent's instances are CPUs, each of which repeats its package's counter,
// and PCP does not say which package a CPU is in. But repeats stay within the
// energy spent while the agent opened them, and two packages drift apart for ever.
const (
	// apart is the difference in joules beyond which two CPUs are in two packages.
	apart = 100
	// A smaller difference marks a repeat if it is at most this share of the count.
	// CPUs of two NUMA nodes are seldom in one package, so they must agree better.
	alikeInNode, alikeAcrossNodes = 2e-2, 2.5e-4
)

// planPerfevent picks one CPU of each package.
func planPerfevent(ctx context.Context, d daemon, source source, packages snapshot) (*raplMeter, error) {
	nodes, err := takeSnapshot(ctx, d, "hinv.map.cpu_node")
	var dram snapshot
	if err == nil && source.dram != "" {
		dram, err = takeSnapshot(ctx, d, source.dram)
	}
	if err != nil {
		return nil, err
	}
	groups, err := groupCPUs(packages, nodes, source.joules)
	if err != nil {
		return nil, err
	}
	meter := &raplMeter{}
	for i, cpus := range groups {
		zone := "package-" + strconv.Itoa(i)
		if err := meter.add(zone, source, packages, cpus[0]); err != nil {
			return nil, err
		}
		for _, cpu := range cpus[1:] {
			meter.repeats = append(meter.repeats, [2]uint32{packages.ids[cpus[0]], packages.ids[cpu]})
		}
		if len(dram.values) == 0 {
			continue
		}
		at := slices.IndexFunc(cpus, func(cpu string) bool { _, found := dram.values[cpu]; return found })
		if at < 0 {
			return nil, unmeasurablef("has no DRAM counter for %s: give both events the same CPUs in perfevent.conf", cpus[0])
		}
		if err := meter.add(zone+"/dram", source, dram, cpus[at]); err != nil {
			return nil, err
		}
	}
	return meter, nil
}

// groupCPUs returns the CPUs of each package, in order.
func groupCPUs(packages, nodes snapshot, unit float64) (groups [][]string, err error) {
	joules := func(cpu string) float64 { return float64(packages.values[cpu].Bits) * unit }
	cpus := slices.SortedFunc(maps.Keys(packages.values), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
	})
	for _, cpu := range cpus {
		i := slices.IndexFunc(groups, func(group []string) bool { return math.Abs(joules(cpu)-joules(group[0])) <= apart })
		if i < 0 {
			groups = append(groups, []string{cpu})
			continue
		}
		first, alike := groups[i][0], alikeAcrossNodes
		if nodes.values[cpu] == nodes.values[first] {
			alike = alikeInNode
		}
		if math.Abs(joules(cpu)-joules(first)) > alike*joules(first) {
			return nil, unmeasurablef("has not counted long enough to show whether %s and %s are in one package: "+
				"try again in a few minutes", first, cpu)
		}
		groups[i] = append(groups[i], cpu)
	}
	return groups, nil
}

// repeatsAgree reports whether the instances taken for repeats still look so.
func (r *raplMeter) repeatsAgree(result pmcd.Result) bool {
	first := r.counters[0]
	values := result.Values[first.metric]
	return !slices.ContainsFunc(r.repeats, func(pair [2]uint32) bool {
		return math.Abs(float64(int64(values[pair[0]].Bits-values[pair[1]].Bits)))*first.joules > apart
	})
}
