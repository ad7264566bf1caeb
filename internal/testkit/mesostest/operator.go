package mesostest

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

var errNoAgent = badRequest("No agent found with specified ID")

// serveOperator is the operator API.
func (m *Master) serveOperator(w http.ResponseWriter, r request) *refusal {
	call := new(master.Call)
	if refused := decode(w, r.Request, call); refused != nil {
		return refused
	}
	var response *master.Response
	refused := m.handle(r, func() *refusal {
		if response = m.query(call.Type); response != nil {
			return nil
		}
		return m.command(call, r.principal)
	})
	switch {
	case refused != nil:
		return refused
	case response != nil:
		return answer(w, r.Request, response)
	case call.Type == master.Call_RESERVE_RESOURCES || call.Type == master.Call_UNRESERVE_RESOURCES:
		w.WriteHeader(http.StatusAccepted)
	}
	return nil
}

func (m *Master) command(call *master.Call, principal string) *refusal {
	switch call.Type {
	case master.Call_UNKNOWN:
		return badRequest("Failed to validate master::Call: Expecting 'type' to be present")
	case master.Call_RESERVE_RESOURCES:
		return m.convert(true, call.ReserveResources.GetAgentID(), call.ReserveResources.GetResources(), principal)
	case master.Call_UNRESERVE_RESOURCES:
		return m.convert(false, call.UnreserveResources.GetAgentID(), call.UnreserveResources.GetResources(), principal)
	case master.Call_UPDATE_QUOTA:
		return m.updateQuota(call.UpdateQuota)
	case master.Call_UPDATE_WEIGHTS:
		for _, w := range call.UpdateWeights.GetWeightInfos() {
			m.weights[w.GetRole()] = w.Weight
			m.rescind(m.term.allocator.SetWeight(w.GetRole(), w.Weight))
		}
	case master.Call_TEARDOWN:
		f := m.term.frameworks[call.Teardown.GetFrameworkID().Value]
		if f == nil || f.removed {
			return badRequest("No framework found with specified ID")
		}
		m.remove(f)
	case master.Call_UPDATE_MAINTENANCE_SCHEDULE:
		m.schedule = call.UpdateMaintenanceSchedule.GetSchedule()
		for _, n := range m.nodes {
			if n.registration.registered() {
				n.announceMaintenance()
			}
		}
	case master.Call_START_MAINTENANCE:
		m.takeDown(call.StartMaintenance.GetMachines())
	case master.Call_STOP_MAINTENANCE:
		// Its agents have shut down, and come back only as new ones.
	case master.Call_MARK_AGENT_GONE:
		return m.withAgent(call.MarkAgentGone.GetAgentID(), (*TestNode).markGone)
	case master.Call_DEACTIVATE_AGENT:
		return m.withAgent(call.DeactivateAgent.GetAgentID(), (*TestNode).deactivate)
	case master.Call_REACTIVATE_AGENT:
		return m.withAgent(call.ReactivateAgent.GetAgentID(), (*TestNode).reactivate)
	case master.Call_DRAIN_AGENT:
		if n := m.nodeByID[call.DrainAgent.GetAgentID().Value]; n != nil && n.unavailability() != nil {
			return badRequest("Agent %s is part of a maintenance schedule", n.id)
		}
		return m.withAgent(call.DrainAgent.GetAgentID(), (*TestNode).drain)
	default:
		return &refusal{http.StatusNotImplemented, "The test master lacks " + call.Type.String()}
	}
	return nil
}

// convert reserves or unreserves for an operator, who may take what is on offer.
func (m *Master) convert(reserve bool, agent mesos.AgentID, resources []mesos.Resource, principal string) *refusal {
	n := m.nodeByID[agent.Value]
	if n == nil || !n.registration.registered() {
		return errNoAgent
	}
	c, err := readConversion(reserve, resources, principal)
	if errors.Is(err, errAllZero) {
		m.options.Complain(err.Error())
		// The answer gets out first.
		m.after(m.options.Election, m.killLeader)
		return nil
	} else if err != nil {
		return badRequest("Invalid operation on agent %s: %v", n.id, err)
	}
	m.rescindWith(n, func(k kind) bool { return c.from[k] > 0 }, defaultRefusal)
	if free := n.total.without(n.allocated).without(n.offered); !free.holds(c.from) {
		return &refusal{http.StatusConflict, free.String() + " does not contain " + c.from.String()}
	}
	n.convert(c)
	return nil
}

func (m *Master) updateQuota(call *master.Call_UpdateQuota) *refusal {
	for _, config := range call.GetQuotaConfigs() {
		if strings.Contains(config.Role, "/") {
			return badRequest("Updating quota on nested role '%s' is not supported yet", config.Role)
		}
		limits := allocator.NoLimits()
		for name, limit := range config.Limits {
			if field := dimension(&limits, name); field != nil {
				*field = units.ToMilli(limit.Value)
			}
		}
		if !call.GetForce() && !limits.Holds(m.usedBy(config.Role)) {
			return badRequest("Invalid QuotaConfig: Role '%s' is already consuming more than the requested limits", config.Role)
		}
		m.quotas[config.Role] = limits
		m.rescind(m.term.allocator.SetQuota(config.Role, limits))
	}
	return nil
}

func (m *Master) usedBy(role string) (used scheduler.Resources) {
	for _, f := range m.term.frameworks {
		for _, t := range f.tasks {
			if t.charged && t.role == role {
				used = used.Plus(t.resources.sum())
			}
		}
	}
	return used
}

func (m *Master) takeDown(machines []mesos.MachineID) {
	for _, n := range m.nodes {
		if n.registration.registered() && slices.ContainsFunc(machines, n.is) {
			n.leave(departed, mesos.TASK_LOST, mesos.REASON_AGENT_REMOVED, "Agent "+n.Host()+" removed: Operator initiated 'Machine DOWN'")
			n.connect()
		}
	}
}

func (m *Master) withAgent(id mesos.AgentID, act func(*TestNode)) *refusal {
	n := m.nodeByID[id.Value]
	if n == nil || n.registration == departed {
		return errNoAgent
	}
	act(n)
	return nil
}

func (n *TestNode) markGone() {
	n.leave(markedGone, mesos.TASK_GONE_BY_OPERATOR, mesos.REASON_AGENT_REMOVED_BY_OPERATOR, "Agent has been marked gone")
	n.connect()
}

func (n *TestNode) deactivate() {
	if n.deactivated = true; n.registration.registered() {
		n.master.rescind(n.master.term.allocator.DeactivateAgent(n.handle))
	}
}

func (n *TestNode) reactivate() {
	if n.deactivated = false; n.registration == connected {
		n.master.term.allocator.ActivateAgent(n.handle)
	}
}

func (n *TestNode) drain() {
	if n.deactivate(); n.linked() {
		for _, t := range inLaunchOrder(n.tasks) {
			t.kill(mesos.REASON_AGENT_DRAINING.Enum())
		}
	}
}
