package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// releaseTime is how long a release is retried at the end of a run.
const releaseTime = 10 * time.Second

// lease carries out a node's cap orders in turn, and keeps the last one in force.
type lease struct {
	node *node
	wake chan struct{}

	mu    sync.Mutex
	queue []scheduler.CapOrder
	// standing is the last order sent. failing is set while the core has been told
	// that it is not in force.
	standing scheduler.CapOrder
	failing  bool
	// onExpiry is what the lease last asked for, in this process or an earlier one.
	onExpiry string
	// mayHold is set from the sending of a cap until its release is confirmed.
	mayHold bool
	// highest is the highest order that this process has sent, or found in force when
	// it first saw the node. seen is set from then on.
	highest uint64
	seen    bool
	// sent is when the last request went out, and answered when it was over.
	sent, answered units.Seconds
}

func newLease(n *node) *lease {
	return &lease{node: n, wake: make(chan struct{}, 1), mayHold: n.fleet.resumedBudget, onExpiry: agent.Restore}
}

func caps(order scheduler.CapOrder) bool { return order.Watts > 0 || order.Percent > 0 }

func (l *lease) enqueue(order scheduler.CapOrder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, order)
	l.notify()
}

// renew sends the standing cap again at once.
func (l *lease) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if caps(l.standing) {
		l.notify()
	}
}

func (l *lease) notify() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// observe takes in how the node stood some time after asked. It adopts the cap of a
// run that is resumed, and renews at once one that is gone. The core learns of that
// from the samples, and from the renewal if it fails.
func (l *lease) observe(node agent.Node, asked units.Seconds) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ours := node.Cap != nil && node.Cap.Request.Holder == l.node.fleet.run.ID
	if !l.seen {
		l.seen, l.mayHold = true, ours || caps(l.standing)
		if ours {
			l.adopt(node.Cap.Request)
		}
	}
	settled := !l.failing && l.sent <= l.answered && l.answered < asked
	if caps(l.standing) && settled && (!ours || node.Cap.Watts == 0) {
		l.notify()
	}
}

func (l *lease) adopt(request agent.CapRequest) {
	l.highest, l.onExpiry = max(l.highest, request.Seq), request.OnExpiry
	if l.standing.Node == "" {
		l.standing = scheduler.CapOrder{Node: l.node.name, Seq: request.Seq, Watts: request.Watts, Percent: request.Percent}
		l.notify()
	}
}

func (l *lease) keep(ctx context.Context) {
	for {
		var renewal <-chan time.Time
		if pause, due := l.pause(); due {
			renewal = time.After(pause)
		}
		select {
		case <-ctx.Done():
			l.abandon(0, "the node has left the run")
			return
		case <-l.wake:
		case <-renewal:
		}
		l.step(ctx)
	}
}

func (l *lease) pause() (pause time.Duration, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pause = (l.node.fleet.capper.Lease / 3).Duration()
	if l.failing {
		pause = min(pause, time.Second)
	}
	return pause, l.failing || caps(l.standing)
}

// step sends the next order, or else the standing one again.
func (l *lease) step(ctx context.Context) {
	l.mu.Lock()
	isNew := len(l.queue) > 0
	if isNew {
		l.standing, l.queue = l.queue[0], l.queue[1:]
	}
	if len(l.queue) > 0 {
		l.notify()
	}
	order := l.standing
	l.mu.Unlock()
	if order.Node == "" {
		return
	}

	result := scheduler.CapResult{Node: order.Node, Seq: order.Seq}
	var err error
	if result.Watts, err = l.send(ctx, order); err != nil {
		result.Err = withoutURL(err).Error()
	}
	l.mu.Lock()
	changed := isNew || (l.failing != (err != nil) && ctx.Err() == nil)
	l.failing = err != nil
	l.mu.Unlock()
	if changed {
		l.node.fleet.run.Post(result)
	}
	if _, refused := errors.AsType[*agent.Refusal](err); err != nil && !refused {
		l.abandon(1, result.Err)
	}
}

// abandon fails all but the newest few of the waiting orders, which would otherwise
// pile up behind a node that does not answer.
func (l *lease) abandon(keep int, reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; len(l.queue) > keep; l.queue = l.queue[1:] {
		l.node.fleet.run.Post(scheduler.CapResult{Node: l.node.name, Seq: l.queue[0].Seq, Err: reason})
	}
}

func (l *lease) send(ctx context.Context, order scheduler.CapOrder) (units.Watts, error) {
	f := l.node.fleet
	_, link := l.node.current()
	if link == nil {
		return 0, errors.New("the node's power agent has not been reached")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	l.mu.Lock()
	l.sent, l.highest = f.run.Now(), max(l.highest, order.Seq)
	if wanted := f.onExpiry.Load(); wanted != nil {
		l.onExpiry = *wanted
	}
	onExpiry := l.onExpiry
	l.mu.Unlock()

	claim := agent.Claim{Holder: f.run.ID, Seq: order.Seq}
	var granted agent.Cap
	var err error
	if caps(order) {
		granted, err = link.SetCap(ctx, agent.CapRequest{
			Claim: claim, Watts: order.Watts, Percent: order.Percent, Lease: f.capper.Lease, OnExpiry: onExpiry, SlurmJobs: f.jobSpent != nil,
		})
	} else {
		err = link.Release(ctx, claim)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.answered = f.run.Now()
	refusal, refused := errors.AsType[*agent.Refusal](err)
	switch {
	case refused && refusal.Status == http.StatusConflict && !caps(order) && order.Seq == l.highest:
		l.mayHold = false // It is another run's node, or this run's successor's.
	case refused && refusal.Status < http.StatusInternalServerError:
	default:
		l.mayHold = caps(order) || (l.mayHold && err != nil)
	}
	if refused && refusal.Status == http.StatusBadRequest && onExpiry == agent.Drain {
		err = fmt.Errorf("%w; upgrade the node's power agent", err)
	}
	return granted.Watts, err
}

// release lifts the run's cap, once keep has returned. It repeats the highest order's
// number, which the agent then takes no cap under.
func (l *lease) release(ctx context.Context) error {
	f := l.node.fleet
	ctx, cancel := context.WithTimeout(ctx, releaseTime)
	defer cancel()
	lapsed := l.answered > 0 && f.run.Now() > l.answered+f.capper.Lease
	for l.mayHold {
		_, err := l.send(ctx, scheduler.CapOrder{Seq: l.highest})
		if !l.mayHold || lapsed {
			break
		}
		if !wait.For(ctx, 3*retryPause) {
			return fmt.Errorf("the cap of %s could not be released (%w); with the run's tasks gone, it lapses within %v if that agent is running, and otherwise when it next starts",
				l.node.name, withoutURL(err), f.capper.Lease)
		}
	}
	return nil
}
