package mesos

import (
	"slices"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// refuseOthers is how long the offers of nodes outside the run are refused.
const refuseOthers units.Seconds = 600

// offer is an offer that the core holds.
type offer struct {
	id     scheduler.OfferID
	wireID api.OfferID
	agent  api.AgentID
	node   *node
	// resources are what the core knows of, and capped the watts that it does not.
	resources, capped []api.Resource
	// maxRefuse bounds the filter on what the core leaves of it.
	maxRefuse units.Seconds
}

type parkedOffer struct {
	api.Offer
	at time.Time
}

// offered hands offers to the core. With mayPark set, one that shows more than
// the agent list did waits for a newer list, since NodeUp must come first.
func (d *Driver) offered(offers []api.Offer, mayPark bool) {
	var round scheduler.Offers
	declined := declines{}
	for i := range offers {
		o := &offers[i]
		n := d.nodes.byAgent[o.AgentID.Value]
		resources, capped := n.splitCapped(d.usable(o.Resources))
		switch {
		case mayPark && d.contradictsList(n, amountOf(resources)):
			d.sub.parked = append(d.sub.parked, parkedOffer{*o, time.Now()})
			d.sub.relist()
		case n == nil || n.missing:
			declined.add(0, o.ID)
		case !n.up || len(resources) == 0:
			declined.add(refuseOthers, o.ID)
		default:
			held := &offer{wireID: o.ID, agent: o.AgentID, node: n, resources: resources, capped: capped, maxRefuse: units.Never}
			if !d.settings.Reserve || d.reserve(held, declined) {
				round = append(round, d.hold(held, o.Unavailability))
			}
		}
	}
	declined.send(d.sub)
	if len(round) > 0 {
		d.run.Post(round)
	}
}

// contradictsList reports whether an offer is at odds with what we know of its node.
// Fewer watts than the total are usually just in use, unless all the cpus are
// free; a quota can do that too, so each amount is looked into only once.
func (d *Driver) contradictsList(n *node, offered scheduler.Resources) bool {
	if n == nil || n.missing || n.info.Name == "" {
		return true
	}
	first, total := !n.offered, n.info.Total
	n.offered = true
	if !total.Holds(offered) || first && !n.up && d.options.Nodes(n.info) {
		return true
	}
	if n.up && offered.CPU == total.CPU && offered.Watts < total.Watts && (n.oddWatts == nil || *n.oddWatts != offered.Watts) {
		n.oddWatts = &offered.Watts
		return true
	}
	return false
}

// unpark handles the offers that came before the agent list was asked for.
func (d *Driver) unpark(asked time.Time) {
	var ready []api.Offer
	d.sub.parked = slices.DeleteFunc(d.sub.parked, func(o parkedOffer) bool {
		if o.at.After(asked) {
			return false
		}
		ready = append(ready, o.Offer)
		return true
	})
	d.offered(ready, false)
}

func (d *Driver) hold(o *offer, window *api.Unavailability) scheduler.Offer {
	d.lastOffer++
	o.id = d.lastOffer
	d.sub.held[o.id], d.sub.heldAs[o.wireID.Value] = o, o
	until, back := d.window(window)
	return scheduler.Offer{ID: o.id, Node: o.node.Name, Resources: amountOf(o.resources), Until: until, Back: back}
}

func (sub *subscription) release(o *offer) {
	delete(sub.held, o.id)
	delete(sub.heldAs, o.wireID.Value)
}

func (d *Driver) rescinded(id api.OfferID) {
	o := d.sub.heldAs[id.Value]
	if o == nil {
		d.sub.parked = slices.DeleteFunc(d.sub.parked, func(p parkedOffer) bool { return p.ID == id })
		return
	}
	d.sub.release(o)
	d.run.Post(scheduler.Rescind{ID: o.id, Node: o.node.Name})
	// This is the only sign that a provider has lowered or withdrawn its watts.
	if slices.ContainsFunc(o.resources, func(r api.Resource) bool { return r.ProviderID != nil }) {
		d.sub.relist()
	}
}

// dropOffers gives back the offers of a node that the core is about to lose.
func (d *Driver) dropOffers(n *node) {
	declined := declines{}
	for _, o := range d.sub.held {
		if o.node == n {
			d.sub.release(o)
			declined.add(0, o.wireID)
		}
	}
	declined.send(d.sub)
}

// declines gathers offers to decline, for one call for each length of filter.
type declines map[units.Seconds][]api.OfferID

func (ds declines) add(refuse units.Seconds, ids ...api.OfferID) {
	if len(ids) > 0 {
		ds[refuse] = append(ds[refuse], ids...)
	}
}

func (ds declines) send(sub *subscription) {
	for refuse, ids := range ds {
		call := calls.Decline(ids...)
		call.Decline.Filters = filter(refuse)
		sub.Send(call)
	}
}

// filter always states its length, since Mesos takes none for five seconds.
func filter(refuse units.Seconds) *api.Filters {
	const year = 365 * 24 * 3600
	return &api.Filters{RefuseSeconds: new(float64(min(max(refuse, 0), year)))}
}

func accept(ids []api.OfferID, refuse units.Seconds, operations ...api.Offer_Operation) *sched.Call {
	return &sched.Call{
		Type:   sched.Call_ACCEPT,
		Accept: &sched.Call_Accept{OfferIDs: ids, Operations: operations, Filters: filter(refuse)},
	}
}
