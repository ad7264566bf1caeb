package chart

import (
	"fmt"
	"math"
)

// Key is how a series is drawn, and its entry in a legend. One with no name starts a new row there.
type Key struct {
	Name  string `json:"name"`
	Color Color  `json:"color"`
	Shape Shape  `json:"shape"`
	// Also names other keys whose legend entries highlight this series.
	Also []string `json:"also,omitempty"`
}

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
)

// Palette tells series apart, for colour-blind readers too. It has no red,
// which is kept for limits and failures.
var Palette = []Color{Blue, Amber, 0x009e73ff, 0xcc79a7ff, 0x56b4e9ff, 0x6a4c9cff, 0x8c6d31ff, 0xb5c23aff, 0x174a5bff}

// MarshalText writes the colour as CSS does.
func (c Color) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "#%08x", uint32(c)), nil }

// Faded returns the colour with an opacity between 0 and 1.
func (c Color) Faded(opacity float64) Color { return c&^0xff | Color(255*opacity) }

func blend(from, to Color, share float64) Color {
	var mixed Color
	for shift := 0; shift < 32; shift += 8 {
		a, b := float64(from>>shift&0xff), float64(to>>shift&0xff)
		mixed |= Color(math.Round(a+share*(b-a))) << shift
	}
	return mixed
}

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
