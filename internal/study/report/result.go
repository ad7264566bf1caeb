package report

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
	"github.com/rheostat-sched/rheostat/logs"
)

// overlaySteps is the detail of each power curve in a comparison.
const overlaySteps = 500

// Result is what a comparison needs of one run. It is small whatever the size
// of the run, so that runs can be read one at a time and let go.
type Result struct {
	Dir     string       `json:"dir"`
	Seed    int64        `json:"seed"`
	Summary logs.Summary `json:"summary"`

	// program tells apart the versions that made runs.
	strategy, inputs, program string
	// address leads from a comparison's page to the run.
	address string
	// settings are those that were recorded, by their dotted keys.
	settings   map[string]string
	conditions conditions
	budgeted   bool
	margins    margins
	// power and budget count time from the first launch.
	power, budget curve.Curve
	// partial is when some node was not measured, on the same clock.
	partial []chart.Period
}

// conditions are what must be the same for runs to be comparable.
type conditions struct{ workload, master, nodes, sources, domains string }

// ResultOf returns a run's result.
func ResultOf(run *logs.Run) *Result {
	from, to, _ := run.Span()
	steps := run.ClusterPower()
	r := &Result{
		Dir: run.Dir, Seed: run.Meta.Seed, Summary: run.Summary,
		strategy: strategy(&run.Meta), inputs: run.Meta.InputsHash, conditions: conditionsOf(run),
		power: powerCurve(steps, from, overlaySteps),
	}
	r.settings, r.program = settingsOf(&run.Meta)
	r.margins = marginsOf(run, configs.Sleep{After: r.settings["sleep.after"]})
	if length := r.settings["window.length"]; r.conditions.workload != "" {
		r.conditions.workload += length
	}
	for _, p := range partlyMeasured(steps, len(run.Meta.Nodes), from, to, float64(to-from)/overlaySteps) {
		r.partial = append(r.partial, chart.Period{Start: p.Start - float64(from), End: p.End - float64(from)})
	}
	for _, budget := range run.Budgets() {
		if r.budgeted = true; budget.Name == "" {
			r.budget = budgetCurve(budget, from, to)
		}
	}
	return r
}

func conditionsOf(run *logs.Run) conditions {
	var nodes, domains []string
	for _, node := range run.Meta.Nodes {
		// Advertised watts are left out: they follow calibrations and caps.
		nodes = append(nodes, fmt.Sprintln(node.Name, node.Class, node.Total.CPU, node.Total.RAM, node.Total.GPUs, simulatedPower(run, node)))
		if node.Meter != nil {
			domains = append(domains, fmt.Sprint(slices.Sorted(slices.Values(node.Meter.Domains))))
		}
	}
	slices.Sort(nodes)
	slices.Sort(domains)
	return conditions{
		workload: run.Meta.WorkloadHash,
		master:   run.Meta.Master,
		nodes:    fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, nodes))),
		sources:  fmt.Sprint(run.Summary.Sources),
		domains:  fmt.Sprint(slices.Compact(domains)),
	}
}

// simulatedPower tells apart simulated nodes of one name and size. On hardware
// these figures are measured anew, and differ a little each time.
func simulatedPower(run *logs.Run, node logs.Node) string {
	if !run.Meta.Simulated() || node.Meter == nil {
		return ""
	}
	return fmt.Sprint(float64(node.Meter.Idle), float64(node.Meter.Max))
}
