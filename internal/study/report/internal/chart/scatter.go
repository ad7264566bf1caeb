package chart

import (
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Scatter is a chart of points.
type Scatter struct {
	Heading
	Keys           []Key
	XLabel, YLabel string
	XUnit, YUnit   Unit
	Height         float64
	// Points must not be empty. Where their captions would collide, the earlier is written.
	Points []Point
	// Front is some of the points, from left to right, to join by steps.
	Front []Point
}

// Point is a marker.
type Point struct {
	Key
	X, Y Range
	// Flagged points have a red ring.
	Flagged bool
	// Caption is written beside the point, and Tip under the pointer.
	Caption, Tip string
	// Link is the address that a click on the point leads to, if any.
	Link string
}

// Draw draws the chart.
func (sc Scatter) Draw() Chart {
	left, right, bottom, top := math.Inf(1), math.Inf(-1), math.Inf(1), math.Inf(-1)
	for _, point := range sc.Points {
		left, right = min(left, point.X.Low), max(right, point.X.High)
		bottom, top = min(bottom, point.Y.Low), max(top, point.Y.High)
	}
	s := newSheet(sc.Heading, sc.Keys, timeGutter, axisHeight+24, vg.Length(sc.Height))
	f := frame{s.area, sc.XUnit.around(left, right, 10), sc.YUnit.around(bottom, top, 8)}
	f.x.label, f.y.label = sc.XLabel, sc.YLabel
	s.data("", f, f.grid, f.xAxis, f.yAxis, sc.paintFront)
	for _, point := range slices.Backward(sc.Points) {
		s.data(point.series(), f, point.paint)
		s.tip(point.Name, point.box(f.toX, f.toY), point.Tip)
	}
	s.data("", f, sc.paintCaptions)
	return s.chart()
}

func (p Point) at(x, y func(float64) vg.Length) vg.Point {
	return vg.Point{X: x(p.X.Value), Y: y(p.Y.Value)}
}

func (p Point) box(x, y func(float64) vg.Length) vg.Rectangle {
	return box(-7, -7, 7, 7).Add(p.at(x, y))
}

func (p Point) paint(c draw.Canvas, x, y func(float64) vg.Length) {
	at, faint := p.at(x, y), p.Color.Faded(0.6)
	whisker(c, faint, vg.Point{X: x(p.X.Low), Y: at.Y}, vg.Point{X: x(p.X.High), Y: at.Y}, vg.Point{Y: 3})
	whisker(c, faint, vg.Point{X: at.X, Y: y(p.Y.Low)}, vg.Point{X: at.X, Y: y(p.Y.High)}, vg.Point{X: 3})
	p.Shape.draw(c, p.Color, at)
	if p.Flagged {
		Ring.draw(c, Red, at)
	}
}

func (sc Scatter) paintFront(c draw.Canvas, x, y func(float64) vg.Length) {
	if len(sc.Front) == 0 {
		return
	}
	stairs := []vg.Point{{X: x(sc.Front[0].X.Value), Y: c.Max.Y}}
	for _, point := range sc.Front {
		at := point.at(x, y)
		stairs = append(stairs, vg.Point{X: at.X, Y: stairs[len(stairs)-1].Y}, at)
	}
	c.StrokeLines(stroke(Muted, 1.2, true), append(stairs, vg.Point{X: c.Max.X, Y: stairs[len(stairs)-1].Y}))
}

// paintCaptions puts each caption in the nearest free place, with a line to its point.
func (sc Scatter) paintCaptions(c draw.Canvas, x, y func(float64) vg.Length) {
	var markers, written []vg.Rectangle
	for _, point := range sc.Points {
		markers = append(markers, point.box(x, y))
	}
	style := lettering(12, Ink, draw.XLeft)
	for _, point := range sc.Points {
		if point.Caption == "" {
			continue
		}
		text, at := fitted(point.Caption, style, 260), point.at(x, y)
		for _, room := range placesAround(at, style.Width(text)) {
			end := vg.Point{X: max(room.Min.X, min(at.X, room.Max.X)), Y: max(room.Min.Y, min(at.Y, room.Max.Y))}
			line := box(min(at.X, end.X), min(at.Y, end.Y), max(at.X, end.X), max(at.Y, end.Y))
			inside := room.Min.X > c.Min.X && room.Max.X < c.Max.X && room.Min.Y > c.Min.Y && room.Max.Y < c.Max.Y
			if inside && !touches(room, markers) && !touches(room, written) && !touches(line, written) {
				c.StrokeLines(stroke(Muted, 0.6, false), []vg.Point{at, end})
				fill(c, white.Faded(0.8), room.Path())
				c.FillText(style, room.Min.Add(vg.Point{X: 2, Y: 8}), text)
				written = append(written, room, line)
				break
			}
		}
	}
}

// placesAround returns boxes for a caption, the nearest first.
func placesAround(at vg.Point, wide vg.Length) []vg.Rectangle {
	var places []vg.Rectangle
	for _, rise := range []vg.Length{0, -18, 18, -26, 26, -42, 42, -58, 58} {
		places = append(places, box(10, rise-7, 14+wide, rise+7).Add(at), box(-14-wide, rise-7, -10, rise+7).Add(at),
			box(-wide/2-2, rise-7, wide/2+2, rise+7).Add(at))
	}
	return places
}

func touches(a vg.Rectangle, others []vg.Rectangle) bool {
	return slices.ContainsFunc(others, func(b vg.Rectangle) bool {
		return a.Min.X < b.Max.X && b.Min.X < a.Max.X && a.Min.Y < b.Max.Y && b.Min.Y < a.Max.Y
	})
}
