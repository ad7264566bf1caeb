package server

import (
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// keptSeconds is how late a sample may come. It is as long as an agent keeps one.
	keptSeconds = 3600
	// rounding is the share by which a sum of readings may pass a limit that it meets.
	rounding = 1e-6
)

// power follows what the nodes draw, and holds it against the budgets.
type power struct {
	joules units.Joules
	// signals are the grid's series, and bills what the joules come to by each.
	signals grid.Signals
	bills   map[grid.Signal]*grid.Bill
	infos   map[string]scheduler.NodeInfo
	latest  map[string]scheduler.Sample
	budgets map[string]*budgetUse
}

// budgetUse adds up the energy of a budget's nodes in each second of the run's clock.
// Nodes sample out of step, so a sum of their latest readings would count twice the
// watts that have just moved from one to another.
type budgetUse struct {
	where   map[string]string
	steps   []scheduler.BudgetStep
	seconds [keptSeconds]second
	// over counts the seconds whose energy was more than the limit allows.
	over int
}

type second struct {
	at     int
	joules units.Joules
}

func newPower() *power {
	return &power{bills: map[grid.Signal]*grid.Bill{}, infos: map[string]scheduler.NodeInfo{}, latest: map[string]scheduler.Sample{}, budgets: map[string]*budgetUse{"": {}}}
}

func (p *power) note(r *scheduler.Record) {
	switch {
	case r.Kind == scheduler.KindNode && r.Info != nil:
		p.infos[r.Node] = *r.Info
	case r.Kind == scheduler.KindGap, r.Kind == scheduler.KindNodeDown && r.Gone:
		delete(p.latest, r.Node)
	case r.Kind == scheduler.KindGrid:
		r.AddTo(&p.signals)
	case r.Kind == scheduler.KindBudget:
		b := p.budget(r.Name)
		b.where, b.steps = r.Where, append(b.steps, scheduler.BudgetStep{At: r.At, Watts: r.Watts})
		for len(b.steps) > 1 && b.steps[1].At < r.At-keptSeconds {
			b.steps = b.steps[1:]
		}
	}
}

func (p *power) budget(name string) *budgetUse {
	if p.budgets[name] == nil {
		p.budgets[name] = new(budgetUse)
	}
	return p.budgets[name]
}

func (p *power) add(s scheduler.Sample) {
	p.joules += s.Watts.Over(s.End - s.Start)
	p.latest[s.Node] = s
	p.bill(s)
	for _, b := range p.budgets {
		if len(b.steps) > 0 && p.infos[s.Node].Matches(b.where) {
			b.add(s)
		}
	}
}

func (b *budgetUse) add(s scheduler.Sample) {
	for at := int(max(s.Start, 0)); units.Seconds(at) < s.End; at++ {
		slot, from := &b.seconds[at%keptSeconds], units.Seconds(at)
		if slot.at < at {
			*slot = second{at: at}
		} else if slot.at > at {
			continue
		}
		before, allowed := slot.joules, b.highest(from, from+1).Over(1+rounding)
		slot.joules += s.Watts.Over(min(s.End, from+1) - max(s.Start, from))
		if allowed > 0 && before <= allowed && slot.joules > allowed {
			b.over++
		}
	}
}

// highest returns the highest limit in a span of time, or 0 if part of it had none.
func (b *budgetUse) highest(from, to units.Seconds) (watts units.Watts) {
	for _, step := range slices.Backward(b.steps) {
		if step.At >= to {
			continue
		}
		if step.Watts == 0 {
			return 0
		}
		if watts = max(watts, step.Watts); step.At <= from {
			return watts
		}
	}
	return 0
}

// draw returns the sum of the latest readings under a budget.
func (p *power) draw(name string) (watts units.Watts) {
	where := p.budget(name).where
	for node, s := range p.latest {
		if p.infos[node].Matches(where) {
			watts += s.Watts
		}
	}
	return watts
}

// overruns returns the budgets that the latest readings exceed.
func (p *power) overruns(limits map[string]units.Watts) (over []client.Overrun) {
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		if watts, limit := p.draw(name), limits[name]; limit > 0 && watts > limit*(1+rounding) {
			over = append(over, client.Overrun{Group: name, Watts: watts, Budget: limit})
		}
	}
	return over
}
