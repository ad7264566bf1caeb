package table

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// The header is looked for in this much of the top of a file.
const (
	headBytes = 64 << 10
	headLines = 100
)

type header struct {
	columns   []Column
	separator rune
	// line counts from 1, and end is the offset just past it.
	line, end int
}

func findHeader(head string, expected []string) header {
	var best header
	most, line, end := 0, 0, 0
	for text := range strings.Lines(head) {
		line, end = line+1, end+len(text)
		if line > headLines {
			break
		}
		for _, separator := range ",;\t|" {
			columns := columnsOf(cellsOf(text, separator))
			if known := countKnown(columns, expected); known > most {
				best, most = header{columns, separator, line, end}, known
			}
		}
	}
	return best
}

// cellsOf splits one line, as far as it can be.
func cellsOf(line string, separator rune) []string {
	cells, _ := newCSV(strings.NewReader(line), separator).Read()
	return cells
}

func countKnown(columns []Column, expected []string) (known int) {
	for _, name := range expected {
		if slices.ContainsFunc(columns, func(c Column) bool { return c.Name == name }) {
			known++
		}
	}
	return known
}

var titleWithUnit = regexp.MustCompile(`^(.+?) *[(\[](\pL+)[)\]]$`)

func columnsOf(titles []string) []Column {
	columns := make([]Column, len(titles))
	for i, title := range titles {
		title = Unguard(strings.TrimSpace(title))
		columns[i] = Column{Title: title, Name: input.Fold(title)}
		if parts := titleWithUnit.FindStringSubmatch(title); parts != nil {
			columns[i].Name, columns[i].Unit = input.Fold(parts[1]), parts[2]
		}
	}
	return columns
}
