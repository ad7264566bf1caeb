package chart

import (
	"math"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
)

// Timeline is a chart of spans of time on nodes, which the reader can search.
type Timeline struct {
	Heading
	Period
	Rows   []string
	Height float64
	Layers []Layer
	// Columns name the values of each span.
	Columns []Column
	// States are drawn behind the spans. Each row's curve in InState holds indexes into them.
	States  []Key
	InState []curve.Curve
}

// Column is a quantity.
type Column struct {
	Label string
	Unit  Unit
}

// Layer is spans of one colour.
type Layer struct {
	Key
	Spans []Span `json:"spans"`
}

// Span is one thing on a timeline, in as many boxes as it needs.
type Span struct {
	Label  string `json:"label"`
	Note   string `json:"note"`
	Boxes  []Box  `json:"boxes"`
	Values Values `json:"values"`
}

// Box is a period, from Top to Bottom. The whole of the second row is from 1 to 2.
type Box struct {
	Period
	Top, Bottom float64
}

// MarshalJSON writes [start, end, top, bottom].
func (b Box) MarshalJSON() ([]byte, error) {
	return numbers(15, b.Start, b.End, math.Round(b.Top*1e4)/1e4, math.Round(b.Bottom*1e4)/1e4), nil
}

// Values are numbers to read, which are NaN where they are not known.
type Values []float64

// MarshalJSON writes a few more digits than are read.
func (v Values) MarshalJSON() ([]byte, error) { return numbers(6, v...), nil }

func numbers(digits int, values ...float64) []byte {
	text := []byte{'['}
	for i, value := range values {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendNumber(text, value, digits)
	}
	return append(text, ']')
}

// Draw returns the chart.
func (t Timeline) Draw() Chart {
	c, p := Chart{Heading: t.Heading, Height: t.Height, Y: nodeAxis(t.Rows)}, plot{X: t.axis(), Layers: t.Layers}
	for _, layer := range t.Layers {
		c.Keys = append(c.Keys, layer.Key)
	}
	for _, column := range t.Columns {
		p.Columns = append(p.Columns, column.Unit.axis(column.Label, 0, 0))
	}
	if len(t.States) > 0 {
		p.Strips = &strips{Scale: axis{High: float64(len(t.States) - 1)}}
		for _, state := range t.States {
			p.Strips.Colors, p.Strips.Scale.Names = append(p.Strips.Colors, state.Color), append(p.Strips.Scale.Names, state.Name)
		}
		for _, row := range t.InState {
			p.Strips.Rows = append(p.Strips.Rows, steps(row))
		}
		c.Keys = append(append(c.Keys, Key{}), t.States...)
	}
	c.Plots = []plot{p}
	return c
}
