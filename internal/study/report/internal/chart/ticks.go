package chart

import (
	"math"
	"strconv"
	"strings"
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

type tick struct {
	value float64
	label string
}

// ticks marks about count round values in a range.
func (u Unit) ticks(low, high, count float64) []tick {
	step := u.step((high - low) / count)
	var ticks []tick
	for i := math.Ceil(low/step - 1e-9); i*step <= high+step*1e-9 && len(ticks) < 50; i++ {
		ticks = append(ticks, tick{i * step, u.label(i*step, max(high, -low))})
	}
	return ticks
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
