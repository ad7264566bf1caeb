package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Up to these limits a timeline shows each job.
const (
	maxDrawnJobs  = 40_000
	maxDrawnBoxes = 150_000
)

// jobColumns name the figures that [runView.span] gives.
var jobColumns = []chart.Column{
	{Label: "launched at", Unit: chart.Seconds}, {Label: "ran for", Unit: chart.Seconds},
	{Label: "lowest cap", Unit: "W"}, {Label: "highest cap", Unit: "W"}, {Label: "admitted with", Unit: "W"}, {Label: "energy above idle", Unit: "J"},
}

func (v *runView) timeline() []chart.Chart {
	jobs := 0
	for range v.Allocations() {
		if jobs++; jobs > maxDrawnJobs {
			return v.occupancy()
		}
	}
	t := chart.Timeline{Period: v.period, Rows: v.nodeNames(), Height: v.rowsHeight(120, 640), Columns: jobColumns}
	t.Heading = v.heading("Tasks by node", "Each job, from its launch to its end, as tall as its share of its nodes' cores.")
	layers, layerOf := v.layers()
	seats, boxes := v.seats(), 0
	for job := range v.Allocations() {
		span := v.span(job, seats)
		if boxes += len(span.Boxes); boxes > maxDrawnBoxes {
			return v.occupancy()
		} else if len(span.Boxes) > 0 {
			layer := &layers[layerOf(job)]
			layer.Spans = append(layer.Spans, span)
		}
	}
	t.Layers = slices.DeleteFunc(layers, func(l chart.Layer) bool { return len(l.Spans) == 0 })
	v.addSleep(&t)
	return []chart.Chart{t.Draw()}
}

// layers returns a layer for each name that has a colour, one for the other
// names and one for jobs that went wrong, and a way to pick among them.
func (v *runView) layers() ([]chart.Layer, func(logs.Allocation) int) {
	var layers []chart.Layer
	add := func(name string, color chart.Color) {
		layers = append(layers, chart.Layer{Key: chart.Key{Name: name, Color: color}})
	}
	index := map[string]int{}
	for i, k := range v.kinds[:min(len(v.kinds), len(chart.Palette))] {
		index[k.name] = i
		add(k.label(), k.color)
	}
	others := len(layers)
	add("other names", chart.Grey)
	add("failed, killed or lost", chart.Red)
	return layers, func(job logs.Allocation) int {
		if wentWrong(job.State()) {
			return others + 1
		} else if i, ok := index[job[0].Spec.Name]; ok {
			return i
		}
		return others
	}
}

func wentWrong(state scheduler.State) bool { return state.Final() && state != scheduler.Finished }

// endOf returns an attempt's end, or the run's if it has none.
func (v *runView) endOf(a *logs.Attempt) units.Seconds { return min(a.End, v.to) }

// seat is a range of a node's cores, and when it is free again.
type seat struct {
	from, to units.Milli
	until    units.Seconds
}

// seating is where the attempts on one node are drawn.
type seating struct {
	row int
	// cores may be more than the node has, when free ranges were left in pieces.
	cores units.Milli
	busy  []seat
	taken map[scheduler.AttemptID]seat
}

// seats gives each attempt the first range of its node that is free at its launch and has room for its cores.
func (v *runView) seats() map[string]*seating {
	nodes := map[string]*seating{}
	for row, node := range v.nodes {
		nodes[node.Name] = &seating{row: row, cores: node.Total.CPU, taken: map[scheduler.AttemptID]seat{}}
	}
	for i := range v.Attempts {
		a := &v.Attempts[i]
		n := nodes[a.Node]
		if n == nil {
			continue
		}
		n.busy = slices.DeleteFunc(n.busy, func(s seat) bool { return s.until <= a.Launch })
		cores, from, k := cmp.Or(units.ToMilli(a.Spec.CPU), 1000), units.Milli(0), 0
		for ; k < len(n.busy) && n.busy[k].from < from+cores; k++ {
			from = n.busy[k].to
		}
		s := seat{from, from + cores, v.endOf(a)}
		n.busy, n.taken[a.AttemptID], n.cores = slices.Insert(n.busy, k, s), s, max(n.cores, s.to)
	}
	return nodes
}

