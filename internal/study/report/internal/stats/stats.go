// Package stats turns repeated measurements into estimates with 95 % confidence
// intervals. It takes a sample's repeats to be independent and roughly normal.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"
)

// Estimate is a figure and, where the repeats can give one, its interval.
type Estimate struct {
	Value    float64   `json:"value"`
	Interval *Interval `json:"ci95,omitempty"`
}

// Interval is a 95 % confidence interval.
type Interval struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Bounds returns the interval, or the value twice where there is none.
func (e Estimate) Bounds() (low, high float64) {
	if e.Interval == nil {
		return e.Value, e.Value
	}
	return e.Interval.Low, e.Interval.High
}

// Sample is one figure from each of one or more repeats.
type Sample []float64

// Constant reports whether the repeats differ by no more than the rounding of
// floating-point sums.
func (s Sample) Constant() bool {
	low, high := slices.Min(s), slices.Max(s)
	return high-low <= 1e-9*math.Max(math.Abs(low), math.Abs(high))
}

// moments returns the mean and the square of its standard error.
func (s Sample) moments() (mean, variance float64) {
	if s.Constant() {
		return s[0], 0
	}
	n := float64(len(s))
	for _, x := range s {
		mean += x / n
	}
	for _, x := range s {
		variance += (x - mean) * (x - mean) / (n - 1) / n
	}
	return mean, variance
}

// Mean estimates the mean, with Student's interval unless s is constant.
func Mean(s Sample) Estimate {
	mean, variance := s.moments()
	if variance == 0 {
		return Estimate{Value: mean}
	}
	return around(mean, critical(float64(len(s)-1))*math.Sqrt(variance))
}

// Difference estimates the mean of s less that of base, with Welch's interval.
func Difference(s, base Sample) Estimate {
	a, va := s.moments()
	b, vb := base.moments()
	t, ok := welch(va, len(s), vb, len(base))
	if !ok {
		return Estimate{Value: a - b}
	}
	return around(a-b, t*math.Sqrt(va+vb))
}

// Percent estimates by how many per cent the mean of s exceeds that of base,
// with Fieller's interval, which allows for the error in the divisor. It reports
// false if base cannot be told from zero, since a ratio then means nothing.
func Percent(s, base Sample) (Estimate, bool) {
	a, va := s.moments()
	b, vb := base.moments()
	if b == 0 {
		return Estimate{}, false
	}
	ratio := a / b
	t, ok := welch(va, len(s), ratio*ratio*vb, len(base))
	if !ok {
		return Estimate{Value: 100 * (a - b) / math.Abs(b)}, true
	}
	return fieller(a-b, b, va+vb, vb, -vb, t)
}

// PairedDifference is [Difference] for repeats that share their circumstances one by
// one. What those do to both cancels, and Student's interval is of what is left.
func PairedDifference(s, base Sample) Estimate { return Mean(s.minus(base)) }

// PairedPercent is [Percent] for such repeats.
func PairedPercent(s, base Sample) (Estimate, bool) {
	differences := s.minus(base)
	d, vd := differences.moments()
	b, vb := base.moments()
	if b == 0 {
		return Estimate{}, false
	} else if vd == 0 && (vb == 0 || d == 0) {
		return Estimate{Value: 100 * d / math.Abs(b)}, true
	}
	n := float64(len(s))
	return fieller(d, b, vd, vb, stat.Covariance(differences, base, nil)/n, critical(n-1))
}

// minus takes what is only rounding as no difference.
func (s Sample) minus(base Sample) Sample {
	differences := make(Sample, len(s))
	for i := range s {
		if !(Sample{s[i], base[i]}).Constant() {
			differences[i] = s[i] - base[i]
		}
	}
	return differences
}

// fieller returns d in per cent of the size of b, given their variances and covariance.
// The ends are the roots in r of (d - r·b)² = t²·(vd - 2r·c + r²·vb).
func fieller(d, b, vd, vb, c, t float64) (Estimate, bool) {
	if b < 0 { // as a cost may be
		b, c = -b, -c
	}
	lead, middle := b*b-t*t*vb, d*b-t*t*c
	if lead <= 0 {
		return Estimate{}, false
	}
	reach := math.Sqrt(max(0, middle*middle-lead*(d*d-t*t*vd)))
	return Estimate{100 * d / b, &Interval{100 * (middle - reach) / lead, 100 * (middle + reach) / lead}}, true
}

// welch returns the critical value for a sum of two means with the given
// variances and counts. There is none if neither varies, or if either was
// measured once, which says nothing about its spread.
func welch(va float64, na int, vb float64, nb int) (t float64, ok bool) {
	if na < 2 || nb < 2 || va+vb == 0 {
		return 0, false
	}
	share := va / (va + vb)
	return critical(1 / (share*share/float64(na-1) + (1-share)*(1-share)/float64(nb-1))), true
}

// critical returns the 97.5th percentile of Student's distribution.
func critical(freedom float64) float64 {
	return math.Sqrt(freedom * (1/mathext.InvRegIncBeta(freedom/2, 0.5, 0.05) - 1))
}

func around(value, reach float64) Estimate {
	return Estimate{value, &Interval{value - reach, value + reach}}
}
