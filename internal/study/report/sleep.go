package report

import (
	"slices"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// maxDrawnSleep is the most stretches of sleep, shutting down and booting that a timeline shows.
const maxDrawnSleep = 300_000

// sleepKeys are pale, so that no state passes for a job.
var sleepKeys = []chart.Key{
	{Name: string(scheduler.ShuttingDown), Color: 0xf6cfe4ff},
	{Name: string(scheduler.Asleep), Color: 0xd3dcfaff},
	{Name: string(scheduler.Booting), Color: 0xffe9a8ff},
	{Name: string(scheduler.SetAside), Color: 0xf2a6a6ff},
}

// sleepOf returns when each node was not awake, as indexes into sleepKeys.
func (v *runView) sleepOf() map[string]curve.Curve {
	states := map[string]curve.Curve{}
	for i := range v.Records {
		r := &v.Records[i]
		if r.Kind != scheduler.KindSleep {
			continue
		}
		c, at := states[r.Node], min(float64(r.At), v.period.End)
		if n := len(c) - 1; n >= 0 {
			c[n].End = min(c[n].End, at)
		}
		if state := slices.IndexFunc(sleepKeys, func(k chart.Key) bool { return k.Name == r.Name }); state >= 0 {
			states[r.Node] = append(c, curve.Flat(at, v.period.End, float64(state)))
		}
	}
	return states
}

// addSleep puts the nodes' states behind a timeline's jobs.
func (v *runView) addSleep(t *chart.Timeline) {
	var rows []curve.Curve
	stretches, states := 0, sleepKeys[:len(sleepKeys)-1]
	for _, node := range v.nodes {
		c := v.sleep[node.Name]
		if rows, stretches = append(rows, c), stretches+len(c); int(c.Peak().High) == len(states) {
			states = sleepKeys
		}
	}
	if stretches > maxDrawnSleep {
		t.Note = "Nodes slept too often to draw each time."
	} else if stretches > 0 {
		t.States, t.InState = states, rows
	}
}

// sleepChart counts the nodes in each state. There is no chart if none ever slept.
func (v *runView) sleepChart() []chart.Chart {
	if len(v.sleep) == 0 {
		return nil
	}
	changes := make([][]curve.Change, len(sleepKeys))
	for _, c := range v.sleep {
		for _, step := range c {
			state := int(step.Mean)
			changes[state] = append(changes[state], curve.Change{At: step.Start, By: 1}, curve.Change{At: step.End, By: -1})
		}
	}
	c := chart.Lines{Heading: v.heading("Nodes that are not awake", "Of "+counted(len(v.nodes), "node")+"."), Period: v.period, Label: "nodes", Height: 140}
	for state, color := range []chart.Color{chart.Palette[5], chart.Ink, chart.Amber, chart.Red} {
		if sum := curve.Sum(changes[state], 0, v.period.End); len(changes[state]) > 0 {
			key := chart.Key{Name: sleepKeys[state].Name, Color: color, Shape: chart.Solid}
			c.Add(chart.Line{Key: key, Curve: curve.Of(len(sum), func(i int) curve.Step { return sum[i] }, curveSteps), Width: 1})
		}
	}
	return []chart.Chart{c.Draw()}
}
