package provider

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/rheostat-sched/rheostat/agent/internal/mesosagent"
	"github.com/rheostat-sched/rheostat/internal/testkit/frameworktest"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/units"
)

// realNode is a real master, agent and framework, with a provider's state directory.
type realNode struct {
	*frameworktest.Framework
	t       *testing.T
	cluster *mesostest.Real
	agent   *mesostest.RealNode
	dir     string
}

func startReal(t *testing.T, agent mesostest.Agent) *realNode {
	t.Parallel()
	// Offers come at Mesos's default pace, so that the times logged are the usual ones.
	cluster := mesostest.StartReal(t, mesostest.Options{Agents: []mesostest.Agent{agent}, Interval: time.Second})
	n := &realNode{frameworktest.Subscribe(t, cluster.Addr()), t, cluster, cluster.Node(0).(*mesostest.RealNode), t.TempDir()}
	t.Cleanup(func() {
		if !n.agent.Alive() {
			t.Error("the Mesos agent has crashed")
		}
	})
	return n
}

func (n *realNode) provide() *running {
	return start(n.t, mesosagent.Config{Address: n.agent.Addr()}, n.dir)
}

// offered waits for an offer of so many free and reserved watts, and returns some
// of the free ones, or of the reserved ones if there are any.
func (n *realNode) offered(free, reserved float64) (mesos.Offer, func(float64) mesos.Resource) {
	n.t.Helper()
	var chosen mesos.Resource
	offer := n.Offer(fmt.Sprint(free, " W free and ", reserved, " W reserved"), func(offer mesos.Offer) bool {
		var sums [2]float64
		for _, r := range offer.Resources {
			if r.Name == "watts" {
				if sums[len(r.Reservations)] += r.Scalar.Value; len(r.Reservations) > 0 || reserved == 0 {
					chosen = r
				}
			}
		}
		return sums == [2]float64{free, reserved}
	})
	return offer, func(watts float64) mesos.Resource {
		chosen.Scalar = &mesos.Value_Scalar{Value: watts}
		return chosen
	}
}

func (n *realNode) decline(offer mesos.Offer, _ func(float64) mesos.Resource) { n.Decline(offer) }

