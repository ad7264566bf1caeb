package wire

import (
	"context"
	"sync"

	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"
)

// This many pipelines carry calls at once, each up to depth of them. The answers to
// so few fit in a socket's buffer, so writing them all cannot block for good.
const pipelines, depth = 4, 128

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

// take waits for items, and returns nil once ctx is done.
func (q *queue) take(ctx context.Context) (items []queued) {
	for items == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-q.wake:
		}
		q.mu.Lock()
		items, q.waiting = q.waiting, nil
		q.mu.Unlock()
	}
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
	work := make(chan []*sched.Call)
	defer close(work)
	for range pipelines {
		go func() {
			l := pipeline{session: s}
			for calls := range work {
				if err := l.send(calls); err != nil {
					s.End(err)
				}
				inFlight.Done()
			}
		}()
	}
	for items := s.take(s.ctx); items != nil; items = s.take(s.ctx) {
		for len(items) > 0 {
			if items[0].after {
				inFlight.Wait()
			}
			if s.ctx.Err() != nil {
				return
			}
			if items[0].reached != nil {
				close(items[0].reached)
				items = items[1:]
				continue
			}
			calls := leadingCalls(items)
			items = items[len(calls):]
			inFlight.Add(1)
			work <- calls
		}
	}
}

// leadingCalls returns the first item's call, and those that may go with it.
func leadingCalls(items []queued) []*sched.Call {
	calls := []*sched.Call{items[0].call}
	for _, item := range items[1:min(depth, len(items))] {
		if item.after {
			break
		}
		calls = append(calls, item.call)
	}
	return calls
}
