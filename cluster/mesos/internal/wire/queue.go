package wire

import (
	"context"
	"sync"

	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"
)

// lanes is the number of connections that carry calls at once.
const lanes = 16

// queue holds the calls that a session has yet to send.
type queue struct {
	mu      sync.Mutex
	waiting []queued
	wake    chan struct{}
}

type queued struct {
	call *sched.Call
	// after holds it back until every earlier call has been answered.
	after bool
	// reached, if set instead of call, is closed in its turn.
	reached chan struct{}
}

func newQueue() queue { return queue{wake: make(chan struct{}, 1)} }

// Send queues a call that may overtake others. It does not block.
func (q *queue) Send(call *sched.Call) { q.add(queued{call: call}) }

// SendAfter queues calls that go only once the master has taken every call
// queued before them. It does not block.
func (q *queue) SendAfter(calls ...*sched.Call) {
	for i, call := range calls {
		q.add(queued{call: call, after: i == 0})
	}
}

func (q *queue) add(item queued) {
	q.mu.Lock()
	q.waiting = append(q.waiting, item)
	q.mu.Unlock()
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) take() []queued {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.waiting
	q.waiting = nil
	return items
}

// Flush waits until the master has taken every call queued so far.
func (s *Session) Flush(ctx context.Context) error {
	reached := make(chan struct{})
	s.add(queued{after: true, reached: reached})
	select {
	case <-reached:
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// deliver sends queued calls until the session ends.
func (s *Session) deliver() {
	var inFlight sync.WaitGroup
	work := make(chan *sched.Call)
	defer close(work)
	for range lanes {
		go func() {
			for call := range work {
				if err := s.Call(s.ctx, call); err != nil {
					s.End(err)
				}
				inFlight.Done()
			}
		}()
	}
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.wake:
		}
		for _, item := range s.take() {
			if item.after {
				inFlight.Wait()
			}
			switch {
			case s.ctx.Err() != nil:
				return
			case item.reached != nil:
				close(item.reached)
			default:
				inFlight.Add(1)
				work <- item.call
			}
		}
	}
}
