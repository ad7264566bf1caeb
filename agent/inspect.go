package agent

import (
	"errors"
	"time"

	"github.com/rheostat-sched/rheostat/rapl"
)

// LimitsState is who is looking after a node's power limits.
type LimitsState int

const (
	// LimitsFree can be set, and no agent has charge of them.
	LimitsFree LimitsState = iota
	// LimitsInUse are in a running agent's charge, and were not tried.
	LimitsInUse
	// LimitsLeftCapped still hold the cap of an agent that is not running.
	LimitsLeftCapped
)

// InspectLimits returns an error if the node cannot be capped. It changes no limit
// and restores none. The one write that finds a lock is made with sole charge of
// the limits, so that it cannot put back a cap that an agent has just lifted.
// partly is [Node.PartlyCapped].
func InspectLimits(m Metering) (state LimitsState, partly string, err error) {
	l := newLeases(Settings{Metering: m}, Options{Sysfs: rapl.Dir(m.Sysfs)})
	l.hardware.reach(m, time.Second, startPatience)
	defer l.hardware.boards.Close()
	err = l.hardware.scan(nil)
	if err == nil {
		err = l.hardware.check()
	}
	if err == nil {
		l.lock, err = lockState(l.store.dir)
	}
	defer l.unlock()
	if errors.Is(err, errInUse) || err == nil && !l.lockMachine() {
		return LimitsInUse, "", nil
	} else if err != nil {
		return LimitsFree, "", err
	}
	found, err := l.store.load()
	if err != nil {
		return LimitsFree, "", err
	}
	if found.Originals != nil {
		return LimitsLeftCapped, "", nil
	}
	err = l.hardware.checkWritable()
	return LimitsFree, l.hardware.partly(), err
}
