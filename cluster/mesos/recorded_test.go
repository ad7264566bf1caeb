package mesos

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// replay is what a driver made of the events that a real master sent one framework.
type replay struct {
	*rig
	script *script
	sent   []*sched.Event
	// tasks has the recorded id of each task, by its number less one.
	tasks []string
}

func replayRecording(t *testing.T, name, who string) *replay {
	p := &replay{script: newScript(t)}
	settings := testSettings()
	settings.FetchOutput = "none"
	p.rig = newRig(t, p.script.addr, settings, Options{})
	p.timing.list = time.Hour
	p.withholdAcks()
	for _, line := range mesostest.Recording(t, name) {
		if line.Dir != "event" || line.API != "scheduler" || line.Who != who || bytes.Contains(line.Body, []byte(`"SUBSCRIBED"`)) {
			continue
		}
		event := new(sched.Event)
		if err := json.Unmarshal(line.Body, event); err != nil {
			t.Fatalf("%s: %v", line.Body, err)
		}
		if event.Error == nil {
			p.prepare(event)
		}
	}
	p.start()
	for _, event := range p.sent {
		p.script.events <- event
	}
	last := p.plan("", "", scheduler.Resources{})
	last.Attempt.Task = 1000
	p.script.update(fromAgent(p.rig, last, api.TASK_FINISHED))
	p.expect(last, scheduler.Finished)
	return p
}

// prepare gives an event's task an id of ours, and lists its agents with room
// for whatever they offer, so that no offer waits for another list.
func (p *replay) prepare(event *sched.Event) {
	p.sent = append(p.sent, event)
	for _, o := range event.GetOffers().GetOffers() {
		agent := listed(o.AgentID.Value, o.Hostname, o.URL.Address.Port, resource("cpus", 99), resource("mem", 1e6), resource("watts", 999))
		if (agentList{Response_GetAgents: listOf(p.script.agents...)}).byID()[o.AgentID.Value] == nil {
			p.script.agents = append(p.script.agents, agent)
		}
	}
	if update := event.Update; update != nil {
		id := &update.Status.TaskID.Value
		if !slices.Contains(p.tasks, *id) {
			p.tasks = append(p.tasks, *id)
		}
		*id = p.given.Key(scheduler.AttemptID{Task: scheduler.TaskID(slices.Index(p.tasks, *id) + 1), Try: 1})
	}
}

// story returns the states that the core was told for one task, without repeats.
func (p *replay) story(task string) string {
	var states []string
	for _, u := range eventtest.All[scheduler.Update](p.rig) {
		if int(u.Attempt.Task) == slices.Index(p.tasks, task)+1 {
			states = append(states, string(u.State))
		}
	}
	return strings.Join(slices.Compact(states), " ")
}

func TestRecordedTasks(t *testing.T) {
	for _, c := range []struct {
		recording, who string
		stories        map[string]string
	}{
		{"01-lifecycle", "fw", map[string]string{"t1": "launched running finished"}},
		{"04-scheduler-failover", "fw", map[string]string{"long": "launched running", "short": "launched running finished", "old-offer": "lost", "ghost": "lost"}},
		{"04-master-restart", "fw", map[string]string{"t2": "launched running", "ends": "launched running finished"}},
		{"04-agent-loss", "aware", map[string]string{"pa": "launched running lost running lost", "pa2": "launched running lost"}},
		{"04-agent-loss", "legacy", map[string]string{"legacy": "launched running lost running lost"}},
		{"05-reservations-auth", "fw", map[string]string{"no-labels": "failed", "mixed": "launched running finished"}},
		{"06-maintenance", "fw", map[string]string{"t1": "launched running lost", "t2": "launched running lost"}},
		{"07-watts-agent-restart", "fw", map[string]string{"w150": "launched running lost", "w120": "launched running killed", "plain": "launched running"}},
		{"07-watts-quota", "fw", map[string]string{"t1": "launched running killed"}},
		{"07-watts-resource-provider", "fw", map[string]string{"plain": "failed", "refused": "failed", "slow": "launched running"}},
		{"07-watts-resource-provider-version", "fw", map[string]string{"new-0": "lost", "new-3": "launched running finished"}},
	} {
		t.Run(c.recording+"/"+c.who, func(t *testing.T) {
			t.Parallel()
			p := replayRecording(t, c.recording, c.who)
			for task, want := range c.stories {
				if got := p.story(task); got != want {
					t.Errorf("%s was %q, want %q", task, got, want)
				}
			}
		})
	}
}

