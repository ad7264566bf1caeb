package configs

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Sleep says when idle nodes are switched off.
type Sleep struct {
	After string `key:"after" bare:"" help:"switch idle nodes off: auto, or after a time such as 10m (default: never)"`
}

// Rule returns the setting as the core takes it.
func (s Sleep) Rule() (scheduler.Sleep, error) {
	switch strings.ToLower(s.After) {
	case "", "off", "never":
		return scheduler.Sleep{}, nil
	case "auto":
		return scheduler.Sleep{Auto: true}, nil
	}
	after, err := input.ParseSeconds(s.After)
	if err != nil || after <= 0 {
		return scheduler.Sleep{}, fmt.Errorf("sleep: %.40q is not auto, off, or a time above 0 such as 10m", s.After)
	}
	return scheduler.Sleep{After: after}, nil
}

// SleepCost is what it takes to switch a node off and on, in whole-node watts.
type SleepCost struct {
	Watts         units.Watts   `key:"watts" help:"a node's power while it is off"`
	Boot          units.Seconds `key:"boot" help:"time that it takes to boot; without it, the node never sleeps"`
	BootWatts     units.Watts   `key:"boot_watts" help:"its power meanwhile (default: idle)"`
	Shutdown      units.Seconds `key:"shutdown" help:"time that it takes to shut down"`
	ShutdownWatts units.Watts   `key:"shutdown_watts" help:"its power meanwhile (default: idle)"`
}

// Profile returns the cost for a node that idles at so many watts, or nil if none is given.
func (c SleepCost) Profile(idle units.Watts) *scheduler.SleepProfile {
	if c.Boot == 0 {
		return nil
	}
	c.BootWatts, c.ShutdownWatts = cmp.Or(c.BootWatts, idle), cmp.Or(c.ShutdownWatts, idle)
	return new(scheduler.SleepProfile(c))
}
