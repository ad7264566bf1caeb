package scheduler

import (
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/units"
)

// SetGrid lays a series over what is known of a signal, and journals what is new in it.
func (c *Core) SetGrid(now units.Seconds, signal grid.Signal, series grid.Series) {
	c.begin(now)
	known, given := c.grid[signal]
	if news := known.News(series); !given || len(news.Spans) > 0 {
		c.out.record(Record{Kind: KindGrid, Name: string(signal), Series: &news}).AddTo(&c.grid)
		c.holds.outlook = nil
		c.holds.outdate()
	}
}

// Grid returns the series that are known. The caller does not change them.
func (c *Core) Grid() grid.Signals { return c.grid }

// AddTo adds the series of a record of [KindGrid] to some, and ignores any other.
func (r *Record) AddTo(signals *grid.Signals) {
	if r.Kind == KindGrid && r.Series != nil {
		signals.Add(grid.Signal(r.Name), *r.Series)
	}
}

func (c *Core) gridSnapshot() (records []Record) {
	for _, signal := range slices.Sorted(maps.Keys(c.grid)) {
		records = append(records, Record{Kind: KindGrid, Name: string(signal), Series: new(c.grid[signal])})
	}
	return records
}
