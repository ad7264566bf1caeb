package chart

import (
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	headingHeight = 58
	legendRow     = 20
	edge          = 16
)

// Heading is the text above a chart. It is part of the picture, so that it
// stays with a chart that is saved.
type Heading struct {
	Title, Subtitle string
	// Mark says that the figures are not measurements, such as "Simulated".
	Mark string
}

func (h Heading) draw(c draw.Canvas) {
	title, subtitle := bold(lettering(16, Ink, draw.XLeft)), lettering(12, Muted, draw.XLeft)
	c.FillText(title, vg.Point{X: edge, Y: c.Max.Y - 20}, fitted(h.Title, title, 700))
	c.FillText(subtitle, vg.Point{X: edge, Y: c.Max.Y - 40}, fitted(h.Subtitle, subtitle, width-2*edge))
	if h.Mark != "" {
		mark, right := bold(lettering(11, 0x7a4b00ff, draw.XRight)), c.Max.X-rightMargin
		fill(c, 0xfff1d0ff, box(right-mark.Width(h.Mark)-16, c.Max.Y-29, right, c.Max.Y-9).Path())
		c.FillText(mark, vg.Point{X: right - 8, Y: c.Max.Y - 18}, h.Mark)
	}
}

// Key is an entry of a legend.
type Key struct {
	Name  string
	Color Color
	Shape Shape
	// Also names other keys whose legend entries highlight this series.
	Also []string
}

func (k Key) series() string { return strings.Join(append([]string{k.Name}, k.Also...), "\n") }

// legend is rows of keys.
type legend [][]Key

func legendText() draw.TextStyle { return lettering(12, Ink, draw.XLeft) }

func (k Key) label() string { return fitted(k.Name, legendText(), 280) }

func (k Key) width() vg.Length { return 22 + legendText().Width(k.label()) + 18 }

// layOut wraps keys into rows. A key with no name starts a new row.
func layOut(keys []Key) legend {
	var rows legend
	used := vg.Length(width)
	for _, key := range keys {
		if key.Name == "" {
			used = width
			continue
		}
		if used += key.width(); used > width-edge {
			rows, used = append(rows, nil), key.width()
		}
		rows[len(rows)-1] = append(rows[len(rows)-1], key)
	}
	return rows
}

func (l legend) height() vg.Length { return vg.Length(len(l))*legendRow + 6 }

func (l legend) draw(s *sheet) {
	for i, row := range l {
		at := vg.Point{X: edge, Y: s.height - headingHeight - 4 - vg.Length(i)*legendRow}
		for _, key := range row {
			s.layer(`class="key" `+seriesAttribute(key.Name), func(c draw.Canvas) {
				key.Shape.draw(c, key.Color, vg.Point{X: at.X + 8, Y: at.Y - 1})
				c.FillText(legendText(), vg.Point{X: at.X + 22, Y: at.Y}, key.label())
			})
			at.X += key.width()
		}
	}
}
