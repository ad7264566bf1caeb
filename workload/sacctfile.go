package workload

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/table"
)

var (
	// slurmTitles are among sacct's, and no workload or job trace has two of them.
	slurmTitles = []string{
		"jobid", "jobidraw", "jobname", "nnodes", "allocnodes", "ncpus", "alloccpus", "alloctres", "elapsed", "elapsedraw",
		"exitcode", "nodelist", "timelimit", "timelimitraw", "consumedenergyraw",
	}
	// freeText are the columns in which sacct prints what users typed, "|" and all.
	freeText = []string{"jobname", "comment", "admincomment", "systemcomment", "constraints", "submitline", "workdir"}
	dashes   = regexp.MustCompile(`-+`)
)

// sacctLayout is how sacct laid its output out. Nothing in it is quoted, so it is no CSV.
type sacctLayout struct {
	// line is the header's.
	line   int
	header string
	// spans are where the columns are, unless "|" separates them.
	spans [][]int
}

// findSacctHeader looks for sacct's titles near the top of a file.
func findSacctHeader(head []byte) (layout sacctLayout, found bool) {
	lines := bytes.SplitN(head, []byte("\n"), 101)
	for i, line := range lines[:min(len(lines), 100)] {
		words := strings.FieldsFunc(strings.ToLower(string(line)), func(r rune) bool { return !unicode.IsLetter(r) && r != '_' })
		if slices.Contains(words, traceRuntime) || slices.Contains(words, "cpu") && slices.Contains(words, "ram") {
			break
		}
		known := slices.DeleteFunc(slices.Clone(slurmTitles), func(title string) bool { return !slices.Contains(words, title) })
		if len(known) < 2 || slices.Contains(words, "sacct") { // The command may stand above its output.
			continue
		}
		layout = sacctLayout{line: i + 1, header: string(line)}
		if i+1 < len(lines) && len(bytes.Trim(lines[i+1], "- ")) == 0 {
			layout.spans = dashes.FindAllIndex(lines[i+1], -1)
		}
		return layout, true
	}
	return layout, false
}

// open returns the columns, and a function that visits the rows as [table.Reader.Each] does.
func (l sacctLayout) open(text io.Reader) ([]table.Column, func(func(table.Row) error) error, error) {
	if l.spans == nil && (!strings.Contains(l.header, "|") || strings.Contains(l.header, `"`)) {
		rows, err := table.Open(text, slurmTitles...) // It has another delimiter, or has been through a spreadsheet.
		if err != nil {
			return nil, nil, err
		}
		return rows.Columns, rows.Each, nil
	}
	var columns []table.Column
	for _, title := range l.split(l.header) {
		title = strings.TrimSpace(title)
		columns = append(columns, table.Column{Title: title, Name: input.Fold(title)})
	}
	return columns, func(visit func(table.Row) error) error { return l.each(text, columns, visit) }, nil
}

func (l sacctLayout) split(line string) (cells []string) {
	if l.spans == nil {
		return strings.Split(line, "|")
	}
	for _, span := range l.spans {
		cells = append(cells, line[min(span[0], len(line)):min(span[1], len(line))])
	}
	return cells
}

func (l sacctLayout) each(text io.Reader, columns []table.Column, visit func(table.Row) error) error {
	line, lines := 0, bufio.NewScanner(text)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		if line++; line <= l.line || strings.Trim(lines.Text(), "-| \t") == "" {
			continue
		}
		cells, err := mend(l.split(lines.Text()), columns)
		if err == nil {
			err = visit(table.Row{Line: line, Cells: cells})
		}
		if err != nil {
			return input.At(line, err)
		}
	}
	return longLine(line, lines.Err())
}

// mend trims a row's cells, and joins those into which a "|" in free text has cut one.
func mend(cells []string, columns []table.Column) ([]string, error) {
	isFree := func(c table.Column) bool { return slices.Contains(freeText, c.Name) }
	if surplus := len(cells) - len(columns); surplus != 0 {
		i := slices.IndexFunc(columns, isFree)
		if surplus < 0 || i < 0 || slices.ContainsFunc(columns[i+1:], isFree) {
			return nil, fmt.Errorf(`%d cells for %d columns: the file is cut short, or a name or comment holds "|" or a line break; export it with %s`,
				len(cells), len(columns), sacctCommand)
		}
		cells = slices.Replace(cells, i, i+surplus+1, strings.Join(cells[i:i+surplus+1], "|"))
	}
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return cells, nil
}
