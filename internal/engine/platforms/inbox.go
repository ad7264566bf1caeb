package platforms

import (
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// inbox collects events from any goroutine for the one that runs the core.
type inbox struct {
	mu     sync.Mutex
	posted []scheduler.Event
	handed []scheduler.Event
	bell   chan struct{}
}

func newInbox() *inbox { return &inbox{bell: make(chan struct{}, 1)} }

func (b *inbox) post(events ...scheduler.Event) {
	b.mu.Lock()
	b.posted = append(b.posted, events...)
	b.mu.Unlock()
	b.Notify()
}

func (b *inbox) Notify() {
	select {
	case b.bell <- struct{}{}:
	default:
	}
}

// take returns all that has been posted, having waited a while if nothing has.
// The slice is valid until the next call.
func (b *inbox) take(patience time.Duration) []scheduler.Event {
	select {
	case <-b.bell:
	case <-time.After(patience):
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.handed)
	b.posted, b.handed = b.handed[:0], b.posted
	return b.handed
}
