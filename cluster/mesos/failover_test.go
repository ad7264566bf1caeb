package mesos

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master/calls"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/cluster/mesos/internal/wire"
	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// stopAndCheck shows that a task has lived through whatever happened: its agent
// reports its end. It repeats the kill, as the core does.
func (r *rig) stopAndCheck(launch scheduler.Launch) {
	r.t.Helper()
	testenv.Await(r.t, "the kill to take effect", func() bool {
		r.kill(launch, launch.Node)
		return read(r, func() bool { return r.live[launch.Attempt] == nil })
	})
	r.expect(launch, scheduler.Killed)
}

func TestMasterRestart(t *testing.T) {
	mesostest.Each(t, nodes(1), func(t *testing.T, c mesostest.Cluster) {
		r, node := join(t, c.Addr()), c.Node(0).Host()
		long := r.running(node)
		void, _ := r.takeOffers(node, amount(7, 0, 0))
		short := r.plan(node, "sleep 1", amount(1, 64, 0))
		r.answer(void, 0, short)
		r.expect(short, scheduler.Running)
		void, _ = r.takeOffers(node, amount(6, 0, 0))

		c.KillMaster()
		r.awaitWarning("out of reach")
		unsent := r.plan(node, "true", amount(1, 64, 0))
		r.answer(void, 0, unsent)
		r.expect(unsent, scheduler.Lost)

		c.StartMaster()
		eventtest.Nth[scheduler.Connected](r, 2)
		r.expect(short, scheduler.Finished)
		r.expect(r.launch(node, "true"), scheduler.Finished)
		r.stopAndCheck(long)
		if downs := eventtest.All[scheduler.NodeDown](r); len(downs) > 0 {
			t.Errorf("got %+v", downs)
		}
		r.leaveCluster(false)
	})
}

func TestElection(t *testing.T) {
	options := nodes(1)
	options.Masters = 3
	m := mesostest.Start(t, options)
	r := join(t, strings.Join(m.Addrs(), ","))
	long := r.running(m.Node(0).Host())
	m.KillMaster()
	eventtest.Nth[scheduler.Connected](r, 2)
	r.stopAndCheck(long)
	r.leaveCluster(false)
}

func TestOutagePastTheFailoverTimeoutIsFatal(t *testing.T) {
	m := mesostest.Start(t, nodes(1))
	settings := testSettings()
	settings.FailoverTimeout = 0.2
	r := newRig(t, m.Addr(), settings, Options{})
	r.timing.election = r.timing.start
	r.start()
	m.KillMaster()
	wantError(t, eventtest.Nth[scheduler.Fatal](r, 1).Err, m.Addr(), "mesos.failover_timeout")
	wantError(t, r.Close(t.Context(), false), "rheostat unreserve --kill test-run")
}

func TestCloseDuringAnOutageStillTearsDown(t *testing.T) {
	m := mesostest.Start(t, nodes(1))
	r := join(t, m.Addr())
	r.running(m.Node(0).Host())
	m.KillMaster()
	eventtest.Nth[scheduler.Disconnected](r, 1)
	go m.StartMaster()
	r.leaveCluster(false)
	testenv.Await(t, "the task to end", func() bool { return m.Live() == 0 })
}

func TestLaunchWhoseAnswerNeverCame(t *testing.T) {
	for fault, want := range map[mesostest.Fault]scheduler.State{
		mesostest.DropAnswer: scheduler.Finished, mesostest.DropCall: scheduler.Lost,
		mesostest.Swallow: scheduler.Lost, mesostest.Unavailable: scheduler.Lost,
	} {
		m := mesostest.Start(t, nodes(1))
		var accepts atomic.Int64
		m.Intercept(func(call *sched.Call) mesostest.Fault {
			if call.Type == sched.Call_ACCEPT && accepts.Add(1) == 1 {
				return fault
			}
			return mesostest.Deliver
		})
		r, node := join(t, m.Addr()), m.Node(0).Host()
		r.expect(r.launch(node, "true"), want)
		eventtest.Nth[scheduler.Connected](r, 2)
		r.expect(r.launch(node, "true"), scheduler.Finished)
		if accepts.Load() != 2 {
			t.Errorf("fault %d: %d launches were sent, want 2", fault, accepts.Load())
		}
	}
}

func TestResume(t *testing.T) {
	mesostest.Each(t, nodes(1), func(t *testing.T, c mesostest.Cluster) {
		first, node := join(t, c.Addr()), c.Node(0).Host()
		long := first.running(node)
		// Its first update is never acknowledged, so its end waits behind that.
		first.withholdAcks()
		blocked := first.launch(node, "exit 7")
		first.expect(blocked, scheduler.Launched)
		unsent := first.plan(node, "true", amount(1, 64, 0))
		first.leaveCluster(true)

		second := first.successor(long, blocked, unsent).start()
		second.expect(long, scheduler.Running)
		if message := second.expect(blocked, scheduler.Failed).Message; !strings.Contains(message, "status 7") {
			t.Errorf("failed with %q", message)
		}
		second.expect(unsent, scheduler.Lost)
		second.stopAndCheck(long)
		second.leaveCluster(false)
	})
}

