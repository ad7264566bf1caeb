package estimate

import (
	"math"

	"github.com/rheostat-sched/rheostat/units"
)

// Basis says what a [Guess] rests on, from least to most.
type Basis uint8

const (
	// Unknown names have never been measured without a cap.
	Unknown Basis = iota
	// OtherClass guesses are scaled from the name's record on another class.
	OtherClass
	// OtherJobs guesses come from earlier jobs of the name on this class.
	OtherJobs
	// Settled guesses come from many such jobs that all agree.
	Settled
	// ThisJob guesses come from proven instances of the very same row.
	ThisJob
)

const (
	// recency is the weight of a job relative to the next newer one, and likeness
	// the factor for each trait that it shares with the job in question.
	recency  = 0.8
	likeness = 8
	// settledJobs jobs whose peaks lie within settledSpread make a guess Settled.
	settledJobs   = 8
	settledSpread = 0.05
	// firstJobError is how far, as a share of the node's range, a name's second job
	// is expected to be from its first.
	firstJobError = 0.25
)

// Guess is what one instance is expected to draw above idle.
type Guess struct {
	Basis Basis
	// Mean is over the task's life and Peak over any one sample. With an Unknown
	// basis they are lower bounds, and may be 0.
	Mean, Peak units.Watts
	// Error is the standard error of both.
	Error units.Watts
	// Proven is set if Peak comes from a task that ran long enough to show it.
	// Otherwise it is a lower bound: many tasks start gently.
	Proven bool
}

func (g Guess) times(factor float64) Guess {
	f := units.Watts(factor)
	return Guess{g.Basis, g.Mean * f, g.Peak * f, g.Error * f, g.Proven}
}

// Guess returns the expected draw of one of the row's instances on a host.
func (r *Row) Guess(host Host) Guess {
	own := r.on(host.Class)
	if own != nil && !own.bound() && own.proven {
		return Guess{ThisJob, own.mean(), own.highest(), own.doubt, true}.times(r.size(host))
	}
	g := r.Name.guess(host, r.traits)
	if own != nil {
		g.Peak, g.Basis = max(g.Peak, own.highest()), min(g.Basis, OtherJobs)
		if own.bound() {
			g.Mean = max(g.Mean, own.mean())
		} else {
			g.Mean, g.Basis = own.mean(), OtherJobs
		}
	}
	return g.times(r.size(host))
}

// Typical returns what a task of the row's size usually draws on a host,
// whatever its name. Before anything has been seen, that is its cores' share.
func (m *Model) Typical(r *Row, host Host) units.Watts {
	if c := m.classes[host.Class]; c != nil && c.typical > 0 {
		return c.typical * units.Watts(r.size(host))
	}
	return host.PerCore * units.Watts(r.size(host))
}

func (n *Name) guess(host Host, of traits) Guess {
	var here Guess
	if h := n.on(host.Class); h != nil {
		if here = h.guess(of); here.Basis != Unknown {
			return here
		}
	}
	for _, h := range n.histories {
		if g := h.guess(of); g.Basis != Unknown && h.host.PerCore > 0 && h.host.Scope == host.Scope {
			g = g.times(float64(host.PerCore / h.host.PerCore))
			return Guess{OtherClass, max(g.Mean, here.Mean), max(g.Peak, here.Peak), g.Error + 0.15*g.Mean, g.Proven}
		}
	}
	return here
}

func (h *history) guess(of traits) Guess {
	if !h.memoOK || h.memoFor != of {
		h.memo, h.memoFor, h.memoOK = h.weigh(of), of, true
	}
	return h.memo
}

func (h *history) weigh(of traits) Guess {
	if len(h.jobs) == 0 {
		return Guess{}
	}
	var weights, means, peaks [maxJobs]float64
	var exact, proven [maxJobs]bool
	n, weight := len(h.jobs), 1.0
	for i := n - 1; i >= 0; i, weight = i-1, weight*recency {
		j := h.jobs[i]
		weights[i], means[i], peaks[i] = weight*j.traits.likenessTo(of), float64(j.mean()), float64(j.highest())
		exact[i], proven[i] = !j.bound(), !j.bound() && j.proven
	}
	mean, exactJobs := censoredMedian(means[:n], weights[:n], exact[:n])
	peak, provenJobs := censoredMedian(peaks[:n], weights[:n], proven[:n])
	var squares, total, farthest float64
	for i, j := range h.jobs {
		squares += weights[i] * ((peaks[i]-peak)*(peaks[i]-peak) + float64(j.doubt*j.doubt))
		total += weights[i]
		farthest = max(farthest, math.Abs(peaks[i]-peak)+float64(j.doubt))
	}
	// A few jobs that agree may do so by chance.
	chance := firstJobError * float64(h.host.PerCore) / float64(max(provenJobs, 1))
	g := Guess{OtherJobs, units.Watts(mean), units.Watts(max(peak, mean)), units.Watts(math.Sqrt(squares/total + chance*chance)), provenJobs > 0}
	if exactJobs == 0 {
		g.Basis = Unknown
	} else if provenJobs >= settledJobs && farthest <= settledSpread*peak {
		g.Basis = Settled
	}
	return g
}

// censoredMedian is the weighted median of values of which only some are exact.
// The others are lower bounds, and are raised in place to the median of the exact
// ones. It also returns how many those are.
func censoredMedian(values, weights []float64, exact []bool) (float64, int) {
	var exactWeights [maxJobs]float64
	count := 0
	for i, ok := range exact {
		if ok {
			exactWeights[i] = weights[i]
			count++
		}
	}
	if count > 0 && count < len(values) {
		usual := median(values, exactWeights[:])
		for i, ok := range exact {
			if !ok {
				values[i] = max(values[i], usual)
			}
		}
	}
	return median(values, weights), count
}

func (t traits) likenessTo(u traits) float64 {
	weight := 1.0
	if t.estimate == u.estimate {
		weight *= likeness
	}
	if t.inst == u.inst {
		weight *= likeness
	}
	return weight
}

// median returns the weighted median of a few values.
func median(values, weights []float64) float64 {
	var byValue [maxJobs]uint8
	half := 0.0
	for i, v := range values {
		at := i
		for ; at > 0 && values[byValue[at-1]] > v; at-- {
			byValue[at] = byValue[at-1]
		}
		byValue[at] = uint8(i)
		half += weights[i] / 2
	}
	for _, i := range byValue[:len(values)-1] {
		if half -= weights[i]; half <= 0 {
			return values[i]
		}
	}
	return values[byValue[len(values)-1]]
}
