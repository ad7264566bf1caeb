package chart

import (
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Shape is how a series is drawn.
type Shape int

// The shapes. Those from Dot on are markers.
const (
	Block Shape = iota
	Solid
	Dashed
	Dot
	Square
	Triangle
	Diamond
	Wedge
	Star
	// Ring surrounds a marker to flag it.
	Ring
)

// Markers tell points apart.
var Markers = []Shape{Dot, Square, Triangle, Diamond, Wedge, Star}

// draw draws a marker, or a sample of a line or an area, around a point.
func (s Shape) draw(c draw.Canvas, color Color, at vg.Point) {
	switch s {
	case Block:
		fill(c, color, box(at.X-7, at.Y-5, at.X+7, at.Y+5).Path())
	case Solid, Dashed:
		c.StrokeLine2(stroke(color, 2, s == Dashed), at.X-8, at.Y, at.X+8, at.Y)
	case Dot:
		c.DrawGlyphNoClip(draw.GlyphStyle{Color: color, Radius: 4.5, Shape: draw.CircleGlyph{}}, at)
	case Ring:
		var circle vg.Path
		circle.Move(at.Add(vg.Point{X: 8}))
		circle.Arc(at, 8, 0, 2*math.Pi)
		c.SetLineStyle(stroke(color, 1.2, false))
		c.Stroke(circle)
	case Square:
		c.FillPolygon(color, corners(at, 4, 0.125, 5.8))
	case Triangle:
		c.FillPolygon(color, corners(at, 3, 0, 6.2))
	case Diamond:
		c.FillPolygon(color, corners(at, 4, 0, 5.8))
	case Wedge:
		c.FillPolygon(color, corners(at, 3, 0.5, 6.2))
	case Star:
		c.FillPolygon(color, corners(at, 10, 0, 7, 3))
	}
}

// corners returns a polygon whose n corners take the radii in turn. The first
// is the given part of a turn from the top.
func corners(centre vg.Point, n int, turn float64, radii ...vg.Length) []vg.Point {
	points := make([]vg.Point, n)
	for i := range points {
		sin, cos := math.Sincos(2 * math.Pi * (turn + float64(i)/float64(n)))
		points[i] = centre.Add(vg.Point{X: vg.Length(sin), Y: vg.Length(cos)}.Scale(radii[i%len(radii)]))
	}
	return points
}
