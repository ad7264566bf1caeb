package logs

import (
	"slices"

	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/units"
)

// Bill returns the grams or the money of all the nodes' energy between two times, or nil
// if the run has no such series.
func (r *Run) Bill(signal grid.Signal, from, to units.Seconds) *grid.Bill {
	series, given := r.Grid[signal]
	if !given {
		return nil
	}
	bill := &grid.Bill{Series: series}
	for _, node := range r.Meta.Nodes {
		for _, row := range within(r.Power[node.Name], from, to) {
			bill.Add(row.Watts, max(row.Start, from), min(row.End, to))
		}
	}
	return bill
}

func (s *Summary) bill(r *Run, from, to units.Seconds) {
	if s.Energy == nil {
		return
	}
	if bill := r.Bill(grid.Carbon, from, to); bill != nil {
		s.CO2, s.CO2Coverage = bill.Total(), new(bill.Coverage())
	}
	if bill := r.Bill(grid.Price, from, to); bill != nil {
		s.Cost, s.CostCoverage, s.Currency = bill.Total(), new(bill.Coverage()), bill.Series.Currency
	}
}

// Of returns the grams or the money of the job's energy above idle, or nil if that is unknown.
func (j Job) Of(series grid.Series) *float64 {
	bill := grid.Bill{Series: series}
	for _, try := range append(slices.Clip(j.earlier), j.Last) {
		for i := range try {
			if part := &try[i]; part.Joules != nil && part.Start != units.Never {
				bill.Spread(*part.Joules, part.Start, part.End)
			}
		}
	}
	if _, known := j.Joules(); !known {
		return nil
	}
	return bill.Total()
}

// billed adds the columns of grams and money to the header of a run that has a series.
func (r *Run) billed(header string) string {
	if r.Grid == nil {
		return header
	}
	return header + ",co2_g,cost"
}

// bill adds the cells of those columns.
func (c cells) bill(signals grid.Signals, of func(grid.Series) *float64) cells {
	if signals == nil {
		return c
	}
	for _, signal := range [...]grid.Signal{grid.Carbon, grid.Price} {
		if amount := of(signals[signal]); amount != nil {
			c = c.number(*amount)
		} else {
			c = c.blank()
		}
	}
	return c
}
