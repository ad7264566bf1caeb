package mesostest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// offer is an outstanding offer, with the labels and providers that the
// allocator knows nothing of.
type offer struct {
	id            scheduler.OfferID
	frameworkRole *frameworkRole
	node          *TestNode
	resources     resourceSet
}

func (t *term) offerName(id scheduler.OfferID) string {
	return t.id + "-O" + strconv.FormatUint(uint64(id), 10)
}

// defaultRefusal applies where a call has no filter or a negative one.
const defaultRefusal units.Seconds = 5

func refusalOf(filters *mesos.Filters) units.Seconds {
	if seconds := filters.GetRefuseSeconds(); seconds >= 0 {
		return units.Seconds(seconds)
	}
	return defaultRefusal
}

// allocate runs a round and sends each framework its offers in one event.
func (m *Master) allocate() {
	round := m.term.allocator.Allocate(m.now())
	m.rescind(round.Expired)
	offers := map[*framework][]mesos.Offer{}
	for _, o := range round.Offers {
		f := m.term.frameworkRoles[o.Framework].framework
		offers[f] = append(offers[f], m.makeOffer(o))
	}
	for f, list := range offers {
		f.stream.send(&api.Event{Type: api.Event_OFFERS, Offers: &api.Event_Offers{Offers: list}})
	}
	for _, o := range round.Inverse {
		m.term.serial++
		name, f, n := fmt.Sprint(m.term.id, "-I", m.term.serial), m.term.frameworkRoles[o.Framework].framework, m.term.nodes[o.Agent]
		m.term.inverse[name] = o
		f.stream.send(&api.Event{Type: api.Event_INVERSE_OFFERS, InverseOffers: &api.Event_InverseOffers{InverseOffers: []mesos.InverseOffer{{
			OfferID: mesos.OfferID{Value: name}, URL: n.url, FrameworkID: *f.info.ID, AgentID: n.info.ID, Unavailability: *n.unavailability(),
		}}}})
	}
}

func (m *Master) makeOffer(from allocator.Offer) mesos.Offer {
	s, n := m.term.frameworkRoles[from.Framework], m.term.nodes[from.Agent]
	o, name := &offer{from.ID, s, n, n.carve(from.Amount)}, m.term.offerName(from.ID)
	m.term.offers[name] = o
	n.offered.add(o.resources)

	f, role := s.framework, ""
	var allocation *mesos.Resource_AllocationInfo
	if capable(f.info, mesos.FrameworkInfo_Capability_MULTI_ROLE) {
		role, allocation = s.role, &mesos.Resource_AllocationInfo{Role: &s.role}
	}
	wire := mesos.Offer{
		ID: mesos.OfferID{Value: name}, FrameworkID: *f.info.ID, AgentID: *n.info.ID, Hostname: n.info.Hostname, URL: n.url,
		Resources: o.resources.write(f.format(), role), Attributes: n.info.Attributes, Unavailability: n.unavailability(),
		AllocationInfo: allocation,
	}
	if o.resources[disk] > 0 {
		wire.Resources = append(wire.Resources, f.format().ports(role))
	}
	return wire
}

// carve picks the free resources that make up an amount, and all the free disk.
func (n *TestNode) carve(m allocator.Amount) resourceSet {
	b := resourceSet{}
	for _, k := range n.total.kinds() {
		from := &m.Unreserved
		if k.role != "" {
			from = &m.Reserved
		}
		amount := max(0, n.total[k]-n.offered[k]-n.allocated[k])
		if k.role != "" && k.role != m.ReservedFor {
			continue
		}
		if wanted := dimension(from, k.name); wanted != nil {
			amount = min(amount, *wanted)
			*wanted -= amount
		}
		b.put(k, amount)
	}
	return b
}

func (m *Master) forgetOffer(name string) *offer {
	o := m.term.offers[name]
	delete(m.term.offers, name)
	o.node.offered.subtract(o.resources)
	return o
}

// rescind passes on what the allocator has taken back.
func (m *Master) rescind(offers []allocator.Offer) {
	for _, o := range offers {
		name := m.term.offerName(o.ID)
		m.forgetOffer(name).sendRescind(name)
	}
}

func (o *offer) sendRescind(name string) {
	o.frameworkRole.framework.stream.send(&api.Event{Type: api.Event_RESCIND, Rescind: &api.Event_Rescind{OfferID: mesos.OfferID{Value: name}}})
}

// rescindWith takes back an agent's offers that have a kind of resource, under a filter.
func (m *Master) rescindWith(n *TestNode, has func(kind) bool, refuse units.Seconds) {
	for _, o := range sorted(m.term.offers) {
		if o.node == n && slices.ContainsFunc(o.resources.kinds(), has) {
			name := m.term.offerName(o.id)
			m.decline(o.frameworkRole.framework, []mesos.OfferID{{Value: name}}, refuse)
			o.sendRescind(name)
		}
	}
}

func (m *Master) decline(f *framework, ids []mesos.OfferID, refuse units.Seconds) {
	for _, id := range ids {
		if o := m.term.offers[id.Value]; o != nil && o.frameworkRole.framework == f {
			m.term.allocator.Decline(m.now(), []scheduler.OfferID{m.forgetOffer(id.Value).id}, refuse)
		}
	}
}

func (m *Master) answerInverse(ids []mesos.OfferID, filters *mesos.Filters) {
	for _, id := range ids {
		if o, ok := m.term.inverse[id.Value]; ok {
			delete(m.term.inverse, id.Value)
			m.term.allocator.AnswerInverse(m.now(), o.Framework, o.Agent, refusalOf(filters))
		}
	}
}

func (m *Master) rescindInverse(match func(allocator.InverseOffer) bool) {
	maps.DeleteFunc(m.term.inverse, func(name string, o allocator.InverseOffer) bool {
		if !match(o) {
			return false
		}
		m.term.frameworkRoles[o.Framework].framework.stream.send(&api.Event{
			Type: api.Event_RESCIND_INVERSE_OFFER, RescindInverseOffer: &api.Event_RescindInverseOffer{InverseOfferID: mesos.OfferID{Value: name}},
		})
		return true
	})
}
