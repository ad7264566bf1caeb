package chart

import (
	"cmp"
	"math"
	"strconv"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
)

// Lines is a chart of curves over time.
type Lines struct {
	Heading
	Period
	// Label names the quantity.
	Label  string
	Unit   Unit
	Height float64
	Keys   []Key
	Lines  []Line
	// Shades are drawn behind the lines, from the top of the chart to the bottom.
	Shades []Shade
}

// Line is a curve, drawn as Solid, Dashed or, with the area below it, Block.
// Where a step stands for several, a band shows their range.
type Line struct {
	Key
	Curve curve.Curve
	// Width is 1.6 by default.
	Width float64
}

// Shade marks stretches of time.
type Shade struct {
	Key
	Periods []Period `json:"periods"`
}

// Add adds a line and its key, unless its curve is empty.
func (l *Lines) Add(line Line) {
	if len(line.Curve) > 0 {
		l.Keys, l.Lines = append(l.Keys, line.Key), append(l.Lines, line)
	}
}

// Draw returns the chart.
func (l *Lines) Draw() Chart {
	h := l.Heading
	p, y := plot{X: l.axis(), Shades: l.Shades}, Range{}
	for _, each := range l.Lines {
		p.Lines = append(p.Lines, line{each.Key, steps(each.Curve), cmp.Or(each.Width, 1.6)})
		for _, step := range each.Curve {
			if y.cover(step.Low, step.High); step.Low < step.High {
				h.Note = "A band spans the true lowest and highest in a slice of time, and its line is the mean."
			}
		}
	}
	return Chart{Heading: h, Keys: l.Keys, Height: l.Height, Y: l.Unit.fromZero(l.Label, y), Plots: []plot{p}}
}

type line struct {
	Key
	Steps steps   `json:"steps"`
	Width float64 `json:"width"`
}

type steps curve.Curve

// MarshalJSON writes each step as [gap before it, length, mean], and its lowest and
// highest if they differ. Times are in microseconds. Lengths compress better than instants.
func (s steps) MarshalJSON() ([]byte, error) {
	text, last := []byte{'['}, int64(0)
	for i, step := range s {
		if i > 0 {
			text = append(text, ',')
		}
		start, end := int64(math.Round(step.Start*1e6)), int64(math.Round(step.End*1e6))
		text = strconv.AppendInt(append(text, '['), start-last, 10)
		text = strconv.AppendInt(append(text, ','), end-start, 10)
		if last = end; step.Low == step.High {
			text = appendNumber(append(text, ','), step.Mean, 9)
		} else {
			text = appendNumber(append(text, ','), step.Mean, 4)
			text = appendNumber(append(text, ','), step.Low, 9)
			text = appendNumber(append(text, ','), step.High, 9)
		}
		text = append(text, ']')
	}
	return append(text, ']'), nil
}

// appendNumber writes a number in JSON to some significant digits, or null if it is not known.
func appendNumber(text []byte, value float64, digits int) []byte {
	if !Exactly(value).finite() {
		return append(text, "null"...)
	}
	return strconv.AppendFloat(text, value, 'g', digits, 64)
}
