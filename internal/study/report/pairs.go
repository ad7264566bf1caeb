package report

import "github.com/rheostat-sched/rheostat/internal/study/report/internal/stats"

// draw is what the runs of one repeat have in common: the seed, and the window of the trace.
type draw struct {
	seed int64
	from string
}

func (r *Result) draw() draw { return draw{r.Seed, r.settings["window.from"]} }

// exact reports whether a run is a simulation without variation.
func (r *Result) exact() bool { return r.Summary.Simulated && r.settings["variation.mode"] != "on" }

// pair lines up two rows' results by their draws, leaving out those that only one has. It
// reports false, and returns them all, unless one row's draws are distinct and all the other's too.
func pair(a, b []*Result) (mine, theirs []*Result, paired bool) {
	inA, inB := byDraw(a), byDraw(b)
	for _, r := range a {
		if other := inB[r.draw()]; other != nil {
			mine, theirs = append(mine, r), append(theirs, other)
		}
	}
	if len(inA) < len(a) || len(inB) < len(b) || len(mine) < min(len(a), len(b)) {
		return a, b, false
	}
	return mine, theirs, true
}

func byDraw(results []*Result) map[draw]*Result {
	index := map[draw]*Result{}
	for _, r := range results {
		index[r.draw()] = r
	}
	return index
}

// contrast is how one row differs from another in a metric.
type contrast struct {
	Difference *stats.Estimate `json:"change,omitempty"`
	Percent    *stats.Estimate `json:"change_percent,omitempty"`
	// Paired is set when the runs were compared repeat by repeat.
	Paired bool `json:"paired,omitempty"`
	// single is set when one run is all there is to go by, and another might differ.
	single bool
}

// against returns a row's change from another, which is blank if either lacks the metric.
func (r *row) against(other *row, m metric) (c contrast) {
	mine, theirs, paired := pair(r.distinct, other.distinct)
	sample, base := m.sample(mine), m.sample(theirs)
	if sample == nil || base == nil {
		return c
	}
	difference, percent := stats.Difference, stats.Percent
	if c.Paired = paired; paired {
		difference, percent = stats.PairedDifference, stats.PairedPercent
	}
	c.Difference = new(difference(sample, base))
	if e, ok := percent(sample, base); ok {
		c.Percent = &e
	}
	c.single = min(len(mine), len(theirs)) == 1 && (!paired || !mine[0].exact() || !theirs[0].exact())
	return c
}

// sign is -1 or 1 for a change that is neither noise nor too small to show, and else 0.
func (c contrast) sign() int {
	if c.Difference == nil || c.single || c.Percent != nil && invisible(c.Percent.Value, 1) {
		return 0
	}
	switch low, high := c.Difference.Bounds(); {
	case high < 0:
		return -1
	case low > 0:
		return 1
	}
	return 0
}
