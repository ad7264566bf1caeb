package agent

import (
	"errors"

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
func InspectLimits(m Metering) (LimitsState, error) {
	l := &leases{dir: m.stateDir(), hardware: hardware{fsys: rapl.Dir(m.Sysfs)}}
	if err := l.hardware.scan(nil); err != nil {
		return LimitsFree, err
	}
	if err := l.hardware.check(); err != nil {
		return LimitsFree, err
	}
	lock, err := lockState(l.dir)
	if errors.Is(err, errInUse) {
		return LimitsInUse, nil
	} else if err != nil {
		return LimitsFree, err
	}
	defer lock.Close()
	if err := l.load(); err != nil {
		return LimitsFree, err
	}
	if l.saved.Originals != nil {
		return LimitsLeftCapped, nil
	}
	return LimitsFree, l.hardware.checkWritable()
}
