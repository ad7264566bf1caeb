package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Up to these limits a timeline shows each attempt.
const (
	maxDrawnAttempts = 8000
	maxDrawnNodes    = 160
)

func (v *runView) timeline() chart.Chart {
	if len(v.Attempts) > maxDrawnAttempts || len(v.nodes) > maxDrawnNodes {
		return v.occupancy()
	}
	t := chart.Timeline{Period: v.period, Heading: v.heading("Tasks by node", "Each box is an attempt, from its launch to its end, as tall as its share of the node's cores.")}
	layers, layerOf := v.layers()
	byNode := map[string][]*logs.Attempt{}
	for i := range v.Attempts {
		byNode[v.Attempts[i].Node] = append(byNode[v.Attempts[i].Node], &v.Attempts[i])
	}
	for row, node := range v.nodes {
		t.Rows = append(t.Rows, truncate(node.Name, nameLength))
		attempts := byNode[node.Name]
		lanes, total := v.lanes(attempts)
		total = max(total, node.Total.CPU)
		depth := func(cores units.Milli) float32 { return float32(row) + 0.08 + 0.84*float32(cores)/float32(total) }
		for i, a := range attempts {
			layer := &layers[layerOf(a)]
			layer.Spans = append(layer.Spans, chart.Span{
				Period: chart.Period{Start: float64(a.Launch), End: float64(v.endOf(a))},
				Top:    depth(lanes[i].from), Bottom: depth(lanes[i].to), Text: v.describe(a, layer.Name),
			})
		}
	}
	t.Layers = slices.DeleteFunc(layers, func(l chart.Layer) bool { return len(l.Spans) == 0 })
	t.Height = rowsHeight(len(t.Rows), 120)
	return t.Draw()
}

// rowsHeight returns the height of a chart whose rows would like to have a given height each.
func rowsHeight(rows int, each float64) float64 { return min(max(float64(rows)*each, 60), 480) }

// layers returns a layer for each name that has a colour, one for the other
// names and one for attempts that went wrong, and a way to pick among them.
func (v *runView) layers() ([]chart.Layer, func(*logs.Attempt) int) {
	var layers []chart.Layer
	index := map[string]int{}
	for i, k := range v.kinds[:min(len(v.kinds), len(chart.Palette))] {
		layers, index[k.name] = append(layers, chart.Layer{Name: k.label(), Color: k.color}), i
	}
	others := len(layers)
	layers = append(layers,
		chart.Layer{Name: "other names", Color: chart.Grey}, chart.Layer{Name: "failed, killed or lost", Color: chart.Red})
	return layers, func(a *logs.Attempt) int {
		if wentWrong(a) {
			return others + 1
		} else if i, ok := index[a.Spec.Name]; ok {
			return i
		}
		return others
	}
}

func wentWrong(a *logs.Attempt) bool { return a.State.Final() && a.State != scheduler.Finished }

// endOf returns an attempt's end, or the run's if it has none.
func (v *runView) endOf(a *logs.Attempt) units.Seconds { return min(a.End, v.to) }

// lane is a range of a node's cores, and when it is free again.
type lane struct {
	from, to units.Milli
	until    units.Seconds
}

// lanes gives each of a node's attempts the first range that is free at its
// launch and has room for its cores. Ranges left in pieces can take the total
// past the cores that the node has.
func (v *runView) lanes(attempts []*logs.Attempt) (lanes []lane, total units.Milli) {
	var busy []lane
	for _, a := range attempts {
		busy = slices.DeleteFunc(busy, func(l lane) bool { return l.until <= a.Launch })
		cores, from, i := cmp.Or(units.ToMilli(a.Spec.CPU), 1000), units.Milli(0), 0
		for ; i < len(busy) && busy[i].from < from+cores; i++ {
			from = busy[i].to
		}
		taken := lane{from, from + cores, v.endOf(a)}
		busy, lanes, total = slices.Insert(busy, i, taken), append(lanes, taken), max(total, taken.to)
	}
	return lanes, total
}

// describe says what the pointer is on. It leaves out a name that the layer gives.
func (v *runView) describe(a *logs.Attempt, layer string) string {
	id := fmt.Sprint("task ", a.Task)
	if a.Spec.Name != layer {
		id = a.Task.Label(truncate(a.Spec.Name, 24))
	}
	if a.Try > 1 {
		id += fmt.Sprint(", attempt ", a.Try)
	}
	var admitted, energy string
	if a.Watts > 0 {
		admitted = "admitted with " + a.Watts.String()
	}
	if a.Joules != nil {
		energy = a.Joules.String() + " above idle"
	}
	return fmt.Sprintf("%s, %s\nfrom %s for %s\n%s", id, a.State, a.Launch, v.endOf(a)-a.Launch, phrase(admitted, energy))
}

// occupancy stands in for a timeline that would have too many boxes.
func (v *runView) occupancy() chart.Chart {
	g := v.newGrid()
	for i := range v.Attempts {
		if a := &v.Attempts[i]; a.Launch != units.Never {
			g.add(a.Node, a.Launch, v.endOf(a), 1)
		}
	}
	h := g.heatmap(func(c cell, nodeTime float64) float64 {
		if c.time == 0 {
			return math.NaN()
		}
		return c.time / nodeTime
	})
	h.Heading = v.heading("Tasks by node", "Mean number of tasks on a node; "+
		counted(len(v.Attempts), "attempt")+" on "+counted(len(v.nodes), "node")+" are too many to draw one by one."+g.banding())
	h.Blank, h.Pale, h.Deep = "no task", 0xcfe2f5ff, 0x123f73ff
	h.Format = func(tasks float64) string { return fixed(tasks, 1) + " a node" }
	return h.Draw()
}
