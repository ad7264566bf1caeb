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
func (d *Driver) join(ctx context.Context) (*link, error) {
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
		l, err := d.subscribe(ctx, leader.Host)
		if err == nil && d.framework.generation > first && len(d.run.Adopt) > 0 {
			d.warn("%v; the run carries on as framework %s", wire.ErrRemoved, d.framework.id())
		}
		if !errors.Is(err, wire.ErrRemoved) || d.framework.generation >= maxGenerations {
			return l, err
		}
	}
}

// rejoin subscribes again, after a link that broke for the given cause.
func (d *Driver) rejoin(ctx context.Context, cause error) (*link, error) {
	leader, err := d.client.FindLeader(ctx)
	if err != nil {
		return nil, err
	}
	var doubt error
	if errors.Is(cause, wire.ErrDisplaced) {
		doubt = wire.ErrDisplaced
	}
	if err := d.checkClaim(ctx, leader.Host, doubt); err != nil {
		return nil, err
	}
	return d.subscribe(ctx, leader.Host)
}

// subscribe lists the agents first, so that a master that refuses the list is
// left with no framework.
func (d *Driver) subscribe(ctx context.Context, leader string) (*link, error) {
	agents, err := d.listAgents(ctx, leader)
	if err != nil {
		return nil, err
	}
	session, err := d.client.Subscribe(ctx, leader, d.frameworkInfo())
	if err != nil {
		return nil, err
	}
	return newLink(session, agents), nil
}

// stayConnected follows one link after another until the driver is closed or
// must give up.
func (d *Driver) stayConnected(ctx context.Context, l *link) {
	pause := d.newBackoff()
	for {
		cause := d.follow(ctx, l)
		if !d.detach(l, cause) {
			return
		}
		// A link that breaks at once must not be renewed in a tight loop.
		if time.Since(l.since) > d.pace.maxBackoff {
			pause = d.newBackoff()
		}
		var err error
		if l, err = d.reconnect(ctx, cause, &pause); err != nil {
			if ctx.Err() == nil {
				d.mu.Lock()
				d.giveUp(err)
				d.mu.Unlock()
			}
			return
		}
		d.attach(l, nil)
	}
}

func (d *Driver) reconnect(ctx context.Context, cause error, pause *backoff) (*link, error) {
	began, reminded := time.Now(), time.Now()
	for pause.wait(ctx) {
		l, err := d.rejoin(ctx, cause)
		away := units.SecondsOf(time.Since(began).Round(time.Second))
		switch {
		case err == nil || final(err):
			return l, err
		case time.Since(began) > d.settings.FailoverTimeout.Duration():
			return nil, fmt.Errorf("out of reach for %v, which is past mesos.failover_timeout: %w", away, err)
		case time.Since(reminded) >= d.pace.remind:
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

// final reports whether the master will never take this scheduler back.
func final(err error) bool {
	return errors.Is(err, wire.ErrDisplaced) || errors.Is(err, wire.ErrRemoved) || errors.Is(err, wire.ErrRejected)
}

// persist repeats try while a user waits: for the given time, or longer while
// masters are seen to hold an election. It returns the last error.
func (d *Driver) persist(ctx context.Context, patience time.Duration, try func() error) error {
	began := time.Now()
	for {
		err := try()
		if errors.Is(err, wire.ErrElection) {
			patience = max(patience, d.pace.election)
		}
		hopeless := final(err) || wire.Status(err) == http.StatusUnauthorized
		if err == nil || hopeless || time.Since(began) >= patience || !wait.For(ctx, d.pace.tick) {
			return err
		}
	}
}

// backoff is a pause that doubles up to a limit.
type backoff struct{ next, limit time.Duration }

func (d *Driver) newBackoff() backoff { return backoff{d.pace.tick, d.pace.maxBackoff} }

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
