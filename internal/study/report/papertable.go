package report

import (
	"fmt"
	"io"
	"regexp"
	"strings"
)

// paperLines returns the chosen columns as a head and a line for each row, and the sentences that go below.
func (c *Comparison) paperLines() (lines [][]string, note string) {
	columns := c.chosen()
	head := []string{"", "n"}
	for _, column := range columns {
		head = append(head, column.title(), "change")
	}
	lines = [][]string{head}
	for _, r := range c.rows {
		line := []string{phrase(r.label(), r.flaw()), r.repeats()}
		for _, column := range columns {
			value, margin := column.mean(r.Figures[column.key])
			line = append(line, value+margin, r.change(column))
		}
		lines = append(lines, line)
	}
	_, caveat := c.provenance()
	note = strings.Join(append(append([]string{caveat}, c.notes()...), c.Warnings...), " ")
	return lines, strings.TrimSpace(truncate(note, 10*messageLength))
}

var markdownMarks = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~$!#]")

// WriteMarkdown writes the chosen columns as a table in Markdown.
func (c *Comparison) WriteMarkdown(w io.Writer) error {
	lines, note := c.paperLines()
	escape := func(text string) string { return markdownMarks.ReplaceAllString(text, `\$0`) }
	rows := joinCells(lines, escape, " | ")
	_, err := io.WriteString(w, "| "+rows[0]+" |\n| ---"+strings.Repeat(" | ---:", len(lines[0])-1)+" |\n| "+
		strings.Join(rows[1:], " |\n| ")+" |\n\n"+escape(note)+"\n")
	return err
}

// The brackets and the star would be taken as options of the line break before them.
var latexMarks = strings.NewReplacer(
	`\`, `\textbackslash{}`, "{", `\{`, "}", `\}`, "$", `\$`, "&", `\&`, "#", `\#`, "_", `\_`, " %", `\,\%`, "%", `\%`,
	"~", `\textasciitilde{}`, "^", `\textasciicircum{}`, "<", `\textless{}`, ">", `\textgreater{}`, "|", `\textbar{}`, "[", "{[}", "]", "{]}", "*", "{*}",
	"±", `$\pm$`, "×", `$\times$`, "·", `$\cdot$`, "₂", `$_2$`, "–", "--", "…", `\ldots{}`,
)

var minusSign = regexp.MustCompile(`^-(\d)`)

// latexTable needs no package. With graphicx loaded, it shrinks to the width of the text.
const latexTable = `\begin{table}
\centering
\caption{%s}
\providecommand{\resizebox}[3]{#3}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{\begin{tabular}{l%s}
\hline
%s \\
\hline
%s \\
\hline
\end{tabular}}
\end{table}
`

// WriteLaTeX writes them as a table for a paper.
func (c *Comparison) WriteLaTeX(w io.Writer) error {
	lines, note := c.paperLines()
	escape := func(text string) string { return minusSign.ReplaceAllString(latexMarks.Replace(text), "$$-$$$1") }
	rows := joinCells(lines, escape, " & ")
	_, err := fmt.Fprintf(w, latexTable, escape(note), strings.Repeat("r", len(lines[0])-1), rows[0], strings.Join(rows[1:], " \\\\\n"))
	return err
}

func joinCells(lines [][]string, escape func(string) string, separator string) (rows []string) {
	for _, line := range lines {
		for i := range line {
			line[i] = escape(line[i])
		}
		rows = append(rows, strings.Join(line, separator))
	}
	return rows
}
