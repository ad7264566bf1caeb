package mesostest

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

var oneAgent = Options{Agents: []Agent{{Watts: 200}}}

func TestTaskOutputIsInItsSandbox(t *testing.T) {
	Each(t, oneAgent, func(t *testing.T, c Cluster) {
		s := newSubscriber(t, c.Addr()).subscribe()
		s.launch("t", "echo hello; exit 3")
		if status := s.await(mesos.TASK_FAILED); status.GetMessage() != "Command exited with status 3" || status.AgentID.Value != c.Node(0).ID() {
			t.Errorf("update %v", status.String())
		}
		path := "/frameworks/" + s.info.ID.Value + "/executors/t/runs/latest/stdout"
		response, err := s.post("http://"+c.Node(0).Addr()+"/api/v1", &agent.Call{Type: agent.Call_READ_FILE, ReadFile: &agent.Call_ReadFile{Path: path}})
		must(t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		var file agent.Response
		if file.Unmarshal(body) != nil || !bytes.Contains(file.ReadFile.GetData(), []byte("hello\n")) {
			t.Errorf("stdout: status %d, %q", response.StatusCode, body)
		}
	})
}

func TestTaskSurvivesItsAgentAndMaster(t *testing.T) {
	t.Parallel()
	Each(t, oneAgent, func(t *testing.T, c Cluster) {
		s := newSubscriber(t, c.Addr()).subscribe()
		s.launch("t", "sleep 600")
		s.await(mesos.TASK_RUNNING)
		c.Node(0).Partition()
		s.await(mesos.TASK_UNREACHABLE)
		c.Node(0).Heal()
		s.await(mesos.TASK_RUNNING)

		c.KillMaster()
		c.Node(0).Kill()
		c.StartMaster()
		c.Node(0).Restart()
		s.http.CloseIdleConnections()
		s.subscribe().offer()
		s.call(calls.Kill("t", c.Node(0).ID()))
		s.await(mesos.TASK_KILLED)
		c.Node(0).ShutDown()
		s.next(api.Event_FAILURE)
	})
}

func TestMaintenanceAndReservations(t *testing.T) {
	Each(t, oneAgent, func(t *testing.T, c Cluster) {
		start := time.Now().Add(time.Hour)
		c.ScheduleMaintenance(start, time.Hour, c.Node(0))
		s := newSubscriber(t, c.Addr()).subscribe()
		o := s.offer()
		if got := o.Unavailability.GetStart().Nanoseconds; got != start.UnixNano() {
			t.Errorf("the window starts at %d", got)
		}
		s.next(api.Event_INVERSE_OFFERS)
		s.call(acceptCall(o, reserveOp("r", resourceSet{{name: "watts"}: 80_000})))
		s.next(api.Event_UPDATE_OPERATION_STATUS)
		testenv.Await(t, "the reservation", func() bool { return len(c.Reserved()) == 1 })
	})
}

func TestCredentials(t *testing.T) {
	Each(t, Options{Credentials: map[string]string{"sched": "example"}}, func(t *testing.T, c Cluster) {
		if status, _ := newSubscriber(t, c.Addr()).try(calls.Revive()); status != http.StatusUnauthorized {
			t.Errorf("without credentials: status %d", status)
		}
		c.Operator(&master.Call{Type: master.Call_GET_HEALTH})
	})
}

func reserveOp(id string, b resourceSet) mesos.Offer_Operation {
	resources := b.write(format{}, "")
	for i := range resources {
		resources[i].Reservations = []mesos.Resource_ReservationInfo{{Type: mesos.Resource_ReservationInfo_DYNAMIC.Enum(), Role: new("energy")}}
	}
	op := calls.OpReserve(resources...)
	op.ID = &mesos.OperationID{Value: id}
	return op
}

func TestProviderWatts(t *testing.T) {
	m := Start(t, Options{Agents: []Agent{{ProviderWatts: 100}}})
	s := newSubscriber(t, m.Addr()).subscribe()
	s.launch("plain", "true")
	s.await(mesos.TASK_ERROR)

	cpus, watts := kind{name: "cpus"}, kind{name: "watts", provider: m.TestNode(0).provider}
	o := s.offer()
	s.call(acceptCall(o, reserveOp("mixed", resourceSet{cpus: 1000, watts: 1000}), launchOp(o, "copied", "sleep 600", resourceSet{cpus: 1000, watts: 70_000})))
	if state := s.next(api.Event_UPDATE_OPERATION_STATUS).UpdateOperationStatus.Status.State; state != mesos.OPERATION_ERROR {
		t.Errorf("reserving the agent's cpus and the provider's watts at once: %v", state)
	}
	s.await(mesos.TASK_RUNNING)
	s.offer()
	m.TestNode(0).SetProviderWatts(60)
	s.next(api.Event_RESCIND)
	if left, _ := readResources(s.offer().Resources); left[watts] != 0 || left[cpus] != 7000 || m.TestNode(0).PeakWatts() != 70 {
		t.Errorf("offered %v after a peak of %v W", left, m.TestNode(0).PeakWatts())
	}
}

func TestLeaderChange(t *testing.T) {
	m := Start(t, Options{Masters: 2, Election: time.Hour})
	follower := newSubscriber(t, m.Addrs()[1])
	expect := func(status int, location string) {
		t.Helper()
		if gotStatus, gotLocation := follower.try(calls.Revive()); gotStatus != status || gotLocation != location {
			t.Errorf("got %d %q, want %d %q", gotStatus, gotLocation, status, location)
		}
	}
	recorded := Recording(t, "04-leader-redirect")
	redirect := recorded[slices.IndexFunc(recorded, func(l Line) bool { return l.Status == http.StatusTemporaryRedirect })]
	location := strings.Replace(redirect.Headers["Location"], "127.0.0.1:5050", m.Addr(), 1)
	expect(redirect.Status, location)
	m.KillMaster()
	expect(redirect.Status, location)
	m.do(func() { m.announced = nil })
	expect(http.StatusServiceUnavailable, "")
	m.do(m.elect)
	follower.subscribe()
}

func TestFaults(t *testing.T) {
	m := Start(t, oneAgent)
	s := newSubscriber(t, m.Addr()).subscribe()
	for fault, want := range map[Fault]struct{ status, carriedOut int }{
		Deliver: {202, 1}, DropCall: {0, 0}, DropAnswer: {0, 1}, Swallow: {202, 0}, Unavailable: {503, 0},
	} {
		m.Intercept(func(*api.Call) Fault { return fault })
		before := m.Calls(api.Call_REVIVE)
		if status, _ := s.try(calls.Revive()); status != want.status || m.Calls(api.Call_REVIVE)-before != want.carriedOut {
			t.Errorf("fault %d: status %d, carried out %d times", fault, status, m.Calls(api.Call_REVIVE)-before)
		}
	}
	m.Cut()
	if _, err := io.ReadAll(s.events); err == nil {
		t.Error("a cut stream ended in order")
	}
}

func TestTLS(t *testing.T) {
	m := Start(t, Options{TLS: true})
	m.Operator(&master.Call{Type: master.Call_GET_HEALTH})
	if status, _ := newSubscriber(t, m.Addr()).try(calls.Revive()); status != 0 || m.CAFile() == "" {
		t.Errorf("without TLS: status %d", status)
	}
}

func TestJSONNamesACapabilityThatMesosGoLacks(t *testing.T) {
	m := Start(t, Options{})
	var text []byte
	m.do(func() { text = encode(jsonType, m.info()) })
	if !bytes.Contains(text, []byte(`"QUOTA_V2"`)) {
		t.Errorf("master info %s", text)
	}
}
