package provider

import (
	"encoding/base64"
	"encoding/json"

	"github.com/google/uuid"

	"github.com/rheostat-sched/rheostat/agent/internal/mesosagent"
	"github.com/rheostat-sched/rheostat/units"
)

// The messages of Mesos's resource_provider.proto, which mesos-go does not have.

type id = mesosagent.ID

// newUUID returns a random UUID. Mesos aborts on one whose version it does not know.
func newUUID() id {
	random := uuid.New()
	return id{Value: base64.StdEncoding.EncodeToString(random[:])}
}

type call struct {
	Type            string           `json:"type"`
	ProviderID      id               `json:"resource_provider_id,omitzero"`
	Subscribe       *subscription    `json:"subscribe,omitempty"`
	UpdateState     *stateUpdate     `json:"update_state,omitempty"`
	UpdateOperation *operationUpdate `json:"update_operation_status,omitempty"`
	UpdatePublish   *publishUpdate   `json:"update_publish_resources_status,omitempty"`
}

type subscription struct {
	Info mesosagent.Provider `json:"resource_provider_info"`
}

type stateUpdate struct {
	Operations []operation `json:"operations,omitempty"`
	Resources  []resource  `json:"resources,omitempty"`
	Version    id          `json:"resource_version_uuid"`
}

type operationUpdate struct {
	FrameworkID id     `json:"framework_id,omitzero"`
	UUID        id     `json:"operation_uuid"`
	Status      result `json:"status"`
	Latest      result `json:"latest_status"`
}

type publishUpdate struct {
	UUID   id     `json:"uuid"`
	Status string `json:"status"`
}

type event struct {
	Type       string `json:"type"`
	Subscribed struct {
		ProviderID id `json:"provider_id"`
	} `json:"subscribed"`
	Apply   application `json:"apply_operation"`
	Publish struct {
		UUID id `json:"uuid"`
	} `json:"publish_resources"`
	Acknowledge struct {
		Operation id `json:"operation_uuid"`
	} `json:"acknowledge_operation_status"`
	Reconcile struct {
		Operations []id `json:"operation_uuids"`
	} `json:"reconcile_operations"`
}

type application struct {
	FrameworkID id              `json:"framework_id"`
	Info        json.RawMessage `json:"info"`
	UUID        id              `json:"operation_uuid"`
	Version     id              `json:"resource_version_uuid"`
}

// request is what an operation's info asks for.
type request struct {
	Type    string `json:"type"`
	ID      id     `json:"id"`
	Reserve struct {
		Source    []resource `json:"source"`
		Resources []resource `json:"resources"`
	} `json:"reserve"`
	Unreserve struct {
		Resources []resource `json:"resources"`
	} `json:"unreserve"`
}

// operation is one that has been carried out or refused.
type operation struct {
	FrameworkID id              `json:"framework_id,omitzero"`
	AgentID     id              `json:"agent_id"`
	Info        json.RawMessage `json:"info"`
	Latest      result          `json:"latest_status"`
	Statuses    []result        `json:"statuses"`
	UUID        id              `json:"uuid"`
}

type result struct {
	OperationID id         `json:"operation_id,omitzero"`
	State       string     `json:"state"`
	Message     string     `json:"message,omitempty"`
	Converted   []resource `json:"converted_resources,omitempty"`
	// UUID is set on a status that is repeated until it is acknowledged.
	UUID       id `json:"uuid,omitzero"`
	AgentID    id `json:"agent_id"`
	ProviderID id `json:"resource_provider_id"`
}

type resource struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Scalar struct {
		Value units.Milli `json:"value"`
	} `json:"scalar"`
	ProviderID id              `json:"provider_id"`
	Allocation json.RawMessage `json:"allocation_info,omitempty"`
	// Reservations is a stack: each refines the one before.
	Reservations []reservation `json:"reservations,omitempty"`
}

// reservation keeps absent and empty fields apart, as Mesos does in comparing them.
type reservation struct {
	Type      string  `json:"type"`
	Role      string  `json:"role"`
	Principal *string `json:"principal,omitempty"`
	Labels    *struct {
		Labels []label `json:"labels,omitempty"`
	} `json:"labels,omitempty"`
}

type label struct {
	Key   string  `json:"key"`
	Value *string `json:"value,omitempty"`
}
