// Package table reads CSV as people and spreadsheets save it: with commas,
// semicolons or tabs, a byte-order mark, decimal commas, titles above the
// header, empty rows and any letter case. It also guards the text that we write.
//
// Its errors carry the line; callers add the file with [input.In].
package table

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// ErrNoHeader says that no row near the top names any of the expected columns.
var ErrNoHeader = errors.New("no header row")

// Column is a cell of the header.
type Column struct {
	// Title is as the file has it. Name is its [input.Fold], less the Unit: the
	// title "Idle Watts (kW)" has the name "idle_watts" and the unit "kW".
	Title, Name, Unit string
}

// Reader streams the rows of a table.
type Reader struct {
	Columns []Column
	// HeaderLine is the line that the columns are on, or 0 if there is none.
	HeaderLine int

	csv   *csv.Reader
	marks marks
	// doubtful has a cell that was read by those marks, for each mark that it may hold.
	doubtful [2]string
}

// Row is a row that is not empty. Its cells are trimmed and unguarded.
type Row struct {
	Line  int
	Cells []string
}

// Cell returns the cell in column i, or "" if i is negative or the row ends
// before it.
func (r Row) Cell(i int) string {
	if i < 0 || i >= len(r.Cells) {
		return ""
	}
	return r.Cells[i]
}

// Open finds the header: the row near the top that has most of the expected
// column names. Other columns may be there, and some of these may not.
func Open(source io.Reader, expected ...string) (*Reader, error) {
	text, head, err := peek(source)
	if err != nil {
		return nil, err
	}
	found := findHeader(head, expected)
	if found.line == 0 {
		if !utf8.ValidString(head) || strings.ContainsRune(head, 0) {
			return nil, input.ErrEncoding
		}
		return nil, fmt.Errorf("%w; the first row must name the columns, such as %s",
			ErrNoHeader, strings.Join(expected[:min(len(expected), 5)], ","))
	}
	for i, column := range found.columns {
		// Columns that are not ours may differ in their brackets alone.
		same := func(c Column) bool {
			return c.Name == column.Name && (c.Unit == column.Unit || slices.Contains(expected, c.Name))
		}
		// The key after a dot, as in "env.PATH", keeps its case.
		if column.Name != "" && !strings.Contains(column.Name, ".") && slices.ContainsFunc(found.columns[:i], same) {
			return nil, input.At(found.line, fmt.Errorf("column %q is there twice; remove one", column.Title))
		}
	}
	if err := checkTitles(head, found, expected); err != nil {
		return nil, err
	}
	return start(text, head, found)
}

// OpenBare reads a table that has no header, as if it had these columns.
func OpenBare(source io.Reader, names ...string) (*Reader, error) {
	text, head, err := peek(source)
	if err != nil {
		return nil, err
	}
	bare := header{separator: ',', columns: columnsOf(names)}
	first, _, _ := strings.Cut(strings.TrimLeft(head, " \n"), "\n")
	for _, separator := range "|\t;" {
		if len(cellsOf(first, separator)) >= len(names) {
			bare.separator = separator
		}
	}
	return start(text, head, bare)
}

// peek returns the text of source and its first lines, which are not consumed.
func peek(source io.Reader) (*bufio.Reader, string, error) {
	text := bufio.NewReaderSize(input.Text(source), headBytes)
	head, err := text.Peek(headBytes)
	lines := string(head)
	if errors.Is(err, io.EOF) {
		return text, lines, nil
	}
	return text, lines[:strings.LastIndexByte(lines, '\n')+1], err
}

func start(text *bufio.Reader, head string, h header) (*Reader, error) {
	_, err := text.Discard(h.end)
	rows := &rowLimiter{text: text, separator: byte(h.separator), line: h.line + 1, start: h.line + 1}
	r := &Reader{Columns: h.columns, HeaderLine: h.line, csv: newCSV(rows, h.separator)}
	r.marks = findMarks(head[h.end:], h.separator)
	return r, err
}

func newCSV(text io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return r
}

// Index returns the position of the first of these names that is a column, or -1.
func (r *Reader) Index(names ...string) int {
	for _, name := range names {
		if i := slices.IndexFunc(r.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
			return i
		}
	}
	return -1
}

// Each visits the rows below the header until there is an error, which it puts
// on the row's line. The slice of cells is reused; the strings in it may be kept.
func (r *Reader) Each(visit func(Row) error) error {
	for {
		row, err := r.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = input.At(row.Line, visit(row))
		}
		if err != nil {
			return err
		}
	}
}

func (r *Reader) next() (Row, error) {
	for {
		cells, err := r.csv.Read()
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return Row{}, input.At(r.HeaderLine+broken.StartLine, errors.New(
				`a quotation mark is out of place; put the whole cell in quotes and double those inside it, as in "echo ""hi"""`))
		} else if err != nil {
			return Row{}, err
		}
		line, _ := r.csv.FieldPos(0)
		row := Row{r.HeaderLine + line, cells}
		if more := swallowedLines(cells, string(r.csv.Comma)); more > 0 {
			return row, input.At(row.Line, fmt.Errorf(
				"a quotation mark opens here and closes on line %d, which would make one row of them all; remove the two marks", row.Line+more))
		}
		if empty, err := r.trimCells(cells); err != nil || !empty {
			return row, input.At(row.Line, err)
		}
	}
}

func (r *Reader) trimCells(cells []string) (empty bool, err error) {
	empty = true
	for i, cell := range cells {
		if cells[i] = Unguard(strings.TrimSpace(cell)); cells[i] == "" {
			continue
		}
		empty = false
		if !utf8.ValidString(cell) {
			return false, input.ErrEncoding
		}
		if i >= len(r.Columns) && strings.Contains(strings.Join(cells, ""), "\x00") {
			return false, errors.New("it holds NUL bytes, as a crash or a bad copy leaves; mend or delete the line")
		} else if i >= len(r.Columns) {
			return false, fmt.Errorf("%d cells for %d columns; put quotes around a cell that holds %q",
				len(cells), len(r.Columns), r.csv.Comma)
		}
	}
	return empty, nil
}
