package gridfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/table"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

// sheet is a file as titled columns, whatever its format.
type sheet struct {
	titles []string
	// line is that of the titles.
	line int
	// unit is what the file says of its values outside the rows.
	unit string
	rows []table.Row
	// number returns a cell with any doubtful decimal mark settled.
	number func(table.Row, int) (string, error)
}

// find returns the first column that has one of some titles, or -1, and what follows the title.
func (s *sheet) find(titles ...string) (column int, qualifier string) {
	for _, want := range titles {
		for i, title := range s.titles {
			if parts := qualified.FindStringSubmatch(words(title)); parts != nil && parts[1] == want {
				return i, parts[2]
			}
		}
	}
	return -1, ""
}

func (s *sheet) read(options Options) (File, error) {
	times, err := newTimes(s, options.Zone)
	if err != nil {
		return File{}, err
	}
	values, err := newValues(s, options)
	if err != nil {
		return File{}, input.At(s.line, err)
	}
	points := make([]point, len(s.rows))
	for i, row := range s.rows {
		p := &points[i]
		if p.From, p.To, err = times.of(row); err == nil {
			p.Value, p.blank, err = values.of(row)
		}
		if p.line = row.Line; err != nil {
			return File{}, input.At(row.Line, err)
		}
	}
	if points, err = order(points); err != nil || len(points) == 0 {
		return File{}, err
	}
	file, holes := File{Dated: times.dated, Currency: values.unit.currency}, 0
	if file.Spans, holes = spansOf(points, !times.plain); holes > 0 && times.plain && file.Dated {
		file.Notes = append(file.Notes, fmt.Sprintf("where rows seem to be missing (%d times), the value above holds; give a row with no value to mark a gap", holes))
	}
	if values.forecasts > 0 {
		file.Notes = append(file.Notes, fmt.Sprintf("%d values are forecasts, as it has no outcome for them", values.forecasts))
	}
	if !file.Dated && !times.elapsed {
		err = input.CheckNotDayNumbers(points[0].From, points[len(points)-1].From)
	}
	return file, err
}

// headerNames are what the row of titles is found by.
var headerNames = func() (names []string) {
	for _, title := range slices.Concat(timeTitles, []string{"gco2_per_kwh", "price", "value"}) {
		names = append(names, input.Fold(title), input.Fold(title)+"_utc")
	}
	return append(names, "elapsed_s", "time_s", "mtu_(cet/cest)")
}()

func parseCSV(data []byte, options Options) (File, error) {
	rows, err := table.Open(bytes.NewReader(data), headerNames...)
	if errors.Is(err, table.ErrNoHeader) {
		err = errors.New(`no row has the title time, "time (UTC)" or elapsed; begin with one like time,gco2_per_kwh, and put any other zone in the times, as in 01:00+09:00`)
	}
	if err != nil {
		return File{}, err
	}
	s := sheet{line: rows.HeaderLine, number: rows.Amount}
	for i := range rows.Columns {
		s.titles, rows.Columns[i].Unit = append(s.titles, rows.Columns[i].Title), ""
	}
	err = rows.Each(func(row table.Row) error {
		if row.Cells = slices.Clone(row.Cells); len(s.rows) == maxSpans {
			return errTooMany
		}
		s.rows = append(s.rows, row)
		return nil
	})
	if err != nil {
		return File{}, err
	}
	return s.read(options)
}

// parseJSON reads the longest list of objects in a document as rows, and their keys as titles.
func parseJSON(data []byte, options Options) (File, error) {
	root, err := tree.ParseJSON(data)
	if err != nil {
		return File{}, err
	}
	s := sheet{number: func(row table.Row, i int) (string, error) { return row.Cell(i), nil }}
	list := s.search(root)
	if len(list) == 0 {
		return File{}, fmt.Errorf("the file has no list of times and values; it begins %.80q", strings.Join(strings.Fields(string(data[:min(len(data), 200)])), " "))
	} else if len(list) > maxSpans {
		return File{}, errTooMany
	}
	for _, item := range list {
		row := table.Row{Line: item.Line}
		s.flatten(item, "", &row)
		s.rows = append(s.rows, row)
	}
	return s.read(options)
}

// search returns the longest list of objects in a node, and notes any unit that stands outside it.
func (s *sheet) search(node tree.Node) (longest []tree.Node) {
	if node.Kind == tree.List && len(node.Items) > 0 && node.Items[0].Kind == tree.Map {
		if longest = node.Items; len(longest) > 1 {
			return longest
		}
	}
	for _, item := range node.Items {
		if key := input.Fold(item.Key); key == "unit" || key == "units" {
			s.unit = item.Text
		}
		if list := s.search(item); len(list) > len(longest) {
			longest = list
		}
	}
	return longest
}

func (s *sheet) flatten(node tree.Node, prefix string, row *table.Row) {
	const maxColumns = 64
	for _, item := range node.Items {
		title := prefix + item.Key
		if item.Kind == tree.Map {
			s.flatten(item, title+".", row)
		}
		if item.Kind == tree.Map || item.Kind == tree.List {
			continue
		}
		if !slices.Contains(s.titles, title) && len(s.titles) < maxColumns {
			s.titles = append(s.titles, title)
		}
		if i := slices.Index(s.titles, title); i >= 0 {
			row.Cells = append(row.Cells, make([]string, len(s.titles)-len(row.Cells))...)
			if item.Kind == tree.Scalar {
				row.Cells[i] = item.Text
			}
		}
	}
}
