package report

import (
	"slices"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Response is one kind of task's runs under a series of caps.
type Response struct {
	Title  string
	Source scheduler.Source
	// Runs has the one without a cap first, whose peak stands for one, and then ever lower caps.
	Runs []CappedRun
	// Eco is the cap that the capper of that name would choose, or 0 for none.
	Eco units.Watts
}

// CappedRun is a task alone on a node. Watts are its mean and the node's idle together.
type CappedRun struct {
	Cap, Watts units.Watts
	Seconds    units.Seconds
}

// Joules returns the run's energy, idle included.
func (r CappedRun) Joules() units.Joules { return r.Watts.Over(r.Seconds) }

// Change returns by how many per cent a run's time and energy exceed those without a cap.
func (r *Response) Change(run CappedRun) (time, energy float64) {
	return 100 * float64(run.Seconds/r.Runs[0].Seconds-1), 100 * float64(run.Joules()/r.Runs[0].Joules()-1)
}

// ResponsesSVG draws run time and energy against the cap, in a chart for each response.
func ResponsesSVG(responses []Response) string {
	var charts []chart.Chart
	for _, r := range responses {
		time := chart.Band{Key: chart.Key{Name: "run time", Color: chart.Amber, Shape: chart.Square}}
		energy := chart.Band{Key: chart.Key{Name: "energy, idle included", Color: chart.Blue, Shape: chart.Dot}}
		at := func(limit units.Watts, change float64) chart.Point {
			return chart.Point{X: chart.Exactly(float64(limit)), Y: chart.Exactly(change)}
		}
		var low, high float64
		for _, run := range slices.Backward(r.Runs) {
			slower, dearer := r.Change(run)
			time.Points, energy.Points = append(time.Points, at(run.Cap, slower)), append(energy.Points, at(run.Cap, dearer))
			low, high = min(low, slower, dearer), max(high, slower, dearer)
		}
		c := chart.Curves{Keys: []chart.Key{time.Key, energy.Key}, XLabel: "cap", XUnit: "W", YLabel: "change against no cap", YUnit: chart.Percent, Height: 240}
		c.Title, c.Subtitle = r.Title, "One run at each cap. The last had none, and took "+r.Runs[0].Seconds.String()+"; it is drawn at its peak."
		c.Mark, _ = provenance(r.Source == scheduler.SourceSim, r.Source == scheduler.SourceModel)
		c.Facets = []chart.Facet{{Bands: []chart.Band{time, energy}}}
		if r.Eco > 0 {
			eco := chart.Band{Key: chart.Key{Name: "eco's cap, " + r.Eco.String(), Color: chart.Red, Shape: chart.Dashed}, Points: []chart.Point{at(r.Eco, low), at(r.Eco, high)}}
			c.Keys, c.Facets[0].Bands = append(c.Keys, eco.Key), []chart.Band{eco, time, energy}
		}
		drawn := c.Draw()
		// The ends of eco's line are no runs, so they get no markers.
		drawn.Plots[0].Points = slices.DeleteFunc(drawn.Plots[0].Points, func(p chart.Point) bool { return p.Color == chart.Red })
		charts = append(charts, drawn)
	}
	return chart.Stack("Response to caps", charts...).SVG()
}
