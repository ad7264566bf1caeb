package agent

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

const limitsFile = "limits.json"

// saved is what must outlive the agent for its caps to be undone.
type saved struct {
	stored
	// Boot is the boot in which Originals were read. Another has its own limits.
	Boot string `json:"boot"`
	// Originals has the limit of every package that may have been changed.
	Originals map[string]rapl.Limit `json:"originals,omitempty"`
	Lease     *CapRequest           `json:"lease,omitempty"`
	Fences    []fence               `json:"last_orders,omitempty"`
}

// RestoreLimits undoes the cap of an agent that is no longer running, and reports
// the one that stays: a [Hold] cap does, unless force is set.
func RestoreLimits(m Metering, force bool) (held *Cap, err error) {
	l, err := openLeases(Options{Log: slog.New(slog.DiscardHandler), Sysfs: rapl.Dir(m.Sysfs)}, m.stateDir())
	if err != nil {
		return nil, err
	}
	if l.lock == nil && l.saved.Originals != nil {
		return nil, fmt.Errorf("the limits cannot be restored: %w", l.cannot)
	}
	if force {
		err = l.release(Claim{})
	}
	held = l.current()
	return held, errors.Join(err, l.close())
}

// openLeases takes charge of the limits if the role and the hardware allow it.
func openLeases(o Options, dir string) (*leases, error) {
	l := &leases{log: o.Log, dir: dir, hardware: hardware{fsys: o.Sysfs}}
	if o.Role == Remote {
		l.forbid("it has no Rheostat agent")
		return l, nil
	}
	if err := l.load(); err != nil {
		return nil, err
	}
	if o.Role == Observer {
		_ = l.hardware.scan(l.saved.Originals) // With no zones, the maximum is unknown.
		l.forbid("it is only being measured")
	}
	l.examine()
	return l, nil
}

func (l *leases) load() error {
	l.saved = saved{stored: current}
	err := readState(filepath.Join(l.dir, limitsFile), &l.saved)
	if boot := bootID(); l.saved.Boot != boot {
		l.saved.Boot, l.saved.Originals = boot, nil
	}
	return err
}

// examine finds out afresh whether the node can be capped.
func (l *leases) examine() {
	if !l.forbidden {
		l.cannot, l.examined = l.takeCharge(), time.Now()
	}
}

func (l *leases) takeCharge() error {
	if err := l.hardware.scan(l.saved.Originals); err != nil {
		return err
	}
	if l.lock == nil {
		// A machine that cannot be capped gets no state directory.
		if err := l.hardware.check(); err != nil && l.saved.Originals == nil {
			return err
		}
		if err := l.inherit(); err != nil {
			return err
		}
	}
	if err := l.hardware.check(); err != nil {
		return err
	}
	return l.hardware.checkWritable()
}

// inherit locks the state, and undoes or takes over what the last agent left in it.
func (l *leases) inherit() error {
	lock, err := lockState(l.dir)
	if err != nil {
		return errors.Join(err, l.load()) // which says who holds the node
	}
	if err := errors.Join(l.load(), l.hardware.scan(l.saved.Originals)); err != nil {
		return errors.Join(err, lock.Close())
	}
	l.lock = lock
	if l.dropUnlessHeld(); l.saved.Lease != nil {
		l.lockMachine()
	}
	l.settle()
	return nil
}

func (l *leases) recheck() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.examine()
}

func (l *leases) forbid(reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cannot, l.forbidden = errors.New(reason), true
}

// rated returns the node's maximum by its hardware limits, or 0.
func (l *leases) rated() units.Watts {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ceiling := l.hardware.ceiling(); ceiling > 0 {
		return ceiling + l.hardware.dramRated
	}
	return 0
}

// saveNewOriginals must succeed before a package's limit is first written, or a
// crash would leave nothing to restore.
func (l *leases) saveNewOriginals() error {
	next := l.saved
	next.Originals = map[string]rapl.Limit{}
	maps.Copy(next.Originals, l.saved.Originals)
	for _, p := range l.hardware.packages {
		if _, known := next.Originals[p.Name]; !known {
			limit, err := p.Limit()
			if err != nil {
				return err
			}
			next.Originals[p.Name] = limit
		}
	}
	if len(next.Originals) == len(l.saved.Originals) {
		return nil
	}
	if err := writeState(filepath.Join(l.dir, limitsFile), next); err != nil {
		return fmt.Errorf("the original limits cannot be saved, so none is changed: %w", err)
	}
	l.saved = next
	return nil
}

func (l *leases) saveQuietly() {
	if err := writeState(filepath.Join(l.dir, limitsFile), l.saved); err != nil {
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
	l.saveQuietly()
	l.unlockMachine()
	l.log.Info("restored the original limits")
	return nil
}

// write looks for the zones again if they are not where they were.
func (l *leases) write(limits map[string]rapl.Limit) error {
	err := l.hardware.write(limits)
	if errors.Is(err, os.ErrNotExist) && l.hardware.scan(l.saved.Originals) == nil {
		return l.hardware.write(limits)
	}
	return err
}

func (l *leases) close() error {
	l.forbid("its agent is stopping")
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lock == nil {
		return nil
	}
	if l.expiry != nil {
		l.expiry.Stop()
	}
	var err error
	if l.dropUnlessHeld(); l.saved.Lease == nil {
		err = l.restore()
	}
	l.unlockMachine()
	err = errors.Join(err, l.lock.Close())
	l.lock = nil
	return err
}