func TestRealOffersFollowTheWatts(t *testing.T) {
	n := startReal(t, mesostest.Agent{})
	began := time.Now()
	p := n.provide()
	p.Set(200)
	offer, some := n.offered(200, 0)
	t.Logf("watts were offered %.2f s after the provider started", time.Since(began).Seconds())

	n.Launch(offer, "short", "true", some(120))
	n.Await("short", mesos.TASK_FINISHED)
	offer, some = n.offered(200, 0)
	stop := filepath.Join(frameworktest.Dir(t), "stop")
	n.Launch(offer, "long", "until [ -e "+stop+" ]; do sleep 0.2; done", some(80))
	n.Await("long", mesos.TASK_RUNNING)

	began = time.Now()
	p.Set(260.5)
	n.decline(n.offered(180.5, 0))
	t.Logf("a change was offered after %.2f s", time.Since(began).Seconds())
	p.Set(100)
	n.decline(n.offered(20, 0))

	// What the task holds stays taken, whichever side restarts.
	p.stop()
	n.provide().Set(150)
	n.decline(n.offered(70, 0))
	n.agent.Kill()
	n.agent.Restart()
	n.Await("long", mesos.TASK_RUNNING)
	if err := os.WriteFile(stop, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	n.Await("long", mesos.TASK_FINISHED)
	n.offered(150, 0)
}

func TestRealReservations(t *testing.T) {
	n := startReal(t, mesostest.Agent{})
	p := n.provide()
	p.Set(200)
	offer, some := n.offered(200, 0)
	reserve := some(120)
	reserve.Reservations = []mesos.Resource_ReservationInfo{{
		Type: mesos.Resource_ReservationInfo_DYNAMIC.Enum(), Role: new(frameworktest.Role),
		Labels: &mesos.Labels{Labels: []mesos.Label{{Key: "run", Value: new("a")}, {Key: "bare"}}},
	}}
	if state := n.Apply(offer, "reserve", calls.OpReserve(reserve)); state != mesos.OPERATION_FINISHED {
		t.Fatalf("the reservation is %s", state)
	}
	p.Set(250)
	n.decline(n.offered(130, 120))

	p.stop()
	n.agent.Kill()
	n.agent.Restart()
	n.provide().Set(100)
	offer, some = n.offered(0, 120)
	n.Launch(offer, "task", "true", some(120))
	n.Await("task", mesos.TASK_FINISHED)

	offer, some = n.offered(0, 120)
	if state := n.Apply(offer, "unreserve", calls.OpUnreserve(some(120))); state != mesos.OPERATION_FINISHED {
		t.Fatalf("giving the reservation up is %s", state)
	}
	n.offered(100, 0)
	testenv.Await(t, "both statuses to be acknowledged", func() bool {
		s, err := load(filepath.Join(n.dir, stateFile))
		return err == nil && len(s.Operations) == 0 && len(s.Reserved) == 0
	})
}

// An operation whose status nobody has acknowledged is part of the state that
// Mesos is sent after each restart.
func TestRealUnacknowledgedOperation(t *testing.T) {
	n := startReal(t, mesostest.Agent{})
	p := n.provide()
	p.Set(200)
	offer, some := n.offered(200, 0)
	reserve := some(50)
	reserve.Reservations = []mesos.Resource_ReservationInfo{{Type: mesos.Resource_ReservationInfo_DYNAMIC.Enum(), Role: new(frameworktest.Role)}}
	operation := calls.OpReserve(reserve)
	operation.ID = &mesos.OperationID{Value: "unread"}
	n.Accept(offer, operation)
	pending := func() int { s, _ := load(filepath.Join(n.dir, stateFile)); return len(s.Operations) }
	testenv.Await(t, "the operation", func() bool { return pending() == 1 })

	p.Set(210)
	p.await(Status{Watts: 210})
	p.stop()
	p = n.provide()
	p.Set(220)
	p.await(Status{Watts: 220})
	n.agent.Kill()
	n.agent.Restart()
	p.Set(230)
	n.decline(n.offered(180, 50))
	testenv.Await(t, "the acknowledgement", func() bool { n.decline(n.offered(180, 50)); return pending() == 0 })
}

func TestRealStaleStreamAndUnknownID(t *testing.T) {
	n := startReal(t, mesostest.Agent{})
	client, _ := mesosagent.New(mesosagent.Config{Address: n.agent.Addr()})
	stale, err := subscribe(t.Context(), Config{Mesos: client}, "")
	if err != nil {
		t.Fatal(err)
	}
	defer stale.close()
	for i, providerID := range []string{stale.providerID, "never-issued"} {
		if err := (&state{path: filepath.Join(n.dir, stateFile), ID: providerID}).save(); err != nil {
			t.Fatal(err)
		}
		p := n.provide()
		p.Set(units.Watts(90 + 10*i))
		n.decline(n.offered(90+10*float64(i), 0))
		p.stop()
		n.decline(n.offered(0, 0))
	}
}

func TestRealStaticWattsBehindCredentials(t *testing.T) {
	credentials := filepath.Join(frameworktest.Dir(t), "credentials.json")
	if err := os.WriteFile(credentials, []byte(`{"credentials":[{"principal":"ops","secret":"example"}]}`), 0o644); err != nil {
		t.Fatal(err)
	}
	n := startReal(t, mesostest.Agent{Watts: 180, Flags: []string{"--authenticate_http_readwrite", "--http_credentials=" + credentials}})
	p := n.provide()
	p.Set(200)
	testenv.Await(t, "a refusal", func() bool { return strings.Contains(p.last().Problem, "principal and secret") })
	p.stop()

	p = start(t, mesosagent.Config{Address: n.agent.Addr(), Principal: "ops", Secret: "example"}, n.dir)
	p.Set(200)
	p.await(Status{Watts: 180, Static: true})
	n.offered(180, 0)
}
