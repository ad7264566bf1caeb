package chart

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Point is a marker or, if its shape is Block, a bar from zero.
type Point struct {
	Key
	X Range `json:"x"`
	Y Range `json:"y"`
	// Flagged points have a red ring.
	Flagged bool `json:"flagged"`
	// Caption is written beside the point, and Tip under the pointer.
	Caption string `json:"caption"`
	Tip     string `json:"tip"`
	// Link is the address that a click on the point leads to, if any.
	Link string `json:"link"`
}

// drawable returns the points that are finite, and widens two ranges to cover them.
func drawable(points []Point, x, y *Range) []Point {
	points = slices.DeleteFunc(slices.Clone(points), func(p Point) bool { return !p.X.finite() || !p.Y.finite() })
	for _, p := range points {
		x.cover(p.X.Low, p.X.High)
		y.cover(p.Y.Low, p.Y.High)
	}
	return points
}

// Scatter is a chart of points.
type Scatter struct {
	Heading
	Keys           []Key
	XLabel, YLabel string
	XUnit, YUnit   Unit
	Height         float64
	// Points that come earlier have the first choice of a place for their captions.
	Points []Point
	// Front is some of the points, from left to right, to join by steps.
	Front []Point
}

// Draw returns the chart.
func (s Scatter) Draw() Chart {
	x, y := nothing, nothing
	p := plot{Points: drawable(s.Points, &x, &y)}
	p.X = s.XUnit.around(s.XLabel, x)
	c := Chart{Heading: s.Heading, Keys: s.Keys, Height: s.Height, Y: s.YUnit.around(s.YLabel, y)}
	stairs, level := Band{Key: Key{Name: "front", Color: Muted, Shape: Dashed}}, Exactly(c.Y.High)
	for _, point := range drawable(s.Front, &x, &y) {
		at, next := Exactly(point.X.Value), Exactly(point.Y.Value)
		stairs.Points, level = append(stairs.Points, Point{X: at, Y: level}, Point{X: at, Y: next}), next
	}
	if len(stairs.Points) > 0 {
		stairs.Points = append(stairs.Points, Point{X: Exactly(p.X.High), Y: level})
		p.Bands = []Band{stairs}
	}
	c.Plots = []plot{p}
	return c
}

// CloseUp returns a chart of the front and the half of the points that is nearest
// to it, if those are many and lie in a small part of the whole chart.
func (s Scatter) CloseUp() []Chart {
	x, y := nothing, nothing
	all := drawable(s.Points, &x, &y)
	if len(all) < 10 || len(s.Front) == 0 || x.Low == x.High || y.Low == y.High {
		return nil
	}
	distance := func(p Point) float64 {
		least := math.Inf(1)
		for _, f := range s.Front {
			least = min(least, max(math.Abs(p.X.Value-f.X.Value)/(x.High-x.Low), math.Abs(p.Y.Value-f.Y.Value)/(y.High-y.Low)))
		}
		return least
	}
	nearest := slices.SortedStableFunc(slices.Values(all), func(a, b Point) int { return cmp.Compare(distance(a), distance(b)) })
	nearX, nearY := nothing, nothing
	drawable(nearest[:max(len(all)/2, len(s.Front))], &nearX, &nearY)
	if 3*(nearX.High-nearX.Low) > x.High-x.Low || 3*(nearY.High-nearY.Low) > y.High-y.Low {
		return nil
	}
	s.Points = slices.DeleteFunc(all, func(p Point) bool { return !nearX.holds(p.X.Value) || !nearY.holds(p.Y.Value) })
	s.Title += ", near the front"
	s.Subtitle = fmt.Sprintf("%d of the %d points. %s", len(s.Points), len(nearest), s.Subtitle)
	return []Chart{s.Draw()}
}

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
	Points []Point `json:"points"`
}

// Draw returns the chart.
func (c Curves) Draw() Chart {
	x, y, plots := nothing, nothing, make([]plot, len(c.Facets))
	for i, facet := range c.Facets {
		p := &plots[i]
		for _, band := range facet.Bands {
			if band.Points = drawable(band.Points, &x, &y); len(band.Points) > 0 {
				p.Bands = append(p.Bands, band)
			}
			for _, point := range band.Points {
				// The band stands for the whiskers, unless a lone point gives it no width.
				if len(band.Points) > 1 {
					point.Y = Exactly(point.Y.Value)
				}
				point.Key = band.Key
				if band.Shape < Dot {
					point.Shape = Dot
				}
				p.Points = append(p.Points, point)
			}
		}
	}
	for i := range plots {
		plots[i].Title, plots[i].X = c.Facets[i].Title, c.XUnit.around(c.XLabel, x)
	}
	return Chart{Heading: c.Heading, Keys: c.Keys, Height: c.Height, Y: c.YUnit.around(c.YLabel, y), Plots: plots}
}
