package table

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/units"
)

// marks are the decimal marks that a file is seen to use. They settle what
// "1,200" and "1.200" mean in it.
type marks struct{ point, comma bool }

var (
	twoReadings = regexp.MustCompile(`^-?[1-9]\d{0,2}([.,])\d{3}\s*\pL*$`)
	fraction    = regexp.MustCompile(`^-?[\d.,]*\d([.,])\d+$`)
)

func findMarks(head string, separator rune) marks {
	var seen marks
	rows := newCSV(strings.NewReader(head), separator)
	for cells, err := rows.Read(); err == nil; cells, err = rows.Read() {
		for _, cell := range cells {
			cell = strings.TrimSpace(cell)
			parts := fraction.FindStringSubmatch(cell)
			if parts != nil && strings.Count(cell, parts[1]) == 1 && !twoReadings.MatchString(cell) {
				seen.point = seen.point || parts[1] == "."
				seen.comma = seen.comma || parts[1] == ","
			}
		}
	}
	// Spreadsheets use semicolons where the comma is the decimal mark.
	if separator == ';' && !seen.point {
		seen.comma = true
	}
	return seen
}

// Amount returns a cell of column i for one of the parsers in [units]: with a
// doubtful comma read as the rest of the file uses it, and with the column's
// unit if the cell has none.
func (r *Reader) Amount(row Row, i int) (string, error) {
	cell := row.Cell(i)
	if cell == "" {
		return "", nil
	}
	if r.marks.comma || strings.Contains(cell, ",") {
		var err error
		if cell, err = r.marks.settle(cell); err != nil {
			return "", err
		}
	}
	if unit := r.Columns[i].Unit; unit != "" {
		if _, err := units.ParseNumber(cell); err == nil {
			cell += unit
		}
	}
	return cell, nil
}

func (m marks) settle(cell string) (string, error) {
	parts := twoReadings.FindStringSubmatch(cell)
	switch {
	case parts == nil || m.point == m.comma:
		return cell, nil
	case parts[1] == ".":
		return "", fmt.Errorf("%q is ambiguous, as this file seems to mark decimals with a comma; write %s or %s",
			cell, strings.Replace(cell, ".", "", 1), strings.Replace(cell, ".", ",", 1))
	case m.comma:
		return strings.Replace(cell, ",", ".", 1), nil
	}
	return strings.Replace(cell, ",", "", 1), nil
}

// Float reads the cell of column i as a number that is finite and not negative.
// The error names the column and the line.
func (r *Reader) Float(row Row, i int) (float64, error) {
	return Parse(r, row, i, units.ParseNumber)
}

// Parse reads the cell of column i with one of the parsers in [units]. The
// error names the column and the line.
func Parse[T any](r *Reader, row Row, i int, parse func(string) (T, error)) (value T, err error) {
	text, err := r.Amount(row, i)
	if err == nil {
		value, err = parse(text)
	}
	if err != nil && i >= 0 {
		err = input.About(r.Columns[i].Title, err)
	}
	return value, input.At(row.Line, err)
}
