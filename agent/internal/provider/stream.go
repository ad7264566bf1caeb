package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/recordio"

	"github.com/rheostat-sched/rheostat/agent/internal/mesosagent"
)

const endpoint = "/api/v1/resource_provider"

var errUnknownID = errors.New("the Mesos agent does not know this provider")

// stream is one subscription. It has no heartbeats.
type stream struct {
	mesos          *mesosagent.Client
	id, providerID string
	// events is closed when the stream ends, and err then says why.
	events chan event
	err    error
	cancel context.CancelFunc
}

// subscribe opens a stream under an id, or under a new one if that is empty.
func subscribe(ctx context.Context, config Config, providerID string) (*stream, error) {
	mesos, info := config.Mesos, mesosagent.Provider{ID: id{Value: providerID}, Type: providerType, Name: providerName}
	if config.FollowsCaps {
		info.Attributes = append(info.Attributes, mesosagent.TextAttribute(followsCaps, "true"))
	}
	body, err := json.Marshal(call{Type: "SUBSCRIBE", Subscribe: &subscription{info}})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(mesosagent.Timeout, cancel).Stop()
	response, err := mesos.Post(ctx, endpoint, "", body) //nolint:bodyclose // read closes it
	if err != nil {
		cancel()
		return nil, err
	}
	s := &stream{mesos: mesos, id: response.Header.Get("Mesos-Stream-Id"), events: make(chan event), cancel: cancel}
	go s.read(ctx, response.Body)

	first := <-s.events
	if s.providerID = first.Subscribed.ProviderID.Value; s.providerID != "" {
		return s, nil
	}
	s.close()
	// An agent that dies breaks the stream; one that does not know the id ends it.
	if first.Type == "" && errors.Is(s.err, io.EOF) && providerID != "" {
		return nil, errUnknownID
	}
	return nil, fmt.Errorf("the Mesos agent at %s did not confirm the subscription: %w", mesos.Address(), s.err)
}

func (s *stream) read(ctx context.Context, body io.ReadCloser) {
	defer close(s.events)
	defer body.Close()
	for records := recordio.NewReader(body); s.err == nil; {
		var e event
		var record []byte
		if record, s.err = records.ReadFrame(); s.err != nil {
			return
		}
		if s.err = json.Unmarshal(record, &e); s.err != nil {
			return
		}
		select {
		case s.events <- e:
		case <-ctx.Done():
			s.err = ctx.Err()
		}
	}
}

// close ends the stream, and returns once its connection is closed.
func (s *stream) close() {
	s.cancel()
	for open := true; open; {
		_, open = <-s.events
	}
}

func (s *stream) send(ctx context.Context, c call) error {
	c.ProviderID = id{Value: s.providerID}
	body, err := json.Marshal(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, mesosagent.Timeout)
	defer cancel()
	response, err := s.mesos.Post(ctx, endpoint, s.id, body)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
