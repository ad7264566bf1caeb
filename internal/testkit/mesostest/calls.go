package mesostest

import (
	"net/http"

	"github.com/google/uuid"
	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/internal/allocator"
)

const wrongPrincipal = "Authenticated principal '%s' does not match principal '%s' set in `FrameworkInfo`"

// serveScheduler is the scheduler API.
func (m *Master) serveScheduler(w http.ResponseWriter, r request) *refusal {
	call := new(api.Call)
	if refused := decode(w, r.Request, call); refused != nil {
		return refused
	}
	if refused := checkCall(call, r.principal); refused != nil {
		return badRequest("Failed to validate scheduler::Call: %s", refused.text)
	}
	fault := m.faultFor(call)
	switch {
	case fault == DropCall:
		hangUp()
	case fault == Unavailable:
		return &refusal{http.StatusServiceUnavailable, "Master has not finished recovery"}
	case call.Type == api.Call_SUBSCRIBE:
		return m.serveSubscription(w, r, call.Subscribe, fault)
	}
	refused := m.handle(r, func() *refusal {
		f, refused := m.caller(r, call)
		if refused != nil || fault == Swallow {
			return refused
		}
		m.calls[call.Type]++
		if refused = m.dispatch(f, call); m.term == nil {
			hangUp()
		}
		return refused
	})
	if fault == DropAnswer {
		hangUp()
	}
	if refused == nil && call.Type != api.Call_UPDATE_FRAMEWORK {
		w.WriteHeader(http.StatusAccepted)
	}
	return refused
}

func (m *Master) serveSubscription(w http.ResponseWriter, r request, call *api.Call_Subscribe, fault Fault) *refusal {
	encoding, refused := negotiate(r.Request)
	if refused != nil {
		return refused
	}
	if r.Header.Get(streamHeader) != "" {
		return badRequest("Subscribe calls should not include the 'Mesos-Stream-Id' header")
	}
	if call.FrameworkInfo.Principal == nil && r.principal != "" {
		call.FrameworkInfo.Principal = &r.principal
	}
	var f *framework
	s := newStream()
	m.handle(r, func() *refusal {
		m.calls[api.Call_SUBSCRIBE]++
		f = m.subscribe(call, s)
		return nil
	})
	defer m.do(func() {
		if m.term == r.term && f != nil && f.stream == s {
			m.disconnect(f)
		}
	})
	if fault != Deliver {
		hangUp()
	}
	s.pump(w, r.Request, encoding, m.options.Heartbeat)
	return nil
}

// checkCall checks what needs no knowledge of the cluster.
func checkCall(call *api.Call, principal string) *refusal {
	switch field, present := payload(call); {
	case api.Call_Type_name[int32(call.Type)] == "" || call.Type == api.Call_UNKNOWN:
		return badRequest("Expecting 'type' to be present")
	case call.Type != api.Call_SUBSCRIBE && call.FrameworkID == nil:
		return badRequest("Expecting 'framework_id' to be present")
	case !present:
		return badRequest("Expecting '%s' to be present", field)
	}
	switch call.Type {
	case api.Call_SUBSCRIBE:
		info := call.Subscribe.FrameworkInfo
		if info.ID.GetValue() != call.FrameworkID.GetValue() {
			return badRequest("'framework_id' differs from 'subscribe.framework_info.id'")
		}
		if principal != "" && info.Principal != nil && *info.Principal != principal {
			return badRequest(wrongPrincipal, principal, *info.Principal)
		}
	case api.Call_ACKNOWLEDGE:
		return checkUUID(call.Acknowledge.UUID)
	case api.Call_ACKNOWLEDGE_OPERATION_STATUS:
		if call.AcknowledgeOperationStatus.AgentID == nil {
			return badRequest("Expecting 'agent_id' to be present")
		}
		return checkUUID(call.AcknowledgeOperationStatus.UUID)
	}
	return nil
}

func checkUUID(id []byte) *refusal {
	if parsed, err := uuid.FromBytes(id); err != nil || parsed.Version() < 1 || parsed.Version() > 5 {
		return badRequest("Not a valid UUID")
	}
	return nil
}

// payload names the field that a call of its type must have, if any.
func payload(call *api.Call) (field string, present bool) {
	switch call.Type {
	case api.Call_SUBSCRIBE:
		return "subscribe", call.Subscribe != nil
	case api.Call_ACCEPT:
		return "accept", call.Accept != nil
	case api.Call_DECLINE:
		return "decline", call.Decline != nil
	case api.Call_ACCEPT_INVERSE_OFFERS:
		return "accept_inverse_offers", call.AcceptInverseOffers != nil
	case api.Call_DECLINE_INVERSE_OFFERS:
		return "decline_inverse_offers", call.DeclineInverseOffers != nil
	case api.Call_KILL:
		return "kill", call.Kill != nil
	case api.Call_SHUTDOWN:
		return "shutdown", call.Shutdown != nil
	case api.Call_ACKNOWLEDGE:
		return "acknowledge", call.Acknowledge != nil
	case api.Call_ACKNOWLEDGE_OPERATION_STATUS:
		return "acknowledge_operation_status", call.AcknowledgeOperationStatus != nil
	case api.Call_RECONCILE:
		return "reconcile", call.Reconcile != nil
	case api.Call_RECONCILE_OPERATIONS:
		return "reconcile_operations", call.ReconcileOperations != nil
	case api.Call_MESSAGE:
		return "message", call.Message != nil
	case api.Call_REQUEST:
		return "request", call.Request != nil
	case api.Call_UPDATE_FRAMEWORK:
		return "update_framework", call.UpdateFramework != nil
	}
	return "", true
}

