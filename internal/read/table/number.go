package table

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// marks are the decimal marks that a file is seen to use. They settle what
// "1,200" and "1.200" mean in it.
type marks struct {
	point, comma bool
	// Spreadsheets use semicolons where the comma is the decimal mark.
	semicolons bool
}

var (
	twoReadings = regexp.MustCompile(`^-?[1-9]\d{0,2}[.,]\d{3}\s*\pL*$`)
	fraction    = regexp.MustCompile(`^-?[\d.,]*\d([.,])\d+$`)
)

func findMarks(head string, separator rune) marks {
	seen := marks{semicolons: separator == ';'}
	rows := newCSV(strings.NewReader(head), separator)
	for cells, err := rows.Read(); err == nil; cells, err = rows.Read() {
		for _, cell := range cells {
			seen.see(strings.TrimSpace(cell))
		}
	}
	return seen
}

func (m *marks) see(cell string) {
	if (m.point || !strings.Contains(cell, ".")) && (m.comma || !strings.Contains(cell, ",")) {
		return
	}
	parts := fraction.FindStringSubmatch(cell)
	if parts != nil && strings.Count(cell, parts[1]) == 1 && !twoReadings.MatchString(cell) {
		m.point = m.point || parts[1] == "."
		m.comma = m.comma || parts[1] == ","
	}
}

// Amount returns a cell of column i for one of the parsers in [input]: with a
// doubtful comma read as the rest of the file uses it, and with the column's
// unit if the cell has none.
func (r *Reader) Amount(row Row, i int) (string, error) {
	cell := row.Cell(i)
	if strings.ContainsAny(cell, ".,") {
		var err error
		if cell, err = r.disambiguate(cell); err != nil {
			return "", err
		}
	}
	if unit := r.Columns[i].Unit; unit != "" && cell != "" {
		if _, err := input.ParseNumber(cell); err == nil {
			cell += unit
		}
	}
	return cell, nil
}

// disambiguate reads a cell by the file's marks. The top of the file gave those, so a
// cell further down may yet show that an earlier one was misread.
func (r *Reader) disambiguate(cell string) (string, error) {
	before := r.marks
	if r.marks.see(cell); r.marks != before {
		for _, earlier := range r.doubtful {
			was, _ := before.disambiguate(earlier)
			if is, _ := r.marks.disambiguate(earlier); is != was {
				return "", fmt.Errorf("%.40q has another decimal mark than %q above was read with; keep to one, and do not group digits", cell, earlier)
			}
		}
	}
	// Two readings need three digits after the only mark.
	if mark := strings.IndexAny(cell, ".,"); len(cell)-mark < 4 || !twoReadings.MatchString(cell) {
		return cell, nil
	}
	r.doubtful[strings.Count(cell, ",")] = cell
	return r.marks.disambiguate(cell)
}

// disambiguate takes a cell that has two readings.
func (m marks) disambiguate(cell string) (string, error) {
	m.comma = m.comma || m.semicolons && !m.point
	switch {
	case m.point == m.comma || m.point && strings.Contains(cell, ".") || cell == "":
		return cell, nil
	case strings.Contains(cell, "."):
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
	return Parse(r, row, i, input.ParseNumber)
}

// Parse reads the cell of column i with one of the parsers in [input]. The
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
