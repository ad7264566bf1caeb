package engine

import (
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// outageLimit is how long a run with nothing running waits for its disk.
const outageLimit = 10

// outage is what is held back while the journal cannot be written.
type outage struct {
	// err is nil while it can.
	err   error
	since units.Seconds
	// acks are owed once it can.
	acks []scheduler.Receipt
	// muted are the attempts that those are for. A cluster tells no more of them meanwhile.
	muted map[scheduler.AttemptID]bool
}

// holdBack strips orders of all that must wait for their records to be durable, and
// returns the events that tell the core so. events are those that led to the orders.
func (o *outage) holdBack(now units.Seconds, err error, events []scheduler.Event, orders *scheduler.Orders) (undone []scheduler.Event) {
	if o.err == nil {
		o.since, o.muted = now, map[scheduler.AttemptID]bool{}
	}
	o.err, o.acks, orders.Acks = err, append(o.acks, orders.Acks...), nil
	for _, event := range events {
		if u, ok := event.(scheduler.Update); ok && u.Receipt != 0 {
			o.muted[u.Attempt] = true
		}
	}
	for i := range orders.Replies {
		reply := &orders.Replies[i]
		for _, l := range reply.Launches {
			undone = append(undone, scheduler.Update{Attempt: l.Attempt, State: scheduler.Lost, Message: "not launched: " + err.Error()})
		}
		reply.Launches = nil
	}
	cuts := orders.Caps[:0]
	for _, order := range orders.Caps {
		if order.Cut {
			cuts = append(cuts, order)
		} else {
			undone = append(undone, scheduler.CapResult{Node: order.Node, Seq: order.Seq, Err: err.Error()})
		}
	}
	orders.Caps = cuts
	orders.Switches = slices.DeleteFunc(orders.Switches, func(order scheduler.Switch) bool {
		if !order.On {
			undone = append(undone, scheduler.Switched{Node: order.Node, Err: err.Error()})
		}
		return !order.On
	})
	return undone
}

// end adds to orders what was held back.
func (o *outage) end(orders *scheduler.Orders) {
	orders.Acks = append(orders.Acks, o.acks...)
	*o = outage{}
}

// hopeless reports whether the run has nothing left to wait for but its disk, and has
// waited long enough.
func (o *outage) hopeless(now units.Seconds, live []scheduler.Launch) bool {
	followed := func(l scheduler.Launch) bool { return !o.muted[l.Attempt] }
	return now > o.since+outageLimit && !slices.ContainsFunc(live, followed)
}
