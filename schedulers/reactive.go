package schedulers

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// window is the number of one-second rows that a mean is taken over.
const window = 5

// reactive is what extrema and prog-extrema share: once a second they look at the
// mean of the last few rows of power, and change at most one node's cap.
type reactive struct {
	options CapperOptions
	// decide makes one decision, and reports whether it changed a cap.
	decide func(v scheduler.PowerView, r *reading) bool

	histories []history
	rows      int
	begun     bool
	nextAt    units.Seconds
	// steady counts the rows since any node's power changed.
	steady  int
	reading reading
}

// history is one node's last rows.
type history struct {
	node *scheduler.Node
	rows [window]units.Watts
	mean units.Watts
	// percent is its cap, 100 for none. usable is set if that can be changed now.
	percent float64
	usable  bool
}

// reading is what one decision goes by.
type reading struct {
	mean, hi, lo units.Watts
	// incomplete is set while some node is silent. Its last power still counts, but the
	// mean may be too low, so no cap is lifted.
	incomplete bool
	histories  []history
}

func (*reactive) Reactive() bool { return true }

func (r *reactive) Cap(v scheduler.PowerView) {
	if now := v.Now(); now < r.nextAt {
		v.Later(r.nextAt - now)
		return
	}
	r.nextAt = units.Seconds(math.Floor(float64(v.Now()))) + 1
	if r.rows == 0 && !r.begun && !v.Quiet() {
		// The rows start after the first launch, so that no idle one lowers their mean.
		if r.begun = slices.ContainsFunc(v.Nodes(), func(n *scheduler.Node) bool { return v.Power(n).Load > 0 }); r.begun {
			v.Later(r.nextAt - v.Now())
		} else {
			r.nextAt = 0
		}
		return
	}
	r.read(v)
	// With steady rows and nothing to do, the next second would decide the same.
	if r.decide(v, &r.reading) || r.steady < window {
		v.Later(r.nextAt - v.Now())
	}
}

// read takes a row.
func (r *reactive) read(v scheduler.PowerView) {
	for _, n := range v.Nodes()[len(r.histories):] {
		r.histories = append(r.histories, history{node: n})
	}
	r.reading = reading{histories: r.histories}
	r.steady++
	var idle units.Watts
	for i := range r.histories {
		h := &r.histories[i]
		p := v.Power(h.node)
		if p.Watts != h.rows[(r.rows+window-1)%window] {
			r.steady = 1
		}
		h.rows[r.rows%window], h.mean = p.Watts, 0
		for _, watts := range h.rows {
			h.mean += watts
		}
		h.mean /= units.Watts(min(r.rows+1, window))
		h.percent, h.usable = cmp.Or(p.Percent, 100), p.Meter.CanCap && !p.Silent && !p.Pending && !p.Failed
		r.reading.mean += h.mean
		if h.node.Up() {
			idle += p.Meter.Idle
		}
		r.reading.incomplete = r.reading.incomplete || p.Silent && p.Meter.Source != ""
	}
	r.reading.hi, r.reading.lo = r.options.thresholds(v.Budget(), idle)
	r.rows++
}

// best returns the usable node that passes a test and is highest by a measure.
func (r *reading) best(test func(*history) bool, measure func(*history) float64) *history {
	var best *history
	for i := range r.histories {
		if h := &r.histories[i]; h.usable && test(h) && (best == nil || measure(h) > measure(best)) {
			best = h
		}
	}
	return best
}

// hottest returns the node with the highest mean among those capped above a percentage.
func (r *reading) hottest(above float64) *history {
	return r.best(func(h *history) bool { return h.percent > above }, func(h *history) float64 { return float64(h.mean) })
}

func capped(h *history) bool { return h.percent < 100 }

// set changes a node's cap, and reports whether there was a node.
func (r *reading) set(v scheduler.PowerView, h *history, percent func(float64) float64) bool {
	if h != nil {
		v.CapPercent(h.node, percent(h.percent), fmt.Sprintf("the cluster's mean is %s", r.mean))
	}
	return h != nil
}

func half(percent float64) float64 { return percent / 2 }
