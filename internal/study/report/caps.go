package report

import (
	"fmt"
	"math"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// A heat map shows up to exactSteps changes as they were, and beyond that about mergedSteps slices.
const (
	exactSteps  = 150_000
	mergedSteps = 60_000
)

func (v *runView) caps() page.Section {
	section := page.Section{Title: "Nodes and their caps"}
	power := chart.Heatmap{Label: "power", Unit: "W", Blank: "not measured", Pale: 0xfff0c9ff, Deep: 0xb84400ff}
	power.Heading = v.heading("Power by node", "")
	section.Charts = v.heatmap(power, v.rowCurve(func(row logs.Row) (units.Watts, bool) { return row.Watts, true }))

	caps := chart.Heatmap{Label: "cap", Unit: "W", Blank: "no cap", Set: true, Pale: 0x5b3a9eff, Deep: 0xc9b8eeff}
	caps.Heading = v.heading("Caps by node", "The limit on a node's power, while it has one. Darker is tighter.")
	capped := v.heatmap(caps, v.rowCurve(func(row logs.Row) (units.Watts, bool) { return row.Cap, row.Cap > 0 }))
	section.Charts = append(section.Charts, capped...)

	var done, failed int
	for _, caps := range v.Caps {
		done += len(caps)
	}
	for i := range v.Records {
		if v.Records[i].Kind == scheduler.KindCapFailed {
			failed++
		}
	}
	if done+failed > 0 {
		section.Notes = []string{fmt.Sprintf("Nodes confirmed %s of their caps, and %s failed.", counted(done, "change"), count(failed))}
	} else if len(capped) == 0 {
		section.Notes = []string{"No cap was recorded."}
	}
	return section
}

// rowCurve returns what gives a node's curve of a figure, over the power rows that have it.
func (v *runView) rowCurve(figure func(logs.Row) (units.Watts, bool)) func(node string) curve.Curve {
	return func(node string) (c curve.Curve) {
		for _, row := range v.Power[node] {
			if value, ok := figure(row); ok {
				c = c.With(curve.Flat(max(row.Start, 0), row.End, value))
			}
		}
		return c
	}
}

// heatmap completes a chart with each node's curve. There is no chart if all are empty.
func (v *runView) heatmap(h chart.Heatmap, of func(node string) curve.Curve) []chart.Chart {
	steps := 0
	for _, node := range v.nodes {
		if steps += len(of(node.Name)); steps > exactSteps {
			break
		}
	}
	if steps == 0 {
		return nil
	}
	detail := math.MaxInt
	if steps > exactSteps {
		detail = max(mergedSteps/len(v.nodes), 10)
		h.Note = fmt.Sprintf("There are too many changes to show: a colour is the mean over one of %s slices of time.", count(detail))
	}
	for _, node := range v.nodes {
		c := of(node.Name)
		h.Curves = append(h.Curves, curve.Of(len(c), func(i int) curve.Step { return c[i] }, detail))
	}
	h.Period, h.Rows, h.Height = v.period, v.nodeNames(), v.rowsHeight(18, 400)
	return []chart.Chart{h.Draw()}
}

func (v *runView) nodeNames() (names []string) {
	for _, node := range v.nodes {
		names = append(names, truncate(node.Name, nameLength))
	}
	return names
}

// rowsHeight returns the height of a chart of nodes, in whole pixels for each if they can have one.
func (v *runView) rowsHeight(each, most int) float64 {
	nodes := max(len(v.nodes), 1)
	return float64(min(max(nodes*min(each, max(most/nodes, 1)), 60), most))
}
