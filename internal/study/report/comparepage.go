package report

import (
	"fmt"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/stats"
)

// These bound the size of a comparison's page.
const (
	maxSets     = 8
	maxOverlays = 12
	maxOverlaid = 40
	maxListed   = 500
)

// setView is rows that are drawn together.
type setView struct {
	rows []*row
	*styles
	// suffix tells the titles of its charts from those of other sets.
	suffix, mark string
}

// draw returns the page, for the given directory, and the picture that sums it up.
func (c *Comparison) draw(dir string) (*page.Page, chart.Chart) {
	c.locate(dir)
	p := &page.Page{Kind: "comparison", Title: c.Title, Warnings: c.Warnings, Facts: c.facts()}
	mark, caveat := c.provenance()
	p.Caveat = caveat
	trade, changes, power := page.Section{Title: "Energy against makespan"}, page.Section{Title: "Change from the baseline"}, page.Section{Title: "Power"}
	var chief []chart.Chart
	for _, s := range firstOf(c.sets, maxSets, "workloads, clusters or budgets", &trade) {
		v := setView{rows: s.rows, styles: stylesOf(s.rows), mark: mark}
		if s.name != "" {
			v.suffix = ": " + s.name
		}
		front := v.front()
		overlays, best := v.overlays(&power)
		trade.Charts, power.Charts = append(trade.Charts, front...), append(power.Charts, overlays...)
		changes.Charts = append(changes.Charts, v.changes(c.columns())...)
		chief = slices.Concat(chief, front, best)
	}
	sweep := page.Section{Title: "The sweep"}
	if curves := c.sweepCharts(&sweep); curves != nil {
		chief = slices.Concat(curves[energy.key], curves[makespan.key], curves[wait.key])
	}
	p.Sections = slices.DeleteFunc([]page.Section{c.answerOn(p), sweep, trade, changes, power}, func(s page.Section) bool { return len(s.Charts)+len(s.Tables) == 0 })
	p.Sections = append(p.Sections, page.Section{
		Title:  "Every figure",
		Notes:  append(c.notes(), "Colour marks the changes whose interval excludes zero."),
		Tables: []page.Table{c.table()},
	})
	return p, chart.Stack(c.Title, chief...)
}

func (c *Comparison) facts() []string {
	runs := 0
	for _, r := range c.rows {
		runs += len(r.Results)
	}
	facts := []string{counted(len(c.rows), "configuration"), counted(runs, "run")}
	if baselines := c.names(func(r *row) bool { return r.base == r }); len(baselines) > 0 && len(c.rows) > 1 {
		facts = append(facts, "baseline: "+listFew(baselines))
	}
	var limits curve.Curve
	for _, r := range c.rows {
		limits = append(limits, r.typical().budget...)
	}
	if len(limits) > 0 {
		facts = append(facts, "budget: "+limitsOf(limits))
	}
	return facts
}

func (v setView) heading(title, subtitle string) chart.Heading {
	return chart.Heading{Title: title + v.suffix, Subtitle: subtitle, Mark: v.mark}
}

// answerOn puts the best for each goal at the head of the page, or if there are several
// answers returns them as a section.
func (c *Comparison) answerOn(p *page.Page) page.Section {
	section := page.Section{Title: "The best for each goal"}
	if len(c.sets) == 1 {
		for _, v := range c.sets[0].verdicts {
			p.Figures = append(p.Figures, page.Figure{Label: v.title, Value: v.winner(), Detail: v.detail(), Link: v.link()})
		}
		return section
	}
	columns := c.columnsOf(goalMetrics())
	table := page.Table{Head: []page.Cell{{Text: "With"}}}
	for _, column := range columns {
		table.Head = append(table.Head, page.Cell{Text: column.label})
	}
	for _, s := range firstOf(c.sets, maxListed, "answers", &section) {
		cells := make([]page.Cell, len(columns))
		for _, v := range s.verdicts {
			cells[slices.IndexFunc(columns, func(c column) bool { return c.key == v.key })] = page.Cell{Text: v.winner(), Below: v.detail(), Link: v.link()}
		}
		if len(s.verdicts) > 0 {
			table.Rows = append(table.Rows, page.Row{Cells: append([]page.Cell{{Text: s.name}}, cells...)})
			section.Tables = []page.Table{table}
		}
	}
	return section
}

