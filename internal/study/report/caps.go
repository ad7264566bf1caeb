package report

import (
	"fmt"
	"math"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func (v *runView) caps() page.Section {
	section := page.Section{Title: "Nodes and their caps"}
	if power, ok := v.rowMap("Power by node", "Mean power of a node.", func(row logs.Row) (units.Watts, bool) { return row.Watts, true }); ok {
		power.Blank, power.Pale, power.Deep = "not measured", 0xfff0c9ff, 0xa83c00ff
		section.Charts = append(section.Charts, power.Draw())
	}
	caps, capped := v.rowMap("Caps by node", "The limit on a node's power, while it has one. Darker is tighter.",
		func(row logs.Row) (units.Watts, bool) { return row.Cap, row.Cap > 0 })
	if capped {
		caps.Blank, caps.Pale, caps.Deep = "no cap", 0x43277aff, 0xd9cdf0ff
		section.Charts = append(section.Charts, caps.Draw())
	}
	records := map[scheduler.Kind]int{}
	for i := range v.Records {
		records[v.Records[i].Kind]++
	}
	if done, failed := records[scheduler.KindCap], records[scheduler.KindCapFailed]; done+failed > 0 {
		section.Notes = []string{fmt.Sprintf("Nodes confirmed %s of their caps, and %s failed.", counted(done, "change"), count(failed))}
	} else if !capped {
		section.Notes = []string{"No cap was recorded."}
	}
	return section
}

// rowMap maps the mean of a figure over the power rows that have it. It reports whether any has.
func (v *runView) rowMap(title, subtitle string, figure func(logs.Row) (units.Watts, bool)) (chart.Heatmap, bool) {
	g, found := v.newGrid(), false
	for _, node := range v.nodes {
		for _, row := range v.Power[node.Name] {
			if value, ok := figure(row); ok {
				g.add(node.Name, max(row.Start, 0), row.End, float64(value))
				found = true
			}
		}
	}
	if !found {
		return chart.Heatmap{}, false
	}
	h := g.heatmap(func(c cell, _ float64) float64 {
		if c.time == 0 {
			return math.NaN()
		}
		return c.integral / c.time
	})
	h.Heading, h.Format = v.heading(title, subtitle+g.banding()), func(w float64) string { return watts(math.Round(w)) }
	return h, true
}
