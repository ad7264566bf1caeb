package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// cause is the waiting that is put down to one thing.
type cause struct {
	name string
	// waited is summed over tasks.
	waited float64
	// example is the record that stands for the most waiting, which is longest.
	example *scheduler.Record
	longest float64
}

func (v *runView) waits() page.Section {
	section := page.Section{Title: "Why tasks waited"}
	queue := v.Queue()
	if len(queue) == 0 {
		section.Notes = []string{"No task was submitted."}
		return section
	}
	section.Charts = []chart.Chart{v.queueChart(queue)}
	causes := v.causes(queue)
	if len(causes) == 0 {
		section.Notes = []string{"No task waited."}
		return section
	}
	var shares []share
	at := v.instants()
	table := page.Table{Head: []page.Cell{{Text: "Cause"}, at.head("At"), {Text: "For example"}}}
	for _, c := range firstOf(causes, maxRows, "causes", &section) {
		shares = append(shares, share{c.name, chart.Amber, c.waited})
		if c.example.Reason != "" {
			table.Rows = append(table.Rows, page.Row{Cells: []page.Cell{{Text: c.name}, at.cell(c.example.At), message(c.example.Reason)}})
		}
	}
	h := v.heading("Waiting by cause", "All the waiting at each moment is put down to what held back the first task in line.")
	section.Charts = append(section.Charts, shareChart(h, "time waited, summed over tasks", chart.Seconds, shares))
	if len(table.Rows) > 0 {
		section.Tables = []page.Table{table}
	}
	return section
}

// periodOfDepth returns the part of the period during which queue[i] held.
func (v *runView) periodOfDepth(queue []logs.Depth, i int) (start, end units.Seconds) {
	end = units.Seconds(v.period.End)
	if i+1 < len(queue) {
		end = min(end, queue[i+1].At)
	}
	return min(queue[i].At, end), end
}

func (v *runView) queueChart(queue []logs.Depth) chart.Chart {
	c := chart.Lines{Period: v.period, Label: "tasks", Height: 140}
	c.Heading = v.heading("Queue", phrase("Tasks that wait and that run", labelled("jobs' mean wait", v.Summary.WaitMean), labelled("p95", v.Summary.WaitP95))+".")
	add := func(name string, color chart.Color, tasks func(logs.Depth) int) {
		c.Add(chart.Line{Key: chart.Key{Name: name, Color: color}, Curve: curve.Of(len(queue), func(i int) curve.Step {
			start, end := v.periodOfDepth(queue, i)
			return curve.Flat(start, end, float64(tasks(queue[i])))
		}, curveSteps)})
	}
	add("waiting", chart.Amber, func(d logs.Depth) int { return d.Waiting })
	add("running", chart.Blue, func(d logs.Depth) int { return d.Running })
	return c.Draw()
}

// causes divides the area under the queue's depth among the wait records that stood meanwhile.
func (v *runView) causes(queue []logs.Depth) []*cause {
	byName := map[string]*cause{}
	standing, since, i := &scheduler.Record{}, units.Seconds(0), 0
	standUntil := func(until units.Seconds) {
		waited := 0.0
		for ; i < len(queue); i++ {
			start, end := v.periodOfDepth(queue, i)
			waited += float64(queue[i].Waiting) * float64(max(0, min(end, until)-max(start, since)))
			if end > until {
				break
			}
		}
		if waited <= 0 {
			return
		}
		name := cmp.Or(truncate(string(standing.Cause), nameLength), "not recorded")
		if byName[name] == nil {
			byName[name] = &cause{name: name}
		}
		c := byName[name]
		if c.waited += waited; waited > c.longest {
			c.example, c.longest = standing, waited
		}
	}
	for r := range v.Records {
		if record := &v.Records[r]; record.Kind == scheduler.KindWait {
			standUntil(record.At)
			standing, since = record, record.At
		}
	}
	standUntil(units.Never)
	return slices.SortedFunc(maps.Values(byName), func(a, b *cause) int {
		return cmp.Or(cmp.Compare(b.waited, a.waited), cmp.Compare(a.name, b.name))
	})
}
