package replay

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// joinParts returns an attempt for each try of a job in which all its parts ran.
func joinParts(run *logs.Run, parts []*attempt) (tries []*attempt) {
	byID := make(map[scheduler.AttemptID]*attempt, len(parts))
	for _, a := range parts {
		byID[a.AttemptID] = a
	}
	for try := range run.Allocations() {
		parts = parts[:0:0]
		for i := range try {
			if a := byID[try[i].AttemptID]; a != nil {
				parts = append(parts, a)
			}
		}
		if len(parts) == try[0].Spec.Width() {
			tries = append(tries, join(try, parts))
		}
	}
	return tries
}

// join makes one attempt of a job's parts. It lasts until the last has ended, at the pace
// of the slowest node, and is held down while any is. Its parts share its energy equally.
func join(try logs.Allocation, parts []*attempt) *attempt {
	job := parts[0]
	if len(parts) > 1 {
		whole := try[0]
		whole.State, whole.End = try.State(), try.End()
		job = &attempt{Attempt: &whole, node: parts[0].node, sensitivity: 1}
		var energy units.Joules
		for _, a := range parts {
			if a.node.Speed() < job.node.Speed() {
				job.node = a.node
			}
			energy, job.held = energy+a.Draw.Over(a.ranFor()), append(job.held, a.held...)
		}
		job.Duration, job.Draw = job.ranFor()*units.Seconds(job.node.Speed()), energy.Per(job.ranFor()*units.Seconds(len(parts)))
		for _, a := range parts {
			a.Draw = job.Draw
		}
	}
	job.throttled = covered(job.held) * units.Seconds(job.node.Speed())
	return job
}

// covered returns the time that lies in any of some periods.
func covered(periods []period) (total units.Seconds) {
	slices.SortFunc(periods, func(a, b period) int { return cmp.Compare(a.from, b.from) })
	var end units.Seconds
	for _, p := range periods {
		total, end = total+p.overlap(end, p.to), max(end, p.to)
	}
	return total
}
