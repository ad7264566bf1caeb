// Package report turns runs into answers: the summary printed at the end of a
// run, its page of charts, and comparisons of several runs.
//
// A figure that is simulated or modelled says so wherever it appears, and one
// that is not known is never shown as zero.
package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// MinCoverage is the least share of a run's node-time that must be measured for
// its energy to be compared with another's.
const MinCoverage = 0.98

// WriteSummary writes a run's headline figures as a few lines of plain text.
func WriteSummary(w io.Writer, run *logs.Run) error {
	var text strings.Builder
	for _, figure := range headlines(run) {
		line := fmt.Sprintf("%-12s %-12s %s", figure.Label, figure.Value, figure.Detail)
		text.WriteString(strings.TrimSpace(line) + "\n")
	}
	fmt.Fprintf(&text, "%-12s %s\n", "Logs", run.Dir)
	for _, warning := range warningsOf(&run.Summary) {
		fmt.Fprintf(&text, "Warning: %s\n", warning)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func headlines(run *logs.Run) []page.Figure {
	s := &run.Summary
	var time, power string
	if s.Simulated {
		time, power = "simulated", "simulated"
	} else if s.Modelled {
		power = "modelled"
	}
	figures := []page.Figure{
		{Label: "Makespan", Value: known(s.Makespan), Detail: phrase(time, utilisationOf(s))},
		{Label: "Energy", Value: known(s.Energy), Detail: phrase(power, coverageOf(s)), Bad: poorlyCovered(s)},
		{Label: "Peak power", Value: known(s.Peak), Detail: phrase(power, labelled("p99", s.P99))},
		{Label: "Mean power", Value: known(s.Mean), Detail: phrase(power, labelled("p95", s.P95))},
	}
	figures = slices.Insert(figures, 2, bills(run, power)...)
	if run.Window != nil {
		figures[0] = spanFigure(run)
	}
	if len(run.Budgets()) > 0 {
		over := page.Figure{Label: "Over budget", Value: known(s.OverBudget), Detail: power}
		if over.Bad = s.OverBudget != nil && *s.OverBudget > 0; over.Bad {
			over.Value = nonzeroSeconds(float64(*s.OverBudget))
			over.Detail = phrase(power, percent(float64(*s.OverBudget / *s.Makespan))+" of the time")
		}
		figures = append(figures, budgetFigure(run), over)
	}
	if s.WaitMean != nil {
		figures = append(figures, page.Figure{Label: "Mean wait", Value: known(s.WaitMean), Detail: phrase(time, labelled("longest", s.WaitMax), slowdownOf(s))})
	}
	if run.Meta.Sleeps && !run.Meta.Governs { // Slurm boots a governor's nodes unseen.
		boots := page.Figure{Label: "Boots", Value: count(s.Boots), Detail: phrase(time, fixed(s.BootRate, 2)+" a node and day")}
		if slices.Contains(s.Sources, scheduler.SourceDeclared) {
			boots.Detail += "; the watts of nodes that are off are declared, not measured"
		}
		figures = append(figures, boots)
	}
	if s.Jobs < s.Tasks() {
		jobs := page.Figure{Label: "Jobs", Value: count(s.Jobs)}
		if s.JobEnergyMean != nil {
			jobs.Detail = phrase(power, labelled("mean energy above idle", s.JobEnergyMean))
		}
		figures = append(figures, jobs)
	}
	return append(figures, page.Figure{
		Label: "Tasks", Value: count(s.Tasks()), Detail: outcomes(s), Bad: s.Finished < s.Tasks(),
	})
}

// spanFigure says what part of a governor's time a report covers.
func spanFigure(run *logs.Run) page.Figure {
	figure := page.Figure{Label: "Span", Value: known(run.Summary.Makespan)}
	from := run.Meta.Start.Add(run.Window.From.Duration()).Local().Format("from 2006-01-02 15:04:05")
	if figure.Detail = phrase(from, utilisationOf(&run.Summary)); run.Meta.DryRun {
		figure.Detail += "; a dry run, whose caps were never set"
	}
	return figure
}

// budgetFigure gives the cluster's budget during the run, and counts those of groups.
func budgetFigure(run *logs.Run) page.Figure {
	figure, groups := page.Figure{Label: "Budget", Value: "none"}, 0
	from, to, ran := run.Span()
	if !ran || to <= from {
		to = units.Never
	}
	for _, budget := range run.Budgets() {
		if budget.Name != "" {
			groups++
		} else if limits := budgetCurve(budget, from, to); len(limits) > 0 {
			figure.Value = limitsOf(limits)
		}
	}
	if groups > 0 {
		figure.Detail = "for the cluster, and " + counted(groups, "budget") + " for groups"
	}
	return figure
}

// limitsOf writes the range of a budget's curve, which must not be empty.
func limitsOf(budget curve.Curve) string {
	low, high := slices.MinFunc(budget, func(a, b curve.Step) int { return cmp.Compare(a.Low, b.Low) }).Low, budget.Peak().High
	if low == high {
		return watts(high)
	}
	return units.UnitFor("W", high).Format(low) + " to " + watts(high)
}

// known writes a figure that may be missing.
func known[T fmt.Stringer](figure *T) string {
	if figure == nil {
		return unknown
	}
	return (*figure).String()
}

func labelled[T fmt.Stringer](label string, figure *T) string {
	if figure == nil {
		return ""
	}
	return fmt.Sprint(label, " ", *figure)
}

func utilisationOf(s *logs.Summary) string {
	if s.Utilisation == nil {
		return ""
	}
	return "utilisation " + percent(*s.Utilisation)
}

func slowdownOf(s *logs.Summary) string {
	if s.SlowdownMean == nil {
		return ""
	}
	return "mean bounded slowdown " + fixed(*s.SlowdownMean, 2)
}

func coverageOf(s *logs.Summary) string {
	if s.Coverage == nil {
		return ""
	}
	return "coverage " + percent(*s.Coverage)
}

func poorlyCovered(s *logs.Summary) bool { return s.Coverage != nil && *s.Coverage < MinCoverage }

// outcomes counts tasks by how they ended.
func outcomes(s *logs.Summary) string {
	if s.Tasks() == 0 {
		return ""
	} else if s.Finished == s.Tasks() {
		return "all finished"
	}
	parts := []string{count(s.Finished) + " finished"}
	names := []string{"failed", "lost", "killed", "unscheduled", "unfinished"}
	for i, n := range []int{s.Failed, s.Lost, s.Killed, s.Unscheduled, s.Unfinished} {
		if n > 0 {
			parts = append(parts, count(n)+" "+names[i])
		}
	}
	return phrase(parts...)
}

// warningsOf are the reasons why a run's figures may be better than they should be.
func warningsOf(s *logs.Summary) []string {
	var found []string
	switch {
	case s.Finished == s.Tasks():
	case s.Finished == 0:
		found = append(found, "No task finished, so the figures are not for the whole work.")
	default:
		found = append(found, fmt.Sprintf("Only %s of %s finished, so the figures are for part of the work.",
			count(s.Finished), counted(s.Tasks(), "task")))
	}
	if poorlyCovered(s) {
		found = append(found, fmt.Sprintf("Power is known for only %s of the nodes' time, so energy and power are understated.",
			percent(*s.Coverage)))
	}
	return append(found, gapWarnings(s)...)
}

// provenance returns the mark that charts carry and the sentence that explains
// it. Both are empty for measurements.
func provenance(simulated, modelled bool) (mark, caveat string) {
	const simulation, model = "come from the simulator's model, not from hardware", "is an estimate from CPU use, not a measurement"
	switch {
	case simulated && modelled:
		return "Simulated or modelled", "Some figures " + simulation + ", and some power " + model + "."
	case simulated:
		return "Simulated", "Simulated: times and power " + simulation + "."
	case modelled:
		return "Modelled power", "Modelled: power " + model + "."
	}
	return "", ""
}
