package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
)

// These keep a comparison to about a screen.
const (
	maxLines    = 16
	maxAnswers  = 5
	screenWidth = 100
)

// WriteText writes the comparison for a terminal: the best for each goal, the front, and one table.
func (c *Comparison) WriteText(w io.Writer) error {
	var text strings.Builder
	mark, caveat := c.provenance()
	writeWrapped(&text, "", phrase(append([]string{mark}, c.facts()...)...)+".")
	c.writeAnswers(&text)
	text.WriteString("\n")
	shown := c.shown()
	c.writeChanges(&text, shown)
	text.WriteString("\n")
	notes := c.notes()
	if hidden := len(c.rows) - len(shown); hidden > 0 {
		notes = append(notes, fmt.Sprintf("The page has the other %s.", counted(hidden, "row")))
	}
	writeWrapped(&text, "", strings.Join(append(notes, caveat), " "))
	for _, alike := range partition(c.rows, (*row).flaw) {
		if flaw := alike[0].flaw(); flaw != "" && len(c.rows) > 1 {
			writeWrapped(&text, "! ", "Cannot win, since it "+flaw+": "+listFew(labels(alike))+".")
		}
	}
	for _, warning := range c.Warnings {
		fmt.Fprintln(&text, "Warning: "+truncate(warning, 4*messageLength))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (c *Comparison) writeAnswers(text *strings.Builder) {
	for _, s := range c.sets[:min(len(c.sets), maxAnswers)] {
		if len(s.rows) < 2 {
			continue
		}
		if text.WriteString("\n"); s.name != "" {
			fmt.Fprintf(text, "With %s:\n", s.name)
		}
		for _, v := range s.verdicts {
			writeWrapped(text, fmt.Sprintf("%-19s", v.title), v.winner()+": "+v.detail())
		}
		if front := frontOf(s.rows); len(front) > 0 {
			writeWrapped(text, fmt.Sprintf("%-19s", "The front"), "from fastest to least energy: "+listFew(labels(front)))
		} else if len(s.verdicts) == 0 {
			text.WriteString("No setting can win.\n")
		}
	}
	if more := len(c.sets) - maxAnswers; more > 0 {
		fmt.Fprintf(text, "\n%s has the answers for %d more.\n", ComparisonJSON, more)
	}
}

// shown returns the rows that fit the screen, each baseline above its own: the
// winners and the front before the rest, and those by their energy.
func (c *Comparison) shown() []*row {
	rank := map[*row]int{}
	for _, s := range c.sets {
		for _, r := range s.rows {
			rank[r] = 2 + differ(r.flaw(), "") - differ(r.Front, false)
		}
		for _, v := range s.verdicts {
			rank[v.row] = 0
		}
	}
	kept := map[*row]bool{}
	for _, r := range slices.SortedStableFunc(slices.Values(c.rows), func(a, b *row) int {
		return cmp.Or(rank[a]-rank[b], cmp.Compare(a.mean(energy), b.mean(energy)))
	}) {
		if base := cmp.Or(r.base, r); len(kept) < maxLines {
			kept[r], kept[base] = true, true
		}
	}
	var rows []*row
	for _, alike := range partition(c.rows, func(r *row) string { return r.Baseline }) {
		slices.SortStableFunc(alike, func(a, b *row) int { return differ(a.base, a) - differ(b.base, b) })
		rows = append(rows, slices.DeleteFunc(alike, func(r *row) bool { return !kept[r] })...)
	}
	return rows
}

// writeChanges writes each baseline's figures, and below it the others' changes: in per
// cent, and if there is room in the column's unit too.
func (c *Comparison) writeChanges(text *strings.Builder, rows []*row) {
	columns, roomy := c.chosen(), 2*len(rows) <= maxLines
	lines := [][]string{{"", "n"}, {"", ""}}
	for _, column := range columns {
		lines[0], lines[1] = append(lines[0], column.label), append(lines[1], column.symbol)
	}
	for _, r := range rows {
		first, second := []string{r.label(), r.repeats()}, []string{"", ""}
		if r.base != r && r.base != nil {
			first[0] = "  " + first[0]
		}
		if r.flaw() != "" && len(c.rows) > 1 {
			first[0] += " !"
		}
		for _, column := range columns {
			above, below := column.lines(r.Figures[column.key], roomy)
			first, second = append(first, above), append(second, below)
		}
		if lines = append(lines, first); strings.Join(second, "") != "" {
			lines = append(lines, second)
		}
	}
	writeAligned(text, lines)
}

// lines writes a figure's mean if it has no baseline, or else its change.
func (c column) lines(f *figure, roomy bool) (above, below string) {
	switch {
	case f == nil || f.Difference == nil:
		value, margin := c.mean(f)
		return value + margin, ""
	case !roomy || c.change(f) == same:
		return c.change(f), ""
	case f.inPercent():
		below = signed(f.Percent.Value, 1) + " %"
	}
	return c.difference(f), below
}

// writeAligned writes a table whose first column is to the left, and the rest to the right.
func writeAligned(text *strings.Builder, lines [][]string) {
	widths := make([]int, len(lines[0]))
	for _, line := range lines {
		for i, cell := range line {
			widths[i] = max(widths[i], len([]rune(cell)))
		}
	}
	for _, line := range lines {
		written := fmt.Sprintf("%-*s", widths[0], line[0])
		for i, cell := range line[1:] {
			written += fmt.Sprintf("  %*s", widths[i+1], cell)
		}
		text.WriteString(strings.TrimRight(written, " ") + "\n")
	}
}

// writeWrapped writes a paragraph to the right of its label.
func writeWrapped(text *strings.Builder, label, paragraph string) {
	line, indent := "", strings.Repeat(" ", len([]rune(label)))
	for word := range strings.FieldsSeq(paragraph) {
		if line != "" && len([]rune(label+line+word)) >= screenWidth {
			text.WriteString(label + line + "\n")
			label, line = indent, ""
		}
		line = strings.TrimSpace(line + " " + word)
	}
	text.WriteString(label + line + "\n")
}
