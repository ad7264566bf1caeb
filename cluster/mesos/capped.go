package mesos

import (
	"cmp"
	"slices"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Capped watts are those of a power agent with advertise_caps, which fall with the
// node's cap. They are meant for other frameworks. The core never sees them, and uses
// the power agent's full figure: otherwise the run's own cap would keep out the task
// that the cap is meant to slow.

// followsCaps is the attribute of a resource provider whose watts are capped.
const followsCaps = "follows_caps"

// cappedProvider returns the id of an agent's provider of capped watts, or "".
func cappedProvider(agent *master.Response_GetAgents_Agent) string {
	for _, p := range agent.ResourceProviders {
		if slices.ContainsFunc(p.ResourceProviderInfo.Attributes, func(a api.Attribute) bool { return a.Name == followsCaps }) {
			return p.ResourceProviderInfo.GetID().GetValue()
		}
	}
	return ""
}

// splitCapped sets apart the node's capped watts. A node that is not known has none.
func (n *node) splitCapped(resources []api.Resource) (steady, capped []api.Resource) {
	if n == nil || n.cappedProvider == "" {
		return resources, nil
	}
	for _, r := range resources {
		if r.ProviderID.GetValue() == n.cappedProvider {
			capped = append(capped, r)
		} else {
			steady = append(steady, r)
		}
	}
	return steady, capped
}

// takeDeclared takes a task's declared watts from a pool of capped ones, or all
// that are left, so that other frameworks are not offered them too.
func (p pool) takeDeclared(launch scheduler.Launch, class string) []api.Resource {
	declared := units.ToMilli(cmp.Or(launch.Task.ClassToWatts[class], launch.Task.Watts))
	taken, _ := p.take(scheduler.Resources{Watts: min(declared, amountOf(p).Watts)})
	return taken
}
