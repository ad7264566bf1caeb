package report

import (
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
	"github.com/rheostat-sched/rheostat/units"
)

// The size of a heat map.
const (
	gridRows    = 100
	gridColumns = 1000
)

// grid sums a quantity by band of nodes and slice of time.
type grid struct {
	period chart.Period
	slices curve.Slices
	// bands name the rows, and sizes count their nodes.
	bands  []string
	sizes  []int
	bandOf map[string]int
	cells  []cell
	// spans holds, at the first of some slices that an interval covers whole,
	// what it adds to each, and the opposite after the last. That makes the cost
	// of an interval the same whatever its length.
	spans []span
}

// cell is node-time, and the integral of the quantity over it.
type cell struct{ time, integral float64 }

// span counts intervals and sums their values, exactly.
type span struct {
	intervals int
	values    units.Milli
}

func (v *runView) newGrid() *grid {
	g := &grid{period: v.period, bandOf: map[string]int{}}
	g.slices = curve.Slices{Start: v.period.Start, End: v.period.End, Count: gridColumns}
	size := (len(v.nodes) + gridRows - 1) / gridRows
	for first := 0; first < len(v.nodes); first += size {
		band := v.nodes[first:min(first+size, len(v.nodes))]
		for _, node := range band {
			g.bandOf[node.Name] = len(g.bands)
		}
		name := truncate(band[0].Name, nameLength)
		if len(band) > 1 {
			name += " +" + count(len(band)-1)
		}
		g.bands, g.sizes = append(g.bands, name), append(g.sizes, len(band))
	}
	g.cells, g.spans = make([]cell, len(g.bands)*gridColumns), make([]span, len(g.bands)*gridColumns)
	return g
}

// add counts a node's value over an interval within the period.
func (g *grid) add(node string, start, end units.Seconds, value float64) {
	band, ok := g.bandOf[node]
	if !ok || end <= start {
		return
	}
	row := band * gridColumns
	part := func(slice int, length float64) {
		g.cells[row+slice].time += length
		g.cells[row+slice].integral += length * value
	}
	first, last := g.slices.At(float64(start)), g.slices.At(float64(end))
	if first == last {
		part(first, float64(end-start))
		return
	}
	part(first, g.slices.Edge(first+1)-float64(start))
	part(last, float64(end)-g.slices.Edge(last))
	g.spans[row+first+1].change(1, value)
	g.spans[row+last].change(-1, value)
}

func (s *span) change(by int, value float64) {
	s.intervals += by
	s.values += units.Milli(by) * units.ToMilli(value)
}

// heatmap returns a chart of the figure that each cell gives, out of the node-time that it spans.
func (g *grid) heatmap(figure func(c cell, nodeTime float64) float64) chart.Heatmap {
	h := chart.Heatmap{Period: g.period, Rows: g.bands, Height: rowsHeight(len(g.bands), 16), Values: make([]float64, len(g.cells))}
	length := g.slices.Edge(1) - g.slices.Start
	var whole span
	for i, c := range g.cells {
		whole = span{whole.intervals + g.spans[i].intervals, whole.values + g.spans[i].values}
		c = cell{c.time + float64(whole.intervals)*length, c.integral + whole.values.Float()*length}
		if c.time < length*1e-6 {
			c = cell{}
		}
		h.Values[i] = figure(c, length*float64(g.sizes[i/gridColumns]))
	}
	return h
}

// banding explains rows that stand for several nodes.
func (g *grid) banding() string {
	if g.sizes[0] == 1 {
		return ""
	}
	return " A row is " + counted(g.sizes[0], "node") + "."
}
