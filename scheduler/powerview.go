package scheduler

import (
	"iter"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/units"
)

func cappingBy(capper Capper) power.Capping {
	if capper == nil {
		return power.Capping{}
	}
	_, byPriority := capper.(PriorityCapper)
	_, saves := capper.(SavingCapper)
	return power.Capping{Always: saves || capper.Reactive(), Proactive: !capper.Reactive(), Reactive: capper.Reactive(), ByPriority: byPriority}
}

// powerView gives the capper its turns, and is its [PowerView].
type powerView struct {
	*accounts
	work   *allocations
	limits []Limit
	// movable has each budget's [Limit.Nodes], by its place in the ledger.
	movable []movable
	// These are scratch space.
	shares []units.Watts
	points []ResponsePoint
}

type movable struct {
	nodes      []*Node
	membership uint64
}

func (v *powerView) propose() { v.cfg.Capper.Cap(v) }

func (v *powerView) sealed()            {}
func (v *powerView) Now() units.Seconds { return v.clock.Now() }
func (v *powerView) Nodes() []*Node     { return v.roster.nodes }
func (v *powerView) Quiet() bool {
	return v.counts.Waiting+len(v.work.live) == 0 && v.cfg.Governing == nil
}
func (v *powerView) Budget() units.Watts { return v.accounts.Budget("") }

func (v *powerView) Changed() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, n := range v.ledger.Changed() {
			if !yield(v.roster.nodes[n.Index]) {
				return
			}
		}
	}
}

func (v *powerView) Power(n *Node) Power {
	if n == nil {
		return Power{Limits: slices.Values([]string(nil))}
	}
	p, account := &n.power, n.power.Account()
	view := Power{
		Meter: n.meter, Watts: p.Last.Watts, Silent: p.Silent && !p.Gone, Throttled: p.Last.Throttled, Settled: p.Settled(),
		Cap: p.Cap.Asked.Watts, Percent: p.Cap.Asked.Percent, Pending: p.Cap.Pending, Failed: p.Cap.Failed,
		Bound: p.Bound(), Limits: p.Limits, Busy: account.Busy, Floor: account.Floor, Wanted: account.Wanted, Starting: account.Starting, Priority: account.Priority,
		Load: float64(n.used.CPU) / float64(max(n.info.Total.CPU, 1)),
	}
	if m := &n.meter; m.GPUWatts > 0 && n.info.Total.GPUs > 0 {
		boards := min(float64(m.GPUWatts/n.span()), 1)
		view.Load += boards * (float64(n.used.GPUs)/float64(n.info.Total.GPUs) - view.Load)
	}
	if p.Gone {
		view.Watts, view.Meter.CanCap = 0, false
	}
	if len(n.parts) == 1 && n.parts[0].job.gang != nil && n.kind != nil {
		part := n.parts[0]
		// Guesses go by the size of the node, but a job's parts do the same work.
		if first := &part.job.parts[0]; part.guessed() || first.guessed() {
			part = first
		}
		view.Gang, view.Expected, view.Stranded = part.Job(), units.Watts(part.load.Figure.Watts), p.Stranded()
	}
	return view
}

func (p *part) guessed() bool { return p.load.Figure.Unproven && p.load.Figure.Declared == 0 }

func (v *powerView) Limits() []Limit {
	v.limits = v.limits[:0]
	for i, b := range v.ledger.Budgets() {
		if i == len(v.movable) {
			v.movable = append(v.movable, movable{})
		}
		if b.Size() == 0 || b.Watts() == 0 {
			continue
		}
		m := &v.movable[i]
		if m.membership != b.Membership() {
			m.membership, m.nodes = b.Membership(), m.nodes[:0]
			for _, n := range v.roster.nodes {
				if n.power.Account().Movable && slices.Contains(n.power.Budgets(), b) {
					m.nodes = append(m.nodes, n)
				}
			}
		}
		v.limits = append(v.limits, Limit{Name: b.Name, Watts: b.Enforced(), Size: b.Size(), Nodes: m.nodes, Fixed: b.Fixed()})
	}
	return v.limits
}

func (v *powerView) Cap(n *Node, watts units.Watts, reason string) {
	if n != nil {
		v.ledger.Propose(&n.power, power.Level{Watts: watts}, reason)
	}
}

func (v *powerView) CapPercent(n *Node, percent float64, reason string) {
	if !(percent > 0 && percent < 100) {
		percent = 0
	}
	if n != nil {
		v.ledger.Propose(&n.power, power.Level{Percent: percent}, reason)
	}
}

func (v *powerView) Later(after units.Seconds) { v.ledger.Recall(v.after(after)) }
