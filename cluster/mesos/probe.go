package mesos

import (
	"context"

	"github.com/rheostat-sched/rheostat/cluster/mesos/internal/wire"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// Survey is a cluster as a run would find it.
type Survey struct {
	// Leader is the leading master's host and port, and Version its version.
	Leader, Version string
	// Nodes are the run's nodes. One with no watts in its Total has none in its offers.
	Nodes []scheduler.NodeInfo
	// LeftOut says, by name, why nodes that the run picks are of no use to it.
	LeftOut map[string]string
	// Reservations are those that any run of Rheostat holds.
	Reservations []Reservation

	// endpoints are those of the nodes' Mesos agents, by name.
	endpoints map[string]string
}

// Probe finds the leader, tries the credentials and lists the nodes. It does not
// subscribe, and changes nothing. The driver need not be started.
func (d *Driver) Probe(ctx context.Context) (Survey, error) {
	defer d.client.Close()
	leader, list, err := d.findAgents(ctx)
	if err != nil {
		return Survey{}, err
	}
	if err := d.client.CheckCredentials(ctx, leader.Host); err != nil {
		return Survey{}, d.unusable(err)
	}
	survey := Survey{Leader: leader.Host, Version: leader.Version, LeftOut: map[string]string{}, Reservations: reservationsIn(list), endpoints: map[string]string{}}
	for i := range list.Agents {
		if agent := &list.Agents[i]; agent.GetDeactivated() && d.options.Nodes(d.describe(agent.AgentInfo.Hostname, &agent.AgentInfo, nil)) {
			survey.LeftOut[agent.AgentInfo.Hostname] = "its Mesos agent is deactivated, by an operator or by a run that put it to sleep"
		}
	}
	names := newNodeTable()
	names.addAgents(list)
	agents := list.byID()
	for _, n := range names.all {
		info := d.describe(n.Name, &agents[n.Agent].AgentInfo, agents[n.Agent].TotalResources)
		if !d.options.Nodes(info) {
			continue
		}
		if why := d.whyNotOffered(info, false); why != "" {
			survey.LeftOut[n.Name] = why
		} else {
			survey.Nodes, survey.endpoints[n.Name] = append(survey.Nodes, info), d.endpointOf(agents[n.Agent])
		}
	}
	return survey, nil
}

// findAgents finds the leader and its agents, as patiently as Start.
func (d *Driver) findAgents(ctx context.Context) (leader wire.Leader, list agentList, err error) {
	err = d.retry(ctx, d.timing.start, func() (err error) {
		if leader, err = d.client.FindLeader(ctx); err == nil {
			list, err = d.listAgents(ctx, leader.Host)
		}
		return err
	})
	if err != nil {
		err = d.unusable(err)
	}
	return leader, list, err
}