func TestRecordedUpdatesAreAcknowledgedOnlyOnOrder(t *testing.T) {
	for _, name := range []string{"01-lifecycle", "02-errors-tasks", "03-filters"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := replayRecording(t, name, "fw")
			if acks := p.script.received(sched.Call_ACKNOWLEDGE); len(acks) > 0 {
				t.Fatalf("acknowledged unasked: %v", acks)
			}
			updates := eventtest.All[scheduler.Update](p.rig)
			latest := map[string][]byte{}
			for _, event := range p.sent {
				if event.Update == nil {
					continue
				}
				status, update := event.Update.Status, updates[0]
				if updates = updates[1:]; (update.Receipt != 0) != (status.UUID != nil) {
					t.Errorf("receipt %d for %v", update.Receipt, status)
				}
				if status.UUID != nil {
					latest[status.TaskID.Value] = status.UUID
					p.ack(update.Receipt)
				}
			}
			p.leaveCluster(true)
			for _, call := range p.script.received(sched.Call_ACKNOWLEDGE) {
				if ack := call.Acknowledge; bytes.Equal(latest[ack.TaskID.Value], ack.UUID) && ack.AgentID.Value != "" {
					delete(latest, ack.TaskID.Value)
				}
			}
			if len(latest) > 0 {
				t.Errorf("never acknowledged: %v", latest)
			}
		})
	}
}

func TestRecordedOffersAndMaintenance(t *testing.T) {
	p := replayRecording(t, "06-maintenance", "fw")
	var got []string
	for _, event := range eventtest.All[scheduler.Event](p.rig) {
		switch e := event.(type) {
		case scheduler.Offers:
			for _, o := range e {
				got = append(got, fmt.Sprintf("offer %d %s %v/%v/%v", o.ID, o.Node, o.CPU, o.RAM, o.Watts))
			}
		case scheduler.Rescind:
			got = append(got, fmt.Sprint("rescind ", e.ID))
		case scheduler.NodeDown:
			got = append(got, "down "+e.Node)
		}
	}
	want := []string{
		"offer 1 node-1 8/16384/200", "offer 2 node-2 8/16384/200", "offer 3 node-1 7/16256/150", "offer 4 node-2 7/16256/150",
		"rescind 4", "rescind 3", "offer 5 node-2 7/16256/150", "offer 6 node-1 7/16256/150",
		"rescind 5", "rescind 6", "offer 7 node-1 7/16256/150", "offer 8 node-2 7/16256/150", "offer 9 node-1 6/16128/100",
		"rescind 8", "offer 10 node-2 7/16256/150", "rescind 10", "offer 11 node-2 8/16384/200", "rescind 9", "down node-1",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	p.script.awaitCall(sched.Call_ACCEPT_INVERSE_OFFERS, 3)
}

func TestRecordedOperationFeedbackIsAcknowledgedWithItsAgent(t *testing.T) {
	p := replayRecording(t, "05-reservations-auth", "fw")
	ack := p.script.awaitCall(sched.Call_ACKNOWLEDGE_OPERATION_STATUS, 1).AcknowledgeOperationStatus
	if ack.AgentID == nil || len(ack.UUID) != 16 {
		t.Errorf("a real master would refuse %v", ack)
	}
}