func rangeOf(e stats.Estimate) chart.Range {
	low, high := e.Bounds()
	return chart.Range{Value: e.Value, Low: low, High: high}
}

// front returns the chart of energy against makespan, if any row has both.
func (v setView) front() []chart.Chart {
	c := chart.Scatter{XLabel: "makespan", XUnit: chart.Seconds, YLabel: "energy", YUnit: "J", Height: 380, Keys: slices.Clone(v.legend)}
	c.Heading = v.heading("Energy against makespan", "Lower and further left is better. Whiskers are 95 % confidence intervals, where repeats differ.")
	for _, r := range frontOf(v.rows) {
		c.Front = append(c.Front, v.point(r))
	}
	c.Points = slices.Clone(c.Front)
	slices.Reverse(c.Points) // The least energy has the first choice of a place for its caption.
	for _, r := range v.rows {
		if !r.Front && r.Figures[energy.key] != nil {
			c.Points = append(c.Points, v.point(r))
		}
	}
	if len(c.Points) == 0 {
		return nil
	}
	if len(c.Front) > 0 {
		c.Keys = append(c.Keys, chart.Key{Name: "front", Color: chart.Muted, Shape: chart.Dashed})
	}
	if slices.ContainsFunc(v.rows, (*row).brokeBudget) {
		c.Keys = append(c.Keys, brokeKey)
	}
	return append([]chart.Chart{c.Draw()}, c.CloseUp()...)
}

var brokeKey = chart.Key{Name: "broke the budget", Color: chart.Red, Shape: chart.Ring}

func (v setView) point(r *row) chart.Point {
	p := chart.Point{Key: v.keys[r], X: rangeOf(r.Figures[makespan.key].Mean), Y: rangeOf(r.Figures[energy.key].Mean)}
	p.Link = r.link()
	p.Tip = fmt.Sprintf("%s\nmakespan %s\nenergy %s", r.label(), seconds(r.mean(makespan)), joules(r.mean(energy)))
	if p.Flagged = r.brokeBudget(); p.Flagged {
		p.Tip += "\nover budget for " + nonzeroSeconds(r.mean(overBudget))
		p.Also = append(slices.Clone(p.Also), brokeKey.Name)
	}
	if r.Front || len(v.rows) <= len(chart.Palette) {
		p.Caption = r.label()
	}
	if r.base == r && len(v.rows) > 1 {
		p.Caption = r.label() + " (baseline)"
	}
	return p
}

// changes returns a chart of the chief metrics' changes, if there are any.
func (v setView) changes(columns []column) []chart.Chart {
	if len(v.rows) < 2 {
		return nil
	}
	c := chart.Rows{Heading: v.heading("Change from the baseline", "Left is better. Whiskers are 95 % confidence intervals, where repeats differ.")}
	for _, r := range v.rows {
		c.Names = append(c.Names, r.label())
	}
	for _, column := range columns {
		if column.key != makespan.key && column.key != energy.key && column.key != peakPower.key {
			continue
		}
		panel := chart.Panel{Label: column.label, Unit: chart.Percent}
		for _, r := range v.rows {
			var marks []chart.Mark
			if f := r.Figures[column.key]; f != nil && f.Percent != nil {
				marks = []chart.Mark{{Key: chart.Key{Color: v.keys[r].Color}, Range: rangeOf(*f.Percent)}}
			}
			panel.Marks, panel.Notes = append(panel.Marks, marks), append(panel.Notes, r.change(column))
		}
		c.Panels = append(c.Panels, panel)
	}
	return []chart.Chart{c.Draw()}
}
