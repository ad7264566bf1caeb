package scheduler

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/learn"
	"github.com/rheostat-sched/rheostat/units"
)

// NodeKind is a group of nodes on which a task is expected to behave alike: they
// have one class, speed and core count, and about the same watts.
type NodeKind struct {
	key   kindKey
	index int
	host  learn.Host
	// span is the least of its nodes' watts above idle, and largest the most that
	// any has of each resource.
	span    units.Watts
	largest Resources
	nodes   []*Node
	// most is a binary tree over nodes, of the most that any below has free.
	most []Resources
	// outdated are the nodes whose leaves in most are out of date.
	outdated []*Node
}

type kindKey struct {
	class string
	speed float64
	cpu   units.Milli
	// band is the span on a scale of 20 % steps, since no two nodes calibrate alike.
	band int
}

// Class returns the class of the kind's nodes.
func (k *NodeKind) Class() string { return k.key.class }

// Nodes returns the kind's nodes. The caller does not change the slice.
func (k *NodeKind) Nodes() []*Node { return k.nodes }

func kindOf(n *Node) kindKey {
	key := kindKey{class: n.info.Class, speed: n.info.Speed(), cpu: n.info.Total.CPU}
	key.band = int(math.Log1p(float64(n.span())) / math.Log(1.2))
	return key
}

// regroup sorts the nodes into kinds and budgets again, if any has changed.
func (c *Core) regroup() {
	if !c.roster.changed {
		return
	}
	c.roster.changed = false
	var kinds []*NodeKind
	byKey := map[kindKey]*NodeKind{}
	for _, n := range c.roster.nodes {
		if n.kind, n.reindex = nil, false; !n.metered && !c.cfg.AllowUnmeasured {
			continue
		}
		key := kindOf(n)
		k := byKey[key]
		if k == nil {
			k = &NodeKind{key: key, index: len(kinds), span: n.span()}
			byKey[key], kinds = k, append(kinds, k)
		}
		n.kind, n.slot, k.nodes = k, len(k.nodes), append(k.nodes, n)
		k.span, k.largest = min(k.span, n.span()), k.largest.larger(n.Total())
		n.freeChanged()
	}
	for _, k := range kinds {
		k.most = make([]Resources, 2<<bits.Len(uint(len(k.nodes)-1)))
		k.host = learn.Host{Class: k.key.class, PerCore: k.span / units.Watts(max(k.key.cpu.Float(), 0.001)), Speed: k.key.speed}
		if k.key.class == "" {
			k.host.Class = fmt.Sprintf("%s cores, %.0f W", k.key.cpu, math.Pow(1.2, float64(k.key.band)+0.5))
		}
	}
	alike := slices.EqualFunc(kinds, c.roster.kinds, func(a, b *NodeKind) bool { return a.key == b.key && a.host == b.host })
	c.roster.kinds = kinds
	c.groupBudgets()
	if !alike {
		c.refigureAll()
	}
}

// freeChanged notes that the node's offers or tenants have changed.
func (n *Node) freeChanged() {
	n.power.sums.current, n.answer = false, answer{}
	if n.kind != nil && !n.reindex {
		n.reindex, n.kind.outdated = true, append(n.kind.outdated, n)
	}
}

func (k *NodeKind) refresh() {
	for _, n := range k.outdated {
		n.reindex = false
		at, free := len(k.most)/2+n.slot, Resources{}
		if n.pool.held() {
			free = n.reach()
		}
		for ; at > 0 && k.most[at] != free; at /= 2 {
			k.most[at] = free
			free = free.larger(k.most[at^1])
		}
	}
	k.outdated = k.outdated[:0]
}

// first returns the first node below a branch that has room and is accepted.
func (k *NodeKind) first(at int, need Resources, accept func(*Node) bool) *Node {
	if !k.most[at].Holds(need) {
		return nil
	}
	if slot := at - len(k.most)/2; slot >= 0 {
		if slot < len(k.nodes) && accept(k.nodes[slot]) {
			return k.nodes[slot]
		}
		return nil
	}
	if n := k.first(2*at, need, accept); n != nil {
		return n
	}
	return k.first(2*at+1, need, accept)
}
