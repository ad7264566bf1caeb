// Package curve holds quantities that change in steps over time, and shrinks
// them for drawing without losing their extremes.
package curve

import (
	"cmp"
	"slices"
)

// Step is a stretch of a curve. Low and High differ from Mean only where the
// step stands for several.
type Step struct {
	Start, End      float64
	Low, Mean, High float64
}

// Flat returns a step at one value.
func Flat[T, V ~float64](start, end T, value V) Step {
	return Step{float64(start), float64(end), float64(value), float64(value), float64(value)}
}

// Curve is steps in order of time. Nothing is known where there is no step.
type Curve []Step

// Later returns a copy that begins so many seconds later.
func (c Curve) Later(by float64) Curve {
	later := make(Curve, len(c))
	for i, step := range c {
		step.Start, step.End = step.Start+by, step.End+by
		later[i] = step
	}
	return later
}

// Peak returns the first of the highest steps, or the zero Step if there is none.
func (c Curve) Peak() Step {
	var peak Step
	for _, step := range c {
		if step.High > peak.High {
			peak = step
		}
	}
	return peak
}

// Of returns the curve whose n steps are given by at. If there are more than
// limit, it has one step for each of limit equal slices of the time, with the
// true lowest, mean and highest value in that slice.
func Of(n int, at func(int) Step, limit int) Curve {
	var c Curve
	if n <= limit {
		for i := range n {
			c = c.With(at(i))
		}
		return c
	}
	cuts := Slices{at(0).Start, at(n - 1).End, limit}
	merged, known := make(Curve, limit), make([]float64, limit)
	for i := range n {
		step := at(i)
		cuts.each(step.Start, step.End, func(k int, start, end float64) {
			m := &merged[k]
			if known[k] == 0 {
				*m = step
				m.Start = start
			}
			known[k] += end - start
			m.End, m.Low, m.High = end, min(m.Low, step.Low), max(m.High, step.High)
			m.Mean += (step.Mean - m.Mean) * (end - start) / known[k]
		})
	}
	for _, step := range merged {
		c = c.With(step)
	}
	return slices.Clip(c)
}

// With appends a step, unless it is empty or only prolongs the last.
func (c Curve) With(step Step) Curve {
	if step.End <= step.Start {
		return c
	}
	if n := len(c) - 1; n >= 0 && c[n] == (Step{c[n].Start, step.Start, step.Low, step.Mean, step.High}) {
		c[n].End = step.End
		return c
	}
	return append(c, step)
}

// Change is a rise or a fall at a time.
type Change struct{ At, By float64 }

// Sum returns the running total of changes, which it sorts, between two times.
func Sum(changes []Change, start, end float64) (c Curve) {
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.At, b.At) })
	total := 0.0
	for _, change := range changes {
		c = c.With(Flat(start, min(change.At, end), total))
		start, total = max(start, change.At), total+change.By
	}
	return c.With(Flat(start, end, total))
}

// Slices cuts the time from Start to End into Count equal parts.
type Slices struct {
	Start, End float64
	Count      int
}

// At returns the slice that holds a time, or the nearest one.
func (s Slices) At(time float64) int {
	return max(0, min(int((time-s.Start)/(s.End-s.Start)*float64(s.Count)), s.Count-1))
}

// Edge returns the start of a slice, or the end of the last for Count.
func (s Slices) Edge(slice int) float64 {
	if slice == s.Count {
		return s.End
	}
	return s.Start + (s.End-s.Start)*float64(slice)/float64(s.Count)
}

// each calls visit with every slice that an interval overlaps, and the overlap.
func (s Slices) each(start, end float64, visit func(slice int, start, end float64)) {
	for k := s.At(start); start < end && k < s.Count; k++ {
		if cut := min(s.Edge(k+1), end); cut > start {
			visit(k, start, cut)
			start = cut
		}
	}
}
