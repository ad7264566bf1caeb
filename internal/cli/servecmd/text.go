package servecmd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// shownFinished is the most tasks that are listed though nothing is amiss with them.
const shownFinished = 40

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

func limit(watts units.Watts) string {
	if watts == 0 {
		return "none"
	}
	return watts.String()
}

func writeSettings(text *strings.Builder, s client.Settings) {
	fmt.Fprintf(text, "policy %s, capper %s", s.Policy, s.Capper)
	if s.Budget != nil {
		fmt.Fprintf(text, ", budget %s", limit(*s.Budget))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Groups)) {
		fmt.Fprintf(text, ", %s for %s", limit(s.Groups[name]), name)
	}
	text.WriteString("\n")
}

func tally(c scheduler.Counts) string {
	var parts []string
	for _, part := range []struct {
		count int
		word  string
	}{
		{c.Running, "running"}, {c.Waiting, "waiting"}, {c.Future, "yet to arrive"}, {c.Finished, "finished"},
		{c.Failed, "failed"}, {c.Killed, "killed"}, {c.Lost, "lost"}, {c.Unscheduled, "unscheduled"},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", part.count, part.word))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func writeStatus(text *strings.Builder, s client.Status) {
	fmt.Fprintf(text, "run %s, in %s\n", s.Run, s.Dir)
	writeSettings(text, s.Settings)
	power := s.Watts.String()
	if s.Measured == 0 {
		power = "unknown"
	} else if s.Modelled {
		power += " (modelled)"
	}
	fmt.Fprintf(text, "power %s, on %d of %s\n", power, s.Measured, plural(s.Nodes, "node"))
	if s.Governs == nil {
		fmt.Fprintf(text, "tasks: %s\n", tally(s.Counts))
	}
	for _, state := range slices.Sorted(maps.Keys(s.Off)) {
		fmt.Fprintf(text, "%s: %s\n", state, input.Abridge(s.Off[state]))
	}
	for _, over := range s.Overruns {
		fmt.Fprintf(text, "over budget: %s draws %s, which is %s above its %s\n", cmp.Or(over.Group, "the cluster"), over.Watts, over.Watts-over.Budget, over.Budget)
	}
	if s.Problem != "" {
		fmt.Fprintf(text, "nothing is being launched: %s\n", s.Problem)
	}
	if s.Governs != nil {
		writeGoverned(text, s)
		return
	}
	if len(s.Jobs) == 0 {
		return
	}
	table, unlisted := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0), s.Open
	fmt.Fprintln(table, "\nJOB\tSTATE\tPRIORITY\tSUBMITTED\tENERGY\tTASKS")
	for _, j := range s.Jobs {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s", j.ID, j.State, j.Priority, j.Submitted.Local().Format(time.DateTime), energy(j.Energy), tally(j.Counts))
		for _, w := range j.Waits {
			fmt.Fprint(table, "; "+describeWait(w))
		}
		if fmt.Fprintln(table); !j.Done() {
			unlisted--
		}
	}
	table.Flush()
	if unlisted > 0 {
		fmt.Fprintf(text, "and %d more that are not done\n", unlisted)
	}
}

func describeWait(w client.Wait) string {
	if instances := w.Count / max(w.Nodes, 1); instances > 1 {
		return fmt.Sprintf("%s and %d more wait: %s", w.First, instances-1, w.Reason)
	}
	return fmt.Sprintf("%s waits: %s", w.First, w.Reason)
}

func writeJob(text *strings.Builder, j client.Job) {
	fmt.Fprintf(text, "job %s: %s (tasks: %s)\n", j.ID, j.State, tally(j.Counts))
	if j.Joules != nil {
		fmt.Fprintf(text, "energy above idle: %s\n", energy(j.Energy))
	}
	if j.Slowdown != nil {
		fmt.Fprintln(text, slowed(j))
	}
	tasks := j.Tasks
	if j.Counts.Finished > shownFinished {
		tasks = slices.DeleteFunc(slices.Clone(tasks), func(t client.Task) bool { return t.State == scheduler.Finished })
	}
	if len(tasks) > 0 {
		table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "\nTASK\tATTEMPT\tSTATE\tNODE\tTIME\tENERGY\tMESSAGE")
		for _, t := range tasks {
			drawn := energy(client.Energy{Joules: t.Joules, Bill: t.Bill, Modelled: t.Source == scheduler.SourceModel})
			fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\t%s\n", t.ID, t.Attempt, t.State, t.Node, runTime(t), drawn, strings.Join(strings.Fields(t.Message), " "))
		}
		table.Flush()
	}
	unexplained := j.Counts.Waiting + j.Counts.Future
	if unexplained > 0 {
		text.WriteString("\n")
	}
	for _, w := range j.Waits {
		fmt.Fprintln(text, describeWait(w))
		unexplained -= w.Count
	}
	if unexplained > 0 {
		fmt.Fprintf(text, "and %d more wait\n", unexplained)
	}
}

func runTime(t client.Task) string {
	if t.Started.IsZero() {
		return ""
	}
	return units.SecondsOf(cmp.Or(t.Ended, time.Now()).Sub(t.Started)).String()
}

func energy(e client.Energy) string {
	if e.Joules == nil {
		return ""
	}
	text := e.Joules.String()
	if e.CO2 != nil {
		text += ", " + grid.Grams(*e.CO2) + " CO₂"
	}
	if e.Cost != nil {
		text += ", " + grid.Money(*e.Cost, e.Currency)
	}
	if e.Partial {
		text = "at least " + text
	}
	if e.Modelled {
		text += " (modelled)"
	}
	return text
}
