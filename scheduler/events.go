package scheduler

import (
	"math"
	"strconv"

	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Event is something that a cluster or a power agent tells the core. Every
// time in an event is on the run's clock.
type Event interface{ event() }

// Resources is an amount of each thing that nodes offer and tasks take.
type Resources = units.Resources

// NodeInfo is a node as its cluster describes it.
type NodeInfo struct {
	// Name is unique in the run and stays the same when the node restarts or the
	// run is resumed. It is the host name unless several nodes share that.
	Name string `json:"name"`
	Host string `json:"host"`
	// Address reaches the node, where its host name is not known to.
	Address string `json:"address,omitempty"`
	// Class is the node's power class, from its "class" attribute.
	Class      string            `json:"class,omitempty"`
	Attributes map[string]string `json:"attributes,omitempty"`
	// Total is all that the node can offer this run. With no watts in it, offers
	// have none and the core accounts for [Meter.Watts] itself.
	Total Resources `json:"total"`
	// Sleep is set for a node that may be switched off, and can be switched on again.
	Sleep *SleepProfile `json:"sleep,omitempty"`
}

// Matches reports whether the node has all of the given attributes.
func (n NodeInfo) Matches(attributes map[string]string) bool {
	for key, want := range attributes {
		if n.Attributes[key] != want {
			return false
		}
	}
	return true
}

// Speed returns the node's "speed" attribute, or 1 if that is not a positive number.
func (n NodeInfo) Speed() float64 {
	if speed, err := strconv.ParseFloat(n.Attributes["speed"], 64); err == nil && speed > 0 && !math.IsInf(speed, 0) {
		return speed
	}
	return 1
}

// NodeUp says that a node has joined, returned or changed. It comes before the
// node's offers.
type NodeUp struct{ NodeInfo }

// NodeDown says that a node is out of the cluster's reach, and voids its
// offers. The cluster reports the fate of its tasks in updates.
type NodeDown struct {
	Node string
	// Gone is set when the node is known to run nothing and is not expected back.
	Gone   bool
	Reason string
}

// Connected says that the cluster takes orders, and that a [NodeUp] has come
// for each node that it has now. Filters and suppression start afresh.
type Connected struct{}

// Disconnected voids every offer. Tasks run on, and a [Connected] may follow.
type Disconnected struct{ Reason string }

// Offer is a part of a node that is ours until it is used, declined or rescinded.
type Offer struct {
	ID   OfferID
	Node string
	Resources
	// Until is the start of the node's maintenance window, or 0 if it has none.
	// Back is the window's end, or 0 if that is not known.
	Until, Back units.Seconds
}

// Offers are the offers of one allocation round. The core does not keep the slice.
type Offers []Offer

// Rescind takes an offer back.
type Rescind struct {
	ID   OfferID
	Node string
}

// Occupied says how much of an inventory's node is not for the run now, such as what
// others' jobs hold.
type Occupied struct {
	Node string
	Resources
}

// Update reports an attempt's state. It may be a repeat.
type Update struct {
	Attempt AttemptID
	State   State
	// OutcomeUnknown is set with [Lost] when the attempt is known to have ended, but
	// not how. It may have done its work, so another uses one of the task's retries.
	OutcomeUnknown bool
	// At is when it happened, or 0 for now.
	At      units.Seconds
	Message string
	Receipt Receipt
	// Joules is the energy above idle of an attempt that has ended, where the
	// cluster itself knows it.
	Joules *units.Joules
}

// Foreign says that someone else's job has started. It is measured, learned from and
// counted against budgets like one of ours, but never killed. A repeat is ignored.
type Foreign struct {
	// Task has what it holds on each node. Its Job is the cluster's id for it.
	Task  workload.Task
	Nodes []string
	// At is when it started, or 0 for now.
	At units.Seconds
}

// ForeignEnded says that a [Foreign] job is over.
type ForeignEnded struct {
	Job   string
	State State
	At    units.Seconds
}

// Source says where a power reading came from. Several are joined, as in "rapl+nvidia".
type Source string

// The sources of power readings. The last three are not measurements.
const (
	SourceRAPL  Source = "rapl"
	SourcePCP   Source = "pcp"
	SourceModel Source = "model"
	SourceSim   Source = "sim"
	// SourceDeclared is the settings' figure for a node that is not awake.
	SourceDeclared Source = "declared"
)

// Meter is a node as its power agent describes it. Idle, Max and MinCap are
// totals over the measured domains.
type Meter struct {
	Source Source `json:"source"`
	// Domains are the kinds of zone in the total: "package", "dram", [DomainGPU] and [DomainNode].
	Domains []string    `json:"domains,omitempty"`
	Idle    units.Watts `json:"idle_watts"`
	// Max is 0 where it is not known.
	Max units.Watts `json:"max_watts"`
	// Watts is what the agent advertises to tasks, normally Max less Idle.
	Watts  units.Watts `json:"watts"`
	CanCap bool        `json:"can_cap"`
	// MinCap is the lowest cap that the node honours.
	MinCap units.Watts `json:"min_watts,omitempty"`
	// GPUWatts is the part of Watts that is its GPUs', and GPUFloor that of MinCap above idle.
	GPUWatts units.Watts `json:"gpu_watts,omitempty"`
	GPUFloor units.Watts `json:"gpu_floor_watts,omitempty"`
}

// Metered says that a node's power can be read, or that its description has
// changed. It comes before the node's samples.
type Metered struct {
	Node string
	Meter
}

// Sample is a node's mean power over an interval. A node's samples come in
// order and do not overlap. A sample stands until the next one or a [Silent]:
// the simulator sends none while nothing changes.
type Sample struct {
	Node       string
	Start, End units.Seconds
	// Watts is the node's total, idle included.
	Watts units.Watts
	// Other is the part of Watts above idle that none of this run's tasks drew.
	Other units.Watts
	// Cap is the cap in force at the end of the interval, or 0 for none.
	Cap units.Watts
	// Throttled is set when the cap held some package down, even if the total
	// stayed well under it.
	Throttled bool
	Source    Source
	// State is that of a node that is not awake. The core ignores such a sample.
	State NodeState
	// Metrics is the detail behind the figure. The core ignores it.
	Metrics []Metric
}

// Metric is one detail of a sample, such as a zone's watts.
type Metric struct {
	// Name is "zone_watts", "cpu_used" (cores), "ram_used" (MiB) or a PCP
	// metric's name. Instance is the zone ("package-0", "package-0/dram") or the
	// PCP instance.
	Name, Instance string
	Value          float64
}

// Spent gives the final energy above idle of an attempt that has ended.
type Spent struct {
	Attempt AttemptID
	Joules  units.Joules
}

// Silent says that a node's power is unknown from now until its next sample.
type Silent struct{ Node, Reason string }

// CapResult answers a [CapOrder]. It also comes unasked, with the last order's
// Seq and an Err, when that cap's lease could not be renewed.
type CapResult struct {
	Node string
	Seq  uint64
	// Watts is the cap that was read back, or 0 after a release.
	Watts units.Watts
	// Err is empty on success. After a failure the cap may be the old or the new one.
	Err string
}

// Warning is something that the user should know. It is logged and shown.
type Warning struct{ Message string }

// Fatal says that the cluster can no longer be used.
type Fatal struct{ Err error }

func (NodeUp) event()       {}
func (NodeDown) event()     {}
func (Connected) event()    {}
func (Disconnected) event() {}
func (Offers) event()       {}
func (Rescind) event()      {}
func (Occupied) event()     {}
func (Update) event()       {}
func (Foreign) event()      {}
func (ForeignEnded) event() {}
func (Metered) event()      {}
func (Sample) event()       {}
func (Spent) event()        {}
func (Silent) event()       {}
func (CapResult) event()    {}
func (Warning) event()      {}
func (Fatal) event()        {}
