package power

import (
	"fmt"
	"strconv"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/units"
)

var proactive = Capping{Proactive: true}

// rig is a ledger and its journal. Its nodes idle at 50 W, and take caps from 100 to 250 W.
type rig struct {
	*Ledger
	// sent are the orders that each node has yet to answer.
	sent     map[*Node][]Order
	limits   []units.Watts
	warnings []string
}

func (r *rig) LimitSet(b *Budget, _ string)                 { r.limits = append(r.limits, b.Watts()) }
func (r *rig) CapOrdered(n *Node, o Order, _ string)        { r.sent[n] = append(r.sent[n], o) }
func (*rig) CapAnswered(*Node, uint64, units.Watts, string) {}
func (r *rig) Warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

func newRig(capping Capping, nodes int, steps ...Step) (*rig, *Budget) {
	r := &rig{sent: map[*Node][]Order{}}
	r.Ledger = New(alarm.NewClock(), r, Options{Margin: 1}, capping)
	for i := range nodes {
		n := &Node{}
		r.Join(n)
		r.Describe(n, Description{
			Name: strconv.Itoa(i), Attributes: map[string]string{"rack": strconv.Itoa(i % 2)},
			Idle: 50, Max: 250, MinCap: 100, Span: 200, Metered: true, CanCap: true,
		})
		r.read(n, 50)
	}
	return r, r.limit("", nil, steps...)
}

func (r *rig) limit(name string, where map[string]string, steps ...Step) *Budget {
	b := r.Budget(name, where)
	r.Schedule(b, steps, "", func() {})
	r.clock.Ring()
	return b
}

func (r *rig) pass(time units.Seconds) {
	r.clock.Advance(r.clock.Now() + time)
	r.clock.Ring()
}

func (r *rig) read(n *Node, watts units.Watts) {
	r.Read(n, Reading{Start: r.clock.Now(), Watts: watts, Cap: n.Cap.confirmed.Watts}, func(bool) {})
}

// answer has a node answer its oldest order, if it has one.
func (r *rig) answer(n *Node, err string) {
	if sent := r.sent[n]; len(sent) > 0 {
		r.sent[n] = sent[1:]
		r.Answer(n, sent[0].Seq, sent[0].Watts, err)
	}
}

func (r *rig) setCap(n *Node, watts units.Watts) {
	r.Propose(n, Level{Watts: watts}, "")
	r.answer(n, "")
}

func load(watts float32) *Load {
	return &Load{Figure: estimate.Figure{Watts: watts, Top: watts, Reserve: watts, Least: watts}}
}

func demand(watts float32, length units.Seconds) Demand {
	return Demand{Figure: &load(watts).Figure, Length: length}
}
