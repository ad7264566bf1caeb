package scheduler

// Cause is why a task cannot start on a node, or why the core ended it.
type Cause string

// Why a task cannot start, roughly from the most lasting to the most passing.
const (
	Fits Cause = ""

	WrongHost   Cause = "host"
	WrongClass  Cause = "class"
	NodeAway    Cause = "node down"
	NodeAsleep  Cause = "asleep"
	Unmeasured  Cause = "unmeasured"
	CapFailing  Cause = "cap failing"
	NoOffer     Cause = "no offer"
	LacksCPU    Cause = "cpu"
	LacksRAM    Cause = "ram"
	LacksGPUs   Cause = "gpus"
	LacksWatts  Cause = "watts"
	Maintenance Cause = "maintenance"
	// OverBudget is also the cause of a kill to keep a budget.
	OverBudget Cause = "budget"
	// BeyondBudget tasks would not fit the budget even if nothing else ran, until it changes.
	BeyondBudget Cause = "beyond budget"
	// LacksNodes is for a job of which one part would fit, but not all.
	LacksNodes Cause = "nodes"
	// Reserved tasks would delay one that has a reservation.
	Reserved Cause = "reserved"
	// Staggered tasks wait a moment so as not to peak with others of their name.
	Staggered Cause = "stagger"
	// Held tasks wait for cleaner or cheaper power.
	Held Cause = "held"
	// NoneLeft is for a task whose instances have all been launched.
	NoneLeft Cause = "none left"
)

// Why a task was ended, or a run stopped.
const (
	// Cancelled and Interrupted are at a user's request. A run can be carried on from
	// an interrupt, and a kill that is still under way then becomes one for Resumed.
	Cancelled   Cause = "cancelled"
	Interrupted Cause = "interrupted"
	Resumed     Cause = "resumed"
	// Aborted is for a run that should not or cannot go on.
	Aborted  Cause = "aborted"
	TimedOut Cause = "timeout"
	// PartEnded is for the rest of a job of which one part failed or was lost.
	PartEnded Cause = "part ended"
)

// Requested reports whether a user asked for the end.
func (k Cause) Requested() bool { return k == Cancelled || k == Interrupted }

// final reports whether a task that is killed for the cause does not run again.
func (k Cause) final() bool { return k.Requested() || k == Aborted }
