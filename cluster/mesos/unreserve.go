package mesos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/master/calls"

	"github.com/rheostat-sched/rheostat/cluster/mesos/internal/wire"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// Reservation is what one run has reserved on one agent.
type Reservation struct {
	Run, Host string
	scheduler.Resources
}

// reservedOn returns the resources that runs have reserved on an agent, by run,
// in the form that a call needs. None has an amount of zero.
func reservedOn(agent *master.Response_GetAgents_Agent) map[string][]api.Resource {
	byRun := map[string][]api.Resource{}
	for _, r := range agent.TotalResources {
		if run := reservedBy(&r); run != "" && scalar(&r) > 0 && field(new(scheduler.Resources), r.Name) != nil {
			// The list gives each reservation in the older format as well.
			r.Role, r.Reservation = nil, nil
			byRun[run] = append(byRun[run], r)
		}
	}
	return byRun
}

func reservationsIn(list agentList) (all []Reservation) {
	for i := range list.Agents {
		for run, resources := range reservedOn(&list.Agents[i]) {
			all = append(all, Reservation{run, list.Agents[i].AgentInfo.Hostname, amountOf(resources)})
		}
	}
	slices.SortFunc(all, func(a, b Reservation) int { return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.Host, b.Host)) })
	return all
}

// Unreserve clears the reservations of a run that was abandoned, and returns
// what they were. It refuses while the run's scheduler is connected. What a task
// uses cannot be unreserved, so kill first ends the run's framework and tasks.
// The driver need not be started.
func (d *Driver) Unreserve(ctx context.Context, run string, kill bool) ([]Reservation, error) {
	defer d.client.Close()
	leader, list, err := d.findAgents(ctx)
	if err != nil {
		return nil, err
	}
	frameworks, err := d.frameworksOf(ctx, leader.Host, newFramework(run))
	if err != nil {
		return nil, d.unusable(err)
	}
	for _, f := range frameworks {
		switch {
		case f.Connected:
			return nil, fmt.Errorf("run %s is not abandoned: its scheduler on %s is connected; stop that instead", run, f.FrameworkInfo.GetHostname())
		case kill:
			if _, err := d.client.Operate(ctx, leader.Host, calls.Teardown(*f.FrameworkInfo.ID)); err != nil {
				return nil, fmt.Errorf("ending the tasks of run %s: %w", run, err)
			}
		case inUse(list, run):
			return nil, fmt.Errorf("run %s still has tasks; resume it, or end them with --kill", run)
		}
	}
	if _, err := d.unreserve(ctx, run); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(reservationsIn(list), func(r Reservation) bool { return r.Run != run }), nil
}

// inUse reports whether tasks run on any of a run's reservations.
func inUse(list agentList, run string) bool {
	return slices.ContainsFunc(list.Agents, func(agent master.Response_GetAgents_Agent) bool {
		return slices.ContainsFunc(agent.AllocatedResources, func(r api.Resource) bool { return reservedBy(&r) == run })
	})
}

// releaseReservations unreserves all that the run holds, once its framework is gone.
func (d *Driver) releaseReservations(ctx context.Context) error {
	list, err := d.unreserve(ctx, d.run.ID)
	if err == nil {
		err = d.checkAllListed(list)
	}
	if err != nil {
		return fmt.Errorf("reservations may remain, for 'rheostat unreserve %s' to clear: %w", d.run.ID, err)
	}
	return nil
}

// checkAllListed returns an error if a list lacks nodes that the run may have reserved.
func (d *Driver) checkAllListed(list agentList) error {
	listed := list.byID()
	var away []string
	for _, n := range d.nodes.all {
		if n.Used && listed[n.Agent] == nil {
			away = append(away, n.Name)
		}
	}
	return outOfReach(away)
}

// unreserve goes on until an agent list shows none of a run's reservations, and
// returns that list. It uses the operator API, which needs no offers and so no
// framework.
func (d *Driver) unreserve(ctx context.Context, run string) (list agentList, err error) {
	err = d.retry(ctx, d.timing.election, func() error {
		leader, err := d.client.FindLeader(ctx)
		if err != nil {
			return err
		}
		// The second pass confirms the first.
		for range 2 {
			if list, err = d.listAgents(ctx, leader.Host); err != nil {
				return err
			}
			if found, err := d.unreserveListed(ctx, leader.Host, list, run); err != nil || !found {
				return err
			}
		}
		return errors.New("the master still lists them")
	})
	return list, err
}

func (d *Driver) unreserveListed(ctx context.Context, leader string, list agentList, run string) (found bool, err error) {
	var away []string
	for i := range list.RecoveredAgents {
		info := &list.RecoveredAgents[i]
		if n := d.nodes.byAgent[info.GetID().GetValue()]; d.run.ID == "" || n != nil && n.Used {
			away = append(away, info.Hostname)
		}
	}
	for i := range list.Agents {
		agent := &list.Agents[i]
		groups := byProvider(reservedOn(agent)[run])
		// A disconnected agent would miss the call, and bring the reservation back.
		if len(groups) > 0 && !agent.Active && !agent.GetDeactivated() {
			away = append(away, agent.AgentInfo.Hostname)
			continue
		}
		for _, resources := range groups {
			found = true
			_, refusal := d.client.Operate(ctx, leader, calls.UnreserveResources(*agent.AgentInfo.ID, resources...))
			if wire.Status(refusal) == http.StatusConflict {
				refusal = fmt.Errorf("a task uses them, or they have just changed (%w)", refusal)
			}
			if refusal != nil && err == nil {
				err = fmt.Errorf("unreserving on %s: %w", agent.AgentInfo.Hostname, refusal)
			}
		}
	}
	return found, cmp.Or(err, outOfReach(away))
}

func outOfReach(hosts []string) error {
	if len(hosts) == 0 {
		return nil
	}
	return fmt.Errorf("the master cannot reach %s", strings.Join(hosts, ", "))
}
