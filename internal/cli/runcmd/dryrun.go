package runcmd

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/cli/terminal"
	"github.com/rheostat-sched/rheostat/internal/engine"
)

// shownLaunches bounds the launches that a dry run lists.
const shownLaunches = 40

type dryLaunch struct {
	Task string `json:"task_id"`
	Node string `json:"node"`
}

type dryWait struct {
	Name   string `json:"name"`
	Count  int    `json:"count"`
	Reason string `json:"reason"`
}

func dryRun(cmd *cobra.Command, settings configs.Run) error {
	f, err := engine.DryRun(cmd.Context(), settings, engine.Options{Notice: newDisplay(cmd.ErrOrStderr()).notice})
	if err != nil {
		return err
	}
	result := struct {
		Launches []dryLaunch `json:"launches"`
		Waits    []dryWait   `json:"waits"`
	}{[]dryLaunch{}, []dryWait{}}
	for _, l := range f.Launches {
		result.Launches = append(result.Launches, dryLaunch{l.Attempt.Task.Label(l.Task.Name), l.Node})
	}
	for _, w := range f.Waits {
		result.Waits = append(result.Waits, dryWait{w.Spec.Name, w.Count, w.Reason})
	}
	if settings.JSON {
		return terminal.PrintJSON(cmd.OutOrStdout(), result)
	}

	var text strings.Builder
	fmt.Fprintf(&text, "The inputs are in order (tasks: %d, nodes: %d, policy: %s, capper: %s). Nothing was launched.\n", f.Open()+f.Ended(), f.Nodes, f.Policy, f.Capper)
	fmt.Fprintf(&text, "\nThe first round would launch %d, if no other framework were using the nodes:\n", len(f.Launches))
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, l := range result.Launches[:min(len(result.Launches), shownLaunches)] {
		fmt.Fprintf(table, "  %s\ton %s\n", l.Task, l.Node)
	}
	table.Flush()
	if more := len(f.Launches) - shownLaunches; more > 0 {
		fmt.Fprintf(&text, "  and %d more\n", more)
	}
	waiting := f.Waiting + f.Future
	if waiting > 0 {
		fmt.Fprintf(&text, "\n%d would wait:\n", waiting)
	}
	for _, w := range result.Waits {
		fmt.Fprintf(&text, "  %s (%d): %s\n", w.Name, w.Count, w.Reason)
		waiting -= w.Count
	}
	if waiting > 0 {
		fmt.Fprintf(&text, "  and %d more\n", waiting)
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), terminal.Printable(text.String()))
	return err
}
