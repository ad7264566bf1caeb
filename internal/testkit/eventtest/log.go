// Package eventtest takes the core's place in tests of what posts events to it.
package eventtest

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// Log keeps the events that are posted to it. It is safe for concurrent use.
type Log struct {
	t      testing.TB
	mu     sync.Mutex
	events []scheduler.Event
}

// NewLog returns an empty log, whose waits fail t.
func NewLog(t testing.TB) *Log { return &Log{t: t} }

// Post adds events.
func (l *Log) Post(events ...scheduler.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, events...)
}

// Source is a [*Log], or a test's rig that embeds one.
type Source interface{ log() *Log }

func (l *Log) log() *Log { return l }

// All returns the events of a type so far, in order.
func All[E scheduler.Event](s Source) (found []E) {
	l := s.log()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range l.events {
		if e, ok := event.(E); ok {
			found = append(found, e)
		}
	}
	return found
}

// Await returns the first event of a type that matches, once there is one.
func Await[E scheduler.Event](s Source, matches func(E) bool) (found E) {
	t := s.log().t
	t.Helper()
	testenv.Await(t, fmt.Sprintf("a %T", found), func() bool {
		events := All[E](s)
		i := slices.IndexFunc(events, matches)
		if i >= 0 {
			found = events[i]
		}
		return i >= 0
	})
	return found
}

// Nth returns the nth event of a type, counting from 1, once there is one.
func Nth[E scheduler.Event](s Source, n int) (found E) {
	t := s.log().t
	t.Helper()
	testenv.Await(t, fmt.Sprintf("%T number %d", found, n), func() bool { return len(All[E](s)) >= n })
	return All[E](s)[n-1]
}
