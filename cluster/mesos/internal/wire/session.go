package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/encoding"
	"github.com/mesos/mesos-go/api/v1/lib/encoding/framing"
	"github.com/mesos/mesos-go/api/v1/lib/recordio"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
)

const (
	subscribeTimeout = 10 * time.Second
	usualHeartbeat   = 15 * time.Second
	missedHeartbeats = 3
	// maxEvent holds the offers of 10,000 nodes several times over.
	maxEvent = 32 << 20
)

// Session is one subscription. It ends when its stream does, when heartbeats
// stop, or when any call fails. No call is ever tried again: a master refuses
// calls that bear an earlier session's stream id, so once the next session
// exists, a call in doubt has either taken effect or never will.
type Session struct {
	Leader string

	client    *Client
	framework *api.FrameworkID
	header    http.Header
	head      []byte
	ctx       context.Context
	end       context.CancelCauseFunc

	events   encoding.Decoder
	timeout  time.Duration
	watchdog *time.Timer

	queue
}

// Subscribe opens a session. ctx bounds only the opening.
func (c *Client) Subscribe(ctx context.Context, leader string, info *api.FrameworkInfo) (*Session, error) {
	s := &Session{Leader: leader, client: c, framework: info.ID, header: c.header(true), queue: newQueue()}
	s.ctx, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	ctx, cancel := context.WithTimeoutCause(ctx, subscribeTimeout, timeoutError(subscribeTimeout))
	defer cancel()
	defer context.AfterFunc(ctx, func() { s.End(context.Cause(ctx)) })()

	if err := s.open(info); err != nil {
		s.End(err)
		return nil, context.Cause(s.ctx)
	}
	s.watchdog = time.AfterFunc(s.timeout, func() { s.End(fmt.Errorf("no heartbeat in %v", s.timeout)) })
	context.AfterFunc(s.ctx, func() { s.watchdog.Stop() })
	go s.deliver()
	return s, nil
}

func (s *Session) open(info *api.FrameworkInfo) error {
	response, err := s.client.post(s.ctx, s.Leader, schedulerPath, s.client.header(true), calls.Subscribe(info))
	if err != nil {
		return err
	}
	context.AfterFunc(s.ctx, func() { response.Body.Close() })
	s.header.Set("Mesos-Stream-Id", response.Header.Get("Mesos-Stream-Id"))
	s.head = requestHead(s.Leader, s.header)
	records := recordio.NewReader(response.Body, recordio.MaxMessageSize(maxEvent))
	s.events = codec.NewDecoder(func() framing.Reader { return records })

	first, err := s.read()
	if err != nil {
		return err
	}
	if first.Subscribed == nil {
		return fmt.Errorf("the stream began with %v instead of SUBSCRIBED", first.Type)
	}
	s.timeout = missedHeartbeats * usualHeartbeat
	if seconds := first.Subscribed.GetHeartbeatIntervalSeconds(); seconds > 0 {
		s.timeout = time.Duration(missedHeartbeats * seconds * float64(time.Second))
	}
	return nil
}

// Next waits for an event. An error is the reason why the session has ended.
func (s *Session) Next() (*sched.Event, error) {
	event, err := s.read()
	if err != nil {
		s.End(err)
		return nil, context.Cause(s.ctx)
	}
	s.watchdog.Reset(s.timeout)
	return event, nil
}

func (s *Session) read() (*sched.Event, error) {
	event := new(sched.Event)
	switch err := s.events.Decode(event); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the master closed the connection")
	case err != nil:
		return nil, err
	case event.Type == sched.Event_ERROR:
		return nil, errorOf(event.GetError().GetMessage())
	}
	return event, nil
}

// End closes the stream, which voids all offers, and drops the calls not yet
// sent. The first reason given stands.
func (s *Session) End(reason error) { s.end(reason) }

// Context is done when the session has ended.
func (s *Session) Context() context.Context { return s.ctx }

// Call makes a call at once, ahead of any that are queued.
func (s *Session) Call(ctx context.Context, call *sched.Call) error {
	call.FrameworkID = s.framework
	if err := s.client.exchange(ctx, s.Leader, schedulerPath, s.header, call, new(sched.Response)); err != nil {
		return fmt.Errorf("%v: %w", call.Type, err)
	}
	return nil
}
