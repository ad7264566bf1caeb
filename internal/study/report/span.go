package report

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/configs"
	mains "github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// autoLinger is how long a node is taken to idle before --sleep auto switches it off. It
// is on the long side, so that the saving is not overstated.
const autoLinger units.Seconds = 1800

// margins is what a cluster draws outside a run's makespan. With it, every run of a
// comparison is charged for the same span: from the first arrival until the last of them
// ends. Otherwise a late start, or a late end with the nodes asleep, would pass for a saving.
type margins struct {
	// before is from the first arrival to the first launch.
	before     []logs.Step
	lead, span units.Seconds
	// late is how much longer its lead is than the shortest of the comparison.
	late units.Seconds
	// After its end the cluster draws lingering for as long as linger, and then resting.
	end, linger        units.Seconds
	lingering, resting units.Watts
	series             mains.Signals
}

func marginsOf(run *logs.Run, sleep configs.Sleep) margins {
	from, to, _ := run.Span()
	arrival := from
	for _, s := range run.Submissions {
		arrival = min(arrival, s.Spec.Submit)
	}
	m := margins{lead: from - arrival, end: to, series: run.Grid}
	rule, _ := sleep.Rule() // The run has checked it.
	m.linger = cmp.Or(rule.After, autoLinger)
	off := offAt(run, to)
	var idle units.Watts
	for _, node := range run.Meta.Nodes {
		awake := unloaded(node, run.Power[node.Name])
		asleep := awake
		if node.Sleep != nil && rule != (scheduler.Sleep{}) {
			asleep = min(awake, node.Sleep.Watts)
		}
		if idle, m.resting = idle+awake, m.resting+asleep; off[node.Name] {
			awake = asleep
		}
		m.lingering += awake
	}
	// A real cluster's first samples come a moment after its first tasks.
	if m.before = run.GroupPower(nil, arrival, from); len(m.before) > 0 {
		from = m.before[0].Start
	}
	m.before = append(m.before, logs.Step{Start: arrival, End: from, Watts: idle})
	return m
}

// unloaded returns what a node draws with no task, or where that was not recorded the least that it drew.
func unloaded(node logs.Node, rows []logs.Row) units.Watts {
	switch {
	case len(rows) == 0:
		return 0
	case node.Meter != nil && node.Meter.Idle > 0:
		return node.Meter.Idle
	}
	return slices.MinFunc(rows, func(a, b logs.Row) int { return cmp.Compare(a.Watts, b.Watts) }).Watts
}

func offAt(run *logs.Run, at units.Seconds) map[string]bool {
	off := map[string]bool{}
	for i := range run.Records {
		if r := &run.Records[i]; r.Kind == scheduler.KindSleep && r.At < at {
			off[r.Node] = r.Name == string(scheduler.Asleep)
		}
	}
	return off
}

// length is from a run's first arrival to its last end.
func (r *Result) length() units.Seconds {
	seconds, _ := deref(r.Summary.Makespan)
	return r.margins.lead + units.Seconds(seconds)
}

// outside returns the cluster's power in the part of the common span that is not in the makespan.
func (r *Result) outside() []logs.Step {
	m := &r.margins
	last := m.end + max(0, m.span-r.length())
	asleep := min(m.end+m.linger, last)
	return append(slices.Clip(m.before), logs.Step{Start: m.end, End: asleep, Watts: m.lingering}, logs.Step{Start: asleep, End: last, Watts: m.resting})
}

func (r *Result) spanMakespan() (float64, bool) {
	seconds, ok := deref(r.Summary.Makespan)
	return seconds + float64(r.margins.late), ok
}

func (r *Result) spanEnergy() (float64, bool) {
	joules, ok := deref(r.Summary.Energy)
	for _, step := range r.outside() {
		joules += float64(step.Watts.Over(step.End - step.Start))
	}
	return joules, ok
}

// spanBill adds to the run's own grams or money. They are unknown if the series ends too soon.
func (r *Result) spanBill(signal mains.Signal, own *float64) (float64, bool) {
	amount, ok := deref(own)
	bill := mains.Bill{Series: r.margins.series[signal]}
	for _, step := range r.outside() {
		bill.Add(step.Watts, step.Start, step.End)
	}
	return amount + bill.Amount, ok && bill.Coverage() == 1
}

// alignSpans gives the results that had the same work and nodes the span of the longest.
func (c *Comparison) alignSpans() {
	type work struct {
		conditions
		from string
	}
	for _, alike := range partition(c.results(), func(r *Result) work { return work{r.conditions, r.draw().from} }) {
		longest := slices.MaxFunc(alike, func(a, b *Result) int { return cmp.Compare(a.length(), b.length()) }).length()
		soonest := slices.MinFunc(alike, func(a, b *Result) int { return cmp.Compare(a.margins.lead, b.margins.lead) }).margins.lead
		for _, r := range alike {
			r.margins.span, r.margins.late = longest, r.margins.lead-soonest
		}
	}
}
