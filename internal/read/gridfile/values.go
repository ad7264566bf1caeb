package gridfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/table"
)

// blanks are how files spell a value that they lack.
var blanks = []string{"", "-", "n/a", "n/e", "na", "nan", "null", "#n/a"}

// values reads rows' values in grams, or whole currency, per kWh.
type values struct {
	*sheet
	price                                 bool
	column, spare, unitColumn, coinColumn int
	// unit is that of the last row, which said so.
	unit unit
	said string
	// forecasts counts the values that came from the spare column.
	forecasts int
}

func newValues(s *sheet, options Options) (v *values, err error) {
	v = &values{sheet: s, price: options.Price}
	v.unitColumn, _ = s.find("unit", "units")
	v.coinColumn, _ = s.find("currency")
	v.column, v.spare, err = valueColumns(s.titles, options)
	return v, err
}

func (v *values) of(row table.Row) (value float64, blank bool, err error) {
	isBlank := func(column int) bool { return slices.Contains(blanks, strings.ToLower(row.Cell(column))) }
	column := v.column
	if isBlank(column) {
		if column = v.spare; isBlank(column) {
			return 0, true, nil
		}
		v.forecasts++
	}
	if said := strings.Join([]string{v.titles[column], row.Cell(v.coinColumn), row.Cell(v.unitColumn), v.sheet.unit}, " "); said != v.said {
		u, err := unitOf(said, v.price)
		if err == nil && v.said != "" && u.currency != v.unit.currency {
			err = fmt.Errorf("the currency changes from %q to %q; keep to one", v.unit.currency, u.currency)
		}
		if v.unit, v.said = u, said; err != nil {
			return 0, false, err
		}
	}
	text, err := v.number(row, column)
	sign := 1.0
	if digits, negative := strings.CutPrefix(strings.Replace(text, "\u2212", "-", 1), "-"); negative && v.price {
		text, sign = digits, -1
	}
	if err == nil {
		value, err = input.ParseNumber(text)
	}
	return sign * v.unit.of(value), false, input.About(v.titles[column], err)
}
