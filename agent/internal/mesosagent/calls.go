package mesosagent

import (
	"context"
	"fmt"

	"github.com/rheostat-sched/rheostat/units"
)

// ID is how Mesos wraps every identifier. A UUID's value is in base64.
type ID struct {
	Value string `json:"value"`
}

// Info describes a Mesos agent.
type Info struct {
	ID string
	// Watts is the static resource that the agent was started with, or 0.
	Watts units.Watts
}

// Container is the container of one executor.
type Container struct {
	ID ID `json:"container_id"`
	// Executor is also the task's id, for a command or Docker task.
	Executor ID `json:"executor_id"`
	Status   struct {
		// PID is 0 where the containerizer does not tell.
		PID int `json:"executor_pid"`
	} `json:"container_status"`
}

type answer struct {
	Agent struct {
		Info struct {
			ID        ID `json:"id"`
			Resources []struct {
				Name   string `json:"name"`
				Scalar struct {
					Value units.Watts `json:"value"`
				} `json:"scalar"`
			} `json:"resources"`
		} `json:"agent_info"`
	} `json:"get_agent"`
	Containers struct {
		List []Container `json:"containers"`
	} `json:"get_containers"`
	Tasks     taskLists `json:"get_tasks"`
	Providers struct {
		List []struct {
			Info Provider `json:"resource_provider_info"`
		} `json:"resource_providers"`
	} `json:"get_resource_providers"`
}

// Provider names a resource provider.
type Provider struct {
	ID   ID     `json:"id,omitzero"`
	Type string `json:"type"`
	Name string `json:"name"`
	// Attributes may differ from one subscription to the next. The master lists them.
	Attributes []Attribute `json:"attributes,omitempty"`
}

// Attribute is a name with a text.
type Attribute struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Text struct {
		Value string `json:"value"`
	} `json:"text"`
}

// TextAttribute returns an attribute as Mesos wants it.
func TextAttribute(name, text string) Attribute {
	a := Attribute{Name: name, Type: "TEXT"}
	a.Text.Value = text
	return a
}

// Info describes the agent. It fails until the agent has an id.
func (c *Client) Info(ctx context.Context) (Info, error) {
	a, err := c.get(ctx, "GET_AGENT")
	info := Info{ID: a.Agent.Info.ID.Value}
	if err == nil && info.ID == "" {
		err = fmt.Errorf("the Mesos agent at %s has not registered with a master yet", c.Address())
	}
	for _, resource := range a.Agent.Info.Resources {
		if resource.Name == "watts" {
			info.Watts += resource.Scalar.Value
		}
	}
	return info, err
}

// Containers lists the running executors. The agent gathers the usage of each
// to answer, so this is not a call to repeat every second.
func (c *Client) Containers(ctx context.Context) ([]Container, error) {
	a, err := c.get(ctx, "GET_CONTAINERS")
	return a.Containers.List, err
}

// Providers lists the resource providers that are subscribed.
func (c *Client) Providers(ctx context.Context) ([]Provider, error) {
	a, err := c.get(ctx, "GET_RESOURCE_PROVIDERS")
	var providers []Provider
	for _, p := range a.Providers.List {
		providers = append(providers, p.Info)
	}
	return providers, err
}
