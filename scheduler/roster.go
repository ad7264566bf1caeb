package scheduler

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/units"
)

// roster is the run's nodes, sorted into kinds and indexed by what they have available.
type roster struct {
	byName map[string]*Node
	nodes  []*Node
	kinds  []*NodeKind
	// changed is set when the kinds must be worked out again.
	changed bool
	// open counts the nodes that have some cpu available, which bounds a job's width.
	open int
	// off are the nodes that are not awake.
	off []*Node
}

// NodeKind is a group of nodes on which a task is expected to behave alike: they
// have one class, speed and core count, and about the same watts.
type NodeKind struct {
	key   kindKey
	index int
	model estimate.Kind
	// largest is the most that any of its nodes has of each resource.
	largest Resources
	nodes   []*Node
	// most is a binary tree over nodes, of the most that any below has available.
	most []Resources
	// stale are the nodes whose leaves in most are out of date.
	stale []*Node
}

type kindKey struct {
	class string
	speed float64
	cpu   units.Milli
	// band is the span on a scale of 20 % steps, since no two nodes calibrate alike.
	band  int
	scope string
}

// Class returns the class of the kind's nodes.
func (k *NodeKind) Class() string { return k.key.class }

// Speed returns how fast the kind's nodes are, by their "speed" attribute.
func (k *NodeKind) Speed() float64 { return k.key.speed }

// Nodes returns the kind's nodes. The caller does not change the slice.
func (k *NodeKind) Nodes() []*Node { return k.nodes }

// regroup sorts the nodes into kinds again if any has changed, and reports whether
// the kinds then differ.
func (r *roster) regroup(allowUnmeasured bool) bool {
	if !r.changed {
		return false
	}
	var kinds []*NodeKind
	byKey := map[kindKey]*NodeKind{}
	for _, n := range r.nodes {
		if n.kind, n.stale = nil, false; !n.power.Metered && !allowUnmeasured {
			continue
		}
		key := kindKey{n.info.Class, n.info.Speed(), n.info.Total.CPU, int(math.Log1p(float64(n.span())) / math.Log(1.2)), n.meter.beyondProcessors()}
		k := byKey[key]
		if k == nil {
			k = &NodeKind{key: key, index: len(kinds), model: estimate.Kind{Attribute: key.class, Span: n.span()}}
			byKey[key], kinds = k, append(kinds, k)
		}
		n.kind, n.slot, k.nodes = k, len(k.nodes), append(k.nodes, n)
		k.model.Span, k.largest = min(k.model.Span, n.span()), k.largest.Max(n.Total())
		r.touch(n)
	}
	for _, k := range kinds {
		k.most = make([]Resources, 2<<bits.Len(uint(len(k.nodes)-1)))
		k.model.Host = estimate.Host{Class: k.key.class, PerCore: k.model.Span / units.Watts(max(k.key.cpu.Float(), 0.001)), Speed: k.key.speed}
		if k.key.class == "" {
			k.model.Class = fmt.Sprintf("%s cores, %.0f W", k.key.cpu, math.Pow(1.2, float64(k.key.band)+0.5))
		}
		k.addScope()
	}
	alike := slices.EqualFunc(kinds, r.kinds, func(a, b *NodeKind) bool { return a.key == b.key && a.model == b.model })
	r.kinds, r.changed = kinds, false
	return !alike
}

// touch notes that a node's offers or tenants have changed.
func (r *roster) touch(n *Node) {
	if open := n.pool.Available().CPU > 0; open != n.open {
		if n.open = open; open {
			r.open++
		} else {
			r.open--
		}
	}
	if n.exhaustedIn, n.noFitIn = 0, 0; n.kind != nil && !n.stale {
		n.stale, n.kind.stale = true, append(n.kind.stale, n)
	}
}

// room returns the most of each resource that any of the kind's nodes has available.
func (k *NodeKind) room() Resources {
	for _, n := range k.stale {
		n.stale = false
		free := n.indexed(n.available())
		for at := len(k.most)/2 + n.slot; at > 0 && k.most[at] != free; at /= 2 {
			k.most[at] = free
			free = free.Max(k.most[at^1])
		}
	}
	k.stale = k.stale[:0]
	return k.most[1]
}

// first returns the first of the kind's nodes that has room and is accepted, or nil.
func (k *NodeKind) first(need Resources, accept func(*Node) bool) *Node {
	k.room()
	return k.firstBelow(1, need, accept)
}

func (k *NodeKind) firstBelow(at int, need Resources, accept func(*Node) bool) *Node {
	if !k.most[at].Holds(need) {
		return nil
	}
	if slot := at - len(k.most)/2; slot >= 0 {
		if slot < len(k.nodes) && accept(k.nodes[slot]) {
			return k.nodes[slot]
		}
		return nil
	}
	if n := k.firstBelow(2*at, need, accept); n != nil {
		return n
	}
	return k.firstBelow(2*at+1, need, accept)
}
