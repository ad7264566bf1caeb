package scheduler

import "github.com/rheostat-sched/rheostat/units"

// Sleep says when idle nodes are switched off. Its zero value is never.
type Sleep struct {
	// After is a plain timeout.
	After units.Seconds
	// Auto works the timeout out for each node, and goes by reservations.
	Auto bool
}

// SleepProfile is what it costs to switch a node off and on.
type SleepProfile struct {
	// Watts is its draw while it is off.
	Watts         units.Watts   `json:"watts"`
	Boot          units.Seconds `json:"boot_s"`
	BootWatts     units.Watts   `json:"boot_watts"`
	Shutdown      units.Seconds `json:"shutdown_s"`
	ShutdownWatts units.Watts   `json:"shutdown_watts"`
}

// breakEven is how long a node must be off, the switching included, to save anything.
func (p *SleepProfile) breakEven(idle units.Watts) units.Seconds {
	if idle <= p.Watts {
		return units.Never
	}
	extra := (p.BootWatts - p.Watts).Over(p.Boot) + (p.ShutdownWatts - p.Watts).Over(p.Shutdown)
	return max(units.Seconds(float64(extra)/float64(idle-p.Watts)), p.Boot+p.Shutdown)
}

// NodeState is whether a node is switched on.
type NodeState string

// The states.
const (
	Awake        NodeState = ""
	ShuttingDown NodeState = "shutting down"
	Asleep       NodeState = "asleep"
	Booting      NodeState = "booting"
	// SetAside is a node that did not come up. It gets no work unless it does after all.
	SetAside NodeState = "set aside"
)

// Switch turns a node off or on. The answer is a [Switched]. A cluster refuses to turn
// off one that runs anyone's work.
type Switch struct {
	Node string
	On   bool
}

// Switched says that a node has become [Asleep] or [Awake]. With Err set, it is Awake
// because it was not turned off, or [SetAside] because it could not be turned on.
type Switched struct {
	Node  string
	State NodeState
	Err   string
}

func (Switched) event() {}
