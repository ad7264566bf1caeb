package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/testkit/influxtest"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// view is a run as the dashboards should show it, in a window around all of it.
type view struct {
	*logs.Run
	last units.Seconds
}

func viewOf(run *logs.Run) view {
	_, last, _ := run.Span()
	for _, rows := range run.Power {
		last = max(last, rows[len(rows)-1].End)
	}
	return view{run, last}
}

func (v view) expand(query string) string { return v.expandIn(query, -5, v.last+2) }

// expandIn fills in a query's variables for a window on the run's clock.
func (v view) expandIn(query string, start, end units.Seconds) string {
	from, to := v.Meta.Start.Add(start.Duration()).UnixMilli(), v.Meta.Start.Add(end.Duration()).UnixMilli()
	return strings.NewReplacer("${run:regex}", v.Meta.ID, "${node:regex}", ".*", "$__interval", "1s", "$step", "1s", "${__from}", fmt.Sprint(from),
		"${__to}", fmt.Sprint(to), "$timeFilter", fmt.Sprintf("time >= %dms and time <= %dms", from, to)).Replace(query)
}

// at converts the time of an answer's row to the run's clock.
func (v view) at(row []any) units.Seconds {
	return units.Seconds(row[0].(float64)-float64(v.Meta.Start.UnixMicro())) / 1e6
}

func (v view) realOnly(levels map[string][]level) map[string][]level {
	if v.Meta.Simulated() {
		return nil
	}
	return levels
}

func (v view) simulatedOnly(levels map[string][]level) map[string][]level {
	if !v.Meta.Simulated() {
		return nil
	}
	return levels
}

// reach is how far a window's value may depend on rows: they count in the window
// in which they begin, which is all of them if they keep to whole seconds.
func (v view) reach() units.Seconds {
	if strings.HasSuffix(v.Meta.ID, "-story") {
		return 1
	}
	return 2
}

// cluster returns the summed rows.
func (v view) cluster() map[string][]level {
	var levels []level
	for _, step := range v.GroupPower(nil, -10, v.last) {
		levels = append(levels, level{step.Start, float64(step.Watts)}, level{step.End, math.NaN()})
	}
	return map[string][]level{"": levels}
}

// measured returns the number of nodes that have a row.
func (v view) measured() map[string][]level {
	levels := []level{{-10, 0}}
	for _, step := range v.GroupPower(nil, -10, v.last) {
		levels = append(levels, level{step.Start, float64(step.Nodes)}, level{step.End, 0})
	}
	return map[string][]level{"": levels}
}

func (v view) nodes() map[string][]level {
	levels := map[string][]level{}
	for node, rows := range v.Power {
		for _, row := range rows {
			levels[node] = append(levels[node], level{row.Start, float64(row.Watts)}, level{row.End, math.NaN()})
		}
	}
	return levels
}

// limitLevels are the levels of caps or budgets, by name. Each begins when it is first set.
type limitLevels map[string][]level

func (l limitLevels) set(name string, at units.Seconds, watts units.Watts) {
	if watts > 0 || l[name] != nil {
		l[name] = append(l[name], level{at, cmp.Or(float64(watts), math.NaN())})
	}
}

func (v view) budgets() limitLevels {
	budgets := limitLevels{}
	for _, r := range v.Records {
		if r.Kind == scheduler.KindBudget {
			budgets.set(cmp.Or(r.Name, "cluster"), r.At, r.Watts)
		}
	}
	return budgets
}

// caps also returns how many were confirmed.
func (v view) caps() (caps limitLevels, confirmed int) {
	caps = limitLevels{}
	for node, list := range v.Caps {
		for _, c := range list {
			caps.set(node, c.At, c.Watts)
		}
		confirmed += len(list)
	}
	return caps, confirmed
}

// zones gathers metrics.csv.
type zones map[string][]level

func (zones) Record(*scheduler.Record) {}
func (zones) Power(string, logs.Row)   {}

func (z zones) Detail(node string, d logs.Detail) {
	if d.Name == "zone_watts" {
		z[node+d.Instance] = append(z[node+d.Instance], level{d.Start, d.Value})
	}
}

func (v view) count(kinds ...scheduler.Kind) (n int) {
	for _, r := range v.Records {
		if slices.Contains(kinds, r.Kind) {
			n++
		}
	}
	return n
}

func holdsIfKnown(figure *float64) expectation {
	if figure == nil {
		return holds[float64](1)
	}
	return holds(1, *figure)
}

func (v view) series(signal grid.Signal) map[string][]level {
	levels := map[string][]level{}
	for _, span := range v.Grid[signal].Spans {
		levels[""] = append(levels[""], level{span.From, span.Value})
	}
	return levels
}

