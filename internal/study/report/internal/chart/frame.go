package chart

import (
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// scale is the range and the marks of one axis.
type scale struct {
	low, high float64
	ticks     []tick
	label     string
}

// between returns a scale with about count ticks.
func (u Unit) between(low, high, count float64) scale {
	return scale{low: low, high: high, ticks: u.ticks(low, high, count)}
}

// upTo returns a scale from zero, with a little room above high.
func (u Unit) upTo(high, count float64) scale {
	if high <= 0 {
		high = 1
	}
	return u.between(0, high*1.08, count)
}

// around returns a scale with a little room on both sides of a range.
func (u Unit) around(low, high, count float64) scale {
	room := max((high-low)*0.08, math.Abs(high)*0.001, 1e-3)
	return u.between(low-room, high+room, count)
}

// rowScale returns a scale on which row i, counted from the top, lies between
// -i-1 and -i. It names as many rows as there is room for.
func rowScale(rows []string, tall, room vg.Length) scale {
	s := scale{low: -float64(max(len(rows), 1))}
	every := max(1, int(math.Ceil(float64(14*vg.Length(len(rows))/tall))))
	for i := 0; i < len(rows); i += every {
		s.ticks = append(s.ticks, tick{-float64(i) - 0.5, fitted(rows[i], lettering(12, Muted, draw.XRight), room)})
	}
	return s
}

func (s scale) share(value float64) float64 { return (value - s.low) / (s.high - s.low) }

// frame is a data area and its scales.
type frame struct {
	area vg.Rectangle
	x, y scale
}

func (f frame) toX(value float64) vg.Length {
	return f.area.Min.X + f.area.Size().X*vg.Length(f.x.share(value))
}

func (f frame) toY(value float64) vg.Length {
	return f.area.Min.Y + f.area.Size().Y*vg.Length(f.y.share(value))
}

// with returns what draws a layer with painters.
func (f frame) with(painters ...painter) func(draw.Canvas) {
	return func(c draw.Canvas) {
		c.Rectangle = f.area
		for _, paint := range painters {
			paint(c, f.toX, f.toY)
		}
	}
}

// xAxis draws the horizontal axis, below the area.
func (f frame) xAxis(c draw.Canvas, x, _ func(float64) vg.Length) {
	marks := [][]vg.Point{{c.Min, {X: c.Max.X, Y: c.Min.Y}}}
	for _, t := range f.x.ticks {
		marks = append(marks, []vg.Point{{X: x(t.value), Y: c.Min.Y}, {X: x(t.value), Y: c.Min.Y - 4}})
		c.FillText(lettering(12, Muted, draw.XCenter), vg.Point{X: x(t.value), Y: c.Min.Y - 13}, t.label)
	}
	c.StrokeLines(stroke(Grey, 1, false), marks...)
	c.FillText(lettering(12, Ink, draw.XCenter), vg.Point{X: c.Center().X, Y: c.Min.Y - 34}, f.x.label)
}

// yAxis labels the vertical axis, to the left of the area.
func (f frame) yAxis(c draw.Canvas, _, y func(float64) vg.Length) {
	for _, t := range f.y.ticks {
		c.FillText(lettering(12, Muted, draw.XRight), vg.Point{X: c.Min.X - 7, Y: y(t.value) + 1}, t.label)
	}
	upright := lettering(12, Ink, draw.XCenter)
	upright.Rotation = math.Pi / 2
	c.FillText(upright, vg.Point{X: 2 * edge, Y: c.Center().Y}, f.y.label)
}

// grid rules the area at the ticks.
func (f frame) grid(c draw.Canvas, x, y func(float64) vg.Length) {
	for _, t := range f.x.ticks {
		c.StrokeLine2(stroke(rule, 1, false), x(t.value), c.Min.Y, x(t.value), c.Max.Y)
	}
	for _, t := range f.y.ticks {
		c.StrokeLine2(stroke(rule, 1, false), c.Min.X, y(t.value), c.Max.X, y(t.value))
	}
}
