package mesostest

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
)

// conversion is a reservation or its undoing.
type conversion struct {
	from, to resourceSet
	provider string
}

// errAllZero is the request that aborts a real master.
var errAllZero = errors.New("a RESERVE or UNRESERVE has no amount above zero, which crashes a Mesos master")

// readConversion checks a request by a principal, which is empty without authentication.
func readConversion(reserve bool, resources []mesos.Resource, principal string) (conversion, error) {
	reserved, err := readResources(resources)
	if err != nil {
		return conversion{}, err
	}
	if len(reserved) == 0 {
		return conversion{}, errAllZero
	}
	c := conversion{from: reserved, to: resourceSet{}, provider: reserved.kinds()[0].provider}
	for k, amount := range reserved {
		stack := k.stack()
		switch {
		case k.provider != c.provider:
			return c, errors.New("some resources have a resource provider and some do not")
		case len(stack) == 0 || stack[len(stack)-1].GetType() != mesos.Resource_ReservationInfo_DYNAMIC:
			return c, fmt.Errorf("resource %s is not dynamically reserved", k.name)
		case reserve && principal != "" && stack[len(stack)-1].GetPrincipal() != principal:
			return c, fmt.Errorf("a reserve operation was attempted by principal '%s', which is not the reservation's", principal)
		}
		c.to.put(k.unreserved(), amount)
	}
	if reserve {
		c.from, c.to = c.to, c.from
	}
	return c, nil
}

// convert changes resources that are neither offered nor allocated.
func (n *TestNode) convert(c conversion) {
	if c.provider != "" && !n.linked() && !n.dead && n.lacksProvided(c) {
		n.master.options.Complain("a RESERVE or UNRESERVE crossed a fall in a provider's watts, which crashes a Mesos agent")
		n.master.after(0, n.die)
	}
	n.total.subtract(c.from)
	n.total.add(c.to)
	for _, m := range c.from.amounts() {
		if m.ReservedFor != "" {
			n.expect(n.master.term.allocator.Unreserve(n.handle, m.ReservedFor, m.Reserved))
		}
	}
	n.reserve(c.to)
}

// reserve tells the allocator of the reservations in a set.
func (n *TestNode) reserve(b resourceSet) {
	for _, m := range b.amounts() {
		if m.ReservedFor != "" {
			n.expect(n.master.term.allocator.Reserve(n.handle, m.ReservedFor, m.Reserved))
		}
	}
}

func (n *TestNode) expect(err error) {
	if err != nil {
		n.master.t.Errorf("test master: the allocator disagrees about %s: %v", n.Host(), err)
	}
}

// operate applies a framework's RESERVE or UNRESERVE. One without an id fails in silence.
func (m *Master) operate(pool *offer, op *mesos.Offer_Operation) {
	f, n := pool.frameworkRole.framework, pool.node
	c, err := m.checkOperation(pool, op)
	switch {
	case errors.Is(err, errAllZero):
		m.options.Complain(err.Error())
		m.killLeader()
	case err == nil:
		pool.resources.subtract(c.from)
		pool.resources.add(c.to)
		if n.convert(c); op.ID != nil {
			n.finishOperation(f, op.ID, c)
		}
	case op.ID != nil:
		f.tellOperation(mesos.OperationStatus{OperationID: op.ID, State: mesos.OPERATION_ERROR, Message: new(err.Error())})
	}
}

func (m *Master) checkOperation(pool *offer, op *mesos.Offer_Operation) (conversion, error) {
	reserve, resources := op.Type == mesos.Offer_Operation_RESERVE, op.Unreserve.GetResources()
	if reserve {
		resources = op.Reserve.GetResources()
	}
	f := pool.frameworkRole.framework
	c, err := readConversion(reserve, resources, f.info.GetPrincipal())
	if err != nil {
		return c, err
	}
	for k := range c.to {
		if reserve && k.role != pool.frameworkRole.role {
			return c, fmt.Errorf("a reserve operation was attempted for role '%s' on resources allocated to '%s'", k.role, pool.frameworkRole.role)
		}
	}
	if !allocatedTo(resources, pool.frameworkRole.role) || !pool.resources.holds(c.from) {
		return c, fmt.Errorf("%v does not contain %v", pool.resources, c.from)
	}
	if op.ID != nil && m.findOperation(f, *op.ID) != nil {
		return c, fmt.Errorf("operation '%s' already exists", op.ID.Value)
	}
	return c, nil
}

// operation is a finished operation whose feedback is not acknowledged.
type operation struct {
	node      *TestNode
	framework string
	status    mesos.OperationStatus
	retry     *timer
}

func (n *TestNode) finishOperation(f *framework, id *mesos.OperationID, c conversion) {
	op := &operation{node: n, framework: f.id(), status: mesos.OperationStatus{
		OperationID: id, State: mesos.OPERATION_FINISHED, UUID: &mesos.UUID{Value: newUUID()}, AgentID: n.info.ID,
	}}
	if c.provider != "" {
		op.status.ResourceProviderID = &mesos.ResourceProviderID{Value: c.provider}
	}
	n.operations[f.id()+"/"+id.Value] = op
	op.report(n.master.options.UpdateRetry)
}

func (op *operation) report(retry time.Duration) {
	m := op.node.master
	if op.node.linked() && m.term.frameworks[op.framework] != nil {
		m.term.frameworks[op.framework].tellOperation(op.status)
	}
	op.retry = m.after(retry, func() { op.report(m.backOff(retry)) })
}

func (f *framework) tellOperation(status mesos.OperationStatus) {
	f.stream.send(&api.Event{Type: api.Event_UPDATE_OPERATION_STATUS, UpdateOperationStatus: &api.Event_UpdateOperationStatus{Status: status}})
}

func (m *Master) findOperation(f *framework, id mesos.OperationID) *operation {
	for _, n := range m.nodes {
		if op := n.operations[f.id()+"/"+id.Value]; op != nil && n.registration.registered() {
			return op
		}
	}
	return nil
}

func (m *Master) acknowledgeOperation(f *framework, call *api.Call_AcknowledgeOperationStatus) {
	op := m.findOperation(f, call.OperationID)
	if op != nil && op.node.linked() && op.node.id == call.AgentID.Value && bytes.Equal(call.UUID, op.status.UUID.Value) &&
		call.ResourceProviderID.GetValue() == op.status.ResourceProviderID.GetValue() {
		op.retry.stop()
		delete(op.node.operations, f.id()+"/"+call.OperationID.Value)
	}
}

func (m *Master) reconcileOperations(f *framework, asked []api.Call_ReconcileOperations_Operation) {
	if len(asked) == 0 {
		for _, n := range m.nodes {
			for _, op := range sorted(n.operations) {
				if op.framework == f.id() && n.registration.registered() {
					asked = append(asked, api.Call_ReconcileOperations_Operation{OperationID: *op.status.OperationID})
				}
			}
		}
	}
	for _, ask := range asked {
		status := mesos.OperationStatus{OperationID: &ask.OperationID, State: mesos.OPERATION_UNKNOWN, AgentID: ask.AgentID}
		if op := m.findOperation(f, ask.OperationID); op != nil {
			status = op.status
			status.UUID = nil
		} else if n := m.nodeByID[ask.AgentID.GetValue()]; n != nil {
			switch n.registration {
			case recovered:
				status.State = mesos.OPERATION_RECOVERING
			case unreachable:
				status.State = mesos.OPERATION_UNREACHABLE
			case markedGone:
				status.State = mesos.OPERATION_GONE_BY_OPERATOR
			}
		}
		f.tellOperation(status)
	}
}
