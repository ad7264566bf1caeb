package configs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Sleep says when idle nodes are switched off.
type Sleep struct {
	After string `key:"after" bare:"" help:"switch idle nodes off: auto, or after a time such as 10m (default: never)"`

	Except   []string `key:"except" help:"nodes that stay on, written as for the nodes setting"`
	PowerOff []string `key:"power_off" command:"" help:"shuts a node down; its name replaces {node} or {short}, or else is the last argument"`
	PowerOn  []string `key:"power_on" command:"" help:"switches a node on, likewise"`

	BMC                string `key:"bmc" help:"the nodes' BMCs, in place of those commands, as in https://{short}-bmc or ipmi://{short}-bmc"`
	BMCCredentialsFile string `key:"bmc_credentials_file" path:"" help:"file with the BMCs' USER:PASSWORD"`
	BMCCAFile          string `key:"bmc_ca_file" path:"" help:"certificates that sign the BMCs'"`
	BMCInsecure        bool   `key:"bmc_insecure" help:"trust any certificate of a BMC's"`

	Watts         *units.Watts  `key:"watts" help:"a real node's power while it is off (default: 10W where the whole node is measured, else 0W)"`
	Boot          units.Seconds `key:"boot" default:"3m" min:"0.1" help:"time from switching it on until its agents are back"`
	BootWatts     units.Watts   `key:"boot_watts" help:"its power meanwhile (default: idle)"`
	Shutdown      units.Seconds `key:"shutdown" default:"30s" help:"time that it takes to shut down"`
	ShutdownWatts units.Watts   `key:"shutdown_watts" help:"its power meanwhile (default: idle)"`
}

// standbyWatts is about what a BMC and the power supplies draw in a server that is off.
const standbyWatts = 10

// Profile returns the cost for a real node, in the domains that its meter covers.
func (s Sleep) Profile(meter scheduler.Meter) *scheduler.SleepProfile {
	cost := SleepCost{0, s.Boot, s.BootWatts, s.Shutdown, s.ShutdownWatts}
	if s.Watts != nil {
		cost.Watts = *s.Watts
	} else if slices.Contains(meter.Domains, scheduler.DomainNode) {
		cost.Watts = standbyWatts
	}
	return cost.Profile(meter.Idle)
}

// Excepted returns the test of whether a node is among those that stay on.
func (s Sleep) Excepted() (func(scheduler.NodeInfo) bool, error) {
	if strings.TrimSpace(strings.Join(s.Except, "")) == "" {
		return func(scheduler.NodeInfo) bool { return false }, nil
	}
	return Run{Nodes: s.Except}.NodeSelector()
}

func (s Sleep) check() error {
	_, badExcept := s.Excepted()
	switch {
	case badExcept != nil:
		return settings.Invalid("sleep.except", "%w", badExcept)
	case strings.Contains(s.BMC, "@"):
		return settings.Invalid("sleep.bmc", "the user and password go in sleep.bmc_credentials_file, not in the address")
	case s.BMC != "" && !strings.Contains(s.BMC, "{node}") && !strings.Contains(s.BMC, "{short}"):
		return settings.Invalid("sleep.bmc", "is the same for every node; put {node} or {short} where the node's name goes")
	case (s.BMC == "") != (s.BMCCredentialsFile == ""):
		return settings.Invalid("sleep.bmc", "and sleep.bmc_credentials_file go together; give both or neither")
	case s.Watts != nil:
		return SleepCost{*s.Watts, s.Boot, s.BootWatts, s.Shutdown, s.ShutdownWatts}.checkSwitching()
	}
	return nil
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

// check holds the cost against a node that draws from idle to most watts.
func (c SleepCost) check(idle, most units.Watts) error {
	switch {
	case c == SleepCost{}:
		return nil
	case c.Boot == 0:
		return settings.Invalid("sleep.boot", "is missing, so the node would never sleep; give the time that it takes to boot")
	case c.Watts >= idle:
		return settings.Invalid("sleep.watts", "%v must be below idle_watts, %v", c.Watts, idle)
	case c.BootWatts > most:
		return settings.Invalid("sleep.boot_watts", "%v must be at most max_watts, %v", c.BootWatts, most)
	case c.ShutdownWatts > most:
		return settings.Invalid("sleep.shutdown_watts", "%v must be at most max_watts, %v", c.ShutdownWatts, most)
	}
	return c.checkSwitching()
}

func (c SleepCost) checkSwitching() error {
	const tooLow = "%v must be at least sleep.watts, %v"
	switch {
	case c.BootWatts != 0 && c.BootWatts < c.Watts:
		return settings.Invalid("sleep.boot_watts", tooLow, c.BootWatts, c.Watts)
	case c.ShutdownWatts != 0 && c.ShutdownWatts < c.Watts:
		return settings.Invalid("sleep.shutdown_watts", tooLow, c.ShutdownWatts, c.Watts)
	}
	return nil
}
