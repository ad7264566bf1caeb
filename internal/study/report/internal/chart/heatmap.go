package chart

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"

	"gonum.org/v1/plot/vg"
)

// Heatmap is a chart of one quantity by row and time. Its size does not depend
// on how much happened.
type Heatmap struct {
	Heading
	Period
	Rows   []string
	Height float64
	// Values has the same number of columns for each row in turn. NaN is blank,
	// which Blank explains.
	Values []float64
	Blank  string
	// Pale and Deep are the colours of the lowest and the highest value.
	Pale, Deep Color
	Format     func(float64) string
}

// Grid is a heat map for the page's script. Each of Cells is an index into Levels.
type Grid struct {
	Cells  []byte   `json:"cells"`
	Levels []string `json:"levels"`
}

// levels is how many shades a heat map has, besides the blank.
const levels = 255

// Draw draws the chart.
func (h Heatmap) Draw() Chart {
	low, high := math.Inf(1), math.Inf(-1)
	for _, value := range h.Values {
		if !math.IsNaN(value) {
			low, high = min(low, value), max(high, value)
		}
	}
	grid := &Grid{Cells: make([]byte, len(h.Values)), Levels: []string{h.Blank}}
	palette, keys := color.Palette{rule.Faded(0.5)}, []Key{{Name: h.Blank, Color: rule}}
	for level := 0; level < levels && low <= high; level++ {
		share := float64(level) / (levels - 1)
		text, shade := h.Format(low+share*(high-low)), blend(h.Pale, h.Deep, share)
		grid.Levels, palette = append(grid.Levels, "about "+text), append(palette, shade)
		if (level%64 == 0 || level == levels-1) && text != keys[len(keys)-1].Name {
			keys = append(keys, Key{Name: text, Color: shade})
		}
	}
	for i, value := range h.Values {
		if !math.IsNaN(value) {
			grid.Cells[i] = 1 + byte(math.Round((levels-1)*(value-low)/max(high-low, 1e-9)))
		}
	}
	tall := vg.Length(h.Height)
	hover := &Hover{Period: h.Period, Rows: h.Rows, Grid: grid}
	return overTime(h.Heading, keys, hover, rowScale(h.Rows, tall, timeGutter-12), tall, func(s *sheet, _ frame) {
		columns := len(h.Values) / len(h.Rows)
		s.picture(&image.Paletted{Pix: grid.Cells, Stride: columns, Rect: image.Rect(0, 0, columns, len(h.Rows)), Palette: palette})
	})
}

// picture stretches an image over the data area, which gonum's own call would
// not: it keeps the image's proportions.
func (s *sheet) picture(pixels image.Image) {
	var file bytes.Buffer
	_ = png.Encode(&file, pixels) // It fails only on an empty image.
	fmt.Fprintf(&s.svg, `<image %s preserveAspectRatio="none" style="image-rendering:pixelated" href="data:image/png;base64,%s"/>`,
		s.place(s.area), base64.StdEncoding.EncodeToString(file.Bytes()))
}

func blend(from, to Color, share float64) Color {
	var mixed Color
	for shift := 0; shift < 32; shift += 8 {
		a, b := float64(from>>shift&0xff), float64(to>>shift&0xff)
		mixed |= Color(math.Round(a+share*(b-a))) << shift
	}
	return mixed
}
