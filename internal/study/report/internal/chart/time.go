package chart

import (
	"fmt"

	"gonum.org/v1/plot/vg"
)

// Period is a stretch of time in seconds.
type Period struct {
	Start float64 `json:"start"`
	End   float64 `json:"end"`
}

// Hover describes a chart of time to the page's script, which has the same
// types in JSDoc.
type Hover struct {
	Period
	Readings []Reading `json:"readings,omitempty"`
	// Rows name the chart's rows, from the top.
	Rows   []string `json:"rows,omitempty"`
	Layers []Layer  `json:"layers,omitempty"`
	Grid   *Grid    `json:"grid,omitempty"`
}

// Reading is a curve in words. Texts[i] holds from Edges[i] to Edges[i+1].
type Reading struct {
	Name  string    `json:"name"`
	Color Color     `json:"color"`
	Edges []float64 `json:"edges"`
	Texts []string  `json:"texts"`
}

// overTime draws a chart of time. What content adds is clipped to the data area
// by a viewport, which the page's script narrows to zoom.
func overTime(h Heading, keys []Key, hover *Hover, y scale, tall vg.Length, content func(*sheet, frame)) Chart {
	s := newSheet(h, keys, timeGutter, axisHeight, tall)
	f := frame{s.area, scale{low: hover.Start, high: hover.End}, y}
	s.data("", f, f.yAxis)
	if len(hover.Rows) == 0 {
		s.data("", f, f.grid)
	}
	fmt.Fprintf(&s.svg, `<svg class="data" %s viewBox="%.1f %.1f %.1f %.1f" preserveAspectRatio="none">`,
		s.place(s.area), s.area.Min.X, s.height-s.area.Max.Y, s.area.Size().X, tall)
	content(s, f)
	s.svg.WriteString("</svg>\n")
	f.x = Seconds.between(hover.Start, hover.End, 10)
	s.layer(`class="time"`, f.with(f.xAxis))
	chart := s.chart()
	chart.Hover = hover
	return chart
}