func (v view) runPanels() map[string]expectation {
	caps, confirmed := v.caps()
	var launched, slots []string
	var joules []float64
	for _, a := range v.Attempts {
		if a.Launch != units.Never {
			launched, slots = append(launched, a.Label()), append(slots, a.Spec.Name, "")
		}
		if a.Joules != nil {
			joules = append(joules, float64(*a.Joules))
		}
	}
	nodes := slices.Sorted(maps.Keys(v.Power))
	var waiting, running []level
	for _, depth := range v.Queue() {
		waiting, running = append(waiting, level{depth.At, float64(depth.Waiting)}), append(running, level{depth.At, float64(depth.Running)})
	}
	zones, modelled, s := zones{}, map[string][]level{}, v.Summary
	if err := logs.Replay(v.Dir, zones); err != nil {
		panic(err)
	}
	if s.Modelled {
		modelled = v.cluster()
	}
	start, reach := float64(v.Meta.Start.UnixMilli()), v.reach()
	return map[string]expectation{
		"$run": first(v.Meta.ID), "$node": func(answer []influxtest.Series) string {
			// Grafana merges the measurements' lists.
			if got := slices.Compact(slices.Sorted(slices.Values(cells[string](answer, 1)))); !slices.Equal(got, nodes) {
				return fmt.Sprintf("the nodes are %v", nodes)
			}
			return ""
		},
		"Launches":    holds(1, launched...),
		"Cap actions": counts(confirmed + v.count(scheduler.KindCapFailed)),
		"Other events": counts(v.count(scheduler.KindBudget, scheduler.KindPolicy, scheduler.KindCapper,
			scheduler.KindNodeDown, scheduler.KindGap, scheduler.KindStop, scheduler.KindWarning)),
		"Data A": func(answer []influxtest.Series) string {
			if len(answer) == 0 {
				return ""
			}
			return holds(1, 1.0)(answer)
		},
		"Data B": holds(1, 2.0),
		"Newest power sample A": func(answer []influxtest.Series) string {
			if got := numbers(answer, 1); len(got) != 1 || math.Abs(got[0]-start-1000*float64(v.last)) > 2 {
				return fmt.Sprintf("the last row ends at %v", v.last)
			}
			return ""
		},
		"Power source A": func(answer []influxtest.Series) string {
			if len(answer) != 1 || answer[0].Tags["source"] != string(s.Sources[0]) {
				return fmt.Sprintf("the sources are %v", s.Sources)
			}
			return ""
		},
		"Makespan A": holds(1, float64(*s.Makespan)), "Energy A": holds(1, float64(*s.Energy)), "Time over budget A": holds(1, float64(*s.OverBudget)),
		"Cluster power and budget A": v.follows(1, reach, v.realOnly(v.cluster())),
		"Cluster power and budget B": v.follows(1, reach, modelled),
		"Cluster power and budget C": v.follows(1, 2e-6, v.simulatedOnly(v.cluster())),
		"Cluster power and budget D": v.follows(1, 1, v.budgets()),
		"Nodes and their caps A":     v.follows(1, reach, v.realOnly(v.nodes())),
		"Nodes and their caps B":     v.follows(1, 1, v.simulatedOnly(v.nodes())),
		"Nodes and their caps C":     v.follows(1, 1, caps),
		"CO₂ A":                      holdsIfKnown(s.CO2), "Cost A": holdsIfKnown(s.Cost),
		"Carbon intensity (g per kWh) A": v.follows(1, 1, v.series(grid.Carbon)),
		"Price per kWh A":                v.follows(1, 1, v.series(grid.Price)),
		"Tasks A":                        holds(1, slots...),
		"Sleep A":                        holds(1, v.states()...),
		"Queue A":                        all(v.follows(1, 1, map[string][]level{"": waiting}), v.follows(2, 1, map[string][]level{"": running})),
		"Nodes measured A":               v.follows(1, reach, v.realOnly(v.measured())),
		"Zones A":                        v.follows(1, 1, zones),
		"Runs A":                         first(v.Meta.ID, v.Meta.Policy, v.Meta.Capper, v.Meta.Master),

		"Energy above idle of the latest tasks A": holds(4, joules...),
	}
}

func (v view) comparePanels() map[string]expectation {
	fromZero := func(answer []influxtest.Series) string {
		for _, series := range answer {
			for _, row := range series.Values {
				if lag := units.Seconds(row[1].(float64)) - v.at(row); lag < -1e-5 || lag > 1 || series.Tags["run"] != v.Meta.ID {
					return fmt.Sprintf("%v is not on the run's clock", row)
				}
			}
		}
		return ""
	}
	s := v.Summary
	return map[string]expectation{
		"$run":                                  first(v.Meta.ID),
		"Cluster power from each run's start A": all(fromZero, v.follows(2, v.reach(), v.realOnly(v.cluster()))),
		"Cluster power from each run's start B": all(fromZero, v.follows(2, 2e-6, v.simulatedOnly(v.cluster()))),
		"Makespan A":                            holds(1, float64(*s.Makespan)),
		"Energy A":                              holds(1, float64(*s.Energy)),
		"CO₂ A":                                 holdsIfKnown(s.CO2),
		"Cost A":                                holdsIfKnown(s.Cost),
		"Peak power A":                          holds(1, float64(*s.Peak)),
		"Runs A":                                all(holds(1, v.Meta.ID), holds(7, float64(*s.Mean)), holds(12, float64(s.Finished)), holds(13, *s.Coverage)),
	}
}

func (v view) states() (names []string) {
	for _, r := range v.Records {
		if r.Kind == scheduler.KindSleep {
			names = append(names, cmp.Or(r.Name, "awake"))
		}
	}
	return names
}
