package chart

import (
	"fmt"
	"html"
	"math"
	"strings"
	"unicode"
)

// svg is a picture being written. Every text that it is given stays text.
type svg struct{ strings.Builder }

// xy is a place in a picture, in pixels from its top left.
type xy struct{ x, y float64 }

type rectangle struct{ left, top, right, bottom float64 }

func (r rectangle) corners() []xy {
	return []xy{{r.left, r.top}, {r.right, r.top}, {r.right, r.bottom}, {r.left, r.bottom}}
}

func (c Color) paint(property string) string {
	return fmt.Sprintf(`%s="#%06x" %[1]s-opacity="%.2[3]f"`, property, uint32(c>>8), float64(c&0xff)/255)
}

func (s *svg) path(attributes string, paths [][]xy) {
	if len(paths) == 0 {
		return
	}
	s.WriteString(`<path ` + attributes + ` d="`)
	for _, path := range paths {
		for i, at := range path {
			fmt.Fprintf(s, "%c%.1f %.1f", "ML"[min(i, 1)], at.x, at.y)
		}
	}
	s.WriteString("\"/>\n")
}

func (s *svg) fill(color Color, paths ...[]xy) { s.path(color.paint("fill"), paths) }

func (s *svg) stroke(key Key, width float64, paths ...[]xy) {
	attributes := fmt.Sprintf(`fill="none" %s stroke-width="%g"`, key.Color.paint("stroke"), width)
	if key.Shape == Dashed {
		attributes += ` stroke-dasharray="6 4"`
	}
	s.path(attributes, paths)
}

// The styles of text.
const (
	toRight = ``
	centred = `text-anchor="middle"`
	toLeft  = `text-anchor="end"`
	bold    = ` font-weight="bold"`
)

// write centres a line of text on the height of a place.
func (s *svg) write(text string, at xy, color Color, style string) {
	if text != "" {
		fmt.Fprintf(s, `<text x="%.1f" y="%.1f" fill="#%06x" %s>%s</text>`+"\n", at.x, at.y+4, uint32(color>>8), style, escape(text))
	}
}

// escape also replaces the characters that XML cannot hold.
func escape(text string) string {
	return html.EscapeString(strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text))
}

// widthOf estimates the width of a text, a little generously.
func widthOf(text string) (width float64) {
	for _, r := range text {
		switch {
		case strings.ContainsRune(" .,:;/()-fijlrt", r):
			width += 3.8
		case r >= 0x2e80 || strings.ContainsRune("mwMW%", r):
			width += 11
		default:
			width += 6.9
		}
	}
	return width
}

// fitted shortens a text to a width. It drops the middle, since names tend to differ at their ends.
func fitted(text string, room float64) string {
	runes := []rune(text)
	for keep := min(len(runes), 200) / 2; keep > 0 && widthOf(text) > room; keep-- {
		text = string(runes[:keep]) + "…" + string(runes[len(runes)-keep:])
	}
	return text
}

// polygons are the markers: their corners, the part of a turn from the top to
// the first, and the radii that the corners take in turn.
var polygons = map[Shape][4]float64{
	Dot: {24, 0, 4.5, 4.5}, Square: {4, 0.125, 5.8, 5.8}, Triangle: {3, 0, 6.2, 6.2}, Diamond: {4, 0, 5.8, 5.8},
	Wedge: {3, 0.5, 6.2, 6.2}, Star: {10, 0, 7, 3}, Ring: {24, 0, 8, 8},
}

// sample draws a marker, or a piece of a line or an area, around a place.
func (s *svg) sample(key Key, at xy) {
	var outline []xy
	if p, ok := polygons[key.Shape]; ok {
		for i := range int(p[0]) + 1 {
			sin, cos := math.Sincos(2 * math.Pi * (p[1] + float64(i)/p[0]))
			outline = append(outline, xy{at.x + sin*p[2+i%2], at.y - cos*p[2+i%2]})
		}
	}
	switch key.Shape {
	case Block:
		s.fill(key.Color, rectangle{at.x - 7, at.y - 5, at.x + 7, at.y + 5}.corners())
	case Solid, Dashed:
		s.stroke(key, 2, []xy{{at.x - 8, at.y}, {at.x + 8, at.y}})
	case Ring:
		s.stroke(key, 1.2, outline)
	default:
		s.fill(key.Color, outline)
	}
}
