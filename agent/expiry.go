package agent

import (
	"cmp"
	"context"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/tasks"
)

// drainPoll is how often the tasks of a lapsed [Drain] lease are looked for.
const drainPoll = time.Second

// watchExpiry deals with leases as they lapse, until ctx ends.
func (l *leases) watchExpiry(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.expiry.C:
			l.lapse(ctx)
		}
	}
}

// busy reports whether the work that a [Drain] lease waits for is still on the node.
func (l *leases) busy(ctx context.Context, lease *CapRequest, expires time.Time) bool {
	if lease.SlurmJobs {
		return l.tasks.JobFrom(expires)
	}
	return l.tasks.Live(ctx, lease.Holder)
}

// lapse keeps a lapsed [Drain] cap in force exactly while its holder has tasks here. A
// launch may be on its way unseen, so one that was lifted comes back for a late task.
func (l *leases) lapse(ctx context.Context) {
	l.mu.Lock()
	lease, lapsed, expires := cmp.Or(l.saved.Lease, l.drained), l.saved.lapsed(), l.saved.Expires
	l.mu.Unlock()
	if lease == nil || !lapsed {
		return
	}
	// This may wait for the Mesos agent, so it is done without the lock.
	busy := lease.OnExpiry == Drain && l.busy(ctx, lease, expires)

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lock == nil || ctx.Err() != nil || cmp.Or(l.saved.Lease, l.drained) != lease {
		return
	}
	if l.lapseLogged != lease {
		l.lapseLogged = lease
		l.log.Warn("the lease has lapsed", "holder", lease.name(), "on_expiry", lease.OnExpiry, "tasks_live", busy)
	}
	switch {
	case lease.OnExpiry == Hold:
		return
	case !busy:
		l.saved.Lease, l.drained = nil, nil
		if lease.OnExpiry == Drain && time.Since(l.saved.Expires) < tasks.RecoveryTimeout {
			l.drained = lease
		}
	case l.saved.Lease == nil:
		if l.examine(); l.cannot == nil && l.saved.Lease == nil && l.lockMachine() {
			l.saved.Lease = lease
			l.log.Info("capped again for a task that began late", "holder", lease.name())
		}
	}
	if l.lock != nil {
		l.settle()
	}
	if l.saved.Lease == lease || l.drained == lease {
		l.expiry.Reset(drainPoll)
	}
}
