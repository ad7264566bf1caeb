package mesostest

import (
	"fmt"
	"maps"
	"strings"
	"unicode"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
)

// accept applies operations in order, each to what the earlier ones left.
func (m *Master) accept(f *framework, call *api.Call_Accept) {
	pool, invalid := m.pool(f, call.OfferIDs)
	m.decline(f, call.OfferIDs, 0)
	if invalid != "" {
		m.drop(f, call.Operations, invalid)
		return
	}
	offered := maps.Clone(pool.resources)
	for i := range call.Operations {
		switch op := &call.Operations[i]; op.Type {
		case mesos.Offer_Operation_LAUNCH:
			for j := range op.Launch.GetTaskInfos() {
				m.launch(pool, &op.Launch.TaskInfos[j], op.ID != nil)
			}
		case mesos.Offer_Operation_RESERVE, mesos.Offer_Operation_UNRESERVE:
			if m.operate(pool, op); m.term == nil {
				return
			}
		default:
			m.options.Complain(fmt.Sprintf("the test master lacks the operation %v", op.Type))
		}
	}
	// What the operations made is not refused.
	for k, amount := range pool.resources {
		pool.resources.put(k, min(amount, offered[k])-amount)
	}
	for _, left := range pool.resources.amounts() {
		m.term.allocator.Refuse(m.now(), pool.frameworkRole.id, pool.node.handle, left, refusalOf(call.Filters))
	}
}

// pool merges offers, or says why they cannot be.
func (m *Master) pool(f *framework, ids []mesos.OfferID) (pool *offer, invalid string) {
	seen := make(map[string]bool, len(ids))
	for _, id := range ids {
		o := m.term.offers[id.Value]
		switch {
		case seen[id.Value]:
			return nil, "Duplicate offer " + id.Value + " in offer list"
		case o == nil || o.frameworkRole.framework != f:
			return nil, "Offer " + id.Value + " is no longer valid"
		case pool == nil:
			pool = &offer{frameworkRole: o.frameworkRole, node: o.node, resources: resourceSet{}}
		case o.node != pool.node:
			return nil, "Aggregated offers must belong to one single agent"
		case o.frameworkRole != pool.frameworkRole:
			return nil, "Aggregated offers must be allocated to the same role"
		}
		seen[id.Value] = true
		pool.resources.add(o.resources)
	}
	if pool == nil {
		return nil, "No offers specified"
	}
	return pool, ""
}

func (m *Master) drop(f *framework, operations []mesos.Offer_Operation, why string) {
	for _, op := range operations {
		for _, info := range op.Launch.GetTaskInfos() {
			m.noteSent(info.TaskID.Value)
			f.tell(info.TaskID, &info.AgentID, mesos.TASK_DROPPED, mesos.REASON_INVALID_OFFERS, "Task launched with invalid offers: "+why)
		}
		if op.ID != nil {
			f.tellOperation(mesos.OperationStatus{OperationID: op.ID, State: mesos.OPERATION_ERROR, Message: new("Operation attempted with invalid offers: " + why)})
		}
	}
}

// noteSent returns the task that was last launched under an id, if any.
func (m *Master) noteSent(id string) *task {
	earlier, again := m.sent[id]
	if again {
		m.options.Complain("task " + id + " was launched twice")
	}
	m.sent[id] = earlier
	return earlier
}

func (m *Master) launch(pool *offer, info *mesos.TaskInfo, wantsFeedback bool) {
	f, earlier := pool.frameworkRole.framework, m.noteSent(info.TaskID.Value)
	resources, err := readResources(info.Resources)
	var invalid string
	switch {
	case err != nil:
		invalid = err.Error()
	case wantsFeedback:
		invalid = "The 'id' field was set in a LAUNCH operation, which does not support operation feedback"
	default:
		invalid = checkTask(pool, info, resources)
	}
	if invalid != "" {
		f.tell(info.TaskID, &info.AgentID, mesos.TASK_ERROR, mesos.REASON_TASK_INVALID, invalid)
		return
	}
	pool.resources.subtract(resources)
	m.startTask(pool.frameworkRole, pool.node, info, resources, earlier)
}

// checkTask says what is wrong with a task, or nothing.
func checkTask(pool *offer, info *mesos.TaskInfo, resources resourceSet) string {
	switch id := info.TaskID.Value; {
	case id == "":
		return "ID must not be empty"
	case len(id) > 255:
		return "ID must not be greater than 255 characters"
	case id == "." || id == "..":
		return "'" + id + "' is disallowed"
	case strings.ContainsFunc(id, func(r rune) bool { return r == '/' || r == '\\' || unicode.IsControl(r) }):
		return "'" + id + "' contains invalid characters"
	case pool.frameworkRole.framework.tasks[id] != nil:
		return "Task has duplicate ID: " + id
	case info.AgentID.Value != pool.node.id:
		return "Task uses invalid agent " + info.AgentID.Value + " while agent " + pool.node.id + " is expected"
	case len(info.Resources) == 0:
		return "Task uses no resources"
	case resources.sum().GPUs%1000 != 0:
		return "Task uses invalid resources: The 'gpus' resource must be an unsigned integer"
	case (info.Command == nil) == (info.Executor == nil):
		return "Task should have at least one (but not both) of CommandInfo or ExecutorInfo present"
	case info.Container != nil && info.Container.GetType() == mesos.ContainerInfo_DOCKER && info.Container.Docker == nil:
		return "Task's `ContainerInfo` is invalid: DockerInfo 'docker' is not set for DOCKER typed ContainerInfo"
	case !allocatedTo(info.Resources, pool.frameworkRole.role) || !pool.resources.holds(resources):
		return fmt.Sprintf("Total resources %v required by task and its executor is more than available %v", resources, pool.resources)
	}
	return ""
}

// allocatedTo reports whether no resource names another role as its holder.
func allocatedTo(resources []mesos.Resource, role string) bool {
	for _, r := range resources {
		if r.AllocationInfo != nil && r.AllocationInfo.GetRole() != role {
			return false
		}
	}
	return true
}
