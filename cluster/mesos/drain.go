package mesos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master/calls"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/mesos/internal/wire"
)

var _ cluster.Drainer = (*Driver)(nil)

// Heads implements [cluster.Drainer].
func (d *Driver) Heads(ctx context.Context) ([]string, error) { return d.client.Heads(ctx) }

// Drain implements [cluster.Drainer]. It deactivates the agent, since DRAIN_AGENT would
// kill a task that had just landed. The master has rescinded the agent's offers by the
// time it answers, so a list taken after that shows all that will ever run there.
func (d *Driver) Drain(ctx context.Context, name string) (closed bool, err error) {
	id := d.agentNamed(name)
	leader, err := d.client.FindLeader(ctx)
	if err != nil {
		return false, d.unusable(err)
	}
	if err := d.checkEmpty(ctx, leader.Host, id, true); err != nil {
		return false, err
	}
	if _, err := d.client.Operate(ctx, leader.Host, calls.DeactivateAgent(api.AgentID{Value: id})); err != nil {
		// A call that got no answer may have been carried out.
		return wire.Status(err) == 0, fmt.Errorf("DEACTIVATE_AGENT, which needs Mesos 1.9 and leave in the master's ACLs, failed: %w", err)
	}
	return true, d.checkEmpty(ctx, leader.Host, id, false)
}

// checkEmpty says why an agent's host may not be switched off, if there is a reason.
func (d *Driver) checkEmpty(ctx context.Context, leader, id string, wantActive bool) error {
	list, err := d.listAgents(ctx, leader)
	if err != nil {
		return err
	}
	agents := list.byID()
	agent := agents[id]
	switch {
	case agent == nil || agent.Active != wantActive:
		return errors.New("its Mesos agent is out of reach, or in an operator's hands")
	case len(agent.AllocatedResources) > 0:
		return errors.New("a framework has work on it")
	case slices.ContainsFunc(agent.TotalResources, func(r api.Resource) bool { return !d.mayUse(&r) }):
		return errors.New("part of it is reserved for others")
	}
	for _, other := range agents {
		if other != nil && other != agent && other.AgentInfo.Hostname == agent.AgentInfo.Hostname {
			return errors.New("its host has another Mesos agent")
		}
	}
	return nil
}

// Reopen implements [cluster.Drainer]. The master keeps a deactivation across the agent's
// reboots and its own, and lifts it for an agent that is away too.
func (d *Driver) Reopen(ctx context.Context, name string) error {
	leader, err := d.client.FindLeader(ctx)
	if err != nil {
		return d.unusable(err)
	}
	_, err = d.client.Operate(ctx, leader.Host, calls.ReactivateAgent(api.AgentID{Value: d.agentNamed(name)}))
	// 400 is for an agent that is not deactivated, and 409 for one that is unreachable.
	if status := wire.Status(err); err != nil && status != http.StatusBadRequest && status != http.StatusConflict {
		return fmt.Errorf("REACTIVATE_AGENT failed: %w", err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.nodes.byName[name]; n != nil {
		n.reopened = time.Now()
	}
	return nil
}

// IsBack implements [cluster.Drainer].
func (d *Driver) IsBack(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.nodes.byName[name]; n != nil && n.up && n.active.After(n.reopened) {
		return true
	}
	if d.sub != nil {
		d.sub.relist()
	}
	return false
}

func (d *Driver) agentNamed(name string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.nodes.byName[name]; n != nil {
		return n.Agent
	}
	return ""
}
