package mesos

import (
	"math"
	"net/http"
	"slices"
	"testing"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/cluster/mesos/internal/wire"
	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// launched returns a scripted driver with one launch that the master has taken.
func launched(t *testing.T) (*script, *rig, scheduler.Launch) {
	s, r := scripted(t)
	r.start()
	s.offer("O1", "S1", wholeNode()...)
	launch := r.launch("n1", "work")
	s.awaitCall(sched.Call_ACCEPT, 1)
	return s, r, launch
}

func TestEveryStateIsMapped(t *testing.T) {
	for value, name := range api.TaskState_name {
		if _, known := states[api.TaskState(value)]; !known {
			t.Errorf("%s is not mapped", name)
		}
	}
}

func TestUnknownStateIsAcknowledgedAndThenReconciled(t *testing.T) {
	s, r, launch := launched(t)
	s.update(fromAgent(r, launch, 99))
	r.expect(launch, scheduler.Launched)
	r.awaitWarning("task state 99")
	s.awaitCall(sched.Call_ACKNOWLEDGE, 1)
	s.answerReconciliations(api.TASK_GONE)
	r.expect(launch, scheduler.Lost)
}

func TestLaunchOnVoidOfferIsLostUnsent(t *testing.T) {
	s, r := scripted(t)
	r.start()
	s.offer("O1", "S1", resource("cpus", 4), resource("mem", 512))
	s.offer("O2", "S1", resource("cpus", 4), resource("mem", 512))
	offers, _ := r.takeOffers("n1", amount(8, 0, 0))
	s.events <- &sched.Event{Type: sched.Event_RESCIND, Rescind: &sched.Event_Rescind{OfferID: api.OfferID{Value: "O1"}}}
	eventtest.Nth[scheduler.Rescind](r, 1)

	launch := r.plan("n1", "work", amount(1, 64, 0))
	r.answer(offers, 300, launch)
	r.expect(launch, scheduler.Lost)
	r.leaveCluster(true)
	decline := s.awaitCall(sched.Call_DECLINE, 1).Decline
	if len(decline.OfferIDs) != 1 || decline.OfferIDs[0].Value != "O2" || decline.Filters.GetRefuseSeconds() != 0 {
		t.Errorf("the offer that was still good was declined as %v", decline)
	}
	if accepts := s.received(sched.Call_ACCEPT); len(accepts) > 0 {
		t.Errorf("sent %v", accepts)
	}
}

func TestNothingOvertakesALaunchInFlight(t *testing.T) {
	s, r := scripted(t)
	r.timing.answer, r.timing.reconcile = 0, 0
	release := make(chan struct{})
	s.before = func(call *sched.Call) {
		if call.Type == sched.Call_ACCEPT {
			<-release
		}
	}
	r.start()
	s.offer("O1", "S1", wholeNode()...)
	launch := r.launch("n1", "work")
	s.awaitCall(sched.Call_ACCEPT, 1)
	r.kill(launch, "n1")
	r.Do(&scheduler.Orders{Revive: true})
	time.Sleep(10 * r.timing.tick)
	early := slices.Concat(s.received(sched.Call_KILL), s.received(sched.Call_REVIVE),
		slices.DeleteFunc(s.received(sched.Call_RECONCILE), func(c *sched.Call) bool { return len(c.Reconcile.Tasks) == 0 }))
	close(release)
	if len(early) > 0 {
		t.Errorf("sent before the launch was answered: %v", early)
	}
	if kill := s.awaitCall(sched.Call_KILL, 1).Kill; kill.GetAgentID().GetValue() != "S1" {
		t.Errorf("got %v", kill)
	}
}

func TestUnansweredLaunchIsReconciledUnderANewSubscription(t *testing.T) {
	for state, want := range map[api.TaskState]scheduler.State{api.TASK_GONE: scheduler.Lost, api.TASK_RUNNING: scheduler.Running} {
		s, r := scripted(t)
		s.before = func(call *sched.Call) {
			switch call.Type {
			case sched.Call_ACCEPT:
				panic(http.ErrAbortHandler)
			case sched.Call_SUBSCRIBE:
				if len(s.received(sched.Call_ACCEPT)) > 0 {
					s.answerReconciliations(state)
				}
			}
		}
		r.start()
		s.offer("O1", "S1", wholeNode()...)
		r.expect(r.launch("n1", "work"), want)
		if n := len(s.received(sched.Call_ACCEPT)); n != 1 {
			t.Errorf("the launch was sent %d times", n)
		}
	}
}

func TestAnExecutorThatGoesIsAFailureOnlyIfTheTaskNeverBegan(t *testing.T) {
	for last, want := range map[api.TaskState]scheduler.State{api.TASK_STAGING: scheduler.Failed, api.TASK_STARTING: scheduler.Lost} {
		s, r, launch := launched(t)
		for _, state := range []api.TaskState{api.TASK_STAGING, last} {
			reconciled := fromAgent(r, launch, state)
			reconciled.Source, reconciled.Reason, reconciled.UUID = api.SOURCE_MASTER.Enum(), api.REASON_RECONCILIATION.Enum(), nil
			s.update(reconciled)
		}
		end := fromAgent(r, launch, api.TASK_FAILED)
		end.Source, end.Reason = api.SOURCE_AGENT.Enum(), api.REASON_EXECUTOR_TERMINATED.Enum()
		s.update(end)
		r.expect(launch, want)
	}
}

func TestEndBehindAnUnacknowledgedUpdateIsNotLost(t *testing.T) {
	s, r, launch := launched(t)
	r.withholdAcks()
	s.update(fromAgent(r, launch, api.TASK_RUNNING))
	running := r.expect(launch, scheduler.Running)
	s.answerReconciliations(api.TASK_GONE)
	s.awaitCall(sched.Call_RECONCILE, len(s.received(sched.Call_RECONCILE))+5)

	s.update(fromAgent(r, launch, api.TASK_FINISHED))
	r.expect(launch, scheduler.Finished)
	if running.Receipt == 0 {
		t.Error("the update had no receipt")
	}
}

func TestAgentsOwnUpdateWinsOverTheMastersWord(t *testing.T) {
	s, r := scripted(t)
	r.timing.tick = time.Hour
	launch := r.plan("n1", "work", amount(1, 64, 0))
	r.given.Resumed, r.given.Adopt = true, []scheduler.Launch{launch}
	r.start()
	own := fromAgent(r, launch, api.TASK_FAILED)
	reconciled := own
	reconciled.UUID, reconciled.Reason = nil, api.REASON_RECONCILIATION.Enum()
	ended := time.Now().Add(-30 * time.Second)
	own.Message, own.Timestamp = new("Command exited with status 3"), new(float64(ended.UnixMicro())/1e6)
	s.update(reconciled)
	s.update(own)
	update := r.expect(launch, scheduler.Failed)
	if update.Message != own.GetMessage() || math.Abs(float64(update.At-r.given.At(ended))) > 5 {
		t.Errorf("got %+v, want the agent's message at %v", update, r.given.At(ended))
	}
}

func TestSlowAgentClockDoesNotDateFreshUpdates(t *testing.T) {
	s, r, launch := launched(t)
	status := fromAgent(r, launch, api.TASK_FINISHED)
	status.Timestamp = new(float64(time.Now().Unix() - 30))
	s.update(status)
	if at := r.expect(launch, scheduler.Finished).At; at != 0 {
		t.Errorf("At is %v, want 0", at)
	}
}

func TestAnUpdateThatAStalledMasterHeldUpKeepsItsTime(t *testing.T) {
	s, r, launch := launched(t)
	stamp := func(age time.Duration) *float64 { return new(float64(time.Now().Add(-age).UnixMicro()) / 1e6) }
	// The agent's clock is a minute slow, and the second update takes 20 s to come.
	started, ended := fromAgent(r, launch, api.TASK_RUNNING), fromAgent(r, launch, api.TASK_FINISHED)
	started.Timestamp, ended.Timestamp, ended.UUID = stamp(time.Minute), stamp(80*time.Second), []byte("another update's")
	want := r.given.At(time.Now().Add(-20 * time.Second))
	s.update(started)
	s.update(ended)
	if at := r.expect(launch, scheduler.Finished).At; at == 0 || math.Abs(float64(at-want)) > 10 {
		t.Errorf("At is %v, want %v", at, want)
	}
}

func TestRepeatsShareOneReceipt(t *testing.T) {
	s, r, launch := launched(t)
	r.withholdAcks()
	status := fromAgent(r, launch, api.TASK_FINISHED)
	s.update(status)
	s.update(status)
	first, second := eventtest.Nth[scheduler.Update](r, 1), eventtest.Nth[scheduler.Update](r, 2)
	r.ack(second.Receipt)
	r.leaveCluster(true)
	left := read(r, func() int { return len(r.live) + len(r.receipts.owed) + len(r.receipts.current) })
	if first.Receipt != second.Receipt || left > 0 {
		t.Errorf("receipts %d and %d left %d attempts and receipts", first.Receipt, second.Receipt, left)
	}
}

func TestSilentMasterIsLeft(t *testing.T) {
	s, r := scripted(t)
	s.heartbeat = 0.02
	r.start()
	if reason := eventtest.Nth[scheduler.Disconnected](r, 1).Reason; reason != "Mesos master "+s.addr+": no heartbeat in 60ms" {
		t.Errorf("got %q", reason)
	}
	first, second := s.awaitCall(sched.Call_SUBSCRIBE, 1), s.awaitCall(sched.Call_SUBSCRIBE, 2)
	if info := second.Subscribe.FrameworkInfo; !first.FrameworkID.Equal(info.ID) || !info.GetCheckpoint() || info.GetFailoverTimeout() != 86400 {
		t.Errorf("came back as %v", info)
	}
}

func TestOwnLateSubscriptionIsNoDisplacement(t *testing.T) {
	s, r := scripted(t)
	r.start()
	info := s.awaitCall(sched.Call_SUBSCRIBE, 1).Subscribe.FrameworkInfo
	s.set(func() { s.frameworks = []master.Response_GetFrameworks_Framework{{FrameworkInfo: *info}} })
	s.fail("Framework failed over")
	eventtest.Nth[scheduler.Connected](r, 2)
}

func TestSuccessorThatCameDuringAnOutageIsNotDisplaced(t *testing.T) {
	s, r := scripted(t)
	r.start()
	info := api.FrameworkInfo{ID: s.awaitCall(sched.Call_SUBSCRIBE, 1).FrameworkID}
	s.set(func() {
		s.frameworks = []master.Response_GetFrameworks_Framework{{FrameworkInfo: info, Connected: true}}
	})
	s.hangUp()
	wantError(t, eventtest.Nth[scheduler.Fatal](r, 1).Err, wire.ErrDisplaced.Error())
	r.leaveCluster(false)
	if n, m := len(s.received(sched.Call_SUBSCRIBE)), len(s.received(sched.Call_TEARDOWN)); n != 1 || m != 0 {
		t.Errorf("%d subscriptions and %d teardowns, want 1 and 0", n, m)
	}
}

func TestResumeFindsTheGenerationThatHasTheTasks(t *testing.T) {
	s, r := scripted(t)
	s.frameworks = []master.Response_GetFrameworks_Framework{
		{FrameworkInfo: api.FrameworkInfo{ID: &api.FrameworkID{Value: "rheostat-test-run.3"}}},
		{FrameworkInfo: api.FrameworkInfo{ID: &api.FrameworkID{Value: "rheostat-test-run-2.7"}}},
	}
	r.given.Resumed = true
	r.start()
	if id := s.awaitCall(sched.Call_SUBSCRIBE, 1).FrameworkID.Value; id != "rheostat-test-run.3" {
		t.Errorf("subscribed as %s", id)
	}
}

func TestDeclinesOfOneRoundShareACall(t *testing.T) {
	s := newScript(t, listed("S1", "n1", 5051, wholeNode()...), listed("S2", "n2", 5051, wholeNode()...))
	r := join(t, s.addr)
	s.offer("O1", "S1", wholeNode()...)
	s.offer("O2", "S2", wholeNode()...)
	var orders scheduler.Orders
	for _, node := range []string{"n1", "n2"} {
		offers, _ := r.takeOffers(node, amount(8, 0, 0))
		orders.Replies = append(orders.Replies, scheduler.Reply{Node: node, Offers: []scheduler.OfferID{offers[0].ID}, Refuse: units.Never})
	}
	r.Do(&orders)
	if decline := s.awaitCall(sched.Call_DECLINE, 1).Decline; len(decline.OfferIDs) != 2 || decline.Filters.GetRefuseSeconds() != 365*86400 {
		t.Errorf("got %v", decline)
	}
}

func TestMessagesAndRequests(t *testing.T) {
	s, r := scripted(t)
	heard := make(chan string, 1)
	r.options.OnMessage = func(from scheduler.AttemptID, data []byte) { heard <- from.Task.Label(string(data)) }
	wantError(t, r.Request(amount(1, 0, 0)), "not connected")
	r.start()
	s.offer("O1", "S1", wholeNode()...)
	launch := r.launch("n1", "work")
	wantError(t, r.Message(scheduler.AttemptID{Task: 9, Try: 1}, nil), "not running")
	if err := r.Message(launch.Attempt, []byte("ping")); err != nil {
		t.Fatal(err)
	}
	sent := s.awaitCall(sched.Call_MESSAGE, 1).Message
	s.events <- &sched.Event{Type: sched.Event_MESSAGE, Message: &sched.Event_Message{AgentID: sent.AgentID, ExecutorID: sent.ExecutorID, Data: sent.Data}}
	if got := <-heard; got != "ping-1" {
		t.Errorf("heard %q", got)
	}
	if err := r.Request(amount(2, 0, 50)); err != nil {
		t.Fatal(err)
	}
	if asked := s.awaitCall(sched.Call_REQUEST, 1).Request.Requests[0].Resources; len(asked) != 2 || amountOf(asked) != amount(2, 0, 50) {
		t.Errorf("asked for %v", asked)
	}
}
