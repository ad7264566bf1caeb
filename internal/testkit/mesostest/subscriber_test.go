package mesostest

import (
	"bufio"
	"bytes"
	"net/http"
	"slices"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
)

// subscriber is the least of frameworks.
type subscriber struct {
	testing.TB
	http     *http.Client
	url      string
	info     mesos.FrameworkInfo
	streamID string
	events   *bufio.Reader
	// skipped are the events that next has passed over.
	skipped []*api.Event
}

func newSubscriber(t testing.TB, addr string) *subscriber {
	s := &subscriber{TB: t, url: "http://" + addr + "/api/v1/scheduler", info: mesos.FrameworkInfo{
		User: "nobody", Name: "test", Roles: []string{"energy"}, Checkpoint: new(true), FailoverTimeout: new(3600.0),
		Capabilities: []mesos.FrameworkInfo_Capability{
			{Type: mesos.FrameworkInfo_Capability_MULTI_ROLE}, {Type: mesos.FrameworkInfo_Capability_PARTITION_AWARE},
			{Type: mesos.FrameworkInfo_Capability_RESERVATION_REFINEMENT},
		},
	}}
	s.http = &http.Client{
		Transport: new(http.Transport), Timeout: patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(s.http.CloseIdleConnections)
	return s
}

func (s *subscriber) post(url string, call message) (*http.Response, error) {
	request, _ := http.NewRequestWithContext(s.Context(), http.MethodPost, url, bytes.NewReader(encode(protobufType, call)))
	request.Header = http.Header{"Content-Type": {protobufType}, "Accept": {protobufType}}
	if s.streamID != "" {
		request.Header.Set(streamHeader, s.streamID)
	}
	return s.http.Do(request)
}

// try returns a call's status and Location, or 0 if it had no answer.
func (s *subscriber) try(call *api.Call) (status int, location string) {
	call.FrameworkID = s.info.ID
	response, err := s.post(s.url, call)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get("Location")
}

func (s *subscriber) call(call *api.Call) {
	if status, _ := s.try(call); status != http.StatusAccepted {
		s.Errorf("%v: status %d", call.Type, status)
	}
}

func (s *subscriber) subscribe() *subscriber {
	s.streamID, s.skipped = "", nil
	response, err := s.post(s.url, calls.Subscribe(&s.info)) //nolint:bodyclose // The test's context ends it.
	must(s, err)
	s.streamID, s.events = response.Header.Get(streamHeader), bufio.NewReader(response.Body)
	s.info.ID = s.next(api.Event_SUBSCRIBED).Subscribed.FrameworkID
	return s
}

func (s *subscriber) next(want api.Event_Type) *api.Event {
	s.Helper()
	for {
		if i := slices.IndexFunc(s.skipped, func(e *api.Event) bool { return e.Type == want }); i >= 0 {
			event := s.skipped[i]
			s.skipped = slices.Delete(s.skipped, i, i+1)
			return event
		}
		event, err := readEvent(s.events, protobufType)
		if err != nil {
			s.Fatalf("waiting for %v: %v", want, err)
		}
		s.skipped = append(s.skipped, event)
	}
}

func (s *subscriber) offer() mesos.Offer { return s.next(api.Event_OFFERS).Offers.Offers[0] }

func acknowledgement(status mesos.TaskStatus) *api.Call {
	return calls.Acknowledge(status.AgentID.Value, status.TaskID.Value, status.UUID)
}

// await acknowledges updates up to the first in a state.
func (s *subscriber) await(state mesos.TaskState) mesos.TaskStatus {
	s.Helper()
	for {
		status := s.next(api.Event_UPDATE).Update.Status
		if status.UUID != nil {
			s.call(acknowledgement(status))
		}
		if status.GetState() == state {
			return status
		} else if terminal(status.GetState()) {
			s.Fatalf("got %v (%s), want %v", status.State, status.GetMessage(), state)
		}
	}
}

func launchOp(o mesos.Offer, id, command string, resources resourceSet) mesos.Offer_Operation {
	return calls.OpLaunch(mesos.TaskInfo{
		Name: id, TaskID: mesos.TaskID{Value: id}, AgentID: o.AgentID,
		Command: &mesos.CommandInfo{Value: &command}, Resources: resources.write(format{refined: true}, ""),
	})
}

func acceptCall(o mesos.Offer, operations ...mesos.Offer_Operation) *api.Call {
	return &api.Call{Type: api.Call_ACCEPT, Accept: &api.Call_Accept{
		OfferIDs: []mesos.OfferID{o.ID}, Operations: operations, Filters: &mesos.Filters{RefuseSeconds: new(0.0)},
	}}
}

var small = resourceSet{{name: "cpus"}: 1000, {name: "mem"}: 128_000, {name: "watts"}: 50_000}

func (s *subscriber) launch(id, command string) {
	o := s.offer()
	s.call(acceptCall(o, launchOp(o, id, command, small)))
}
