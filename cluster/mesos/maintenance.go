package mesos

import (
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/rheostat-sched/rheostat/units"
)

// reconsider is how long an answer to an inverse offer stands.
const reconsider = 30 * time.Second

// window puts a maintenance window on the run's clock. It returns zeros for
// none, or one that is over.
func (d *Driver) window(u *api.Unavailability) (until, back units.Seconds) {
	if u == nil {
		return 0, 0
	}
	start := time.Unix(0, u.Start.Nanoseconds)
	if u.Duration != nil {
		end := start.Add(time.Duration(u.Duration.Nanoseconds))
		if end.Before(time.Now()) {
			return 0, 0
		}
		back = d.run.At(end)
	}
	// A window that began before the run must not read as none.
	const earliest = 0.001
	return max(d.run.At(start), earliest), back
}

// answerInverseOffers tells the operator, for each node due for maintenance,
// whether our tasks there are expected to end in time. It ends none of them.
func (d *Driver) answerInverseOffers(offers []api.InverseOffer) {
	busyUntil := map[string]units.Seconds{}
	now := d.run.Now()
	for _, a := range d.live {
		ends := a.ends
		if ends < now {
			// It has outlasted its estimate.
			ends = units.Never
		}
		busyUntil[a.agent] = max(busyUntil[a.agent], ends)
	}
	for _, o := range offers {
		agent := o.GetAgentID().GetValue()
		until, _ := d.window(&o.Unavailability)
		if until == 0 || busyUntil[agent] <= until {
			call := calls.AcceptInverseOffers(o.OfferID)
			call.AcceptInverseOffers.Filters = filter(units.SecondsOf(reconsider))
			d.sub.Send(call)
			continue
		}
		call := calls.DeclineInverseOffers(o.OfferID)
		call.DeclineInverseOffers.Filters = filter(units.SecondsOf(reconsider))
		d.sub.Send(call)
		if n := d.nodes.byAgent[agent]; n != nil {
			start := time.Unix(0, o.Unavailability.Start.Nanoseconds).UTC().Format(time.RFC3339)
			d.warnOnce(n.Name+start, "%s is due for maintenance at %s, and its tasks may not have ended by then", n.Name, start)
		}
	}
}
