package configs

import (
	"cmp"
	"time"

	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/read/gridfile"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/units"
)

// Grid is the carbon intensity and the price of electricity, and whether work waits for better ones.
type Grid struct {
	Carbon   string        `key:"carbon" path:"" help:"file of the grid's carbon intensity over time"`
	Price    string        `key:"price" path:"" help:"file of the price of electricity over time"`
	Follow   string        `key:"follow" default:"none" oneof:"none,carbon,price" help:"hold tasks for the cleanest or the cheapest hours"`
	MaxDelay units.Seconds `key:"max_delay" default:"24h" help:"the longest that any task is held"`
	Forecast string        `key:"forecast" path:"" help:"file to follow in place of the one that the run is counted by"`
	Start    string        `key:"start" help:"date and time at which a simulation starts (default: a trace's own, or where the files begin)"`
}

// Files returns the paths of the series that are given.
func (g Grid) Files() map[grid.Signal]string {
	files := map[grid.Signal]string{}
	for signal, path := range map[grid.Signal]string{grid.Carbon: g.Carbon, grid.Price: g.Price, grid.Forecast: g.Forecast} {
		if path != "" {
			files[signal] = path
		}
	}
	return files
}

func (g Grid) check() error {
	_, badStart := g.start(time.UTC)
	switch {
	case g.Follow == "none" && g.Forecast != "":
		return settings.Invalid("grid.forecast", "is of use only to follow; set grid.follow to carbon or price")
	case badStart != nil:
		return settings.Invalid("grid.start", "%w", badStart)
	}
	return nil
}

// start returns the zero time if none is set.
func (g Grid) start(zone *time.Location) (time.Time, error) {
	if g.Start == "" {
		return time.Time{}, nil
	}
	date, err := new(input.Dates).Parse(g.Start)
	first, _ := date.In(zone)
	return first, err
}

func (g Grid) read(signal grid.Signal, zone *time.Location) (gridfile.File, error) {
	forecast := signal == grid.Forecast
	return gridfile.Read(g.Files()[signal], gridfile.Options{Price: signal == grid.Price || forecast && g.Follow == "price", Forecast: forecast, Zone: zone})
}

// firstDate returns when the dated series that a run is counted by have all begun, or else
// the forecast has. It is the zero time if none has dates.
func (g Grid) firstDate(zone *time.Location) (first time.Time) {
	for _, signal := range []grid.Signal{grid.Carbon, grid.Price, grid.Forecast} {
		if g.Files()[signal] == "" || signal == grid.Forecast && !first.IsZero() {
			continue
		}
		// Run.Series reports a file that cannot be read.
		if file, err := g.read(signal, zone); err == nil && file.Dated && (first.IsZero() || file.Spans[0].From > unixTime(first)) {
			first = dateOf(file.Spans[0].From)
		}
	}
	return first
}

// Series reads one of [Grid.Files] for a run that starts then, as [Run.Budgets] takes
// it, less what is over by the start. The notes are for the user.
func (r Run) Series(signal grid.Signal, start time.Time) (series grid.Series, notes []string, err error) {
	file, err := r.Grid.read(signal, start.Location())
	if err != nil {
		return series, nil, err
	}
	var zero units.Seconds
	if file.Dated {
		if r.Master == "sim" {
			_, schedules, _ := r.schedules(start.Location()) // Budgets reports any error.
			start = r.simulatedStart(schedules, start.Location())
		}
		zero = unixTime(start)
	}
	series = grid.Series{Currency: file.Currency, Spans: []grid.Span{}}
	since := func(at units.Seconds) units.Seconds { return units.Seconds(units.ToMilli(at - zero).Float()) }
	for _, span := range file.Spans {
		if span.To > zero {
			series.Spans = append(series.Spans, grid.Span{From: max(since(span.From), 0), To: since(span.To), Value: span.Value})
		}
	}
	if end := file.Spans[len(file.Spans)-1].To; end <= zero {
		file.Notes = append(file.Notes, r.Grid.Files()[signal]+": it ends at "+dateOf(end).In(start.Location()).Format("2006-01-02 15:04 MST")+", before the run starts")
	}
	return series, file.Notes, nil
}

// simulatedStart returns the date at which a simulation starts.
func (r Run) simulatedStart(schedules []*schedule, zone *time.Location) time.Time {
	given, _ := r.Grid.start(zone) // Complete has checked it.
	if start := cmp.Or(given, earliestDate(schedules)); !start.IsZero() {
		return start
	}
	if start := r.Grid.firstDate(zone); !start.IsZero() {
		return start
	}
	return midnight(schedules)
}
