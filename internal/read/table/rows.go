package table

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// This file tells where rows begin and end, so that none is lost or unbounded.

const (
	maxRowBytes = 16 << 20
	// maxRowCells is four times the width of a spreadsheet.
	maxRowCells = 1 << 16
)

// rowLimiter ends the text at a row that is too large, since [csv.Reader] holds
// a row whole, at some 80 bytes a cell.
type rowLimiter struct {
	text      io.Reader
	separator byte
	// line is the current one, and start that on which the row began.
	line, start int
	size, cells int
	quoted      bool
}

func (l *rowLimiter) Read(p []byte) (int, error) {
	n, err := l.text.Read(p)
	for _, c := range p[:n] {
		l.size++
		switch c {
		case '"':
			l.quoted = !l.quoted
		case l.separator:
			if !l.quoted {
				l.cells++
			}
		case '\n':
			if l.line++; !l.quoted {
				l.start, l.size, l.cells = l.line, 0, 0
			}
		}
	}
	if l.size > maxRowBytes || l.cells > maxRowCells {
		return n, input.At(l.start, fmt.Errorf("the row is past the limit of %d MiB or %d cells; check its quotation marks and line ends", maxRowBytes>>20, maxRowCells))
	}
	return n, err
}

// swallowedLines returns how many further lines a row covers, if those look like
// rows themselves. That happens where the writer did not quote, and one cell
// starts with a quotation mark and a later one ends with another.
func swallowedLines(cells []string, separator string) int {
	multiline := func(cell string) bool { return strings.Contains(cell, "\n") }
	if !slices.ContainsFunc(cells, multiline) {
		return 0
	}
	unquoted := slices.Clone(cells)
	for i, cell := range cells {
		if !multiline(cell) {
			unquoted[i] = strings.ReplaceAll(cell, separator, "")
		}
	}
	lines, wide, alike, separated := 0, 0, 0, true
	for line := range strings.Lines(strings.Join(unquoted, separator)) {
		if lines++; strings.TrimSpace(line) == "" {
			continue
		}
		parts := strings.SplitN(line, separator, len(cells)+1)
		if separated = separated && len(parts) > 1; len(parts) >= len(cells) {
			wide++
		}
		if resembles(parts, cells) {
			alike++
		}
	}
	if alike > 1 || wide > 1 && separated {
		return lines - 1
	}
	return 0
}

// resembles reports whether cells have amounts, or blanks, where a row has its
// amounts: at least two, and one in the last such column.
func resembles(cells, row []string) bool {
	amounts, last := 0, false
	for i, known := range row {
		if !isAmount(known) || strings.Contains(known, "\n") {
			continue
		}
		cell := strings.TrimSpace(Row{Cells: cells}.Cell(i))
		if last = isAmount(cell); last {
			amounts++
		} else if cell != "" {
			return false
		}
	}
	return last && amounts > 1
}

func isAmount(cell string) bool {
	cell = strings.TrimSpace(cell)
	return cell != "" && (cell[0] >= '0' && cell[0] <= '9' || strings.EqualFold(cell, "none") || input.LooksLikeDate(cell))
}

// checkTitles refuses rows among the lines above the header, which are skipped as
// titles. They get there when a file is sorted whole, or joined to another.
func checkTitles(head string, h header, expected []string) error {
	var first []string
	for below := newCSV(strings.NewReader(head[h.end:]), h.separator); !slices.ContainsFunc(first, isAmount); {
		var err error
		if first, err = below.Read(); err != nil {
			break
		}
	}
	line, underHeader := 0, false
	for text := range strings.Lines(head[:h.end]) {
		cells := cellsOf(text, h.separator)
		if line++; line < h.line && (resembles(cells, first) || underHeader && slices.ContainsFunc(cells, isAmount)) {
			return input.At(line, fmt.Errorf("this row is above the header on line %d; keep one header, above all the rows", h.line))
		}
		underHeader = countKnown(columnsOf(cells), expected) > 1
	}
	return nil
}
