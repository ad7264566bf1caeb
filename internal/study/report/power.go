package report

import (
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// These bound the size of a page.
const (
	// The cluster's power is exact up to powerSteps changes, and beyond that has
	// curveSteps slices, as the queue has. Other curves have minorSteps.
	powerSteps = 60_000
	curveSteps = 4000
	minorSteps = 600
	maxGroups  = 6
)

var (
	budgetKey  = chart.Key{Name: "budget", Color: chart.Red, Shape: chart.Dashed}
	partialKey = chart.Key{Name: "some nodes not measured", Color: chart.Amber.Faded(0.25)}
)

func (v *runView) overTime() page.Section {
	section := page.Section{Title: "Power and tasks"}
	var whole scheduler.Budget
	var groups []scheduler.Budget
	for _, budget := range v.Budgets() {
		if budget.Name == "" {
			whole = budget
		} else {
			groups = append(groups, budget)
		}
	}
	if len(v.Power) > 0 {
		section.Charts = append(section.Charts, v.powerChart("Cluster power", whole, powerSteps, 230))
	} else {
		section.Notes = append(section.Notes, "No power was recorded.")
	}
	if v.to > v.from {
		section.Charts = slices.Concat(section.Charts, v.timeline(), v.sleepChart())
	} else {
		section.Notes = append(section.Notes, "No task ran.")
	}
	for _, group := range firstOf(groups, maxGroups, "groups' budgets", &section) {
		section.Charts = append(section.Charts, v.powerChart("Power of "+group.Name, group, minorSteps, 130))
	}
	return section
}

// firstOf returns at most the first few items, and notes in the section if there are more.
func firstOf[T any](items []T, few int, what string, section *page.Section) []T {
	if len(items) <= few {
		return items
	}
	section.Notes = append(section.Notes, fmt.Sprintf("%d of %s %s are shown.", few, count(len(items)), what))
	return items[:few]
}

// powerChart draws the power of a budget's nodes against it.
func (v *runView) powerChart(title string, budget scheduler.Budget, detail int, height float64) chart.Chart {
	var nodes int
	var idle units.Watts
	for _, node := range v.nodes {
		if node.Matches(budget.Where) {
			nodes, idle = nodes+1, idle+idleOf(node)
		}
	}
	// The span is summed by itself, so that its peak is the summary's.
	steps := v.GroupPower(budget.Where, v.from, v.to)
	if len(steps) > detail {
		detail = min(detail, curveSteps)
	}
	during := powerCurve(steps, 0, detail)
	before := powerCurve(v.GroupPower(budget.Where, 0, v.from), 0, minorSteps/4)
	after := powerCurve(v.GroupPower(budget.Where, v.to, units.Seconds(v.period.End)), 0, minorSteps/4)

	c := chart.Lines{Period: v.period, Label: "power", Unit: "W", Height: height}
	c.Heading = v.heading(title, counted(nodes, "node")+", idle included."+describePeak(during, len(steps) > detail))
	c.Add(chart.Line{Key: chart.Key{Name: "power", Color: chart.Blue}, Curve: slices.Concat(before, during, after)})
	if idle > 0 {
		floor := curve.Curve{curve.Flat(0, v.period.End, idle)}
		c.Add(chart.Line{Key: chart.Key{Name: "idle", Color: chart.Muted, Shape: chart.Dashed}, Curve: floor, Width: 1})
	}
	c.Add(chart.Line{Key: budgetKey, Curve: budgetCurve(budget, 0, units.Seconds(v.period.End))})
	if partial := partlyMeasured(steps, nodes, v.from, v.to, v.period.End/minorSteps); len(partial) > 0 {
		c.Keys, c.Shades = append(c.Keys, partialKey), []chart.Shade{{Key: partialKey, Periods: partial}}
	}
	return c.Draw()
}

func idleOf(node logs.Node) units.Watts {
	if node.Meter == nil {
		return 0
	}
	return node.Meter.Idle
}

func describePeak(power curve.Curve, thinned bool) string {
	if len(power) == 0 {
		return ""
	}
	peak := power.Peak()
	if thinned {
		return fmt.Sprintf(" Peak %s near %s.", watts(peak.High), seconds(peak.Start))
	}
	return fmt.Sprintf(" Peak %s at %s.", watts(peak.High), seconds(peak.Start))
}

// powerCurve returns power with its time counted from zero.
func powerCurve(steps []logs.Step, zero units.Seconds, detail int) curve.Curve {
	return curve.Of(len(steps), func(i int) curve.Step {
		return curve.Flat(steps[i].Start-zero, steps[i].End-zero, steps[i].Watts)
	}, detail)
}

// budgetCurve returns a budget between two times, counted from the first.
func budgetCurve(budget scheduler.Budget, from, to units.Seconds) curve.Curve {
	var limits []curve.Step
	for i, step := range budget.Steps {
		start, end := max(step.At, from), to
		if i+1 < len(budget.Steps) {
			end = min(end, budget.Steps[i+1].At)
		}
		if step.Watts > 0 && start < end {
			limits = append(limits, curve.Flat(start-from, end-from, step.Watts))
		}
	}
	return curve.Of(len(limits), func(i int) curve.Step { return limits[i] }, minorSteps)
}

// partlyMeasured returns the parts of a span in which the steps lack some of the nodes.
// Parts that are less than grain apart are joined.
func partlyMeasured(steps []logs.Step, nodes int, from, to units.Seconds, grain float64) []chart.Period {
	var periods []chart.Period
	whole := from
	lackUntil := func(end units.Seconds) {
		if end <= whole {
			return
		}
		if n := len(periods) - 1; n >= 0 && float64(whole)-periods[n].End < grain {
			periods[n].End = float64(end)
		} else {
			periods = append(periods, chart.Period{Start: float64(whole), End: float64(end)})
		}
	}
	for _, step := range steps {
		if step.Nodes == nodes {
			lackUntil(step.Start)
			whole = step.End
		}
	}
	lackUntil(to)
	return periods
}
