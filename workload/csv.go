package workload

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/table"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
	"github.com/rheostat-sched/rheostat/units"
)

// column is a field, or with a key, as in "env.PATH", one item of a field's map.
// A column without a title has no field.
type column struct {
	*field
	key string
}

func (b *builder) readCSV(text io.Reader) error {
	rows, err := table.Open(text, slices.Concat(fieldNames, []string{traceNodes, traceRuntime})...)
	if err != nil {
		return err
	}
	if rows.Index(traceNodes) >= 0 && rows.Index(traceRuntime) >= 0 {
		return b.readTrace(rows)
	}
	columns, err := columnsOf(rows.Columns)
	if err != nil {
		return input.At(rows.HeaderLine, err)
	}
	var cpuAbove float64
	return rows.Each(func(row table.Row) error {
		e := b.begin()
		err := setCells(e, columns, rows, row)
		if err == nil && e.isTotal(cpuAbove) {
			err = errTotalRow
		}
		cpuAbove += e.CPU
		return b.finish(row.Line, err)
	})
}

// isTotal reports whether e is a spreadsheet's row of totals, which the
// simulator would otherwise run.
func (e *entry) isTotal(cpuAbove float64) bool {
	return (saysTotal(e.Name) || saysTotal(e.Job)) && e.Cmd == "" && units.ToMilli(e.CPU) == units.ToMilli(cpuAbove)
}

var errTotalRow = errors.New("this row is the total of those above it; remove it")

func saysTotal(cell string) bool {
	return strings.EqualFold(cell, "total") || strings.EqualFold(cell, "sum")
}

func columnsOf(header []table.Column) ([]column, error) {
	columns := make([]column, len(header))
	for i, title := range header {
		if title.Name == "" {
			continue
		}
		name, _, dotted := strings.Cut(title.Name, ".")
		found, err := findField(name)
		if err != nil {
			return nil, err
		}
		columns[i].field = &fields[found]
		if dotted {
			_, key, _ := strings.Cut(title.Title, ".")
			if title.Unit != "" {
				key = strings.TrimSpace(key[:strings.LastIndexAny(key, "([")])
			}
			if columns[i].key = key; !columns[i].nested || key == "" {
				return nil, input.Unknown("field", title.Title, fieldNames)
			}
		}
	}
	return columns, nil
}

func setCells(e *entry, columns []column, rows *table.Reader, row table.Row) error {
	for i, cell := range row.Cells {
		if cell == "" {
			continue
		}
		c := columns[i]
		if c.field == nil {
			return fmt.Errorf("column %d holds %.40q but has no title; name it or remove it", i+1, cell)
		}
		var err error
		if c.numeric {
			cell, err = rows.Amount(row, i)
		}
		if unit := rows.Columns[i].Unit; c.numeric && unit != "" && !strings.EqualFold(unit, "W") && strings.ContainsAny(cell, "[{=") {
			err = fmt.Errorf("the title's unit %q does not reach into a list or map; remove it, and give each figure its unit", unit)
		}
		if err == nil {
			err = c.set(e, c.node(cell))
		}
		if err != nil {
			return input.About(c.name, err)
		}
	}
	return nil
}

func (c column) node(cell string) tree.Node {
	if c.key == "" {
		return tree.Text(cell)
	}
	return tree.Node{Kind: tree.Map, Items: []tree.Node{{Kind: tree.Scalar, Key: c.key, Text: cell}}}
}
