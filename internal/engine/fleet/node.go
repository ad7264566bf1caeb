package fleet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	callTimeout = 4 * time.Second
	// patience is how long a node is retried, at the start and end of a run, before
	// the run goes on without it.
	patience = 3 * time.Second
	// retryPause is the time between those tries.
	retryPause = 100 * time.Millisecond
)

// node is one of the run's nodes. It outlives its removal, so that its rows and its
// lease carry on if it returns.
type node struct {
	fleet  *Fleet
	name   string
	energy *energyMatcher
	lease  *lease
	// timeline is used by one session at a time.
	timeline timeline
	held     atomic.Pointer[Held]

	mu      sync.Mutex
	session *session
	// link is nil until the agent has first been reached.
	link link
}

// session is the work on a node from its addition to its removal.
type session struct {
	info scheduler.NodeInfo
	ctx  context.Context
	stop context.CancelFunc
	done chan struct{}

	flushes chan flush
	// probed is closed once the node has given a sample, or problem says why not.
	probed  chan struct{}
	probe   sync.Once
	problem string
}

type flush struct {
	until units.Seconds
	done  chan struct{}
}

func newNode(f *Fleet, name string) *node {
	n := &node{fleet: f, name: name, energy: newEnergyMatcher(f, name)}
	n.lease = newLease(n)
	n.timeline.end = f.logged[name]
	return n
}

func (n *node) start(info scheduler.NodeInfo) {
	n.mu.Lock()
	defer n.mu.Unlock()
	former := n.session
	if former != nil && former.ctx.Err() == nil && n.fleet.dialer.address(former.info) == n.fleet.dialer.address(info) {
		return
	}
	s := &session{info: info, done: make(chan struct{}), flushes: make(chan flush), probed: make(chan struct{})}
	s.ctx, s.stop = context.WithCancel(context.Background())
	n.session = s
	go func() {
		defer close(s.done)
		if former != nil {
			former.stop()
			<-former.done
		}
		var working sync.WaitGroup
		p := &poller{node: n, session: s}
		working.Go(func() { n.lease.keep(s.ctx) })
		if options, address := n.fleet.dialer.pmcd(info); len(options.Metrics) > 0 {
			working.Go(func() { p.pcp.read(s.ctx, n, address, options.Metrics) })
		}
		p.run()
		working.Wait()
	}()
}

func (n *node) current() (*session, link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.session, n.link
}

func (n *node) use(next link) {
	n.mu.Lock()
	former := n.link
	n.link = next
	n.mu.Unlock()
	if former != nil && n.fleet.local == nil {
		former.Close()
	}
}

func (n *node) halt() {
	s, _ := n.current()
	s.stop()
}

func (s *session) endProbe(problem string) {
	s.probe.Do(func() {
		s.problem = problem
		close(s.probed)
	})
}

func (n *node) awaitProbe(ctx context.Context) string {
	s, _ := n.current()
	select {
	case <-s.probed:
		return s.problem
	case <-s.done:
	case <-ctx.Done():
	}
	return ""
}

func (n *node) order(order scheduler.CapOrder) (taken bool) {
	if s, _ := n.current(); s.ctx.Err() != nil {
		return false
	}
	n.lease.enqueue(order)
	return true
}

func (n *node) flush(ctx context.Context, until units.Seconds) {
	s, _ := n.current()
	request := flush{until: until, done: make(chan struct{})}
	select {
	case s.flushes <- request:
		select {
		case <-request.done:
		case <-ctx.Done():
			return
		}
	case <-s.done:
	case <-ctx.Done():
		return
	}
	n.energy.settle()
}

func (n *node) close(ctx context.Context, release bool) (err error) {
	s, _ := n.current()
	s.stop()
	<-s.done
	if release {
		err = n.lease.release(ctx)
	}
	n.use(nil)
	return err
}
