package mesos

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/rheostat-sched/rheostat/units"
)

// maxRefusals is how often a reservation may be refused, while none has ever
// been granted, before the run gives up.
const maxRefusals = 3

// reserveState is how reserving one node is going.
type reserveState struct {
	// operation is the id of the one that awaits feedback, until the deadline.
	operation string
	deadline  time.Time
	// retry is the earliest time for another try. Each refusal doubles the wait.
	retry    time.Time
	refusals int
}

// reserve reports whether the core may have an offer, which it cuts down to what
// is reserved. Otherwise it has spent the offer: on reserving what was not, or
// by declining it. What is reserved comes back in a later offer, and so does
// what a dropped operation left unreserved, to be tried again.
//
// A resource provider's watts are used as they are. They can fall or vanish at any
// moment, and a Mesos agent aborts on a RESERVE of what it no longer has. Other
// frameworks cannot use them without the node's cpus or memory.
func (d *Driver) reserve(o *offer, declined declines) bool {
	var reserved, provided, free []api.Resource
	for _, r := range o.resources {
		switch {
		case r.ProviderID != nil:
			provided = append(provided, r)
		case len(r.Reservations) > 0:
			reserved = append(reserved, r)
		default:
			free = append(free, r)
		}
		d.reserving = d.reserving || reservedBy(&r) != ""
	}
	c, now := &o.node.reserving, time.Now()
	if c.operation != "" && now.After(c.deadline) {
		delete(d.sub.operations, c.operation)
		c.operation = ""
	}
	switch {
	case c.operation != "":
		declined.add(0, o.wireID)
		return false
	case len(free) == 0:
		return true
	case now.After(c.retry):
		d.sendReserve(o, free)
		return false
	}
	o.resources, o.maxRefuse = slices.Concat(reserved, provided), units.SecondsOf(c.retry.Sub(now))
	if len(reserved) == 0 {
		declined.add(o.maxRefuse, o.wireID)
	}
	return len(reserved) > 0
}

// sendReserve spends an offer on reserving its free resources. They are usable ones,
// so no amount is zero, which would abort the master.
func (d *Driver) sendReserve(o *offer, free []api.Resource) {
	reservation := api.Resource_ReservationInfo{
		Type:      api.Resource_ReservationInfo_DYNAMIC.Enum(),
		Role:      &d.settings.Role,
		Principal: optional(d.settings.Principal),
		Labels:    &api.Labels{Labels: []api.Label{{Key: runLabel, Value: &d.run.ID}}},
	}
	for i := range free {
		free[i].Reservations = []api.Resource_ReservationInfo{reservation}
	}
	operation := calls.OpReserve(free...)
	operation.ID = &api.OperationID{Value: "reserve-" + rand.Text()}
	d.sub.operations[operation.ID.Value] = o.node
	o.node.reserving.operation, o.node.reserving.deadline = operation.ID.Value, time.Now().Add(d.timing.answer)
	d.sub.Send(accept([]api.OfferID{o.wireID}, 0, operation))
}

var unfinishedOperations = []api.OperationState{api.OPERATION_PENDING, api.OPERATION_RECOVERING, api.OPERATION_UNSUPPORTED}

func (d *Driver) operationUpdated(status *api.OperationStatus) {
	id := status.GetOperationID().GetValue()
	if status.UUID != nil {
		d.sub.Send(calls.AcknowledgeOperationStatus(status.GetAgentID().GetValue(), status.GetResourceProviderID().GetValue(), status.UUID.Value, id))
	}
	n := d.sub.operations[id]
	if n == nil || slices.Contains(unfinishedOperations, status.State) {
		return
	}
	delete(d.sub.operations, id)
	n.reserving.operation = ""
	switch {
	case status.State == api.OPERATION_FINISHED:
		d.reserving = true
	case status.State != api.OPERATION_ERROR && status.State != api.OPERATION_FAILED:
	case strings.Contains(status.GetMessage(), "invalid offers"):
		// The offer was rescinded meanwhile, which is no refusal.
	default:
		d.refused(n, status.GetMessage())
	}
}

func (d *Driver) refused(n *node, message string) {
	n.reserving.refusals++
	n.reserving.retry = time.Now().Add(d.timing.tick << min(n.reserving.refusals, 8))
	d.warnOnce("reserve "+n.Name, "cannot reserve all of %s, and will try again: %s", n.Name, message)
	if n.reserving.refusals >= maxRefusals && !d.reserving {
		d.giveUp(fmt.Errorf("it grants no reservation for role %s (%s); have the operator allow it, or turn mesos.reserve off", d.settings.Role, message))
	}
}
