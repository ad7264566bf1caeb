package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/rheostat-sched/rheostat/rapl"
)

// RestoreLimits undoes the cap of an agent that is no longer running, and reports the
// one that stays: unless force is set, a [Hold] cap does, and a [Drain] cap whose
// holder has tasks here.
func RestoreLimits(ctx context.Context, s Settings, force bool) (left *Cap, err error) {
	return restoreIf(s, func(l *leases) bool {
		return force || l.saved.onExpiry() == Drain && !l.busy(ctx, l.saved.Lease, l.saved.Expires)
	})
}

// restoreIf does what an agent does at its start, and then lifts any cap if lift says so.
func restoreIf(s Settings, lift func(*leases) bool) (left *Cap, err error) {
	l := newLeases(s, Options{Log: slog.New(slog.DiscardHandler), Sysfs: rapl.Dir(s.Sysfs)})
	if l.saved, err = l.store.load(); err != nil {
		return nil, err
	}
	if l.saved.Originals != nil {
		l.hardware.reachCapped(l.saved.Originals)
	} else if l.saved.Lease != nil {
		l.hardware.reach(s.Metering, time.Second, restorePatience)
	}
	defer l.hardware.boards.Close()
	l.hardware.trusting = true
	if l.examine(); l.lock == nil && l.saved.Originals != nil {
		return nil, fmt.Errorf("the limits cannot be restored: %w", l.cannot)
	}
	if lift(l) {
		err = l.release(Claim{})
	}
	left = l.current()
	return left, errors.Join(err, l.close())
}

// GuardLimits ends a lease as its agent would, for an agent in another process that is
// suspended or gone. exited is closed when that process ends, or is nil if it has.
// From then on, GuardLimits returns once there is no cap to lift, or another agent has
// renewed it.
func GuardLimits(ctx context.Context, s Settings, exited <-chan struct{}) error {
	l := newLeases(s, Options{Sysfs: rapl.Dir(s.Sysfs)})
	defer func() { l.hardware.boards.Close() }()
	crashed := exited == nil
	// A GPU driver that is being reloaded is waited for.
	boardTries := 60
	var lastExpiry time.Time
	for {
		found, err := l.store.load()
		if err != nil {
			return err
		}
		capped := found.Originals != nil && found.onExpiry() != Hold
		if exited == nil {
			if !capped || !lastExpiry.IsZero() && !lastExpiry.Equal(found.Expires) {
				return nil
			}
			lastExpiry = found.Expires
		}
		due := found.lapsed() || crashed
		if found.onExpiry() == Drain {
			due = found.lapsed() && !l.busy(ctx, found.Lease, found.Expires)
		}
		switch {
		case !capped || !due:
		case exited != nil:
			// A suspended agent keeps its locks and its state, and checks the limits
			// when it goes on. A failure is tried again.
			if l.hardware.reachCapped(found.Originals); l.hardware.scan(found.Originals) == nil {
				_ = l.hardware.write(found.Originals)
			}
		default:
			_, err := restoreIf(s, func(l *leases) bool { return l.saved.onExpiry() == Drain && l.saved.lapsed() })
			if err != nil && hasBoard(found.Originals) && boardTries > 0 {
				boardTries--
			} else if !errors.Is(err, errInUse) {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-exited:
			exited = nil
		case <-time.After(drainPoll):
		}
	}
}