// caller returns the subscribed framework that a call comes from.
func (m *Master) caller(r request, call *api.Call) (*framework, *refusal) {
	f := m.term.frameworks[call.FrameworkID.Value]
	switch id := r.Header.Get(streamHeader); {
	case f == nil || f.removed:
		return nil, badRequest("Framework cannot be found")
	case r.principal != "" && r.principal != f.info.GetPrincipal():
		return nil, badRequest(wrongPrincipal, r.principal, f.info.GetPrincipal())
	case f.stream == nil:
		return nil, &refusal{http.StatusForbidden, "Framework is not subscribed"}
	case id == "":
		return nil, badRequest("All non-subscribe calls should include the 'Mesos-Stream-Id' header")
	case id != f.stream.id:
		return nil, badRequest("The stream ID '%s' included in this request didn't match the stream ID currently associated with framework ID %s", id, f.id())
	}
	return f, nil
}

// dispatch carries out a call. MESSAGE and REQUEST do nothing, as for command tasks on Mesos.
func (m *Master) dispatch(f *framework, call *api.Call) *refusal {
	switch call.Type {
	case api.Call_TEARDOWN:
		m.remove(f)
	case api.Call_ACCEPT:
		m.accept(f, call.Accept)
	case api.Call_DECLINE:
		m.decline(f, call.Decline.OfferIDs, refusalOf(call.Decline.Filters))
	case api.Call_ACCEPT_INVERSE_OFFERS:
		m.answerInverse(call.AcceptInverseOffers.InverseOfferIDs, call.AcceptInverseOffers.Filters)
	case api.Call_DECLINE_INVERSE_OFFERS:
		m.answerInverse(call.DeclineInverseOffers.InverseOfferIDs, call.DeclineInverseOffers.Filters)
	case api.Call_REVIVE:
		f.inRoles(call.Revive.GetRoles(), m.term.allocator.Revive)
	case api.Call_SUPPRESS:
		f.inRoles(call.Suppress.GetRoles(), m.term.allocator.Suppress)
	case api.Call_KILL:
		m.kill(f, call.Kill.TaskID, call.Kill.AgentID)
	case api.Call_SHUTDOWN:
		m.kill(f, mesos.TaskID{Value: call.Shutdown.ExecutorID.Value}, &call.Shutdown.AgentID)
	case api.Call_ACKNOWLEDGE:
		if t := f.tasks[call.Acknowledge.TaskID.Value]; t != nil && t.node.id == call.Acknowledge.AgentID.Value {
			t.acknowledge(call.Acknowledge.UUID)
		}
	case api.Call_ACKNOWLEDGE_OPERATION_STATUS:
		m.acknowledgeOperation(f, call.AcknowledgeOperationStatus)
	case api.Call_RECONCILE:
		m.reconcile(f, call.Reconcile.Tasks)
	case api.Call_RECONCILE_OPERATIONS:
		m.reconcileOperations(f, call.ReconcileOperations.Operations)
	case api.Call_UPDATE_FRAMEWORK:
		return m.updateFramework(f, call.UpdateFramework)
	}
	return nil
}

// inRoles acts on the named roles, or on all if none is. One that the framework
// does not have voids the call.
func (f *framework) inRoles(roles []string, act func(allocator.FrameworkID)) {
	if len(roles) == 0 {
		roles = rolesOf(f.info)
	}
	if subset(roles, rolesOf(f.info)) {
		for _, role := range roles {
			act(f.frameworkRoles[role].id)
		}
	}
}

func (m *Master) updateFramework(f *framework, call *api.Call_UpdateFramework) *refusal {
	info := &call.FrameworkInfo
	if err := checkFramework(info, call.SuppressedRoles); err != nil {
		return badRequest("FrameworkInfo update is not valid: %v", err)
	}
	if info.ID.GetValue() != f.id() || info.GetCheckpoint() != f.info.GetCheckpoint() ||
		info.User != f.info.User || info.GetPrincipal() != f.info.GetPrincipal() {
		return badRequest("FrameworkInfo update is not valid: id, checkpoint, user and principal cannot change")
	}
	m.update(f, info, call.SuppressedRoles)
	return nil
}
