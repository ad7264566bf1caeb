package grid

import (
	"math"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/units"
)

const joulesPerKWh = 3.6e6

// Bill adds up energy at a series' values.
type Bill struct {
	Series Series
	// Amount is the grams or the money of the energy that the series covers.
	Amount          float64
	covered, energy units.Joules
}

// Add counts a steady draw from one time to another.
func (b *Bill) Add(watts units.Watts, from, to units.Seconds) {
	mean, covered := b.Series.Mean(from, to)
	b.Amount += mean * float64(watts.Over(covered)) / joulesPerKWh
	b.covered, b.energy = b.covered+watts.Over(covered), b.energy+watts.Over(to-from)
}

// Spread counts energy as spent evenly from one time to another.
func (b *Bill) Spread(energy units.Joules, from, to units.Seconds) {
	const instant = 0.001
	length := max(to-from, instant)
	b.Add(energy.Per(length), from, from+length)
}

// Coverage returns the share of the energy that the series covers, to a millionth.
func (b *Bill) Coverage() float64 {
	if b.energy == 0 {
		return 1
	}
	return math.Round(float64(b.covered/b.energy)*1e6) / 1e6
}

// Total returns the amount to nine digits, or nil if any of the energy fell in a gap.
func (b *Bill) Total() *float64 {
	if len(b.Series.Spans) == 0 || b.Coverage() < 1 {
		return nil
	}
	return new(significant(b.Amount, 9))
}

// Of returns the grams or the money of energy that was spent evenly between two
// times, or nil if it is unknown or the series has a gap then.
func (s Series) Of(energy *units.Joules, from, to units.Seconds) *float64 {
	if energy == nil || from == units.Never || to == units.Never {
		return nil
	}
	bill := Bill{Series: s}
	bill.Spread(*energy, from, to)
	return bill.Total()
}

func significant(amount float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(amount, 'g', digits, 64), 64) // It was just written.
	return rounded
}

// Grams writes a mass of CO₂ for people to read, such as "41.25 kg" or "0.0312 g".
func Grams(grams float64) string {
	if grams < 1 {
		return Money(grams, "g")
	}
	return units.UnitFor("g", grams).Format(grams)
}

// Money writes an amount for people to read: to the cent, or to three digits if it is small.
func Money(amount float64, currency string) string {
	text := strconv.FormatFloat(amount, 'f', 2, 64)
	if math.Abs(amount) < 1 {
		text = strconv.FormatFloat(significant(amount, 3), 'f', -1, 64)
	}
	return strings.TrimSpace(text + " " + currency)
}
