package chart

import (
	"cmp"
	"fmt"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
)

// Lines is a chart of curves over time.
type Lines struct {
	Heading
	Period
	Unit Unit
	// Format writes a value for the reader who points at it.
	Format func(float64) string
	Height float64
	Keys   []Key
	Lines  []Line
	// Shades are drawn behind the lines, from the top of the chart to the bottom.
	Shades []Shade
}

// Line is a curve, drawn as Solid, Dashed or, with the area below it, Block.
// Where a step stands for several, a band shows their range.
type Line struct {
	Key
	Curve curve.Curve
	// Width is 1.6 by default.
	Width float64
}

// Shade marks stretches of time.
type Shade struct {
	Key
	Periods []Period
}

// Add adds a line and its key, unless its curve is empty.
func (l *Lines) Add(line Line) {
	if len(line.Curve) > 0 {
		l.Keys, l.Lines = append(l.Keys, line.Key), append(l.Lines, line)
	}
}

// Draw draws the chart.
func (l *Lines) Draw() Chart {
	hover, high := &Hover{Period: l.Period}, 0.0
	for _, line := range l.Lines {
		hover.Readings = append(hover.Readings, line.reading(l.Format))
		high = max(high, line.Curve.Peak().High)
	}
	y := l.Unit.upTo(high, max(l.Height/30, 4))
	return overTime(l.Heading, l.Keys, hover, y, vg.Length(l.Height), func(s *sheet, f frame) {
		for _, shade := range l.Shades {
			s.data(shade.Name, f, shade.paint)
		}
		for _, line := range l.Lines {
			s.data(line.series(), f, line.paint)
		}
	})
}

func (s Shade) paint(c draw.Canvas, x, _ func(float64) vg.Length) {
	var path vg.Path
	for _, period := range s.Periods {
		left := x(period.Start)
		path = append(path, box(left, c.Min.Y, max(x(period.End), left+0.3), c.Max.Y).Path()...)
	}
	fill(c, s.Color, path)
}

func (l Line) paint(c draw.Canvas, x, y func(float64) vg.Length) {
	var outline, area, band vg.Path
	for i, step := range l.Curve {
		left, right := vg.Point{X: x(step.Start), Y: y(step.Mean)}, vg.Point{X: x(step.End), Y: y(step.Mean)}
		if i == 0 || l.Curve[i-1].End < step.Start {
			outline.Move(left)
			area.Move(vg.Point{X: left.X, Y: c.Min.Y})
		} else {
			outline.Line(left)
		}
		outline.Line(right)
		area.Line(left)
		area.Line(right)
		if i == len(l.Curve)-1 || step.End < l.Curve[i+1].Start {
			area.Line(vg.Point{X: right.X, Y: c.Min.Y})
		}
		if step.Low < step.High {
			// A peak narrower than a dot would otherwise fade from view.
			band = append(band, box(left.X, y(step.Low), max(right.X, left.X+0.8), y(step.High)).Path()...)
		}
	}
	if l.Shape == Block {
		fill(c, l.Color.Faded(0.12), area)
	}
	fill(c, l.Color.Faded(0.35), band)
	c.SetLineStyle(stroke(l.Color, vg.Length(cmp.Or(l.Width, 1.6)), l.Shape == Dashed))
	c.Stroke(outline)
}

func (l Line) reading(format func(float64) string) Reading {
	r := Reading{Name: l.Name, Color: l.Color, Edges: []float64{}, Texts: []string{}}
	for i, step := range l.Curve {
		if i == 0 {
			r.Edges = append(r.Edges, micro(step.Start))
		} else if l.Curve[i-1].End < step.Start {
			r.Edges, r.Texts = append(r.Edges, micro(step.Start)), append(r.Texts, "")
		}
		text := format(step.Mean)
		if step.Low < step.High {
			text = fmt.Sprintf("%s (%s to %s)", text, format(step.Low), format(step.High))
		}
		r.Edges, r.Texts = append(r.Edges, micro(step.End)), append(r.Texts, text)
	}
	return r
}
