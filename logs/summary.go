package logs

import (
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Summary is summary.json. A figure that is not known is nil, never 0.
type Summary struct {
	Format int `json:"format"`
	// Simulated is set when every figure comes from the simulator, and Modelled
	// when some of the power is an estimate from CPU use.
	Simulated bool `json:"simulated"`
	Modelled  bool `json:"modelled"`

	// Makespan is the time from the first launch to the last end. The power
	// figures cover that span, on all the run's nodes.
	Makespan *units.Seconds `json:"makespan_s"`
	Energy   *units.Joules  `json:"energy_j"`
	// CO2 and Cost are those of Energy, if a series was given that covers all of it.
	// CO2Coverage and CostCoverage are the shares that the series do cover.
	CO2          *float64 `json:"co2_g,omitempty"`
	CO2Coverage  *float64 `json:"co2_coverage,omitempty"`
	Cost         *float64 `json:"cost,omitempty"`
	CostCoverage *float64 `json:"cost_coverage,omitempty"`
	Currency     string   `json:"currency,omitempty"`
	// Peak, Mean, P95 and P99 describe [Run.ClusterPower], weighted by time.
	Peak *units.Watts `json:"peak_w"`
	Mean *units.Watts `json:"mean_w"`
	P95  *units.Watts `json:"p95_w"`
	P99  *units.Watts `json:"p99_w"`
	// OverBudget is the time during which at least one budget was exceeded.
	OverBudget *units.Seconds `json:"seconds_over_budget"`

	// Each task is counted once, by its final attempt. Unfinished tasks were
	// still waiting or running when the journal ended.
	Finished    int `json:"tasks_finished"`
	Failed      int `json:"tasks_failed"`
	Lost        int `json:"tasks_lost"`
	Killed      int `json:"tasks_killed"`
	Unscheduled int `json:"tasks_unscheduled"`
	Unfinished  int `json:"tasks_unfinished"`

	// Jobs were submitted. Each counts once in the figures below, however many nodes
	// it takes. See [Job.Wait] and [Job.Slowdown]. TurnaroundMean, from arrival to
	// end, and JobEnergyMean, above idle, are over those that finished.
	Jobs           int            `json:"jobs"`
	WaitMean       *units.Seconds `json:"wait_mean_s"`
	WaitP95        *units.Seconds `json:"wait_p95_s"`
	WaitMax        *units.Seconds `json:"wait_max_s"`
	SlowdownMean   *float64       `json:"bounded_slowdown_mean"`
	TurnaroundMean *units.Seconds `json:"turnaround_mean_s"`
	JobEnergyMean  *units.Joules  `json:"job_energy_mean_j"`
	// Utilisation is the share of the span's core-time that running jobs held.
	Utilisation *float64 `json:"utilisation"`

	// Boots counts the times that a node was woken before the last end, and BootRate is
	// that for each node and day up to then.
	Boots    int     `json:"boots"`
	BootRate float64 `json:"boots_per_node_day"`

	// Sources are those of the power figures, in alphabetical order.
	Sources []scheduler.Source `json:"power_sources"`
	// Coverage is the share of the span's node-time that was measured, from 0 to 1.
	Coverage *float64 `json:"coverage"`
}

// Tasks returns the number of tasks that were submitted.
func (s *Summary) Tasks() int {
	return s.Finished + s.Failed + s.Lost + s.Killed + s.Unscheduled + s.Unfinished
}
