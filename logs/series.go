package logs

import (
	"cmp"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Step is the summed power of some nodes over an interval. Time in which none
// of them was measured has no step.
type Step struct {
	Start, End units.Seconds
	Watts      units.Watts
	// Nodes is how many nodes were measured throughout the step.
	Nodes int
}

// Span returns the first launch and the last end. While an attempt is still
// going, the end is the last thing logged. ok is false if nothing was launched.
// Logs from Elektron that tell of no task span all their power rows.
func (r *Run) Span() (from, to units.Seconds, ok bool) {
	if w := r.Window; w != nil {
		return w.From, w.To, w.From < w.To
	}
	from, going := units.Never, false
	for i := range r.Attempts {
		a := &r.Attempts[i]
		if a.Launch == units.Never {
			continue
		}
		from, going = min(from, a.Launch), going || a.End == units.Never
		for _, at := range [...]units.Seconds{a.Launch, a.Start, a.End} {
			if at != units.Never {
				to = max(to, at)
			}
		}
	}
	if len(r.Attempts) == 0 && r.Meta.Master == "elektron" {
		going = true
		for _, rows := range r.Power {
			from = min(from, rows[0].Start)
		}
	}
	if from == units.Never {
		return 0, 0, false
	}
	if going {
		for _, rows := range r.Power {
			to = max(to, rows[len(rows)-1].End)
		}
	}
	return from, to, true
}

// ClusterPower returns the power of all the run's nodes over its [Run.Span].
func (r *Run) ClusterPower() []Step {
	from, to, _ := r.Span()
	return r.GroupPower(nil, from, to)
}

// GroupPower returns the power of the nodes that have the given attributes,
// between two times. It is the exact sum of their rows, unless those are real
// samples taken at different moments. Adding such means would count a load that
// moves between nodes twice, so their sum is averaged over common windows as
// long as the slowest node's usual interval.
func (r *Run) GroupPower(where map[string]string, from, to units.Seconds) []Step {
	var nodes [][]Row
	mostRows := 0
	for _, node := range r.Meta.Nodes {
		if rows := within(r.Power[node.Name], from, to); len(rows) > 0 && node.Matches(where) {
			nodes = append(nodes, rows)
			mostRows = max(mostRows, len(rows))
		}
	}
	steps := sum(nodes, from, to)
	if aligned := len(steps) <= mostRows; aligned || r.Meta.Simulated() {
		return steps
	}
	return averaged(steps, slowestInterval(nodes))
}

// within returns the rows that overlap a span of time.
func within(rows []Row, from, to units.Seconds) []Row {
	first, endsAtFrom := slices.BinarySearchFunc(rows, from, func(r Row, at units.Seconds) int { return cmp.Compare(r.End, at) })
	if endsAtFrom {
		first++
	}
	end, _ := slices.BinarySearchFunc(rows, to, func(r Row, at units.Seconds) int { return cmp.Compare(r.Start, at) })
	if from >= to || first >= end {
		return nil
	}
	return rows[first:end]
}

// edge is a change in a sum of rows. Whole milliwatts add up without drift.
type edge struct {
	at    units.Seconds
	watts units.Milli
	nodes int
}

// sum adds up the nodes' rows, clipped to a span that they all overlap.
func sum(nodes [][]Row, from, to units.Seconds) []Step {
	edges := edgesOf(nodes, from, to)
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.at, b.at) })
	steps := make([]Step, 0, len(edges))
	var level edge
	for _, e := range edges {
		if e.at > level.at && level.nodes > 0 {
			steps = append(steps, Step{level.at, e.at, units.Watts(level.watts.Float()), level.nodes})
		}
		level = edge{e.at, level.watts + e.watts, level.nodes + e.nodes}
	}
	return steps
}

func edgesOf(nodes [][]Row, from, to units.Seconds) []edge {
	count := 0
	for _, rows := range nodes {
		count += len(rows) + 1
	}
	edges := make([]edge, 0, count)
	for _, rows := range nodes {
		for i, row := range rows {
			watts := units.ToMilli(row.Watts)
			if i > 0 && rows[i-1].End == row.Start {
				edges[len(edges)-1].watts += watts
				edges[len(edges)-1].nodes++
			} else {
				edges = append(edges, edge{max(row.Start, from), watts, 1})
			}
			edges = append(edges, edge{min(row.End, to), -watts, -1})
		}
	}
	return edges
}

