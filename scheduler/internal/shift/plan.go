// Package shift books jobs into the hours in which the grid is cleanest or cheapest.
//
// Each job in turn takes the start, up to its latest, at which the forecast's mean over its
// likely lengths is lowest, among those at which there is room for it. Room is
// counted in sums over nodes, so a booking is a reason to wait and no promise of a place.
package shift

import (
	"math"

	"github.com/rheostat-sched/rheostat/scheduler/internal/plan"
	"github.com/rheostat-sched/rheostat/units"
)

// Job is some instances that are alike.
type Job struct {
	// Need is what one takes on all its nodes together. Pool, if it is not nil, has the
	// only nodes that will do.
	Need  units.Resources
	Pool  *Pool
	Count int
	// Length is how long it needs room for, or 0 if that is unknown. Likely are those that it may
	// turn out to have, in order; without any, Length is the only one.
	Length units.Seconds
	Likely []units.Seconds
	// Latest is the last time at which it may start.
	Latest units.Seconds
}

// Booking is a start for some of a job's instances.
type Booking struct {
	At    units.Seconds
	Count int
	// Then is the forecast's mean over their run, and Now what it would be if they started at once.
	Then, Now float64
}

// Pool is what some nodes have free over time.
type Pool struct{ free plan.Profile }

// NewPool returns a pool that has so much from now on, and more or less after some changes.
func NewPool(now units.Seconds, total units.Resources, changes ...plan.Step) *Pool {
	return &Pool{plan.Profile{}.Build(plan.Step{At: now, Free: total}, changes)}
}

// Plan is the cluster's bookings.
type Plan struct {
	Outlook *Outlook
	Cluster *Pool
	// Spare is the cpu that is left to work yet to come, by jobs that wait of their own accord.
	// Without it, the best hours fill up, and what arrives in them is late.
	Spare units.Milli
	// Grain is what the ends of bookings are rounded up to, which bounds the steps of a pool.
	Grain units.Seconds
}

// Book books as many of a job's instances as have room by their latest start, the best starts first.
func (p *Plan) Book(now units.Seconds, j Job) (bookings []Booking, left int) {
	p.guessLength(now, &j)
	ahead := p.Outlook.between(now, j.Latest+j.Length)
	usual := ahead.area / max(float64(ahead.covered), math.SmallestNonzeroFloat64)
	// A job that needs most of the cluster spares what it can.
	most := max(0, min(p.Spare, p.Cluster.free[len(p.Cluster.free)-1].Free.CPU-j.Need.CPU))
	for left = j.Count; left > 0; {
		soonest := p.starts(now, j, 0)
		if len(soonest) == 0 {
			break
		}
		at, spare := p.bestStart(j, soonest[0].first, p.starts(now, j, most), usual), most
		if at == soonest[0].first {
			spare = 0
		}
		count := p.take(j, at, left, spare)
		bookings, left = append(bookings, Booking{at, count, p.Outlook.mean(at, j.Likely, usual), p.Outlook.mean(now, j.Likely, usual)}), left-count
	}
	return bookings, left
}

// Queue books a job that is not held, as early as there is room. It reports whether all of
// it starts by its latest; if not, the rest is left out.
func (p *Plan) Queue(now units.Seconds, j Job) bool {
	p.guessLength(now, &j)
	for left := j.Count; left > 0; {
		starts := p.starts(now, j, 0)
		if len(starts) == 0 {
			return false
		}
		left -= p.take(j, starts[0].first, left, 0)
	}
	return true
}

// guessLength takes a job of unknown length to last as long as the forecast's shortest step.
func (p *Plan) guessLength(now units.Seconds, j *Job) {
	if j.Length == 0 {
		j.Length = 3600
		for _, s := range p.Outlook.series.Within(now, j.Latest) {
			j.Length = min(j.Length, s.To-s.From)
		}
	}
	if len(j.Likely) == 0 {
		j.Likely = []units.Seconds{j.Length}
	}
}

// window is a stretch of time in which a job could start.
type window struct{ first, last units.Seconds }

func (p *Plan) starts(now units.Seconds, j Job, spare units.Milli) []window {
	in := func(pool *Pool, need units.Resources, within []window) (found []window) {
		for from, until := range pool.free.Gaps(need, j.Length) {
			if from > j.Latest {
				break
			}
			for _, w := range within {
				if w = (window{max(w.first, from), min(w.last, until-j.Length)}); w.first <= w.last && w.first < until {
					found = append(found, w)
				}
			}
		}
		return found
	}
	windows := in(p.Cluster, j.Need.Plus(units.Resources{CPU: spare}), []window{{now, max(j.Latest, now)}})
	if j.Pool != nil {
		return in(j.Pool, j.Need, windows)
	}
	return windows
}

// bestStart returns the earliest of the best starts, among the soonest and those in some windows.
func (p *Plan) bestStart(j Job, soonest units.Seconds, windows []window, usual float64) units.Seconds {
	best, lowest, median := soonest, p.Outlook.mean(soonest, j.Likely, usual), j.Likely[len(j.Likely)/2]
	for _, w := range windows {
		consider := func(at units.Seconds) {
			// Nothing waits for an hour of which nothing is known.
			if at < w.first || at > w.last || !p.Outlook.covers(at) {
				return
			}
			const tie = 1e-6
			mean := p.Outlook.mean(at, j.Likely, usual)
			if by := tie * math.Abs(lowest); mean < lowest-by || mean <= lowest+by && at < best {
				best, lowest = at, mean
			}
		}
		// The mean is linear in the start, except where either end of the job meets a step.
		consider(w.first)
		for _, s := range p.Outlook.series.Within(w.first, w.last) {
			consider(s.From)
		}
		for _, s := range p.Outlook.series.Within(w.first+median, w.last+median) {
			consider(s.To - median)
		}
		consider(w.last)
	}
	return best
}

// take books, at a start where one has room, up to so many instances. It returns how many.
func (p *Plan) take(j Job, at units.Seconds, most int, spare units.Milli) int {
	pools := []*Pool{p.Cluster}
	if j.Pool != nil {
		pools = append(pools, j.Pool)
	}
	for _, pool := range pools {
		for i, s := range pool.free {
			if s.At < at+j.Length && (i+1 == len(pool.free) || pool.free[i+1].At > at) {
				most = min(most, Fit(s.Free.Minus(units.Resources{CPU: spare}), j.Need))
			}
		}
		spare = 0
	}
	// Rounding may put its end a hair into the next step.
	most = max(most, 1)
	for _, pool := range pools {
		pool.free.Take(at, units.Seconds(math.Ceil(float64((at+j.Length)/p.Grain)))*p.Grain, Scale(j.Need, float64(most)))
	}
	return most
}

// Fit returns how many times a need fits in some room.
func Fit(room, need units.Resources) int {
	times := math.MaxInt32
	for _, r := range [...][2]units.Milli{{room.CPU, need.CPU}, {room.RAM, need.RAM}, {room.GPUs, need.GPUs}, {room.Watts, need.Watts}} {
		if r[1] > 0 {
			times = min(times, int(max(r[0], 0)/r[1]))
		}
	}
	return times
}

// Scale multiplies resources, rounding down.
func Scale(r units.Resources, by float64) units.Resources {
	scale := func(m units.Milli) units.Milli { return units.Milli(float64(m) * by) }
	return units.Resources{CPU: scale(r.CPU), RAM: scale(r.RAM), GPUs: scale(r.GPUs), Watts: scale(r.Watts)}
}
