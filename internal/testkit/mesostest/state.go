package mesostest

import (
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
)

// query answers the operator calls that only read. It returns nil for the others.
func (m *Master) query(call master.Call_Type) *master.Response {
	r := &master.Response{Type: master.Response_Type(master.Response_Type_value[call.String()])}
	switch call {
	case master.Call_GET_HEALTH:
		r.GetHealth = &master.Response_GetHealth{Healthy: true}
	case master.Call_GET_VERSION:
		r.GetVersion = &master.Response_GetVersion{VersionInfo: mesos.VersionInfo{Version: version}}
	case master.Call_GET_MASTER:
		r.GetMaster = &master.Response_GetMaster{MasterInfo: m.info()}
	case master.Call_GET_AGENTS:
		r.GetAgents = m.getAgents()
	case master.Call_GET_TASKS:
		r.GetTasks = m.getTasks()
	case master.Call_GET_FRAMEWORKS:
		r.GetFrameworks = m.getFrameworks()
	case master.Call_GET_EXECUTORS:
		r.GetExecutors = new(master.Response_GetExecutors)
	case master.Call_GET_STATE:
		r.GetState = &master.Response_GetState{GetAgents: m.getAgents(), GetTasks: m.getTasks(), GetFrameworks: m.getFrameworks()}
	case master.Call_GET_MAINTENANCE_SCHEDULE:
		r.GetMaintenanceSchedule = &master.Response_GetMaintenanceSchedule{Schedule: m.schedule}
	default:
		return nil
	}
	return r
}

func (m *Master) getAgents() *master.Response_GetAgents {
	list := new(master.Response_GetAgents)
	for _, n := range m.nodes {
		if n.registration == recovered {
			list.RecoveredAgents = append(list.RecoveredAgents, n.info)
		} else if n.registration.registered() {
			list.Agents = append(list.Agents, n.entry())
		}
	}
	return list
}

func (n *TestNode) entry() master.Response_GetAgents_Agent {
	entry := master.Response_GetAgents_Agent{
		AgentInfo: n.info, Active: n.registration == connected && !n.deactivated, Deactivated: new(n.deactivated),
		Version: version, PID: new("slave(1)@" + n.Addr()),
		TotalResources:     append(n.total.write(operatorFormat, ""), operatorFormat.ports("")),
		AllocatedResources: n.allocatedByRole(),
		OfferedResources:   n.offered.write(operatorFormat, ""),
	}
	for capability := range mesos.AgentInfo_Capability_Type_name {
		if capability != 0 {
			entry.Capabilities = append(entry.Capabilities, mesos.AgentInfo_Capability{Type: mesos.AgentInfo_Capability_Type(capability)})
		}
	}
	provided := resourceSet{}
	for k, amount := range n.total {
		if k.provided() {
			provided[k] = amount
		}
	}
	if !n.subscribed {
		// Its reserved watts are out of sight too, until it returns.
		entry.TotalResources = slices.DeleteFunc(entry.TotalResources, func(r mesos.Resource) bool { return r.ProviderID != nil })
	} else {
		entry.ResourceProviders = []master.Response_GetAgents_Agent_ResourceProvider{{
			ResourceProviderInfo: mesos.ResourceProviderInfo{
				ID: &mesos.ResourceProviderID{Value: n.provider}, Type: "org.example.rp.power", Name: "rapl", Attributes: n.providerAttributes,
			},
			TotalResources: provided.write(format{refined: true}, ""),
		}}
	}
	return entry
}

func (n *TestNode) allocatedByRole() (resources []mesos.Resource) {
	byRole := map[string]resourceSet{}
	for _, t := range n.tasks {
		if t.charged {
			if byRole[t.role] == nil {
				byRole[t.role] = resourceSet{}
			}
			byRole[t.role].add(t.resources)
		}
	}
	for role, b := range byRole {
		resources = append(resources, b.write(operatorFormat, role)...)
	}
	return resources
}

func (m *Master) getTasks() *master.Response_GetTasks {
	list := new(master.Response_GetTasks)
	for _, t := range m.history {
		entry := mesos.Task{
			Name: t.info.Name, TaskID: t.info.TaskID, FrameworkID: *t.owner.ID, AgentID: t.info.AgentID,
			State: t.reported.Enum(), Resources: t.resources.write(format{refined: true}, t.role), Labels: t.info.Labels,
		}
		switch {
		case t.node.tasks[t.serial] == nil:
			entry.State = t.state.Enum()
			list.CompletedTasks = append(list.CompletedTasks, entry)
		case t.node.registration.registered():
			list.Tasks = append(list.Tasks, entry)
		case t.node.registration == unreachable:
			entry.State = asKnownTo(t.owner, mesos.TASK_UNREACHABLE)
			list.UnreachableTasks = append(list.UnreachableTasks, entry)
		}
	}
	return list
}

func (m *Master) getFrameworks() *master.Response_GetFrameworks {
	list := new(master.Response_GetFrameworks)
	for _, f := range sorted(m.term.frameworks) {
		entry := master.Response_GetFrameworks_Framework{FrameworkInfo: *f.info, Active: f.stream != nil, Connected: f.stream != nil}
		if f.removed {
			list.CompletedFrameworks = append(list.CompletedFrameworks, entry)
		} else {
			list.Frameworks = append(list.Frameworks, entry)
		}
	}
	return list
}
