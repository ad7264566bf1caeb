package chart

import (
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Unit says how the numbers along an axis are written.
type Unit string

// The units that need more than a prefix such as "k".
const (
	Seconds Unit = "s"
	Percent Unit = "%"
	Count   Unit = ""
)

// timeSteps are the distances between ticks that a clock divides evenly by.
var timeSteps = []float64{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800}

// ticks returns a ticker that marks about count round values.
func (u Unit) ticks(count float64) plot.Ticker {
	return plot.TickerFunc(func(low, high float64) []plot.Tick {
		step := u.step((high - low) / count)
		var ticks []plot.Tick
		for i := math.Ceil(low/step - 1e-9); i*step <= high+step*1e-9 && len(ticks) < 50; i++ {
			ticks = append(ticks, plot.Tick{Value: i * step, Label: u.label(i*step, max(high, -low))})
		}
		return ticks
	})
}

// step returns the least round distance that is at least rough.
func (u Unit) step(rough float64) float64 {
	switch {
	case u == Count:
		rough = max(rough, 1)
	case u == Seconds && rough > 1:
		for _, step := range timeSteps {
			if step >= rough {
				return step
			}
		}
		return 86400 * Count.step(rough/86400)
	}
	decade := math.Pow10(int(math.Floor(math.Log10(rough))))
	for _, factor := range []float64{1, 2, 5} {
		if factor*decade >= rough {
			return factor * decade
		}
	}
	return 10 * decade
}

// label writes a value with the prefix that suits the largest on its axis.
func (u Unit) label(value, largest float64) string {
	switch {
	case value == 0:
		return "0"
	case u == Seconds:
		return clock(value)
	case u == Percent:
		return short(value) + " %"
	}
	prefixes := []string{"", "k", "M", "G", "T"}
	for ; largest >= 2000 && len(prefixes) > 1; largest /= 1000 {
		value, prefixes = value/1000, prefixes[1:]
	}
	return strings.TrimSpace(short(value) + " " + prefixes[0] + string(u))
}

// clock writes a time as "0.5s", "1m 30s" or "2d 6h". The page's script writes
// the ticks of a zoomed axis in the same way.
func clock(seconds float64) string {
	if seconds < 0 {
		return "-" + clock(-seconds)
	}
	var parts []string
	rest := math.Round(seconds * 1e6)
	for i, size := range []float64{86400e6, 3600e6, 60e6} {
		if rest >= size {
			parts = append(parts, short(math.Floor(rest/size))+"dhm"[i:i+1])
		}
		rest = math.Mod(rest, size)
	}
	if rest > 0 {
		parts = append(parts, short(rest/1e6)+"s")
	}
	return strings.Join(parts, " ")
}

func micro(value float64) float64 { return math.Round(value*1e6) / 1e6 }

func short(value float64) string { return strconv.FormatFloat(micro(value), 'f', -1, 64) }

// scale is the range and the marks of one axis.
type scale struct {
	low, high float64
	ticks     plot.Ticker
	label     string
}

// fromZero returns a scale with a little room above high.
func fromZero(high float64, ticks plot.Ticker) scale {
	if high <= 0 {
		high = 1
	}
	return scale{high: high * 1.08, ticks: ticks}
}

// spanning returns a scale with a little room on both sides of a range.
func spanning(low, high float64, ticks plot.Ticker) scale {
	room := max((high-low)*0.08, math.Abs(high)*0.001, 1e-3)
	return scale{low: low - room, high: high + room, ticks: ticks}
}

// newPlot returns a plot of the given ranges. It shows the axes that have ticks.
func newPlot(x, y scale) *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil
	x.apply(&p.X)
	y.apply(&p.Y)
	if y.ticks != nil {
		p.Y.Padding = 4
	}
	if x.ticks != nil {
		p.X.LineStyle, p.X.Tick.LineStyle, p.X.Tick.Length = stroke(Grey, 1, false), stroke(Grey, 1, false), 4
	}
	return p
}

func (s scale) apply(axis *plot.Axis) {
	axis.Min, axis.Max, axis.Padding, axis.Width, axis.Tick.Length = s.low, s.high, 0, 0, 0
	axis.Tick.Marker = plot.ConstantTicks(nil)
	if s.ticks != nil {
		axis.Tick.Marker = plot.ConstantTicks(s.ticks.Ticks(s.low, s.high))
	}
	text := lettering(12, Muted, draw.XLeft)
	axis.Tick.Label.Font, axis.Tick.Label.Color = text.Font, text.Color
	axis.Label.Text, axis.Label.Padding = s.label, 8
	axis.Label.TextStyle.Font, axis.Label.TextStyle.Color = text.Font, Ink
}

// rowScale returns a scale on which row i, counted from the top, lies between
// -i-1 and -i. It names as many rows as there is room for.
func rowScale(rows []string, tall, room vg.Length) scale {
	var ticks plot.ConstantTicks
	every := max(1, int(math.Ceil(float64(14*vg.Length(len(rows))/tall))))
	for i := 0; i < len(rows); i += every {
		ticks = append(ticks, plot.Tick{Value: -float64(i) - 0.5, Label: fitted(rows[i], lettering(12, Muted, draw.XRight), room)})
	}
	return scale{low: -float64(max(len(rows), 1)), ticks: ticks}
}

// gridLines rules a plot at its ticks.
func gridLines() plot.Plotter {
	return &plotter.Grid{Vertical: stroke(rule, 1, false), Horizontal: stroke(rule, 1, false)}
}