// slowestInterval returns the longest of the nodes' median row lengths.
func slowestInterval(nodes [][]Row) units.Seconds {
	var slowest units.Seconds
	var lengths []units.Seconds
	for _, rows := range nodes {
		lengths = lengths[:0]
		for _, row := range rows {
			lengths = append(lengths, row.End-row.Start)
		}
		slices.Sort(lengths)
		slowest = max(slowest, lengths[(len(lengths)-1)/2])
	}
	return slowest
}

// averaged divides each unbroken stretch of steps into equal windows, none
// shorter than width unless the stretch is, and keeps the energy of each.
func averaged(steps []Step, width units.Seconds) []Step {
	var windows []Step
	for len(steps) > 0 {
		n := 1
		for n < len(steps) && steps[n].Start == steps[n-1].End {
			n++
		}
		stretch := steps[:n]
		steps = steps[n:]
		from, length := stretch[0].Start, stretch[n-1].End-stretch[0].Start
		// More windows than steps would add nothing.
		count := min(float64(n), max(1, math.Floor(float64(length/width))))
		for i, start := 1.0, from; i <= count; i++ {
			end := roundTime(from + length*units.Seconds(i/count))
			for len(stretch) > 1 && stretch[0].End <= start {
				stretch = stretch[1:]
			}
			windows = append(windows, meanOf(stretch, start, end))
			start = end
		}
	}
	return windows
}

// meanOf averages the leading steps over a window that begins in the first.
func meanOf(steps []Step, start, end units.Seconds) Step {
	nodes := steps[0].Nodes
	var energy units.Joules
	for _, step := range steps {
		if step.Start >= end {
			break
		}
		energy += step.Watts.Over(min(step.End, end) - max(step.Start, start))
		nodes = min(nodes, step.Nodes)
	}
	return Step{start, end, roundMilli(energy.Per(end - start)), nodes}
}

// Budgets returns the budgets that were in force, in order of first mention.
func (r *Run) Budgets() []scheduler.Budget {
	var budgets []scheduler.Budget
	for i := range r.Records {
		record := &r.Records[i]
		if record.Kind != scheduler.KindBudget {
			continue
		}
		at := slices.IndexFunc(budgets, func(b scheduler.Budget) bool { return b.Name == record.Name })
		if at < 0 {
			at = len(budgets)
			budgets = append(budgets, scheduler.Budget{Name: record.Name, Where: record.Where})
		}
		budgets[at].Steps = append(budgets[at].Steps, scheduler.BudgetStep{At: roundTime(record.At), Watts: record.Watts})
	}
	return budgets
}

// Depth is the number of tasks that wait and that run, from At until the next Depth.
type Depth struct {
	At               units.Seconds
	Waiting, Running int
}

// Queue returns every change in the depth of the queue. A task waits from its
// arrival, and counts as running from its launch.
func (r *Run) Queue() []Depth {
	changes := make([]Depth, 0, len(r.Submissions)+2*len(r.Attempts))
	for _, s := range r.Submissions {
		changes = append(changes, Depth{roundTime(s.Spec.Submit), s.Spec.Tasks(), 0})
	}
	for i := range r.Attempts {
		a := &r.Attempts[i]
		if a.Launch == units.Never {
			// A stopped run gives up on tasks that have yet to arrive, too.
			changes = append(changes, Depth{max(a.End, roundTime(a.Spec.Submit)), -1, 0})
			continue
		}
		changes = append(changes, Depth{a.Launch, -1, 1})
		if a.Again {
			changes = append(changes, Depth{a.End, 1, -1})
		} else if a.End != units.Never {
			changes = append(changes, Depth{a.End, 0, -1})
		}
	}
	slices.SortFunc(changes, func(a, b Depth) int { return cmp.Compare(a.At, b.At) })
	depths := changes[:0]
	var now Depth
	for i, change := range changes {
		now = Depth{change.At, now.Waiting + change.Waiting, now.Running + change.Running}
		if i+1 == len(changes) || changes[i+1].At > now.At {
			depths = append(depths, now)
		}
	}
	return depths
}

// roundTime rounds to a microsecond. That keeps the order of events, so a drop
// on one node and a rise on another never come to overlap.
func roundTime(s units.Seconds) units.Seconds { return units.Seconds(math.Round(float64(s)*1e6) / 1e6) }

func roundMilli[T ~float64](amount T) T { return T(math.Round(float64(amount)*1e3) / 1e3) }
