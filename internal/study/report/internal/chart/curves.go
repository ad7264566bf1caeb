package chart

import (
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Curves is a chart of one quantity against a number, in panels that share their axes.
type Curves struct {
	Heading
	Keys           []Key
	XLabel, YLabel string
	XUnit, YUnit   Unit
	// Height is that of each panel. There may be any number of them.
	Height float64
	Facets []Facet
}

// Facet is a panel of curves. Its title may be empty.
type Facet struct {
	Title string
	Bands []Band
}

// Band is a line through points, from left to right, in a band from their Y.Low
// to their Y.High. The points are drawn with its key.
type Band struct {
	Key
	Points []Point
}

// Draw draws the chart.
func (c Curves) Draw() Chart {
	left, right, bottom, top := math.Inf(1), math.Inf(-1), math.Inf(1), math.Inf(-1)
	for _, facet := range c.Facets {
		for _, band := range facet.Bands {
			for _, p := range band.Points {
				left, right, bottom, top = min(left, p.X.Value), max(right, p.X.Value), min(bottom, p.Y.Low), max(top, p.Y.High)
			}
		}
	}
	s := newSheet(c.Heading, c.Keys, timeGutter, axisHeight+24, vg.Length(c.Height))
	share := s.area.Size().X / vg.Length(len(c.Facets))
	for i, facet := range c.Facets {
		f := frame{s.area, c.XUnit.around(left, right, 4), c.YUnit.around(bottom, top, 6)}
		f.area.Min.X += share * vg.Length(i)
		f.area.Max.X, f.x.label, f.y.label = f.area.Min.X+share-12, facet.Title+" "+c.XLabel, c.YLabel
		if s.data("", f, f.grid, f.xAxis); i == 0 {
			s.data("", f, f.yAxis)
		}
		for _, band := range facet.Bands {
			s.data(band.series(), f, band.paint)
		}
	}
	return s.chart()
}

func (b Band) paint(c draw.Canvas, x, y func(float64) vg.Length) {
	var line, outline []vg.Point
	for _, p := range b.Points {
		line = append(line, p.at(x, y))
		outline = slices.Concat([]vg.Point{{X: x(p.X.Value), Y: y(p.Y.Low)}}, outline, []vg.Point{{X: x(p.X.Value), Y: y(p.Y.High)}})
		b.Shape.draw(c, b.Color, p.at(x, y))
	}
	c.FillPolygon(b.Color.Faded(0.2), outline)
	c.StrokeLines(stroke(b.Color, 1.6, false), line)
}