func TestResumeAfterRemoval(t *testing.T) {
	mesostest.Each(t, nodes(1), func(t *testing.T, c mesostest.Cluster) {
		first, node := join(t, c.Addr()), c.Node(0).Host()
		ended := first.running(node)
		c.Operator(calls.Teardown(api.FrameworkID{Value: "rheostat-test-run.1"}))
		wantError(t, eventtest.Nth[scheduler.Fatal](first, 1).Err, wire.ErrRemoved.Error())
		first.leaveCluster(false)

		second := first.successor(ended).start()
		second.awaitWarning("carries on as framework rheostat-test-run.2")
		second.expect(ended, scheduler.Lost)
		long := second.running(node)
		second.leaveCluster(true)

		third := second.successor(long).start()
		third.expect(long, scheduler.Running)
		third.leaveCluster(false)
	})
}

func TestDisplacedSchedulerStopsAndLeavesAllToItsSuccessor(t *testing.T) {
	mesostest.Each(t, nodes(1), func(t *testing.T, c mesostest.Cluster) {
		first := newRig(t, c.Addr(), reserving(), Options{}).start()
		long := first.running(c.Node(0).Host())
		second := first.successor(long).start()
		wantError(t, eventtest.Nth[scheduler.Fatal](first, 1).Err, wire.ErrDisplaced.Error())
		first.leaveCluster(false)

		second.stopAndCheck(long)
		if len(eventtest.All[scheduler.Disconnected](second)) > 0 || len(c.Reserved()) == 0 {
			t.Errorf("the successor was disturbed; reserved: %v", c.Reserved())
		}
		second.leaveCluster(false)
	})
}

func TestTaskThatReturnsIsPassedOnAndCanBeKilled(t *testing.T) {
	mesostest.Each(t, nodes(1), func(t *testing.T, c mesostest.Cluster) {
		r, agent := join(t, c.Addr()), c.Node(0)
		long := r.running(agent.Host())
		agent.Partition()
		r.expect(long, scheduler.Lost)
		if down := eventtest.Nth[scheduler.NodeDown](r, 1); down.Gone {
			t.Errorf("a silent node is not gone: %+v", down)
		}
		seen := len(eventtest.All[scheduler.Update](r))
		agent.Heal()
		// The answer to a reconciliation may yet say once more that it is lost.
		testenv.Await(t, "the task to be back", func() bool {
			return slices.ContainsFunc(eventtest.All[scheduler.Update](r)[seen:], func(u scheduler.Update) bool {
				return u.Attempt == long.Attempt && u.State == scheduler.Running
			})
		})
		eventtest.Nth[scheduler.NodeUp](r, 2)
		r.kill(long, "")
		eventtest.Await(r, func(u scheduler.Update) bool { return u.State == scheduler.Killed })
		if downs := eventtest.All[scheduler.NodeDown](r); len(downs) != 1 {
			t.Errorf("got %+v", downs)
		}
		r.leaveCluster(false)
	})
}

func TestNodeDeclaredGone(t *testing.T) {
	mesostest.Each(t, nodes(1), func(t *testing.T, c mesostest.Cluster) {
		r := join(t, c.Addr())
		c.Node(0).Kill()
		eventtest.Nth[scheduler.NodeDown](r, 1)
		c.Operator(calls.MarkAgentGone(api.AgentID{Value: c.Node(0).ID()}))
		if down := eventtest.Nth[scheduler.NodeDown](r, 2); !down.Gone {
			t.Errorf("got %+v", down)
		}
		r.leaveCluster(false)
	})
}

func TestNodeThatReturnsUnderANewIDKeepsItsName(t *testing.T) {
	mesostest.Each(t, nodes(1), func(t *testing.T, c mesostest.Cluster) {
		r, node := join(t, c.Addr()), c.Node(0).Host()
		long := r.running(node)
		c.Node(0).ShutDown()
		r.expect(long, scheduler.Lost)
		eventtest.Nth[scheduler.NodeDown](r, 1)
		c.AddAgent(mesostest.Agent{Host: node})
		if up := eventtest.Nth[scheduler.NodeUp](r, 2); up.Name != node {
			t.Fatalf("came back as %+v", up)
		}
		r.expect(r.launch(node, "true"), scheduler.Finished)
		r.leaveCluster(false)
	})
}
