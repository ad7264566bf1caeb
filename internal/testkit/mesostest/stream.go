package mesostest

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
)

const streamHeader = "Mesos-Stream-Id"

// stream carries events to one subscription. A nil stream discards them.
type stream struct {
	id   string
	wake chan struct{}

	mu     sync.Mutex
	events []*api.Event
	// ended and broken say how it is to close.
	ended, broken bool
}

func newStream() *stream { return &stream{id: uuid.NewString(), wake: make(chan struct{}, 1)} }

func (s *stream) change(change func()) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// send queues an event, which nobody may change afterwards.
func (s *stream) send(event *api.Event) {
	s.change(func() { s.events = append(s.events, event) })
}

func (s *stream) end() { s.change(func() { s.ended = true }) }

func (s *stream) cut() { s.change(func() { s.broken = true }) }

func (s *stream) fail(message string) {
	s.send(&api.Event{Type: api.Event_ERROR, Error: &api.Event_Error{Message: message}})
	s.end()
}

// pump writes events as RecordIO until either side closes the stream.
func (s *stream) pump(w http.ResponseWriter, r *http.Request, encoding string, heartbeat time.Duration) {
	w.Header().Set("Content-Type", encoding)
	w.Header().Set(streamHeader, s.id)
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for {
		select {
		case <-r.Context().Done():
			return
		case <-beat.C:
			s.send(&api.Event{Type: api.Event_HEARTBEAT})
			continue
		case <-s.wake:
		}
		s.mu.Lock()
		events, ended, broken := s.events, s.ended, s.broken
		s.events = nil
		s.mu.Unlock()
		if broken {
			hangUp()
		}
		for _, event := range events {
			record := encode(encoding, event)
			fmt.Fprintf(w, "%d\n%s", len(record), record)
		}
		if http.NewResponseController(w).Flush() != nil || ended {
			return
		}
	}
}
