package scheduler

import (
	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Kind says what a [Record] is about.
type Kind string

// The kinds of record, each with the fields that it sets besides Reason.
const (
	// KindSubmit: Spec, Task (the first of Spec.Tasks() consecutive ids), Batch,
	// Foreign, More.
	// Spec.Submit is the arrival on the run's clock.
	KindSubmit Kind = "submit"
	// KindLaunch: Task, Try, Node, Watts (admitted with), Predicted, Shares, More.
	KindLaunch Kind = "launch"
	// KindState: Task, Try, State, Node, Happened, Joules, Again, and Name if it went
	// wrong. A waiting task ends as [Unscheduled] or, if it is cancelled, [Killed],
	// with the Try that it would have had, a Cause and no Node. For a job on several
	// nodes, the Again of the part that ends last stands for all.
	KindState Kind = "state"
	// KindKill: Task, Try, Cause. The attempt was told to end.
	KindKill Kind = "kill"
	// KindEnergy: Task, Try, Joules. It follows the attempt's final state.
	KindEnergy Kind = "energy"
	// KindSlowed: Task, Try, Slowdown, which is the whole so far.
	KindSlowed Kind = "slowed"
	// KindClosed and KindOpened: Node. A governor keeps new jobs off it, or no longer does.
	KindClosed Kind = "closed"
	KindOpened Kind = "opened"
	// KindNode: Node, Info. The node joined, returned or changed.
	KindNode Kind = "node"
	// KindNodeDown: Node, and Gone if it is not expected back.
	KindNodeDown Kind = "node_down"
	// KindSleep: Node, and its [NodeState] as Name. It comes before the [Switch] that
	// begins the state.
	KindSleep Kind = "sleep"
	// KindMeter: Node, Meter.
	KindMeter Kind = "meter"
	// KindGap: Node. Its power is unknown until its next sample.
	KindGap Kind = "gap"
	// KindCapOrder: Node, Seq, and Watts or Percent (neither for a release).
	KindCapOrder Kind = "cap_order"
	// KindCap: Node, Seq, Watts (0 after a release). The node confirmed it.
	KindCap Kind = "cap"
	// KindCapFailed: Node, Seq.
	KindCapFailed Kind = "cap_failed"
	// KindBudget: Name (empty for the whole cluster), Where, Watts (0 for none).
	KindBudget Kind = "budget"
	// KindPolicy: Name, and Count, the window in task instances when switching.
	KindPolicy Kind = "policy"
	// KindCapper: Name.
	KindCapper Kind = "capper"
	// KindWait: Count tasks are waiting. The first in line is Name, held back
	// mostly by Cause. It is sampled, and stands until the next; Count 0 ends it.
	KindWait Kind = "wait"
	// KindGrid: Name, a [grid.Signal], and Series, which is laid over what was known of it.
	KindGrid Kind = "grid"
	// KindHold: Count tasks from Task on, of Name, are held for a better hour Until a time.
	KindHold Kind = "hold"
	// KindStop: Cause. The run launches nothing more and kills what runs.
	KindStop Kind = "stop"
	// KindResume lifts a stop for [Interrupted]. The tasks that it left unscheduled wait
	// again, and so do those that it killed if Again is set.
	KindResume Kind = "resume"
	// KindWarning: Reason alone.
	KindWarning Kind = "warning"

	// KindPending stands in a snapshot for a submission and all that followed: Spec,
	// Count tasks from Task on, Try attempts and Failures failures behind each, Foreign.
	KindPending Kind = "pending"
	// KindTotals stands in a snapshot for what has ended: Counts, Task (the next
	// id) and Seq (the last cap order's).
	KindTotals Kind = "totals"
)

// Record is one line of the journal. Replaying a run's records restores the core.
type Record struct {
	// At never decreases from one record to the next.
	At   units.Seconds `json:"t"`
	Kind Kind          `json:"event"`
	AttemptID
	Node  string `json:"node,omitempty"`
	State State  `json:"state,omitempty"`
	// Happened is when a state began, if that was before At.
	Happened units.Seconds `json:"happened,omitempty"`
	// Again is set when the task goes back to the queue for another attempt.
	Again bool `json:"again,omitempty"`
	// OutcomeUnknown is [Update.OutcomeUnknown].
	OutcomeUnknown bool `json:"outcome_unknown,omitempty"`

	Spec *workload.Task `json:"spec,omitempty"`
	// Batch names a submission to a long-lived scheduler.
	Batch string `json:"batch,omitempty"`
	// More is set on all but the last of some records that count whole or not at all,
	// such as those of one submission, or the launches of one job.
	More bool `json:"more,omitempty"`
	// Foreign is set for someone else's job.
	Foreign bool `json:"foreign,omitempty"`

	Watts     units.Watts   `json:"watts,omitempty"`
	Predicted units.Watts   `json:"predicted_watts,omitempty"`
	Joules    *units.Joules `json:"joules,omitempty"`
	Slowdown  *Slowdown     `json:"slowdown,omitempty"`
	// Shares lists the tasks that were on the node at the launch.
	Shares []TaskID `json:"shares,omitempty"`

	Info    *NodeInfo `json:"info,omitempty"`
	Meter   *Meter    `json:"meter,omitempty"`
	Gone    bool      `json:"gone,omitempty"`
	Seq     uint64    `json:"seq,omitempty"`
	Percent float64   `json:"percent,omitempty"`

	Name string `json:"name,omitempty"`
	// Where picks a budget's nodes by attribute.
	Where map[string]string `json:"where,omitempty"`
	Count int               `json:"count,omitempty"`

	Series *grid.Series  `json:"series,omitempty"`
	Until  units.Seconds `json:"until,omitempty"`

	Failures int     `json:"failures,omitempty"`
	Counts   *Counts `json:"counts,omitempty"`

	// Cause is for programs, and Reason for people.
	Cause  Cause  `json:"cause,omitempty"`
	Reason string `json:"reason,omitempty"`
}
