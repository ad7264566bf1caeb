package chart

import (
	"math"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/units"
)

// Unit is the base unit of the numbers along an axis, as [units.Ladder] takes it.
type Unit string

// Some units.
const (
	Seconds Unit = "s"
	Percent Unit = "%"
	Count   Unit = ""
)

// Period is a stretch of time in seconds.
type Period struct {
	Start float64 `json:"start"`
	End   float64 `json:"end"`
}

type axis struct {
	Label string       `json:"label"`
	Low   float64      `json:"low"`
	High  float64      `json:"high"`
	Units []units.Unit `json:"units,omitempty"`
	// Names make it an axis of rows, on which row i, counted from the top, lies between i and i+1.
	Names []string `json:"names,omitempty"`
	// Zoom is "time" or "nodes" on the axes that zoom together across a page,
	// "own" on one that zooms by itself, and else empty.
	Zoom string `json:"zoom"`
}

func (u Unit) axis(label string, low, high float64) axis {
	return axis{Label: label, Low: low, High: high, Units: units.Ladder(string(u))}
}

// fromZero returns an axis that includes zero, with a little room beyond a range.
func (u Unit) fromZero(label string, r Range) axis {
	low, high := min(r.Low, 0), max(r.High, 0)
	// A change of a thousandth of a per cent must not fill a panel.
	if low == high || u == Percent && high-low < 1 {
		high = low + 1
	}
	return u.axis(label, low*1.08, high*1.08)
}

// around returns an axis that zooms, with a little room on both sides of a range.
func (u Unit) around(label string, r Range) axis {
	if r.Low > r.High {
		r = Range{}
	}
	room := max((r.High-r.Low)*0.1, math.Abs(r.High)*0.001, 1e-3)
	a := u.axis(label, r.Low-room, r.High+room)
	a.Zoom = "own"
	return a
}

func (p Period) axis() axis {
	a := Seconds.axis("time", p.Start, p.End)
	a.Zoom = "time"
	return a
}

func nodeAxis(names []string) axis {
	return axis{Label: "node", High: float64(max(len(names), 1)), Names: names, Zoom: "nodes"}
}

type tick struct {
	value float64
	label string
}

// ticks marks each row, or at most count round values in the unit that suits the largest.
func (a axis) ticks(count float64) (ticks []tick) {
	if a.Units == nil {
		for row, name := range a.Names {
			ticks = append(ticks, tick{float64(row) + 0.5, name})
		}
		return ticks
	}
	unit := units.UnitFor(a.Units[0].Symbol, max(a.High, -a.Low))
	low, high := a.Low/unit.Size, a.High/unit.Size
	step := roundStep((high - low) / count)
	if unit.Symbol == "" && high-low >= 2 {
		step = max(step, 1)
	}
	places := max(0, -int(math.Floor(math.Log10(step))))
	for i := int(math.Ceil(low / step)); float64(i)*step <= high; i++ {
		value := float64(i) * step
		ticks = append(ticks, tick{value * unit.Size, strings.TrimSpace(strconv.FormatFloat(value, 'f', places, 64) + " " + unit.Symbol)})
	}
	return ticks
}

// roundStep returns the least round number that is at least rough.
func roundStep(rough float64) float64 {
	decade := math.Pow10(int(math.Floor(math.Log10(rough))))
	for _, factor := range []float64{1, 2, 5} {
		if factor*decade >= rough {
			return factor * decade
		}
	}
	return 10 * decade
}

// Range is a value, with whiskers from Low to High if those differ.
type Range struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// Exactly returns a range with no whiskers.
func Exactly(value float64) Range { return Range{value, value, value} }

// nothing is the range that any other widens.
var nothing = Range{Low: math.Inf(1), High: math.Inf(-1)}

func (r *Range) cover(low, high float64) { r.Low, r.High = min(r.Low, low), max(r.High, high) }

func (r Range) holds(value float64) bool { return r.Low <= value && value <= r.High }

func (r Range) finite() bool { return !math.IsNaN(0 * (r.Value + r.Low + r.High)) }
