package chart

import (
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
	"github.com/rheostat-sched/rheostat/units"
)

// Heatmap is a chart of one quantity by node and time.
type Heatmap struct {
	Heading
	Period
	// Rows name the nodes, and Curves has one for each.
	Rows   []string
	Curves []curve.Curve
	Height float64
	// Label names the quantity, and Blank explains where a curve has no step.
	Label, Blank string
	Unit         Unit
	// Set says that the values were set, not measured, so that a mean of them is never shown.
	Set bool
	// Pale and Deep are the colours of the lowest and the highest value.
	Pale, Deep Color
}

// strips are a curve for each row, drawn as colours.
type strips struct {
	Rows []steps `json:"rows"`
	// Colors are spread evenly over Scale. If that has names, they are what its values stand for.
	Scale  axis    `json:"scale"`
	Colors []Color `json:"colors"`
	Blank  string  `json:"blank"`
	Set    bool    `json:"set"`
}

// Draw returns the chart.
func (h Heatmap) Draw() Chart {
	s, values := &strips{Blank: h.Blank, Set: h.Set}, nothing
	for _, row := range h.Curves {
		s.Rows = append(s.Rows, steps(row))
		for _, step := range row {
			values.cover(step.Mean, step.Mean)
			if h.Set {
				values.cover(step.Low, step.High)
			}
		}
	}
	if values == nothing {
		values = Range{}
	} else if h.Unit == Count {
		values.Low = 0 // The palest colour would pass for none.
	}
	s.Scale = h.Unit.axis(h.Label, values.Low, values.High)
	const shades = 32
	keys, unit := []Key{{Name: h.Blank, Color: rule}}, units.UnitFor(string(h.Unit), values.High)
	for i := range shades + 1 {
		share := float64(i) / shades
		s.Colors = append(s.Colors, blend(h.Pale, h.Deep, share))
		if text := unit.Format(values.Low + share*(values.High-values.Low)); i%8 == 0 && text != keys[len(keys)-1].Name {
			keys = append(keys, Key{Name: text, Color: s.Colors[i]})
		}
	}
	return Chart{Heading: h.Heading, Keys: keys, Height: h.Height, Y: nodeAxis(h.Rows), Plots: []plot{{X: h.axis(), Strips: s}}}
}