// span returns a job as one thing. Its watts and joules are those of all its nodes, and its caps those of any one.
func (v *runView) span(job logs.Allocation, seats map[string]*seating) chart.Span {
	first := &job[0]
	span := chart.Span{Label: first.Job().Label(truncate(first.Spec.Name, 40)), Note: string(job.State())}
	if first.Try > 1 {
		span.Note += fmt.Sprint(", attempt ", first.Try)
	}
	if first.Spec.Job != "" {
		span.Note += ", job " + truncate(first.Spec.Job, 40)
	}
	var admitted, energy float64
	lowest, highest := math.Inf(1), math.Inf(-1)
	for i := range job {
		a := &job[i]
		n := seats[a.Node]
		if n == nil || a.Launch == units.Never {
			continue
		}
		s := n.taken[a.AttemptID]
		span.Boxes = append(span.Boxes, chart.Box{
			Period: chart.Period{Start: float64(a.Launch), End: float64(v.endOf(a))},
			Top:    float64(n.row) + float64(s.from)/float64(n.cores), Bottom: float64(n.row) + float64(s.to)/float64(n.cores),
		})
		for _, row := range v.rowsDuring(a) {
			if row.Cap > 0 {
				lowest, highest = min(lowest, float64(row.Cap)), max(highest, float64(row.Cap))
			}
		}
		if admitted += float64(a.Watts); a.Joules == nil {
			energy = math.NaN()
		} else {
			energy += float64(*a.Joules)
		}
	}
	span.Boxes = joined(span.Boxes)
	span.Values = chart.Values{float64(first.Launch), float64(min(job.End(), v.to) - first.Launch), lowest, highest, cmp.Or(admitted, math.NaN()), energy}
	return span
}

// rowsDuring returns the power rows of an attempt's node that overlap it.
func (v *runView) rowsDuring(a *logs.Attempt) []logs.Row {
	rows := v.Power[a.Node]
	rows = rows[sort.Search(len(rows), func(i int) bool { return rows[i].End > a.Launch }):]
	return rows[:sort.Search(len(rows), func(i int) bool { return rows[i].Start >= v.endOf(a) })]
}

// joined sorts boxes from the top, and makes one of those that touch and last equally long.
func joined(boxes []chart.Box) (fewer []chart.Box) {
	slices.SortFunc(boxes, func(a, b chart.Box) int { return cmp.Compare(a.Top, b.Top) })
	for _, box := range boxes {
		if n := len(fewer) - 1; n >= 0 && fewer[n].Period == box.Period && fewer[n].Bottom == box.Top {
			fewer[n].Bottom = box.Bottom
		} else {
			fewer = append(fewer, box)
		}
	}
	return fewer
}

// occupancy stands in for a timeline that would have too many boxes.
func (v *runView) occupancy() []chart.Chart {
	changes := map[string][]curve.Change{}
	for i := range v.Attempts {
		if a := &v.Attempts[i]; a.Launch != units.Never {
			changes[a.Node] = append(changes[a.Node], curve.Change{At: float64(a.Launch), By: 1}, curve.Change{At: float64(v.endOf(a)), By: -1})
		}
	}
	h := chart.Heatmap{Label: "tasks", Unit: chart.Count, Pale: 0xf2f7fcff, Deep: 0x1b559aff, Blank: "before or after the run"}
	h.Heading = v.heading("Tasks by node", "The number of tasks on a node. "+counted(len(v.Attempts), "attempt")+" are too many to draw: tasks.csv has each.")
	return v.heatmap(h, func(node string) curve.Curve { return curve.Sum(changes[node], float64(v.from), float64(v.to)) })
}
