package estimate

import (
	"cmp"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

const (
	// Runs whose caps are within sameCap of each other make one point, of at most
	// pointMemory runs.
	sameCap, pointMemory = 0.025, 16
	// A run contradicts a curve if it is off by more than runNoise, after allowing for
	// run time to go with up to the power steepest of the watts.
	runNoise, steepest = 1.1, 4
	// recheck is after how many capped runs a name needs a free one, in case its work has changed.
	recheck = 32
	// A run is free if caps held it for less than freeShare of its time, and of no use
	// if its cap varied by more than unsteady.
	freeShare, unsteady = 0.02, 0.1
)

// Point is how a name's runs went at one cap. Watts are per core, above idle.
type Point struct {
	// Allowed is what the cap left them, or for free runs their peak.
	Allowed units.Watts   `json:"allowed_per_core"`
	Drawn   units.Watts   `json:"watts_per_core"`
	RunTime units.Seconds `json:"run_s"`
	Runs    int           `json:"runs"`
}

func (p *Point) add(q Point) {
	p.Runs = min(p.Runs+1, pointMemory)
	p.Allowed += (q.Allowed - p.Allowed) / units.Watts(p.Runs)
	p.Drawn += (q.Drawn - p.Drawn) / units.Watts(p.Runs)
	p.RunTime += (q.RunTime - p.RunTime) / units.Seconds(p.Runs)
}

func (p Point) contradicts(q Point) bool {
	ratio, extreme := float64(q.RunTime/p.RunTime), math.Pow(float64(p.Allowed/q.Allowed), steepest)
	return p.Runs > 0 && (ratio > max(extreme, 1)*runNoise || ratio < min(extreme, 1)/runNoise)
}

func (p Point) unusable() bool {
	return !(p.Allowed > 0 && p.Drawn >= 0 && p.RunTime > 0 && p.Runs > 0)
}

// Response is how a name's run time answers to caps on one class. Only a name whose
// runs do the same work has one, so two runs in a row that contradict it start it afresh.
type Response struct {
	// Free is the runs that no cap held, and Capped the others, lowest cap first.
	Free   Point   `json:"free,omitzero"`
	Capped []Point `json:"capped,omitempty"`
	// Owed is how many more runs must agree before it is believed, which grows with Resets.
	Owed   int `json:"owed,omitempty"`
	Resets int `json:"resets,omitempty"`
	// Doubted is set if the last run contradicted it.
	Doubted bool `json:"doubted,omitempty"`
	// SinceFree counts the capped runs since the last free one.
	SinceFree int `json:"since_free,omitempty"`
}

func (r *Response) valid() bool {
	return (r.Free == Point{} || !r.Free.unusable()) && !slices.ContainsFunc(r.Capped, Point.unusable) &&
		slices.IsSortedFunc(r.Capped, byCap) && r.Resets >= 0
}

func byCap(p, q Point) int { return cmp.Compare(p.Allowed, q.Allowed) }

func (r *Response) add(run Point, free bool) {
	if r.Free.Runs > 0 && !free {
		run.Allowed = min(run.Allowed, r.Free.Allowed)
	}
	if r.Free.contradicts(run) || slices.ContainsFunc(r.Capped, func(p Point) bool { return p.contradicts(run) }) {
		// One such run may be noise. Heeding it costs a fifth of eco's saving where runs differ by 3 %.
		if r.Doubted = !r.Doubted; r.Doubted {
			return
		}
		resets := min(r.Resets+1, 4)
		*r = Response{Resets: resets, Owed: 1 << (2 * resets)}
	}
	if r.Owed, r.Doubted = max(r.Owed-1, 0), false; free {
		r.Free.add(run)
		r.SinceFree = 0
		return
	}
	r.SinceFree++
	i := slices.IndexFunc(r.Capped, func(p Point) bool { return math.Abs(float64(p.Allowed/run.Allowed)-1) <= sameCap })
	if i < 0 {
		i, r.Capped = len(r.Capped), append(r.Capped, Point{})
	}
	r.Capped[i].add(run)
	slices.SortFunc(r.Capped, byCap)
}

// Curve is a [Response] without its noise: lowest cap first, and none faster than the next.
type Curve struct {
	Points []Point
	// Free is set if the last point is of runs that no cap held, and is recent.
	Free bool
}

// curve fits the points by isotonic regression, pooling adjacent violators.
func (r *Response) curve() Curve {
	if r.Owed > 0 {
		return Curve{}
	}
	points := slices.Clone(r.Capped)
	if r.Free.Runs > 0 {
		points = append(slices.DeleteFunc(points, func(p Point) bool { return p.Allowed >= r.Free.Allowed }), r.Free)
	}
	for end := range points {
		sum, runs := points[end].RunTime*units.Seconds(points[end].Runs), points[end].Runs
		first := end
		for ; first > 0 && points[first-1].RunTime*units.Seconds(runs) < sum; first-- {
			p := points[first-1]
			sum, runs = sum+p.RunTime*units.Seconds(p.Runs), runs+p.Runs
		}
		for i := first; i <= end; i++ {
			points[i].RunTime = sum / units.Seconds(runs)
		}
	}
	return Curve{points, r.Free.Runs > 0 && r.SinceFree < recheck}
}

// Top returns the last point.
func (c Curve) Top() Point { return c.Points[len(c.Points)-1] }

// At returns the slowdown against [Curve.Top], and the watts per core, at a share of
// its cap. The share is no lower than the first point's.
func (c Curve) At(share units.Watts) (slowdown float64, drawn units.Watts) {
	allowed := share * c.Top().Allowed
	i := max(slices.IndexFunc(c.Points, func(p Point) bool { return p.Allowed >= allowed*(1-1e-9) }), 0)
	p := c.Points[i]
	if i > 0 {
		q := c.Points[i-1]
		back := (p.Allowed - allowed) / (p.Allowed - q.Allowed)
		p.RunTime, p.Drawn = p.RunTime+(q.RunTime-p.RunTime)*units.Seconds(back), p.Drawn+(q.Drawn-p.Drawn)*back
	}
	return float64(p.RunTime / c.Top().RunTime), p.Drawn
}

// CubeShare is the share of its watts at which a task is slowed by so much, or 0 for no
// limit, if power goes with the cube of speed. It stands in where nothing is measured.
func CubeShare(slowdown float64) units.Watts {
	if slowdown < 1 {
		return 0
	}
	return units.Watts(1 / (slowdown * slowdown * slowdown))
}

// leastShare returns the least share of its peak at which the name is slowed by at most
// so much.
func (c Curve) leastShare(slowdown float64) units.Watts {
	if !c.Free {
		return CubeShare(slowdown)
	}
	top := c.Top()
	limit := top.RunTime * units.Seconds(slowdown)
	i := slices.IndexFunc(c.Points, func(p Point) bool { return p.RunTime <= limit })
	p := c.Points[i]
	if i == 0 {
		return min(p.Allowed/top.Allowed, CubeShare(slowdown))
	}
	q := c.Points[i-1]
	return (p.Allowed - (p.Allowed-q.Allowed)*units.Watts((limit-p.RunTime)/(q.RunTime-p.RunTime))) / top.Allowed
}

// Curve returns how the name answers to caps on a class. It has no points if that is unknown.
func (n *Name) Curve(class string) Curve {
	if h := n.on(class); h != nil {
		return h.curve
	}
	return Curve{}
}

// usage adds up what an attempt was allowed and drew. Its last sample stands until the next.
type usage struct {
	allowed, drawn units.Watts
	held           bool
	until          units.Seconds

	seconds, heldSeconds          float64
	allowedSum, squares, drawnSum float64
}

func (u *usage) extend(until units.Seconds) {
	length := float64(max(until-u.until, 0))
	u.seconds, u.drawnSum, u.until = u.seconds+length, u.drawnSum+length*float64(u.drawn), until
	u.allowedSum, u.squares = u.allowedSum+length*float64(u.allowed), u.squares+length*float64(u.allowed*u.allowed)
	if u.held {
		u.heldSeconds += length
	}
}

func (u *usage) add(allowed, drawn units.Watts, held bool, start, end units.Seconds) {
	if u.seconds == 0 {
		u.until = start
	}
	u.extend(start)
	u.allowed, u.drawn, u.held = allowed, drawn, held
	u.extend(end)
}

// Responded learns from an attempt that ran to its end how its name answers to caps.
func (m *Model) Responded(t *Trace, start, end units.Seconds) {
	u, cores := &t.usage, float64(t.Cores())
	if u.seconds == 0 {
		return
	}
	u.extend(end)
	allowed, free := u.allowedSum/u.seconds, u.heldSeconds < freeShare*u.seconds
	if free {
		allowed = float64(t.Peak)
	} else if u.squares/u.seconds > allowed*allowed*(1+unsteady*unsteady) {
		return
	}
	run := Point{units.Watts(allowed / cores), units.Watts(u.drawnSum / u.seconds / cores), end - start, 1}
	if run.unusable() {
		return
	}
	h := t.row.Name.historyOn(t.host)
	h.response.add(run, free)
	if h.curve = h.response.curve(); m.MaxSlowdown > 0 {
		m.changed(t.row.Name)
	}
}
