package chart

import (
	"fmt"
	"image/color"
	"strings"
	"sync"
	"unicode"

	"codeberg.org/go-fonts/liberation/liberationsansbold"
	"codeberg.org/go-fonts/liberation/liberationsansregular"
	xfont "golang.org/x/image/font"
	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Color is 0xRRGGBBAA.
type Color uint32

// The colours that mean one thing in every chart.
const (
	Ink   Color = 0x1c2430ff
	Muted Color = 0x5b6675ff
	Grey  Color = 0xa9b1bcff
	Blue  Color = 0x2a6fbbff
	Amber Color = 0xe69f00ff
	Red   Color = 0xc62828ff
	rule  Color = 0xe4e7ecff
	white Color = 0xffffffff
)

// Palette tells series apart, for colour-blind readers too. It has no red,
// which is kept for limits and failures.
var Palette = []Color{Blue, Amber, 0x009e73ff, 0xcc79a7ff, 0x56b4e9ff, 0x6a4c9cff, 0x8c6d31ff, 0xb5c23aff, 0x174a5bff}

// RGBA implements [color.Color].
func (c Color) RGBA() (r, g, b, a uint32) {
	return color.NRGBA{R: uint8(c >> 24), G: uint8(c >> 16), B: uint8(c >> 8), A: uint8(c)}.RGBA()
}

// MarshalText writes the colour as CSS does.
func (c Color) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "#%08x", uint32(c)), nil }

// Faded returns the colour with an opacity between 0 and 1.
func (c Color) Faded(opacity float64) Color { return c&^0xff | Color(255*opacity) }

var sans = font.Font{Typeface: "Liberation", Variant: "Sans"}

// typesetter measures text. The font is read when the first chart is drawn.
var typesetter = sync.OnceValue(func() text.Handler {
	face := func(weight xfont.Weight, file []byte) font.Face {
		parsed, err := opentype.Parse(file)
		if err != nil {
			panic(err) // The font is part of the program.
		}
		described := sans
		described.Weight = weight
		return font.Face{Font: described, Face: parsed}
	}
	faces := font.Collection{face(xfont.WeightNormal, liberationsansregular.TTF), face(xfont.WeightBold, liberationsansbold.TTF)}
	return text.Plain{Fonts: font.NewCache(faces)}
})

func lettering(size vg.Length, color Color, align draw.XAlignment) text.Style {
	return text.Style{
		Color: color, XAlign: align, YAlign: draw.YCenter, Handler: typesetter(),
		Font: font.From(sans, size),
	}
}

func bold(style text.Style) text.Style {
	style.Font.Weight = xfont.WeightBold
	return style
}

func stroke(color Color, width vg.Length, dashed bool) draw.LineStyle {
	style := draw.LineStyle{Color: color, Width: width}
	if dashed {
		style.Dashes = []vg.Length{6, 4}
	}
	return style
}

// printable replaces the characters that XML cannot hold.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, s)
}

// fitted returns s as one line no wider than room. It drops the middle, since
// names tend to differ at their ends.
func fitted(s string, style text.Style, room vg.Length) string {
	s = strings.ReplaceAll(printable(s), "\n", " ")
	runes := []rune(s)
	for keep := min(len(runes), 200) / 2; keep > 0 && style.Width(s) > room; keep-- {
		s = string(runes[:keep]) + "…" + string(runes[len(runes)-keep:])
	}
	return s
}
