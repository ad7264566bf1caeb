package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// timeColumn writes times in one unit, which its head names.
type timeColumn units.Unit

// instants returns the column for times of the run.
func (v *runView) instants() timeColumn { return timeColumn(units.UnitFor("s", v.period.End)) }

func (c timeColumn) head(title string) page.Cell {
	return page.Cell{Text: title + " (" + c.Symbol + ")", Number: true}
}

// cell never writes a time that is not zero as zero.
func (c timeColumn) cell(time units.Seconds) page.Cell {
	amount, least := float64(time)/c.Size, math.Pow10(-c.Places)
	if amount > 0 && amount < least {
		return page.Cell{Text: "<" + fixed(least, c.Places), Number: true}
	}
	return page.Cell{Text: fixed(amount, c.Places), Number: true}
}

func message(text string) page.Cell { return page.Cell{Text: truncate(text, messageLength)} }

// absence is the time in the span for which a node has no power.
type absence struct {
	node         string
	gaps         int
	total, first units.Seconds
}

func (v *runView) gaps() page.Section {
	section := page.Section{Title: "Gaps in the data"}
	absences := v.absences()
	if len(absences) == 0 {
		section.Notes = []string{"None: every node's power is known from the first launch to the last end."}
		return section
	}
	section.Notes = []string{fmt.Sprintf("Power is missing for %s of %s (%s). Nothing is filled in, so energy and power are understated.",
		count(len(absences)), counted(len(v.nodes), "node"), coverageOf(&v.Summary))}
	reasons := map[string]string{}
	for i := range v.Records {
		if r := &v.Records[i]; r.Kind == scheduler.KindGap || r.Kind == scheduler.KindNodeDown {
			reasons[r.Node] = cmp.Or(reasons[r.Node], r.Reason)
		}
	}
	at, missing := v.instants(), timeColumn(units.UnitFor("s", float64(absences[0].total)))
	table := page.Table{Head: []page.Cell{
		{Text: "Node"}, missing.head("Missing"), {Text: "Gaps", Number: true}, at.head("First at"), {Text: "First reason"},
	}}
	for _, a := range firstOf(absences, maxRows, "nodes", &section) {
		table.Rows = append(table.Rows, page.Row{Cells: []page.Cell{
			message(a.node), missing.cell(a.total), {Text: count(a.gaps), Number: true}, at.cell(a.first), message(reasons[a.node]),
		}})
	}
	section.Tables = []page.Table{table}
	return section
}

// absences returns the nodes that have gaps, the worst first.
func (v *runView) absences() []absence {
	var absences []absence
	for _, node := range v.nodes {
		a, known := absence{node: node.Name, first: units.Never}, v.from
		missUntil := func(end units.Seconds) {
			// The span's ends and the rows are rounded separately.
			if end-known > 2e-6 {
				a.gaps, a.total, a.first = a.gaps+1, a.total+end-known, min(a.first, known)
			}
		}
		for _, row := range v.Power[node.Name] {
			missUntil(min(row.Start, v.to))
			known = max(known, row.End)
		}
		if missUntil(v.to); a.gaps > 0 {
			absences = append(absences, a)
		}
	}
	slices.SortStableFunc(absences, func(a, b absence) int { return cmp.Compare(b.total, a.total) })
	return absences
}

// notable names the kinds of record that a page lists.
var notable = map[scheduler.Kind]string{
	scheduler.KindWarning: "warning", scheduler.KindNodeDown: "node down", scheduler.KindCapFailed: "cap failed",
	scheduler.KindPolicy: "policy", scheduler.KindCapper: "capper", scheduler.KindStop: "stopped", scheduler.KindResume: "resumed",
}

func (v *runView) events() page.Section {
	section := page.Section{Title: "Events"}
	var records []*scheduler.Record
	for i := range v.Records {
		if notable[v.Records[i].Kind] != "" {
			records = append(records, &v.Records[i])
		}
	}
	at := v.instants()
	events := page.Table{Head: []page.Cell{{Text: "Event"}, at.head("At"), {Text: "Detail"}}}
	for _, r := range firstOf(records, 2*maxRows, "events", &section) {
		events.Rows = append(events.Rows, page.Row{Cells: []page.Cell{
			{Text: notable[r.Kind]}, at.cell(r.At), message(phrase(r.Node, r.Name, r.Reason)),
		}})
	}
	for _, table := range []page.Table{events, v.failures(&section)} {
		if len(table.Rows) > 0 {
			section.Tables = append(section.Tables, table)
		}
	}
	if len(section.Tables) == 0 {
		section.Notes = []string{"No warning, failure or change of policy was recorded."}
	}
	return section
}

func (v *runView) failures(section *page.Section) page.Table {
	var wrong []*logs.Attempt
	for i := range v.Attempts {
		if wentWrong(v.Attempts[i].State) {
			wrong = append(wrong, &v.Attempts[i])
		}
	}
	at := v.instants()
	table := page.Table{
		Caption: "Attempts that did not finish",
		Head:    []page.Cell{{Text: "Task"}, at.head("At"), {Text: "Node"}, {Text: "State"}, {Text: "Message"}},
	}
	for _, a := range firstOf(wrong, maxRows, "attempts that did not finish", section) {
		table.Rows = append(table.Rows, page.Row{Cells: []page.Cell{
			message(a.Label()), at.cell(a.End), message(a.Node), {Text: string(a.State)}, message(a.Message),
		}})
	}
	return table
}
