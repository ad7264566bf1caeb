package scheduler

import "github.com/rheostat-sched/rheostat/units"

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
