package logs

import (
	"cmp"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// rowRounding is the most that rounding can have added to one node's watts.
const rowRounding = 0.0005

func (r *Run) summarise() {
	s := &r.Summary
	*s = Summary{Format: Format, Simulated: r.Meta.Simulated(), Sources: []scheduler.Source{}}
	s.countTasks(r)
	s.describeJobs(r)
	from, to, launched := r.Span()
	if !launched {
		return
	}
	s.Makespan = new(roundTime(to - from))
	s.Utilisation = r.utilisation(from, to)
	s.countBoots(r, to)
	s.integrate(r, from, to)
	s.bill(r, from, to)
	cluster := r.GroupPower(nil, from, to)
	s.OverBudget = r.timeOverBudget(cluster, from, to)
	s.describe(cluster)
}

func (s *Summary) countTasks(r *Run) {
	counts := map[scheduler.State]*int{
		scheduler.Finished: &s.Finished, scheduler.Failed: &s.Failed, scheduler.Lost: &s.Lost,
		scheduler.Killed: &s.Killed, scheduler.Unscheduled: &s.Unscheduled,
	}
	for _, submission := range r.Submissions {
		s.Unfinished += submission.Spec.Tasks()
		s.Jobs += submission.Spec.Inst
	}
	for i := range r.Attempts {
		if count := counts[r.Attempts[i].State]; count != nil && !r.Attempts[i].Again {
			*count++
			s.Unfinished--
		}
	}
}

func (s *Summary) describeJobs(r *Run) {
	waits := make([]units.Seconds, 0, min(s.Jobs, len(r.Attempts)))
	var waited, turnaround mean[units.Seconds]
	var slowdown mean[float64]
	var energy mean[units.Joules]
	for job := range r.Jobs() {
		if wait, ok := job.Wait(); ok {
			waits = append(waits, wait)
			waited.add(wait)
		}
		if factor, ok := job.Slowdown(); ok {
			slowdown.add(factor)
		}
		if job.Last.State() != scheduler.Finished {
			continue
		}
		turnaround.add(job.End() - job.Last[0].Spec.Submit)
		if joules, ok := job.Joules(); ok {
			energy.add(joules)
		}
	}
	if n := len(waits); n > 0 {
		slices.Sort(waits)
		s.WaitP95, s.WaitMax = new(roundTime(waits[(n*95+99)/100-1])), new(roundTime(waits[n-1]))
	}
	s.WaitMean, s.TurnaroundMean = waited.rounded(roundTime), turnaround.rounded(roundTime)
	s.SlowdownMean, s.JobEnergyMean = slowdown.rounded(roundRatio), energy.rounded(roundMilli)
}

type mean[T ~float64] struct{ sum, count T }

func (m *mean[T]) add(value T) { m.sum, m.count = m.sum+value, m.count+1 }

// rounded returns nil for the mean of nothing.
func (m *mean[T]) rounded(round func(T) T) *T {
	if m.count == 0 {
		return nil
	}
	return new(round(m.sum / m.count))
}

func roundRatio(ratio float64) float64 { return math.Round(ratio*1e6) / 1e6 }

// utilisation returns nil where the nodes' cores are not known.
func (r *Run) utilisation(from, to units.Seconds) *float64 {
	var cores, held float64
	for _, node := range r.Meta.Nodes {
		cores += node.Total.CPU.Float()
	}
	if cores == 0 || to <= from {
		return nil
	}
	for i := range r.Attempts {
		if a := &r.Attempts[i]; a.Start != units.Never {
			held += a.Spec.CPU * float64(max(min(a.End, to)-max(a.Start, from), 0))
		}
	}
	return new(roundRatio(held / (cores * float64(to-from))))
}

// integrate finds the energy, its sources and its coverage from the rows themselves.
func (s *Summary) integrate(r *Run, from, to units.Seconds) {
	var energy units.Joules
	var measured units.Seconds
	for _, node := range r.Meta.Nodes {
		rows := within(r.Power[node.Name], from, to)
		joules, seconds := integral(rows, from, to)
		energy, measured = energy+joules, measured+seconds
		for _, row := range rows {
			if !slices.Contains(s.Sources, row.Source) {
				s.Sources = append(s.Sources, row.Source)
			}
		}
	}
	slices.Sort(s.Sources)
	s.Simulated = s.Simulated || slices.Contains(s.Sources, scheduler.SourceSim)
	s.Modelled = slices.Contains(s.Sources, scheduler.SourceModel)
	if measured > 0 {
		s.Energy = new(roundMilli(energy))
	}
	if nodeTime := float64(to-from) * float64(len(r.Meta.Nodes)); nodeTime > 0 {
		s.Coverage = new(roundRatio(float64(measured) / nodeTime))
	}
}

// integral returns the energy and the time that rows have inside a span that
// they all overlap.
func integral(rows []Row, from, to units.Seconds) (energy units.Joules, measured units.Seconds) {
	for _, row := range rows {
		length := min(row.End, to) - max(row.Start, from)
		energy, measured = energy+row.Watts.Over(length), measured+length
	}
	return energy, measured
}

// describe finds the mean, percentiles and peak of a series, which it reorders.
func (s *Summary) describe(steps []Step) {
	if len(steps) == 0 {
		return
	}
	var energy units.Joules
	var total units.Seconds
	for _, step := range steps {
		energy, total = energy+step.Watts.Over(step.End-step.Start), total+(step.End-step.Start)
	}
	slices.SortFunc(steps, func(a, b Step) int { return cmp.Compare(b.Watts, a.Watts) })
	// The least power that is exceeded for no more than a share of the time.
	exceededFor := func(share units.Seconds) *units.Watts {
		i := 0
		for left := roundTime(total * share); i < len(steps)-1; i++ {
			if left = roundTime(left - (steps[i].End - steps[i].Start)); left < 0 {
				break
			}
		}
		return new(steps[i].Watts)
	}
	s.Mean, s.Peak = new(roundMilli(energy.Per(total))), new(steps[0].Watts)
	s.P95, s.P99 = exceededFor(0.05), exceededFor(0.01)
}

// timeOverBudget returns nil if there was a budget but no power to hold against it.
func (r *Run) timeOverBudget(cluster []Step, from, to units.Seconds) *units.Seconds {
	budgets := r.Budgets()
	if len(budgets) > 0 && len(cluster) == 0 {
		return nil
	}
	var periods []period
	for _, budget := range budgets {
		steps := cluster
		if len(budget.Where) > 0 {
			steps = r.GroupPower(budget.Where, from, to)
		}
		periods = append(periods, overBudget(steps, budget.Steps)...)
	}
	slices.SortFunc(periods, func(a, b period) int { return cmp.Compare(a.from, b.from) })
	total, counted := units.Seconds(0), from
	for _, s := range periods {
		total += max(0, s.to-max(s.from, counted))
		counted = max(counted, s.to)
	}
	return new(roundTime(total))
}

// period is a stretch of time.
type period struct{ from, to units.Seconds }

// overBudget returns when a series is above a schedule of limits.
func overBudget(steps []Step, limits []scheduler.BudgetStep) []period {
	var periods []period
	for len(steps) > 0 && len(limits) > 0 {
		step, limit, until := steps[0], limits[0], units.Never
		if len(limits) > 1 {
			until = limits[1].At
		}
		both := period{max(step.Start, limit.At), min(step.End, until)}
		if both.from < both.to && limit.Watts > 0 && step.Watts > limit.Watts+rowRounding*units.Watts(step.Nodes) {
			periods = append(periods, both)
		}
		if step.End <= until {
			steps = steps[1:]
		} else {
			limits = limits[1:]
		}
	}
	return periods
}
