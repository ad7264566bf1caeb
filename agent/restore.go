package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/rapl"
)

func newLeases(s Settings, o Options) *leases {
	l := &leases{log: o.Log, store: newLimitsStore(s.stateDir(), o.Sysfs), throttled: map[string]time.Time{}}
	l.hardware = hardware{fsys: o.Sysfs, refusals: map[string]error{}}
	l.tasks.Mesos, _ = mesosClient(s) // A mistake in those settings must not keep a node capped.
	l.tasks.SlurmNode = s.SlurmNode
	l.expiry, l.stop = time.NewTimer(0), func() {}
	return l
}

// openLeases takes control of the limits if the role and the hardware allow it.
func openLeases(s Settings, o Options) (l *leases, err error) {
	l = newLeases(s, o)
	if o.Role == Remote {
		l.forbid(errors.New("it has no Rheostat agent"))
		return l, nil
	}
	if l.saved, err = l.store.load(); err != nil {
		return nil, err
	}
	l.hardware.trusting = o.Uncapped || o.Role == Daemon && s.Token == ""
	l.hardware.reach(s.Metering, o.period(s), startPatience)
	if o.Role == Observer {
		_ = l.scan() // With no zones, the maximum is unknown.
		l.forbid(errors.New("it is only being measured"))
		return l, nil
	}
	if l.outOfReach(s) {
		// A failure shows when this agent in turn tries to restore them.
		_, _ = restoreIf(s, func(*leases) bool { return true })
	}
	l.examine()
	var ctx context.Context
	ctx, l.stop = context.WithCancel(context.Background())
	l.watching.Go(func() { l.watchExpiry(ctx) })
	return l, nil
}

// outOfReach reports whether an earlier agent capped a device that the settings now leave out.
func (l *leases) outOfReach(s Settings) bool {
	for name := range l.saved.Originals {
		if _, err := l.hardware.boards.Limit(name); isBoard(name) && err != nil && (len(s.Exclude) > 0 || s.Source == "model") {
			return true
		} else if !isBoard(name) && l.hardware.noPackages {
			return true
		}
	}
	return false
}

// scan finds the hardware as it is now, and never takes a cap for an original limit.
func (l *leases) scan() error {
	l.scanned = time.Now()
	if l.lock != nil && l.saved.Originals != nil {
		return l.hardware.scan(l.saved.Originals)
	}
	found, err := l.store.load()
	return errors.Join(err, l.hardware.scan(found.Originals))
}

// examine finds out afresh whether the node can be capped.
func (l *leases) examine() {
	if !l.forbidden {
		l.cannot = l.takeControl()
	}
}

func (l *leases) takeControl() error {
	if err := l.scan(); err != nil {
		return err
	}
	found, err := l.store.load()
	if err != nil {
		return err
	}
	if l.lock == nil || l.saved.Originals == nil && found.Dir != l.store.dir {
		if err := l.inherit(found); err != nil {
			l.unlock()
			return err
		}
	}
	if err := l.hardware.check(); err != nil {
		return err
	}
	return l.hardware.checkWritable()
}

// inherit takes the locks, and undoes or takes over what the last agent left.
func (l *leases) inherit(found saved) (err error) {
	l.saved = found // If this fails, that says who holds the node.
	// A machine that cannot be capped gets no state directory.
	if err := l.hardware.check(); err != nil && found.Originals == nil {
		return err
	}
	if l.lock == nil {
		if l.lock, err = lockState(l.store.dir); err != nil {
			return err
		}
	}
	if (found.Originals != nil || found.Lease != nil) && !l.lockMachine() {
		return errOtherStateDir
	}
	// The last agent may have gone on until the locks were free.
	if l.saved, err = l.store.load(); err != nil {
		return err
	}
	if from := l.saved.Dir; from != l.store.dir {
		if l.saved.Dir = l.store.dir; l.store.save(l.saved) == nil {
			_ = os.Remove(filepath.Join(from, limitsFile)) // or an agent there would bring the cap back
		}
	}
	if l.saved.onExpiry() == Restore {
		l.saved.Lease = nil
	} else {
		l.expireIn(min(max(time.Until(l.saved.Expires), 0), l.saved.Lease.Lease.Duration()))
	}
	l.settle()
	return nil
}

func (l *leases) recheck() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.hardware.refusals)
	l.examine()
}

func (l *leases) forbid(reason error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cannot, l.forbidden = reason, true
}

var errEstimated = errors.New("its power is estimated, not measured")

// measured allows caps again, if all that forbade them was the lack of a meter.
func (l *leases) measured() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(l.cannot, errEstimated) {
		l.forbidden = false
		l.examine()
	}
}

// saveNewOriginals must succeed before a part's limit is first written, or a crash
// would leave nothing to restore.
func (l *leases) saveNewOriginals() error {
	next := l.saved
	next.Originals = map[string]rapl.Limit{}
	maps.Copy(next.Originals, l.saved.Originals)
	// What was last seen of a board may be another agent's cap, just lifted.
	newBoard := slices.ContainsFunc(l.hardware.parts, func(p cappable) bool { return p.board() && !next.Originals[p.name].Enabled })
	if newBoard {
		if err := errors.Join(l.hardware.boards.Refresh(), l.hardware.scan(l.saved.Originals)); err != nil {
			return err
		}
	}
	for _, p := range l.hardware.parts {
		if _, known := next.Originals[p.name]; !known {
			limit, err := p.Limit()
			if err != nil {
				return err
			}
			next.Originals[p.name] = limit
		}
	}
	if len(next.Originals) == len(l.saved.Originals) {
		return nil
	}
	if err := l.hardware.check(); err != nil {
		return err
	}
	if err := l.store.save(next); err != nil {
		return fmt.Errorf("the original limits cannot be saved, so none is changed: %w", err)
	}
	l.saved = next
	return nil
}

func (l *leases) saveOrLog() {
	if err := l.store.save(l.saved); err != nil {
		l.log.Error("the lease cannot be saved", "reason", err)
	}
}

// restore puts the original limits back, and only then forgets them.
func (l *leases) restore() error {
	l.limits, l.watts, l.reserve.debt = nil, 0, 0
	if l.saved.Originals == nil {
		l.unlockMachine()
		return nil
	}
	if err := l.write(l.saved.Originals); err != nil {
		return fmt.Errorf("restoring the original limits: %w", err)
	}
	l.saved.Originals = nil
	l.saveOrLog()
	l.unlockMachine()
	l.log.Info("restored the original limits")
	return nil
}

// write looks for the zones again if they are not where they were.
func (l *leases) write(limits map[string]rapl.Limit) error {
	err := l.hardware.write(limits)
	if errors.Is(err, os.ErrNotExist) && l.scan() == nil {
		return l.hardware.write(limits)
	}
	return err
}

func (l *leases) close() (err error) {
	l.forbid(errors.New("its agent is stopping"))
	l.stop()
	l.watching.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lock != nil && l.saved.onExpiry() == Restore {
		l.saved.Lease = nil
		err = l.restore()
	}
	l.unlock()
	l.hardware.boards.Close()
	return err
}
