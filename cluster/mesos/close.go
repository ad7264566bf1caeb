package mesos

import (
	"context"
	"errors"
	"fmt"

	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/cluster/mesos/internal/wire"
)

var errClosed = errors.New("the scheduler is leaving")

// Close implements [cluster.Cluster]. A scheduler that has been displaced
// leaves the framework and its reservations to its successor.
func (d *Driver) Close(ctx context.Context, detach bool) error {
	d.mu.Lock()
	sub, err, again := d.sub, d.cause, d.closing
	d.closing = true
	d.mu.Unlock()
	if d.stop == nil || again {
		return nil
	}
	defer d.client.Close()
	defer d.outputs.finish(ctx)

	if sub != nil {
		err = d.leave(ctx, sub, detach)
	}
	d.stop()
	d.watchers.Wait()
	if detach || errors.Is(d.ended, wire.ErrDisplaced) {
		return nil
	}
	if err != nil {
		err = d.rejoinAndTearDown(ctx, err)
	}
	switch {
	case errors.Is(err, wire.ErrDisplaced):
		return nil
	case err != nil:
		return fmt.Errorf("the run's tasks and reservations may remain, for 'rheostat unreserve --kill %s' to clear: %w", d.run.ID, d.unusable(err))
	case d.settings.Reserve || d.reserving:
		return d.releaseReservations(ctx)
	}
	return nil
}

// leave sends what is queued on a subscription, and then tears the framework down
// unless detach is set.
func (d *Driver) leave(ctx context.Context, sub *subscription, detach bool) error {
	defer sub.End(errClosed)
	if err := sub.Flush(ctx); err != nil || detach {
		return err
	}
	// The master ends the stream before it answers, so the call has its own context.
	return sub.Call(ctx, &sched.Call{Type: sched.Call_TEARDOWN})
}

// rejoinAndTearDown subscribes only to tear the framework down, after a subscription that
// broke for the given cause.
func (d *Driver) rejoinAndTearDown(ctx context.Context, cause error) error {
	err := d.retry(ctx, d.timing.election, func() error {
		sub, err := d.rejoin(ctx, cause)
		if err != nil {
			return err
		}
		return d.leave(ctx, sub, false)
	})
	if errors.Is(err, wire.ErrRemoved) {
		return nil
	}
	return err
}
