package agent

import (
	"net/http"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Node is the answer to GET /v1/node.
type Node struct {
	scheduler.Meter
	// IdleFrom and MaxFrom say where those figures came from, and WattsFrom where
	// the advertised watts did.
	IdleFrom  Origin `json:"idle_from"`
	MaxFrom   Origin `json:"max_from"`
	WattsFrom Origin `json:"watts_from"`
	// MaxCap is the lowest cap that slows nothing. It may be above Max.
	MaxCap units.Watts `json:"max_cap_watts,omitempty"`
	// CannotCap says why CanCap is false.
	CannotCap string `json:"cannot_cap,omitempty"`
	// PartlyCapped says which parts take no limit, where others do.
	PartlyCapped string `json:"partly_capped,omitempty"`
	// Boards are the GPUs that are measured.
	Boards []Board `json:"boards,omitempty"`
	// Warnings name devices that are not measured, and settings that readings contradict.
	Warnings []string `json:"warnings,omitempty"`
	// ReadOnly is set when the agent has no token, and so takes no caps.
	ReadOnly bool `json:"read_only,omitempty"`
	// Cap is the cap in force, if any.
	Cap *Cap `json:"cap,omitempty"`
	// HeldBy is its holder. It is also set when another agent on the node holds a cap.
	HeldBy string `json:"held_by,omitempty"`
	// LimitsError says why the limits are not what the cap, or its end, calls for.
	LimitsError string `json:"limits_error,omitempty"`
	// Offered is the watts that the node's Mesos agent offers.
	Offered units.Watts `json:"offered_watts,omitempty"`
	// OfferError says why the agent cannot advertise them.
	OfferError string `json:"offer_error,omitempty"`
	// Gap says why power is unknown at present.
	Gap string `json:"gap,omitempty"`

	// Epoch changes when the agent restarts, and Seq and the clock with it.
	Epoch string `json:"epoch"`
	// Seq is that of the latest sample.
	Seq uint64 `json:"seq"`
	// Now reads the agent's clock: Unix time at its start, and steady from then on.
	Now units.Seconds `json:"now_s"`
}

// Board is a GPU.
type Board struct {
	// Zone is its name in samples, and ID its UUID or PCI address.
	Zone  string      `json:"zone"`
	ID    string      `json:"id"`
	Model string      `json:"model,omitempty"`
	Idle  units.Watts `json:"idle_watts,omitempty"`
	// Limit is its power limit at present, and MinLimit the lowest that it takes.
	Limit    units.Watts `json:"limit_watts,omitempty"`
	MinLimit units.Watts `json:"min_limit_watts,omitempty"`
}

// Origin says where one of a node's figures came from.
type Origin string

// The origins of a figure, from the most trusted to the least.
const (
	FromSettings    Origin = "settings"
	FromCalibration Origin = "calibration"
	FromLimits      Origin = "hardware limits"
	FromLowest      Origin = "lowest reading"
	FromEstimate    Origin = "estimate"
	FromNowhere     Origin = "unknown"
)

// Page is the answer to GET /v1/samples.
type Page struct {
	Node    Node     `json:"node"`
	Samples []Sample `json:"samples"`
	// More is set when later samples did not fit.
	More bool `json:"more,omitempty"`
	// Running has, by key, the energy above idle so far of the tasks in the latest sample.
	Running map[string]units.Joules `json:"running,omitempty"`
}

// Sample is one interval on the agent's clock. Each starts where the last ended.
type Sample struct {
	Seq    uint64           `json:"seq"`
	Start  units.Seconds    `json:"start_s"`
	End    units.Seconds    `json:"end_s"`
	Source scheduler.Source `json:"source"`
	// Gap says why the interval's energy is unknown. It then has no joules or watts.
	Gap    string       `json:"gap,omitempty"`
	Joules units.Joules `json:"joules,omitempty"`
	Watts  units.Watts  `json:"watts,omitempty"`
	// Total is all that has been measured in this epoch.
	Total units.Joules `json:"total_joules"`
	Zones []ZoneShare  `json:"zones,omitempty"`

	// Idle, Other and the joules of Runs add up to Joules.
	Idle  units.Joules `json:"idle_joules,omitempty"`
	Other units.Joules `json:"other_joules,omitempty"`
	Runs  []RunShare   `json:"runs,omitempty"`
	// Ended lists the tasks whose energy became final.
	Ended []EndedTask `json:"ended,omitempty"`
	// Slurm is the part of Joules above idle that Slurm's jobs drew, be they tasks of a run
	// or not. SlurmEnded has, by id, those that have no process left. One that starts
	// another step is listed again, with its whole energy.
	Slurm      units.Joules `json:"slurm_joules,omitempty"`
	SlurmEnded []EndedTask  `json:"slurm_ended,omitempty"`

	// Cap is the cap in force at the end, and Throttled whether it held a part down.
	Cap       units.Watts `json:"cap_watts,omitempty"`
	Throttled bool        `json:"throttled,omitempty"`
	// CPU is the number of busy cores. Both are 0 where the node is not this machine.
	CPU float64   `json:"cpu_used"`
	RAM units.MiB `json:"ram_used"`
}

// ZoneShare is one zone's energy in a sample. Packages, DRAM, boards and "rest" make up
// the total, which is also "node" where that is measured.
type ZoneShare struct {
	Name   string       `json:"name"`
	Joules units.Joules `json:"joules"`
}

// RunShare is the energy above idle of one run's tasks in a sample. Tasks of other
// frameworks are together under the run "".
type RunShare struct {
	Run    string       `json:"run"`
	Joules units.Joules `json:"joules"`
}

// runOf returns the RUN of a task's key, which is RUN.TASK.TRY.
func runOf(key string) string {
	run, numbers, _ := strings.Cut(key, ".")
	if strings.Count(numbers, ".") != 1 || strings.Trim(numbers, "0123456789.") != "" {
		return ""
	}
	return run
}

// SlurmKey returns the key of a Slurm job in [Page.Running].
func SlurmKey(job string) string { return "slurm:" + job }

// EndedTask is a task's whole energy above idle.
type EndedTask struct {
	// Key is the task's Mesos id, or its local equivalent.
	Key    string       `json:"key"`
	Joules units.Joules `json:"joules,omitempty"`
	// Unknown, if set, says why there is no figure.
	Unknown string `json:"unknown,omitempty"`
}

// Claim says who asks for a cap or its release. The zero Claim is the operator's,
// and overrides any other.
type Claim struct {
	Holder string `json:"holder,omitempty"`
	// Seq rises with each of the holder's orders. A renewal repeats it.
	Seq uint64 `json:"seq,omitempty"`
}

// What a node does when its lease lapses or its agent stops.
const (
	// Restore puts the original limits back at once.
	Restore = "restore"
	// Drain does so once the lease has lapsed and the holder, which is a run's id,
	// has no tasks on the node.
	Drain = "drain"
	// Hold keeps the cap until it is released, through reboots too.
	Hold = "hold"
)

// CapRequest is the body of PUT /v1/cap. It has either Watts or Percent.
type CapRequest struct {
	Claim
	// Watts caps the node's total, DRAM and idle included.
	Watts units.Watts `json:"watts,omitempty"`
	// Percent caps each package and board at that share of its maximum.
	Percent float64 `json:"percent,omitempty"`
	// Lease is 30 s and OnExpiry is [Restore], unless given.
	Lease    units.Seconds `json:"lease_s,omitempty"`
	OnExpiry string        `json:"on_expiry,omitempty"`
	// SlurmJobs has [Drain] wait for the Slurm jobs that began before the lease lapsed,
	// whoever's they are.
	SlurmJobs bool `json:"slurm_jobs,omitempty"`
}

// Cap is a cap in force.
type Cap struct {
	// Request is what was last asked for.
	Request CapRequest `json:"request"`
	// Watts is the total that the node is held to, which differs from the request
	// where the hardware does not go that far.
	Watts units.Watts `json:"watts"`
	// Limits holds each package's limit, and each board's by its ID, as confirmed by reading it back.
	Limits map[string]units.Watts `json:"limits"`
	// Remaining is what is left of the lease. A [Drain] or [Hold] cap may stay when it is 0.
	Remaining units.Seconds `json:"remaining_s"`
}

// Refusal is an agent's answer to a request that it did not carry out.
type Refusal struct {
	// Status is the HTTP status: 409 for a stale request or another holder's node,
	// and 422 for a node that cannot be capped.
	Status  int    `json:"-"`
	Message string `json:"error"`
	// Holder is who holds the node, if that is the reason.
	Holder string `json:"holder,omitempty"`
}

func (r *Refusal) Error() string { return r.Message }

func badRequest(message string) error {
	return &Refusal{Status: http.StatusBadRequest, Message: message}
}
