package ctl

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/units"
)

// Node is what sinfo says of one.
type Node struct {
	Name, Address string
	// Partitions are its own, the default one with "*" after it.
	Partitions []string
	Features   []string
	// State is a base state and its flags, such as "idle+drain+powered_down".
	State       string
	Total, Used units.Resources
}

// Is reports whether the node's state has any of some parts.
func (n *Node) Is(parts ...string) bool {
	for part := range strings.SplitSeq(n.State, "+") {
		if slices.Contains(parts, part) {
			return true
		}
	}
	return false
}

// Off reports whether Slurm's power saving has the node off, or on its way off or on.
func (n *Node) Off() bool { return n.Is("powered_down", "powering_down", "powering_up") }

// Dead reports whether Slurm has given up on the node, which then runs no job.
func (n *Node) Dead() bool {
	return n.Is("future") || n.Is("down", "unknown") && (n.Is("not_responding") || n.Off())
}

// Barred reports whether an operator or a fault keeps jobs from starting on the node.
func (n *Node) Barred() bool {
	return n.Is("down", "drain", "fail", "future", "invalid_reg", "unknown")
}

var nodeFields = []string{"NodeList", "NodeAddr", "Partition", "StateComplete", "CPUsState", "Memory", "AllocMem", "Gres", "GresUsed", "Features"}

// Nodes returns every node that is in a partition.
func Nodes(ctx context.Context) ([]Node, error) {
	separator := newSeparator()
	text, err := query(ctx, "sinfo", []string{"--all", "--noheader", "--Node", "--noconvert", "--Format", format(nodeFields, separator)})
	if err != nil {
		return nil, err
	}
	return ParseNodes(text, separator)
}

// ParseNodes reads the answer to [Nodes], which has a row for each node of each partition.
func ParseNodes(text, separator string) (nodes []Node, err error) {
	places := map[string]int{}
	err = eachRow(text, separator, len(nodeFields), func(f []string) {
		if i, seen := places[f[0]]; seen {
			nodes[i].Partitions = append(nodes[i].Partitions, f[2])
			return
		}
		n := Node{Name: f[0], Address: f[1], Partitions: []string{f[2]}, State: strings.ToLower(f[3])}
		// The CPUs are "allocated/idle/other/total".
		n.Total = units.Resources{CPU: milli(number(f[4][strings.LastIndexByte(f[4], '/')+1:])), RAM: milli(number(f[5])), GPUs: gpus(f[7])}
		n.Used = units.Resources{CPU: milli(number(f[4])), RAM: milli(number(f[6])), GPUs: gpus(f[8])}
		if f[9] != "(null)" {
			n.Features = strings.Split(f[9], ",")
		}
		places[n.Name], nodes = len(nodes), append(nodes, n)
	})
	return nodes, err
}

var allocationLine = regexp.MustCompile(`(?m)^ +Nodes=(\S+) CPU_IDs=(\S+) Mem=(\d+)(?: GRES=(\S*))?`)

// Allocation returns what a running job holds of each of its nodes.
func Allocation(ctx context.Context, job string) (map[string]units.Resources, error) {
	text, err := Run(ctx, "scontrol", "--details", "show", "job", job)
	held := map[string]units.Resources{}
	for _, line := range allocationLine.FindAllStringSubmatch(text, -1) {
		for _, name := range Hosts(line[1]) {
			held[name] = units.Resources{CPU: milli(len(Hosts("[" + line[2] + "]"))), RAM: milli(number(line[3])), GPUs: gpus(line[4])}
		}
	}
	return held, err
}
