package mesos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/rheostat-sched/rheostat/cluster/mesos/internal/wire"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// join subscribes for the first time. A framework that the master has removed
// cannot come back, so a resumed run then takes the next generation's id, under
// which reconciliation finds the adopted attempts lost.
func (d *Driver) join(ctx context.Context) (*subscription, error) {
	leader, err := d.client.FindLeader(ctx)
	if err != nil {
		return nil, err
	}
	if d.run.Resumed {
		// A restarted master forgets what it removed, and would accept an old id.
		frameworks, err := d.frameworksOf(ctx, leader.Host, d.framework)
		if err != nil {
			return nil, err
		}
		for _, listed := range frameworks {
			d.framework.generation = max(d.framework.generation, d.framework.generationOf(&listed.FrameworkInfo))
		}
	}
	const maxGenerations = 1000
	for first := d.framework.generation; ; d.framework.generation++ {
		sub, err := d.subscribe(ctx, leader.Host)
		if err == nil && d.framework.generation > first && len(d.run.Adopt) > 0 {
			d.warn("%v; the run carries on as framework %s", wire.ErrRemoved, d.framework.id())
		}
		if !errors.Is(err, wire.ErrRemoved) || d.framework.generation >= maxGenerations {
			return sub, err
		}
	}
}

// rejoin subscribes again, after a subscription that broke for the given cause.
func (d *Driver) rejoin(ctx context.Context, cause error) (*subscription, error) {
	leader, err := d.client.FindLeader(ctx)
	if err != nil {
		return nil, err
	}
	var doubt error
	if errors.Is(cause, wire.ErrDisplaced) {
		doubt = wire.ErrDisplaced
	}
	if err := d.checkOwner(ctx, leader.Host, doubt); err != nil {
		return nil, err
	}
	return d.subscribe(ctx, leader.Host)
}

// subscribe lists the agents first, so that a master that refuses the list is
// left with no framework.
func (d *Driver) subscribe(ctx context.Context, leader string) (*subscription, error) {
	agents, err := d.listAgents(ctx, leader)
	if err != nil {
		return nil, err
	}
	session, err := d.client.Subscribe(ctx, leader, d.frameworkInfo())
	if err != nil {
		return nil, err
	}
	return newSubscription(session, agents), nil
}

// stayConnected follows one subscription after another until the driver is closed or
// must give up.
func (d *Driver) stayConnected(ctx context.Context, sub *subscription) {
	pause := d.newBackoff()
	for {
		cause := d.follow(ctx, sub)
		if !d.detach(sub, cause) {
			return
		}
		// A subscription that breaks at once must not be renewed in a tight loop.
		if time.Since(sub.since) > d.timing.maxBackoff {
			pause = d.newBackoff()
		}
		var err error
		if sub, err = d.reconnect(ctx, cause, &pause); err != nil {
			if ctx.Err() == nil {
				d.mu.Lock()
				d.giveUp(err)
				d.mu.Unlock()
			}
			return
		}
		d.attach(sub, nil)
	}
}

func (d *Driver) reconnect(ctx context.Context, cause error, pause *backoff) (*subscription, error) {
	began, reminded := time.Now(), time.Now()
	for pause.wait(ctx) {
		sub, err := d.rejoin(ctx, cause)
		away := units.SecondsOf(time.Since(began).Round(time.Second))
		switch {
		case err == nil || isFatal(err):
			return sub, err
		case time.Since(began) > d.settings.FailoverTimeout.Duration():
			return nil, fmt.Errorf("out of reach for %v, which is past mesos.failover_timeout: %w", away, err)
		case time.Since(reminded) >= d.timing.remind:
			reminded = time.Now()
			d.warn("the Mesos master at %v has been out of reach for %v; tasks run on, and we keep trying: %v", d.client, away, err)
		}
	}
	return nil, ctx.Err()
}

// giveUp tells the core that the cluster is of no more use.
func (d *Driver) giveUp(err error) {
	if d.ended == nil {
		d.ended = err
		d.run.Post(scheduler.Fatal{Err: d.unusable(err)})
	}
}

// isFatal reports whether the master will never take this scheduler back.
func isFatal(err error) bool {
	return errors.Is(err, wire.ErrDisplaced) || errors.Is(err, wire.ErrRemoved) || errors.Is(err, wire.ErrRejected)
}

// retry repeats try while a user waits: for the given time, or longer while
// masters are seen to hold an election. It returns the last error.
func (d *Driver) retry(ctx context.Context, timeout time.Duration, try func() error) error {
	began := time.Now()
	for {
		err := try()
		if errors.Is(err, wire.ErrElection) {
			timeout = max(timeout, d.timing.election)
		}
		permanent := isFatal(err) || wire.Status(err) == http.StatusUnauthorized
		if err == nil || permanent || time.Since(began) >= timeout || !wait.For(ctx, d.timing.tick) {
			return err
		}
	}
}

// backoff is a pause that doubles up to a limit.
type backoff struct{ next, limit time.Duration }

func (d *Driver) newBackoff() backoff { return backoff{d.timing.tick, d.timing.maxBackoff} }

func (b *backoff) step() time.Duration {
	pause := b.next
	b.next = min(2*b.next, b.limit)
	return pause
}

// wait adds jitter, so that schedulers do not all fall on a new leader at once.
func (b *backoff) wait(ctx context.Context) bool {
	half := b.step() / 2
	return wait.For(ctx, half+rand.N(half))
}
