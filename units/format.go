package units

import (
	"math"
	"strconv"
)

// String returns the power for people to read, such as "86 W" or "12.5 kW".
func (w Watts) String() string { return scaled(float64(w), "W") }

// String returns the energy for people to read, such as "41.25 kJ".
func (j Joules) String() string { return scaled(float64(j), "J") }

// String returns the time for people to read, such as "9.8 s" or "2h5m0s".
func (s Seconds) String() string {
	if math.Abs(float64(s)) < 600 {
		return rounded(float64(s), 2) + " s"
	}
	if s > 1e9 { // too long for a time.Duration to count in seconds
		return rounded(float64(s)/3600, 0) + "h"
	}
	return Seconds(math.Round(float64(s))).Duration().String()
}

// scaled keeps four significant digits or more.
func scaled(amount float64, unit string) string {
	if math.Abs(amount) < 10_000 {
		return rounded(amount, 1) + " " + unit
	}
	prefixes := "kMGT"
	for amount /= 1000; math.Abs(amount) >= 10_000 && len(prefixes) > 1; amount /= 1000 {
		prefixes = prefixes[1:]
	}
	return rounded(amount, 2) + " " + prefixes[:1] + unit
}

func rounded(amount float64, decimals int) string {
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Round(amount*scale)/scale, 'f', -1, 64)
}
