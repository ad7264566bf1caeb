// Package chart draws the report's charts as SVG, with gonum/plot. It knows
// nothing of runs. Every text that it is given stays text.
//
// A chart is a stack of layers, each a group of its own, so that the page's
// script can stretch the data and replace the time axis without redrawing.
//
// It uses gonum's canvas, text and SVG packages but not the top one, which reads
// twelve fonts at start-up. That would cost every node agent 4 MiB.
package chart

import (
	"fmt"
	"html"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// All charts share their width and right margin, and those of time their left
// margin too, so that one instant is at one place in each.
const (
	width       = 1000
	rightMargin = 24
	timeGutter  = 112
	axisHeight  = 30
)

// Chart is a finished drawing.
type Chart struct {
	Title string
	// Hover is what the page's script needs for a chart of time, and else nil.
	Hover  *Hover
	height vg.Length
	body   string
}

// SVG returns the chart as an element that is also a whole SVG document.
func (c Chart) SVG() string {
	// gonum names one typeface, which many machines lack; Arial has the same widths.
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0[2]f" viewBox="0 0 %[1]d %.0[2]f" role="img" aria-label="%[3]s">
<style>text{font-family:"Liberation Sans",Arial,Helvetica,sans-serif!important}.data path{vector-effect:non-scaling-stroke;stroke-linejoin:round}</style>
<rect width="100%%" height="100%%" fill="#fff"/>
%[4]s</svg>
`, width, c.height, html.EscapeString(printable(c.Title)), c.body)
}

// Stack returns one picture of several charts, each below the last.
func Stack(title string, charts ...Chart) Chart {
	stack := Chart{Title: title}
	for _, c := range charts {
		stack.body += fmt.Sprintf(`<g transform="translate(0 %.0f)">%s</g>`, stack.height, c.body)
		stack.height += c.height + 16
	}
	return stack
}

// sheet is a chart being drawn. As in gonum, its origin is at the bottom left.
type sheet struct {
	Heading
	height vg.Length
	// area is where the data goes.
	area vg.Rectangle
	svg  strings.Builder
}

// newSheet starts a chart whose data area has the given margins and height.
func newSheet(h Heading, keys []Key, left, below, tall vg.Length) *sheet {
	legend := layOut(keys)
	s := &sheet{Heading: h, height: below + tall + headingHeight + legend.height()}
	s.area = vg.Rectangle{Min: vg.Point{X: left, Y: below}, Max: vg.Point{X: width - rightMargin, Y: below + tall}}
	s.layer(`class="heading"`, h.draw)
	legend.draw(s)
	return s
}

// layer adds what paint draws on the whole sheet, as a group with the given attributes.
func (s *sheet) layer(attributes string, paint func(draw.Canvas)) {
	canvas := vgsvg.New(width, s.height)
	paint(draw.New(canvas))
	var document strings.Builder
	_, _ = canvas.WriteTo(&document) // A Builder does not fail.
	text := document.String()
	fmt.Fprintf(&s.svg, "<g %s>%s</g>\n", attributes, text[strings.Index(text, "<g"):strings.LastIndex(text, "</svg>")])
}

// painter draws in a data area, given where values lie along its axes.
type painter func(c draw.Canvas, x, y func(float64) vg.Length)

// data adds what painters draw in a frame. The page highlights the layers of one series together.
func (s *sheet) data(series string, f frame, painters ...painter) {
	s.layer(seriesAttribute(series), f.with(painters...))
}

func seriesAttribute(name string) string {
	return `data-series="` + html.EscapeString(printable(name)) + `"`
}

// tip makes a part of the sheet show text under the pointer.
func (s *sheet) tip(series string, box vg.Rectangle, text string) {
	fmt.Fprintf(&s.svg, `<rect %s fill="none" pointer-events="all" %s data-tip="%s"/>`+"\n",
		s.place(box), seriesAttribute(series), html.EscapeString(printable(text)))
}

// place returns the attributes that put an SVG element at box.
func (s *sheet) place(box vg.Rectangle) string {
	return fmt.Sprintf(`x="%.1f" y="%.1f" width="%.1f" height="%.1f"`, box.Min.X, s.height-box.Max.Y, box.Size().X, box.Size().Y)
}

func (s *sheet) chart() Chart {
	return Chart{Title: s.Title, height: s.height, body: s.svg.String()}
}

func box(left, bottom, right, top vg.Length) vg.Rectangle {
	return vg.Rectangle{Min: vg.Point{X: left, Y: bottom}, Max: vg.Point{X: right, Y: top}}
}

func fill(c draw.Canvas, color Color, path vg.Path) {
	if len(path) > 0 {
		c.SetColor(color)
		c.Fill(path)
	}
}
