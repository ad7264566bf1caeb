package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
)

// table returns the comparison as a table for its page.
func (c *Comparison) table() page.Table {
	columns := c.columns()
	mark, _ := c.provenance()
	table := page.Table{Head: []page.Cell{{Text: mark}, {Text: "n", Number: true}}}
	for _, column := range columns {
		table.Head = append(table.Head, page.Cell{Text: column.title(), Number: true})
	}
	for _, r := range c.rows {
		cells := []page.Cell{{Text: r.label(), Link: r.link()}, {Text: r.repeats(), Number: true, Links: r.links()}}
		if r.Front && len(c.rows) > 1 {
			cells[0].Below, cells[0].Tone = "on the front", page.Better
		} else if flaw := r.flaw(); flaw != "" {
			cells[0].Below, cells[0].Tone = flaw, page.Worse
		}
		for _, column := range columns {
			value, margin := column.mean(r.Figures[column.key])
			cells = append(cells, page.Cell{Text: value + margin, Below: r.change(column), Number: true, Tone: r.tone(column.metric)})
		}
		table.Rows = append(table.Rows, page.Row{Series: r.label(), Cells: cells})
	}
	return table
}

// tone colours a change that repeats have shown to be more than noise.
func (r *row) tone(m metric) page.Tone {
	f := r.Figures[m.key]
	if f == nil {
		return ""
	}
	// What is written is the longer side of the percentage's interval, which may reach zero where the difference's does not.
	if f.Percent != nil {
		if low, high := f.Percent.Bounds(); max(f.Percent.Value-low, high-f.Percent.Value) >= math.Abs(f.Percent.Value) {
			return ""
		}
	}
	return map[int]page.Tone{-1: page.Better, 1: page.Worse}[f.sign()]
}

// columns returns those of the named metrics that any row has.
func (c *Comparison) columns() []column {
	return c.columnsOf(slices.DeleteFunc(slices.Clone(metrics), func(m metric) bool { return m.name == "" }))
}

// Choose sets the columns of the tables in text, which otherwise are the goals.
func (c *Comparison) Choose(names []string) error {
	for _, name := range names {
		at := slices.IndexFunc(metrics, func(m metric) bool { return m.name != "" && input.Fold(m.name) == input.Fold(name) })
		if at < 0 {
			return input.Unknown("column", name, ColumnNames())
		} else if len(c.columnsOf(metrics[at:at+1])) == 0 {
			return fmt.Errorf("no run has a figure for %s; leave that column out", metrics[at].name)
		}
		c.choice = append(c.choice, metrics[at])
	}
	return nil
}

func (c *Comparison) chosen() []column {
	if c.choice == nil {
		return c.columnsOf(goalMetrics())
	}
	return c.columnsOf(c.choice)
}

func (c *Comparison) columnsOf(metrics []metric) (columns []column) {
	for _, m := range metrics {
		largest, found := 0.0, false
		for _, r := range c.rows {
			largest, found = max(largest, math.Abs(r.mean(m))), found || r.Figures[m.key] != nil
		}
		if found {
			columns = append(columns, columnFor(c.priced(m), largest))
		}
	}
	return columns
}

// priced gives a metric in money the runs' currency, if they have one between them.
func (c *Comparison) priced(m metric) metric {
	if m.unit == money {
		priced := slices.DeleteFunc(c.results(), func(r *Result) bool { return r.Summary.Cost == nil })
		if m.unit = ""; len(partition(priced, func(r *Result) string { return r.Summary.Currency })) == 1 {
			m.unit = truncate(priced[0].Summary.Currency, 8)
		}
	}
	return m
}

// notes say how to read the figures.
func (c *Comparison) notes() []string {
	notes := []string{"Means of n runs and changes from the baseline, ± 95 % confidence intervals; less is better."}
	if len(c.rows) > 1 {
		span := "one span of time"
		if spans := partition(c.results(), func(r *Result) float64 { return float64(r.margins.span) }); len(spans) == 1 {
			span = "the same " + spans[0][0].margins.span.String()
		}
		notes = append(notes, "Energy counts every node for "+span+", from the first arrival until the slowest run ends.")
	}
	if names := c.names(func(r *row) bool { return r.base == r }); len(names) > 1 {
		notes = append(notes, "A row's baseline is the one that shares its other settings.")
	}
	if slices.ContainsFunc(c.rows, func(r *row) bool { return r.Identical || len(r.Results) == 1 && r.Results[0].exact() }) {
		notes = append(notes, "A simulation without variation, or identical repeats (n marked =), can show no spread; hardware would have some.")
	}
	if slices.ContainsFunc(c.rows, func(r *row) bool { return r.Figures[makespan.key] != nil && r.Figures[makespan.key].single }) {
		notes = append(notes, "A single run has no interval, so its change may be noise.")
	}
	return notes
}

// repeats writes how many runs a row stands for.
func (r *row) repeats() string {
	if r.Identical {
		return count(len(r.Results)) + "="
	}
	return count(len(r.distinct))
}

// change writes the change in one of a row's figures.
func (r *row) change(c column) string {
	if r.base == r && r.Figures[c.key] != nil {
		return "baseline"
	}
	return c.change(r.Figures[c.key])
}
