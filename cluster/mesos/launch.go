package mesos

import (
	"maps"
	"slices"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// reply accepts or declines the offers that the core has spent.
func (d *Driver) reply(replies []scheduler.Reply) {
	declined, broken := declines{}, d.brokenGangs(replies)
	for i := range replies {
		reply := &replies[i]
		offers := d.useOffers(reply.Offers)
		ids, refuse := make([]api.OfferID, len(offers)), reply.Refuse
		for i, o := range offers {
			ids[i], refuse = o.wireID, min(refuse, o.maxRefuse)
		}
		var tasks []api.TaskInfo
		if len(offers) == len(reply.Offers) && len(offers) > 0 {
			if tasks = d.place(reply.Launches, offers, broken); len(tasks) < len(reply.Launches) {
				refuse = 0
			}
		} else {
			// The filter was meant for what the launches would have left.
			refuse = 0
			for _, launch := range reply.Launches {
				d.neverSent(launch, "its offer was withdrawn")
			}
		}
		if len(tasks) > 0 {
			d.sub.Send(accept(ids, refuse, calls.OpLaunch(tasks...)))
		} else {
			declined.add(refuse, ids...)
		}
	}
	declined.send(d.sub)
}

// brokenGangs finds the jobs that have a part whose offers are no longer valid. None of
// their parts is sent.
func (d *Driver) brokenGangs(replies []scheduler.Reply) map[*scheduler.Gang]bool {
	broken := map[*scheduler.Gang]bool{}
	withdrawn := func(id scheduler.OfferID) bool { return d.sub == nil || d.sub.held[id] == nil }
	for _, reply := range replies {
		for _, launch := range reply.Launches {
			if launch.Gang != nil && slices.ContainsFunc(reply.Offers, withdrawn) {
				broken[launch.Gang] = true
			}
		}
	}
	return broken
}

// useOffers returns those of the offers that are still valid, and forgets them.
func (d *Driver) useOffers(ids []scheduler.OfferID) (offers []*offer) {
	if d.sub == nil {
		return nil
	}
	for _, id := range ids {
		if o := d.sub.held[id]; o != nil {
			d.sub.release(o)
			offers = append(offers, o)
		}
	}
	return offers
}

// place shares out a node's offers among launches.
func (d *Driver) place(launches []scheduler.Launch, offers []*offer, broken map[*scheduler.Gang]bool) (tasks []api.TaskInfo) {
	if len(launches) == 0 {
		return nil
	}
	left, capped := newPools(offers)
	due := time.Now().Add(d.timing.answer)
	for _, launch := range launches {
		if broken[launch.Gang] {
			d.neverSent(launch, "the offer for another part of its job was withdrawn")
			continue
		}
		resources, ok := left.take(launch.Take)
		if !ok {
			d.neverSent(launch, "its offers do not hold it")
			continue
		}
		if len(capped) > 0 {
			resources = append(resources, capped.takeDeclared(launch, offers[0].node.info.Class)...)
		}
		a := d.track(launch)
		a.agent, a.sub, a.due = offers[0].agent.Value, d.sub, due
		tasks = append(tasks, d.taskInfo(launch, offers[0].agent, resources))
	}
	return tasks
}

func (d *Driver) neverSent(launch scheduler.Launch, why string) {
	d.run.Post(scheduler.Update{Attempt: launch.Attempt, State: scheduler.Lost, Message: "not launched: " + why})
}

func (d *Driver) taskInfo(launch scheduler.Launch, agent api.AgentID, resources []api.Resource) api.TaskInfo {
	env := d.run.Env(launch)
	variables := make([]api.Environment_Variable, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		variables = append(variables, api.Environment_Variable{Name: name, Value: new(env[name])})
	}
	return api.TaskInfo{
		Name:      launch.Attempt.Task.Label(launch.Task.Name),
		TaskID:    api.TaskID{Value: d.run.Key(launch.Attempt)},
		AgentID:   agent,
		Resources: resources,
		Container: d.container(launch.Task),
		// Without a shell or a command, an image runs its own entry point.
		Command: &api.CommandInfo{
			Shell:       new(launch.Task.Cmd != ""),
			Value:       optional(cluster.Script(launch.Task)),
			Environment: &api.Environment{Variables: variables},
		},
	}
}
