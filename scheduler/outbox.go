package scheduler

import (
	"fmt"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/scheduler/internal/power"
	"github.com/rheostat-sched/rheostat/units"
)

// outbox gathers the orders of one decision. It is also the ledger's [power.Journal].
type outbox struct {
	Orders
	clock *alarm.Clock
	// handed is set once the orders are the caller's.
	handed bool
	// ids and launches back the slices in the replies.
	ids      []OfferID
	launches []Launch
}

func (o *outbox) begin() {
	if o.handed {
		clear(o.Records)
		o.Orders = Orders{Records: o.Records[:0], Replies: o.Replies[:0], Kills: o.Kills[:0], Acks: o.Acks[:0], Caps: o.Caps[:0]}
		o.ids, o.launches, o.handed = o.ids[:0], o.launches[:0], false
	}
}

func (o *outbox) hand() *Orders {
	o.Wake, o.handed = o.clock.Next(), true
	return &o.Orders
}

// record returns the record as it is journalled, which is valid until the next.
func (o *outbox) record(r Record) *Record {
	r.At = o.clock.Now()
	o.Records = append(o.Records, r)
	return &o.Records[len(o.Records)-1]
}

func (o *outbox) Warn(format string, args ...any) {
	o.record(Record{Kind: KindWarning, Reason: fmt.Sprintf(format, args...)})
}

func (o *outbox) LimitSet(b *power.Budget, reason string) {
	o.record(Record{Kind: KindBudget, Name: b.Name, Where: b.Where, Watts: b.Watts(), Reason: reason})
}

func (o *outbox) CapOrdered(n *power.Node, order power.Order, reason string) {
	o.Caps = append(o.Caps, CapOrder{Node: n.Name, Seq: order.Seq, Watts: order.Watts, Percent: order.Percent, Cut: order.Cut})
	o.record(Record{Kind: KindCapOrder, Node: n.Name, Seq: order.Seq, Watts: order.Watts, Percent: order.Percent, Reason: reason})
}

func (o *outbox) CapAnswered(n *power.Node, seq uint64, watts units.Watts, err string) {
	if err == "" {
		o.record(Record{Kind: KindCap, Node: n.Name, Seq: seq, Watts: watts})
	} else {
		o.record(Record{Kind: KindCapFailed, Node: n.Name, Seq: seq, Reason: err})
	}
}
