package chart

import (
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Rows is a chart with a named row for each thing, in one panel or several side by side.
type Rows struct {
	Heading
	Keys   []Key
	Names  []string
	Panels []Panel
}

// Panel is one quantity. Its axis includes zero.
type Panel struct {
	Label string
	Unit  Unit
	// Marks and Notes have an entry for each row. A note is written to the right.
	Marks [][]Mark
	Notes []string
}

// Mark is a bar from zero, if its shape is Block, or else a marker.
type Mark struct {
	Key
	Range
}

// Range is a value, with whiskers from Low to High if those differ.
type Range struct{ Value, Low, High float64 }

// Exactly returns a range with no whiskers.
func Exactly(value float64) Range { return Range{value, value, value} }

// Draw draws the chart.
func (r Rows) Draw() Chart {
	rowHeight := vg.Length(26)
	if len(r.Names) > 12 {
		rowHeight = 19
	}
	tall := rowHeight * vg.Length(len(r.Names))
	left := min(widest(r.Names), 300) + edge + 8
	s := newSheet(r.Heading, r.Keys, max(left, timeGutter), axisHeight+24, tall)
	y := rowScale(r.Names, tall, 300)
	names := frame{area: s.area, y: y}
	s.data("", names, stripes(len(r.Names)), names.yAxis)
	y.ticks = nil
	share := s.area.Size().X / vg.Length(len(r.Panels))
	for i, panel := range r.Panels {
		area := s.area
		area.Min.X += share*vg.Length(i) + 8
		area.Max.X = area.Min.X + share - min(widest(panel.Notes), share/2) - 28
		panel.draw(s, area, y)
	}
	for i, name := range r.Names {
		top := s.area.Max.Y - rowHeight*vg.Length(i)
		s.tip(name, box(edge, top-rowHeight, s.area.Max.X, top), r.describe(i))
	}
	return s.chart()
}

func (r Rows) describe(row int) string {
	text := r.Names[row]
	for _, panel := range r.Panels {
		text += "\n" + panel.Label + ": " + panel.Notes[row]
	}
	return text
}

func (p Panel) draw(s *sheet, area vg.Rectangle, y scale) {
	var low, high float64
	for _, marks := range p.Marks {
		for _, mark := range marks {
			low, high = min(low, mark.Low), max(high, mark.High)
		}
	}
	ticks := max(float64(area.Size().X)/70, 4)
	f := frame{area, p.Unit.upTo(high, ticks), y}
	if low < 0 {
		f.x = p.Unit.around(low, high, ticks)
	}
	f.x.label = p.Label
	s.data("", f, f.grid, f.xAxis, p.paint)
}

func (p Panel) paint(c draw.Canvas, x, y func(float64) vg.Length) {
	c.StrokeLine2(stroke(Grey, 1, false), x(0), c.Min.Y, x(0), c.Max.Y)
	note := lettering(12, Ink, draw.XLeft)
	for i, marks := range p.Marks {
		middle, half := y(-float64(i)-0.5), (y(0)-y(-1))*0.32
		for _, mark := range marks {
			at, whiskers := vg.Point{X: x(mark.Value), Y: middle}, mark.Color
			if mark.Shape == Block {
				fill(c, mark.Color, box(x(0), middle-half, at.X, middle+half).Path())
				whiskers = Ink
			} else {
				mark.Shape.draw(c, mark.Color, at)
			}
			whisker(c, whiskers, vg.Point{X: x(mark.Low), Y: middle}, vg.Point{X: x(mark.High), Y: middle}, vg.Point{Y: 3})
		}
		c.FillText(note, vg.Point{X: c.Max.X + 8, Y: middle + 1}, p.Notes[i])
	}
}

// whisker joins two different points with a line that has a cap across each end.
func whisker(c draw.Canvas, color Color, from, to, across vg.Point) {
	if from != to {
		c.StrokeLines(stroke(color, 1.1, false), []vg.Point{from, to},
			[]vg.Point{from.Sub(across), from.Add(across)}, []vg.Point{to.Sub(across), to.Add(across)})
	}
}

func widest(texts []string) vg.Length {
	var most vg.Length
	style := lettering(12, Ink, draw.XLeft)
	for _, text := range texts {
		most = max(most, style.Width(fitted(text, style, width)))
	}
	return most
}
