package scheduler

import (
	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/units"
)

// WattsMode says which watts tasks are placed by.
type WattsMode string

// The modes. The zero value means [WattsDeclared].
const (
	// WattsDeclared uses the workload's figure, and a learned one where it has none.
	WattsDeclared WattsMode = "declared"
	// WattsLearned uses the learned figure as soon as there is one.
	WattsLearned WattsMode = "learned"
	// WattsIgnore places tasks by cpu, ram and gpus alone. A budget still holds.
	WattsIgnore WattsMode = "ignore"
)

// Profile is what has been learned of one task name on one class of node.
type Profile = estimate.Profile

// Config is how a [Core] behaves.
type Config struct {
	Policy     Policy
	PolicyName string
	// Capper may be nil: budgets are then kept by admission alone.
	Capper Capper

	Watts WattsMode
	// IgnoreClassWatts makes tasks ask for their plain watts on every class.
	IgnoreClassWatts bool
	Profiles         []Profile

	Budgets []Budget
	// Margin scales the allowance for error on nodes that are not capped.
	Margin float64
	// MaxSlowdown, if above 1, queues a task that caps would slow by more.
	MaxSlowdown float64
	// KillOverBudget lets the core kill tasks when nothing else keeps a budget.
	KillOverBudget bool
	// BudgetsMayRise keeps a task waiting that no budget now known has room for.
	BudgetsMayRise bool

	// AllowUnmeasured lets tasks run on nodes whose power has never been read.
	AllowUnmeasured bool
	// FailFast stops the run when a task has failed for good.
	FailFast bool
	// AtMostOnce gives up on a task that was lost or never started.
	AtMostOnce bool
	// Patience is how long a task that no node could hold waits for one to join.
	Patience units.Seconds
	// OfferHold is how long an unused offer is held.
	OfferHold units.Seconds
	Sleep     Sleep
	Follow    Follow
	// Inventory is for a cluster that makes no offers: each node that is up has its
	// total, less what runs on it.
	Inventory bool
	// Governing is nil unless the core governs others' jobs.
	Governing *Governing
}

// Budget limits the total power, idle included, of a set of nodes.
type Budget struct {
	// Name is empty for the budget of the whole cluster.
	Name string
	// Where picks the nodes by attribute. Empty, it picks them all.
	Where map[string]string
	// Steps are in order of time. Before the first there is no limit.
	Steps []BudgetStep
}

// BudgetStep is a limit that holds from At until the next step. Watts of 0 lift it.
type BudgetStep struct {
	At    units.Seconds
	Watts units.Watts
}

// Counts says how many tasks are in each condition. A job on several nodes is a task
// on each, and they run until the last has ended. A task that has ended counts once,
// by its last attempt.
type Counts struct {
	// Future tasks have not arrived yet.
	Future  int `json:"future"`
	Waiting int `json:"waiting"`
	// Held is how many of those that wait are held for a better hour.
	Held        int `json:"held,omitempty"`
	Running     int `json:"running"`
	Finished    int `json:"finished"`
	Failed      int `json:"failed"`
	Killed      int `json:"killed"`
	Lost        int `json:"lost"`
	Unscheduled int `json:"unscheduled"`
}

// Open returns the number of tasks that have not ended.
func (c Counts) Open() int { return c.Future + c.Waiting + c.Running }

// Ended returns the number of tasks that have, however they did.
func (c Counts) Ended() int { return c.Finished + c.Failed + c.Killed + c.Lost + c.Unscheduled }

// Add counts n more tasks as having ended in a state.
func (c *Counts) Add(state State, n int) {
	switch state {
	case Finished:
		c.Finished += n
	case Failed:
		c.Failed += n
	case Killed:
		c.Killed += n
	case Lost:
		c.Lost += n
	case Unscheduled:
		c.Unscheduled += n
	}
}
