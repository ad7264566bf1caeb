// Package frameworktest is the least framework that a test of a node's side of
// Mesos needs: it waits for an offer, acts on it, and waits for the outcome. It
// shares no code with the real driver.
package frameworktest

import (
	"bytes"
	"net/http"
	"os"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/recordio"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
)

// Role is the role that the framework subscribes with.
const Role = "energy"

// Framework is subscribed until the test ends. It handles events only while a
// test waits on it, and declines the offers that are not waited for.
type Framework struct {
	t           testing.TB
	url, stream string
	id          *mesos.FrameworkID
	events      chan *api.Event
	tasks       map[string]mesos.TaskStatus
	operations  map[string]mesos.OperationState
}

// Subscribe joins the master at HOST:PORT.
func Subscribe(t testing.TB, master string) *Framework {
	t.Helper()
	f := &Framework{
		t: t, url: "http://" + master + "/api/v1/scheduler", events: make(chan *api.Event, 1000),
		tasks: map[string]mesos.TaskStatus{}, operations: map[string]mesos.OperationState{},
	}
	response := f.post(calls.Subscribe(&mesos.FrameworkInfo{ //nolint:bodyclose // the reader closes it
		Name: "test", User: "nobody", Roles: []string{Role}, Checkpoint: new(true),
		Capabilities: []mesos.FrameworkInfo_Capability{
			{Type: mesos.FrameworkInfo_Capability_MULTI_ROLE},
			{Type: mesos.FrameworkInfo_Capability_RESERVATION_REFINEMENT},
		},
	}))
	f.stream = response.Header.Get("Mesos-Stream-Id")
	go f.read(response)
	f.until("the subscription", nil, func() bool { return f.id != nil })
	return f
}

func (f *Framework) read(response *http.Response) {
	defer close(f.events)
	defer response.Body.Close()
	for records := recordio.NewReader(response.Body); ; {
		var event api.Event
		if record, err := records.ReadFrame(); err != nil || event.Unmarshal(record) != nil {
			return
		}
		f.events <- &event
	}
}

func (f *Framework) post(call *api.Call) *http.Response {
	f.t.Helper()
	call.FrameworkID = f.id
	body, _ := call.Marshal()
	request, _ := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.url, bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/x-protobuf")
	request.Header.Set("Accept", "application/x-protobuf")
	if f.stream != "" {
		request.Header.Set("Mesos-Stream-Id", f.stream)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil || response.StatusCode/100 != 2 {
		f.t.Fatalf("%s: %v, %v", call.Type, response, err)
	}
	return response
}

func (f *Framework) call(call *api.Call) { f.post(call).Body.Close() }

// until handles events until done. take may keep an offer.
func (f *Framework) until(what string, take func(mesos.Offer) bool, done func() bool) {
	f.t.Helper()
	for late := time.After(time.Minute); !done(); {
		select {
		case event, open := <-f.events:
			if !open {
				f.t.Fatalf("the master went while waiting for %s", what)
			}
			f.handle(event, take)
		case <-late:
			f.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (f *Framework) handle(event *api.Event, take func(mesos.Offer) bool) {
	switch event.Type {
	case api.Event_SUBSCRIBED:
		f.id = event.Subscribed.FrameworkID
	case api.Event_OFFERS:
		for _, offer := range event.Offers.Offers {
			if take == nil || !take(offer) {
				f.Decline(offer)
			}
		}
	case api.Event_UPDATE:
		status := event.Update.Status
		if f.tasks[status.TaskID.Value] = status; status.UUID != nil {
			f.call(calls.Acknowledge(status.AgentID.Value, status.TaskID.Value, status.UUID))
		}
	case api.Event_UPDATE_OPERATION_STATUS:
		status := event.UpdateOperationStatus.Status
		if f.operations[status.OperationID.GetValue()] = status.State; status.UUID != nil {
			f.call(calls.AcknowledgeOperationStatus(
				status.AgentID.GetValue(), status.ResourceProviderID.GetValue(), status.UUID.Value, status.OperationID.GetValue()))
		}
	}
}

// Offer waits for an offer that suits.
func (f *Framework) Offer(what string, suits func(mesos.Offer) bool) mesos.Offer {
	f.t.Helper()
	var taken *mesos.Offer
	f.until("an offer of "+what, func(offer mesos.Offer) bool {
		if taken != nil || !suits(offer) {
			return false
		}
		taken = &offer
		return true
	}, func() bool { return taken != nil })
	return *taken
}

// Decline gives an offer back, to be made again in the next round.
func (f *Framework) Decline(offer mesos.Offer) {
	f.call(calls.Decline(offer.ID).With(calls.RefuseSeconds(0)))
}

// Accept spends an offer on one operation.
func (f *Framework) Accept(offer mesos.Offer, operation mesos.Offer_Operation) {
	f.call(calls.Accept(calls.OfferOperations{operation}.WithOffers(offer.ID)).With(calls.RefuseSeconds(0)))
}

// Launch starts a shell command on a little of an offer, and on further resources.
func (f *Framework) Launch(offer mesos.Offer, id, command string, resources ...mesos.Resource) {
	for name, amount := range map[string]float64{"cpus": 0.1, "mem": 32} {
		resources = append(resources, mesos.Resource{Name: name, Type: mesos.SCALAR.Enum(), Scalar: &mesos.Value_Scalar{Value: amount}})
	}
	f.Accept(offer, calls.OpLaunch(mesos.TaskInfo{
		Name: id, TaskID: mesos.TaskID{Value: id}, AgentID: offer.AgentID,
		Resources: resources, Command: &mesos.CommandInfo{Value: &command},
	}))
}

// Await waits until a task's last update is of some state.
func (f *Framework) Await(id string, state mesos.TaskState) {
	f.t.Helper()
	f.until(id+" to be "+state.String(), nil, func() bool {
		status, found := f.tasks[id]
		got := status.GetState()
		if found && got != state && got != mesos.TASK_STARTING && got != mesos.TASK_RUNNING {
			f.t.Fatalf("%s is %s: %s", id, got, status.GetMessage())
		}
		return found && got == state
	})
}

// Apply carries out an operation under an id, and returns how it ended.
func (f *Framework) Apply(offer mesos.Offer, id string, operation mesos.Offer_Operation) mesos.OperationState {
	f.t.Helper()
	operation.ID = &mesos.OperationID{Value: id}
	f.Accept(offer, operation)
	f.until("the end of operation "+id, nil, func() bool { return f.operations[id] > mesos.OPERATION_PENDING })
	return f.operations[id]
}

// Dir returns a temporary directory that Mesos and its tasks can write to,
// whichever user they run as.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "rheostat-tasks-")
	if err == nil {
		t.Cleanup(func() { os.RemoveAll(dir) })
		err = os.Chmod(dir, 0o777)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}
