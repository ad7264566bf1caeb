package units

import (
	"math"
	"strconv"
	"strings"
)

// Unit is a unit that people read quantities in, such as kWh.
type Unit struct {
	Symbol string `json:"symbol"`
	// Size is the unit in watts, joules or seconds, and From the least amount that is written in it.
	Size float64 `json:"size"`
	From float64 `json:"from"`
	// Places is the most decimals that are written.
	Places int `json:"places"`
}

// Ladder returns the units that stand for a base unit, the smallest first.
func Ladder(base string) []Unit {
	switch base {
	case "s":
		return []Unit{{"s", 1, 0, 2}, {"min", 60, 600, 2}, {"h", 3600, 2 * 3600, 3}, {"d", 86400, 4 * 86400, 3}}
	case "J":
		return []Unit{{"J", 1, 0, 1}, {"kJ", 1e3, 1e4, 2}, {"kWh", 3.6e6, 3.6e6, 3}, {"MWh", 3.6e9, 3.6e10, 2}, {"GWh", 3.6e12, 3.6e13, 2}}
	case "g":
		return []Unit{{"g", 1, 0, 1}, {"kg", 1e3, 1e3, 3}, {"t", 1e6, 1e7, 2}}
	case "", "%":
		return []Unit{{base, 1, 0, 2}}
	}
	ladder := []Unit{{base, 1, 0, 3}}
	if base == "W" {
		ladder[0].Places = 1
	}
	for i, prefix := range "kMGTPE" {
		size := math.Pow10(3 * (i + 1))
		ladder = append(ladder, Unit{string(prefix) + base, size, 10 * size, 2})
	}
	return ladder
}

// UnitFor returns the unit in which to write an amount of a base unit, or a
// column of amounts of which it is the largest.
func UnitFor(base string, amount float64) Unit {
	var unit Unit
	for i, u := range Ladder(base) {
		if i == 0 || math.Abs(amount) >= u.From {
			unit = u
		}
	}
	return unit
}

// Format writes an amount of the base unit in u, to four significant digits.
func (u Unit) Format(amount float64) string {
	amount /= u.Size
	scale := math.Pow10(u.Places)
	for scale > 1 && math.Abs(amount)*scale >= 10_000 {
		scale /= 10
	}
	// Adding zero turns -0 into 0.
	return strings.TrimSpace(strconv.FormatFloat(math.Round(amount*scale)/scale+0, 'f', -1, 64) + " " + u.Symbol)
}

// String returns the power for people to read, such as "86 W" or "12.5 kW".
func (w Watts) String() string { return UnitFor("W", float64(w)).Format(float64(w)) }

// String returns the energy for people to read, such as "41.25 kJ" or "11.4 kWh".
func (j Joules) String() string { return UnitFor("J", float64(j)).Format(float64(j)) }

// String returns the time for people to read, such as "9.8 s", "2.5 h" or "340 d".
func (s Seconds) String() string {
	if s == Never {
		return "never"
	}
	return UnitFor("s", float64(s)).Format(float64(s))
}
