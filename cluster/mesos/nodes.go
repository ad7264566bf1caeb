package mesos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"strconv"
	"strings"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/master/calls"

	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// node is a Mesos agent, whether or not the run uses it.
type node struct {
	identity
	// remembered is set while all that the core knows of the node is from before
	// a resume.
	remembered bool
	// endpoint is the host and port of the agent's API.
	endpoint string
	// info is the node as last listed.
	info scheduler.NodeInfo
	// up is set while the core has the node, and missing while the master does not.
	up, missing bool
	// failed is when the master last said that it had lost the agent.
	failed time.Time
	// active is when the last list was asked for that had the agent connected and not
	// deactivated, and reopened when we last undid a drain.
	active, reopened time.Time
	// offered is set once the master has offered the node to us.
	offered bool
	// oddWatts is the watts of the last offer that cast doubt on info.
	oddWatts  *units.Milli
	reserving reserveState
	// cappedProvider is the id of its provider of capped watts, if it has one.
	cappedProvider string
}

// agentList is the master's agent list, and when it was asked for.
type agentList struct {
	*master.Response_GetAgents
	asked time.Time
}

// byID has nil for the agents that a restarted master still waits for.
func (list agentList) byID() map[string]*master.Response_GetAgents_Agent {
	listed := map[string]*master.Response_GetAgents_Agent{}
	for i := range list.RecoveredAgents {
		listed[list.RecoveredAgents[i].GetID().GetValue()] = nil
	}
	for i := range list.Agents {
		listed[list.Agents[i].AgentInfo.GetID().GetValue()] = &list.Agents[i]
	}
	return listed
}

func (d *Driver) listAgents(ctx context.Context, leader string) (agentList, error) {
	asked := time.Now()
	answer, err := d.client.Operate(ctx, leader, calls.GetAgents())
	if err == nil && answer.GetAgents == nil {
		err = errors.New("the answer has no list; is that a Mesos agent's port, and not the master's?")
	}
	if err != nil {
		return agentList{}, fmt.Errorf("listing the agents: %w", err)
	}
	return agentList{answer.GetAgents, asked}, nil
}

// watchAgents keeps the nodes up to date while a subscription lasts. It polls, because
// the operator's event stream does not tell of a resource provider's changes.
func (d *Driver) watchAgents(sub *subscription) {
	for {
		select {
		case <-sub.Context().Done():
			return
		case <-sub.stale:
		case <-time.After(d.timing.list):
		}
		agents, err := d.listAgents(sub.Context(), sub.Leader)
		if err != nil {
			sub.End(err)
			return
		}
		d.ifCurrent(sub, func() {
			d.applyAgentList(agents, false)
			d.unpark(agents.asked)
		})
		d.saveNodes()
		// A long list is hard work for the master.
		wait.For(sub.Context(), max(d.timing.tick, 4*time.Since(agents.asked)))
	}
}

// relist asks for the agent list soon.
func (sub *subscription) relist() {
	select {
	case sub.stale <- struct{}{}:
	default:
	}
}

// applyAgentList tells the core what has changed, or with all set, of every node.
// An agent that is inactive, or not yet back after a master's restart, stays as
// it was: its tasks run on, and the master will say if it is lost.
func (d *Driver) applyAgentList(list agentList, all bool) {
	d.nodes.addAgents(list)
	listed := list.byID()
	for _, n := range d.nodes.all {
		agent, known := listed[n.Agent]
		changed := false
		if agent.GetActive() {
			n.active = list.asked
		}
		switch {
		case !known:
			d.nodeLost(n, "the master no longer lists its agent")
		case agent != nil && list.asked.After(n.failed) && (agent.Active || n.up || n.remembered):
			changed = d.refresh(n, agent)
		}
		if n.up && (changed || all) {
			d.run.Post(scheduler.NodeUp{NodeInfo: n.info})
		}
	}
}

// refresh takes in a node's entry in the list, and reports whether it is news.
func (d *Driver) refresh(n *node, agent *master.Response_GetAgents_Agent) bool {
	was, wasUp := n.info, n.up
	n.cappedProvider = cappedProvider(agent)
	total, _ := n.splitCapped(agent.TotalResources)
	n.info, n.missing = d.describe(n.Name, &agent.AgentInfo, total), false
	n.endpoint = d.endpointOf(agent)

	if !d.options.Nodes(n.info) {
		d.nodeDown(n, "it no longer matches the nodes setting")
		return false
	}
	if why := d.whyNotOffered(n.info, n.offered); why != "" {
		d.warnOnce(why, "%s is left out of the run, as is any node like it: %s", n.Name, why)
		d.nodeDown(n, why)
		return false
	}
	n.up, n.remembered = true, false
	if !n.Used {
		n.Used, d.nodes.changed = true, true
	}
	return !wasUp || was.Total != n.info.Total || !maps.Equal(was.Attributes, n.info.Attributes)
}

func (d *Driver) endpointOf(agent *master.Response_GetAgents_Agent) string {
	_, address, _ := strings.Cut(agent.GetPID(), "@")
	ip, _, _ := net.SplitHostPort(address)
	return d.client.Endpoint(agent.AgentInfo.Hostname, ip, int(agent.AgentInfo.GetPort()))
}

// whyNotOffered says why the master would not offer a node to this run, or returns "".
func (d *Driver) whyNotOffered(info scheduler.NodeInfo, offered bool) string {
	switch {
	case info.Total.CPU == 0:
		return "it has no cpus, or they are all reserved for others"
	case info.Total.GPUs > 0 && !d.options.GPUs && !offered:
		return "it has GPUs, and Mesos keeps such nodes for frameworks that ask (set mesos.gpus)"
	}
	return ""
}

func (d *Driver) describe(name string, agent *api.AgentInfo, total []api.Resource) scheduler.NodeInfo {
	info := scheduler.NodeInfo{Name: name, Host: agent.Hostname, Total: amountOf(d.usable(total)), Attributes: map[string]string{}}
	for _, attribute := range agent.Attributes {
		switch {
		case attribute.Text != nil:
			info.Attributes[attribute.Name] = attribute.Text.Value
		case attribute.Scalar != nil:
			info.Attributes[attribute.Name] = strconv.FormatFloat(attribute.Scalar.Value, 'f', -1, 64)
		}
	}
	info.Class = info.Attributes["class"]
	return info
}

func (d *Driver) agentFailed(id string) {
	if n := d.nodes.byAgent[id]; n != nil {
		n.failed = time.Now()
		d.nodeLost(n, "the master has lost its agent")
	}
}

// nodeLost handles a node that the master no longer has. Reconciliation then
// finds out whether it is gone for good.
func (d *Driver) nodeLost(n *node, reason string) {
	if n.up || n.remembered {
		n.missing = true
		d.nodeDown(n, reason)
		d.sub.SendAfter(reconcileCalls(d.nodeQuery(n))...)
	}
}

func (d *Driver) nodeDown(n *node, reason string) {
	if n.up || n.remembered {
		n.up, n.remembered = false, false
		d.dropOffers(n)
		d.run.Post(scheduler.NodeDown{Node: n.Name, Reason: reason})
	}
}
