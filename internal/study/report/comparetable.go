package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
)

// WriteTable writes the comparison as plain text, three metrics to a table.
func (c *Comparison) WriteTable(w io.Writer) error {
	var text strings.Builder
	mark, caveat := c.provenance()
	for columns := range slices.Chunk(c.columns(), 3) {
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		fmt.Fprint(table, mark, "\tn")
		cells := make([][]string, len(columns))
		for i, column := range columns {
			fmt.Fprint(table, "\t", column.title(), "\t")
			cells[i] = c.aligned(column)
		}
		for i, r := range c.rows {
			fmt.Fprint(table, "\n", r.label(), "\t", r.repeats())
			for k, column := range columns {
				fmt.Fprint(table, "\t", cells[k][i], "\t", r.change(column))
			}
		}
		fmt.Fprint(table, "\n\n")
		table.Flush()
	}
	lines := append(c.notes(), caveat)
	if front := c.names(func(r *row) bool { return r.Front }); len(front) > 0 && len(c.rows) > 1 {
		lines = append(lines, "On the energy-makespan front: "+strings.Join(front, "; ")+".")
	}
	for _, warning := range c.Warnings {
		lines = append(lines, "Warning: "+truncate(warning, 4*messageLength))
	}
	for _, line := range slices.DeleteFunc(lines, func(line string) bool { return line == "" }) {
		fmt.Fprintln(&text, line)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// aligned returns each row's mean and interval, padded so that the decimal points line up.
func (c *Comparison) aligned(column column) []string {
	width := 0
	for _, r := range c.rows {
		value, _ := column.mean(r.Figures[column.key])
		width = max(width, len([]rune(value)))
	}
	var cells []string
	for _, r := range c.rows {
		value, margin := column.mean(r.Figures[column.key])
		cells = append(cells, fmt.Sprintf("%*s%s", width, value, margin))
	}
	return cells
}

// table returns the comparison as a table for its page.
func (c *Comparison) table() page.Table {
	columns := c.columns()
	mark, _ := c.provenance()
	table := page.Table{Head: []page.Cell{{Text: mark}, {Text: "n", Number: true}}}
	for _, column := range columns {
		table.Head = append(table.Head, page.Cell{Text: column.title(), Number: true})
	}
	for _, r := range c.rows {
		cells := []page.Cell{{Text: r.label()}, {Text: r.repeats(), Number: true}}
		if r.Front && len(c.rows) > 1 {
			cells[0].Below, cells[0].Tone = "on the front", page.Better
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
	if f == nil || f.Difference == nil || len(r.independent()) < 2 || len(r.base.independent()) < 2 {
		return ""
	}
	switch low, high := f.Difference.Bounds(); {
	case f.Percent != nil && invisible(f.Percent.Value, 1):
	case high < 0:
		return page.Better
	case low > 0:
		return page.Worse
	}
	return ""
}

// columns returns those of the metrics that any row has.
func (c *Comparison) columns() []column {
	var columns []column
	for _, m := range metrics {
		largest, found := 0.0, false
		for _, r := range c.rows {
			largest, found = max(largest, r.mean(m)), found || r.Figures[m.key] != nil
		}
		if found {
			columns = append(columns, columnFor(m, largest))
		}
	}
	return columns
}

// notes say how to read the figures.
func (c *Comparison) notes() []string {
	notes := []string{"Each figure is the mean of n runs ± its 95 % confidence interval, then its change from the baseline. Less is better."}
	if names := c.names(func(r *row) bool { return r.base == r }); len(names) > 1 {
		notes = append(notes, "There are several baselines. A row's is the one that shares its other settings, and comparison.csv names it.")
	}
	if names := c.names(func(r *row) bool { return r.Identical }); len(names) > 0 {
		notes = append(notes, "Repeats that are identical (n marked =) have no interval: they show no spread, not that hardware would have none.")
	}
	if names := c.names(func(r *row) bool { return len(r.Results) == 1 }); len(names) > 0 {
		notes = append(notes, "A single run has no interval, so its change may be noise.")
	}
	return notes
}

// repeats writes how many runs a row stands for.
func (r *row) repeats() string {
	if r.Identical {
		return count(len(r.Results)) + "="
	}
	return count(len(r.independent()))
}

// change writes the change in one of a row's figures.
func (r *row) change(c column) string {
	if r.base == r && r.Figures[c.key] != nil {
		return "baseline"
	}
	return c.change(r.Figures[c.key])
}
