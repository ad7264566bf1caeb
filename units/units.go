// Package units gives power, energy, time and sizes types of their own.
package units

import (
	"math"
	"strconv"
	"time"
)

// Watts is power.
type Watts float64

// Joules is energy.
type Joules float64

// Seconds is a length of time, or an instant counted from the start of a run.
type Seconds float64

// MiB is an amount of memory in mebibytes, the unit that Mesos uses.
type MiB float64

// Never is later than every instant.
const Never = Seconds(math.MaxFloat64)

// Longest is the most time that an input may give: 100 years. Up to there an
// instant keeps its microseconds, and a Unix time fits.
const Longest Seconds = 100 * 365.25 * 24 * 3600

// Over returns the energy of drawing w for the time s.
func (w Watts) Over(s Seconds) Joules { return Joules(float64(w) * float64(s)) }

// Per returns the mean power of spending j in the time s.
func (j Joules) Per(s Seconds) Watts { return Watts(float64(j) / float64(s)) }

// Intervals returns s over interval, rounded down. A multiple of the interval counts
// in full, even if floating point has left it a little short.
func (s Seconds) Intervals(interval Seconds) int64 {
	const roundoff = 1e-5 // more than a time in a thousand years is off by
	return int64(math.Floor(float64((s + roundoff) / interval)))
}

// SecondsOf converts a [time.Duration].
func SecondsOf(d time.Duration) Seconds { return Seconds(d.Seconds()) }

// Duration converts s, saturating where a [time.Duration] is too small for it.
func (s Seconds) Duration() time.Duration {
	if s >= Seconds(math.MaxInt64/time.Second) {
		return math.MaxInt64
	}
	return time.Duration(math.Round(float64(s) * float64(time.Second)))
}

// Milli is an amount of a resource in thousandths. Mesos counts this way, so
// sums that are exact here are exact there.
type Milli int64

// ToMilli rounds an amount to the nearest thousandth.
func ToMilli[T ~float64](amount T) Milli { return Milli(math.Round(float64(amount) * 1000)) }

// Float returns the amount in whole units.
func (m Milli) Float() float64 { return float64(m) / 1000 }

// String returns the amount in whole units, with no trailing zeros.
func (m Milli) String() string { return strconv.FormatFloat(m.Float(), 'f', -1, 64) }

// MarshalJSON writes the amount in whole units.
func (m Milli) MarshalJSON() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalJSON reads an amount in whole units.
func (m *Milli) UnmarshalJSON(text []byte) error {
	amount, err := strconv.ParseFloat(string(text), 64)
	*m = ToMilli(amount)
	return err
}
