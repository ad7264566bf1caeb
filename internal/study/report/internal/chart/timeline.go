package chart

import (
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Timeline is a chart of spans of time, in named rows.
type Timeline struct {
	Heading
	Period
	Rows   []string
	Height float64
	Layers []Layer
}

// Layer is spans of one colour.
type Layer struct {
	Name  string `json:"name"`
	Color Color  `json:"color"`
	Spans []Span `json:"spans"`
}

// Span is a box on a timeline. Top and Bottom count rows from the top: the
// whole of the second row is from 1 to 2.
type Span struct {
	Period
	Top    float32 `json:"top"`
	Bottom float32 `json:"bottom"`
	Text   string  `json:"text"`
}

// Draw draws the chart.
func (t Timeline) Draw() Chart {
	var keys []Key
	for _, layer := range t.Layers {
		keys = append(keys, Key{Name: layer.Name, Color: layer.Color})
	}
	tall := vg.Length(t.Height)
	hover := &Hover{Period: t.Period, Rows: t.Rows, Layers: t.Layers}
	return overTime(t.Heading, keys, hover, rowScale(t.Rows, tall, timeGutter-12), tall, func(s *sheet, f frame) {
		s.data("", f, stripes(len(t.Rows)))
		for _, layer := range t.Layers {
			s.data(layer.Name, f, layer.paint)
		}
	})
}

func (l Layer) paint(c draw.Canvas, x, y func(float64) vg.Length) {
	var path vg.Path
	for _, span := range l.Spans {
		left, right, bottom, top := x(span.Start), x(span.End), y(-float64(span.Bottom)), y(-float64(span.Top))
		// Seams part neighbours of one colour, and no span is too short to see.
		seam, gap := min((right-left)/20, 0.5), min((top-bottom)/10, 0.6)
		path = append(path, box(left, bottom+gap, max(right-seam, left+0.1), top-gap).Path()...)
	}
	fill(c, l.Color, path)
}

// stripes shades every other row.
func stripes(rows int) painter {
	return func(c draw.Canvas, _, y func(float64) vg.Length) {
		var path vg.Path
		for i := 0; i < rows; i += 2 {
			path = append(path, box(c.Min.X, y(-float64(i+1)), c.Max.X, y(-float64(i))).Path()...)
		}
		fill(c, 0xf4f6f8ff, path)
	}
}
