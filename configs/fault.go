package configs

import (
	"errors"
	"fmt"

	"github.com/rheostat-sched/rheostat/units"
)

// FaultKind is a way for a simulated cluster to go wrong.
type FaultKind string

// The kinds of fault.
const (
	NodeCrash      FaultKind = "node_crash"
	NodeLeave      FaultKind = "node_leave"
	NodeDeactivate FaultKind = "node_deactivate"
	NodeResize     FaultKind = "node_resize"
	Maintenance    FaultKind = "maintenance"
	Partition      FaultKind = "partition"
	AgentCrash     FaultKind = "agent_crash"
	SamplesLost    FaultKind = "samples_lost"
	SamplesLate    FaultKind = "samples_late"
	CapsFail       FaultKind = "caps_fail"
	CapsSlow       FaultKind = "caps_slow"
	DriverReload   FaultKind = "driver_reload"
	BootFails      FaultKind = "boot_fails"
	ForeignLoad    FaultKind = "foreign_load"
	MasterFailover FaultKind = "master_failover"
	SchedulerCrash FaultKind = "scheduler_crash"
)

// Fault is something that happens to a simulated cluster.
type Fault struct {
	At   units.Seconds `key:"at" required:"" help:"when it begins"`
	Kind FaultKind     `key:"kind" required:"" oneof:"node_crash,node_leave,node_deactivate,node_resize,maintenance,partition,agent_crash,samples_lost,samples_late,caps_fail,caps_slow,driver_reload,boot_fails,foreign_load,master_failover,scheduler_crash" help:"what happens"`
	// Node is empty for the faults of the master and the scheduler, and only those.
	Node string `key:"node" help:"node that it happens to"`
	// For is 0 where it is not given.
	For units.Seconds `key:"for" help:"how long it lasts"`
	// Amounts are the node's new size for [NodeResize], where 0 leaves one as it
	// is. Watts are also the draw of a [ForeignLoad].
	Amounts
}

// Complete checks that the fault has what its kind needs.
func (f *Fault) Complete() error {
	nodeless := f.Kind == MasterFailover || f.Kind == SchedulerCrash
	switch {
	case nodeless && f.Node != "":
		return fmt.Errorf("%s does not happen to a node; remove node", f.Kind)
	case !nodeless && f.Node == "":
		return fmt.Errorf("%s happens to a node; add one, as in node: a-1", f.Kind)
	case f.Kind == ForeignLoad && f.Watts == 0:
		return errors.New("foreign_load draws power; add watts")
	case f.Kind == NodeResize && f.Amounts == Amounts{}:
		return errors.New("node_resize needs a new size; add cpu, ram, gpus or watts")
	}
	return nil
}
