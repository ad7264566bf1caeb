package report

import (
	"fmt"
	"math"
	"strings"
	"testing"

	mains "github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
	"github.com/rheostat-sched/rheostat/internal/testkit/madeup"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

func TestTheAnswerSaysHowSureItIs(t *testing.T) {
	broke, lost, short := groupOf(t, "broke", 5, 1, 2, 3), groupOf(t, "lost", 5, 1, 2, 3), groupOf(t, "short", 5, 1, 2)
	broke.Results[2].Summary.OverBudget, lost.Results[1].Summary.Lost, short.Missing = new(units.Seconds(1)), 1, 1
	slow := groupOf(t, "slow", 5, 200, 201, 202)
	for want, groups := range map[string][]Group{
		"best: 50.2 ±1.9 % (101 s) less; tied with close":                    {slow, groupOf(t, "close", 5, 97, 101, 105), groupOf(t, "best", 5, 98, 100, 102)},
		"no clear winner: lucky has 0.5 ±5.1 % (1 s) less, within the noise": {slow, groupOf(t, "lucky", 5, 195, 200, 205)},
		"sure: 5.0 ±0.1 % (10 s) less; tied with wild":                       {slow, groupOf(t, "wild", 5, 100, 150, 250), groupOf(t, "sure", 5, 190, 191, 192)},
		"of b: 50.0 % (50 s) less than b":                                    {slow, {Name: "b", Baseline: "b", Results: groupOf(t, "", 5, 100, 100).Results}, {Name: "of b", Baseline: "b", Results: groupOf(t, "", 5, 50, 50).Results}},
		"slow: the baseline, at 201 s":                                       {slow, broke, lost, short},
		"slow: 9950.0 ±":                                                     {groupOf(t, "broke", 5, 2, 2, 2), slow},
		"once: 50.0 % (100 s) less in a single run, which may be noise":      {groupOf(t, "first", 5, 200), groupOf(t, "once", 5, 100)},
		"no clear winner: nothing does noticeably better than the baseline":  {groupOf(t, "a", 5, 1000, 1000), groupOf(t, "b", 5, 999.9, 999.9)},
	} {
		if groups[0].Name == "broke" {
			groups[0].Results[0].Summary.OverBudget = new(units.Seconds(1))
		}
		c := Compare(groups)
		p, _ := c.draw(".")
		said := map[string]page.Figure{}
		for _, f := range p.Figures {
			said[f.Label] = f
		}
		f := said["Shortest makespan"]
		mustContain(t, f.Value+": "+f.Detail, want)
		mustContain(t, tableOf(t, c), "Shortest makespan "+f.Value+": "+f.Detail)
	}
}

// oneJob returns a run of a node that idles at 100 W and sleeps at 10 W, under 1 kg of CO₂ a kWh. Its
// job arrives at 0, and adds 100 W for an hour from a given time. The node is asleep until then if it may be.
func oneJob(t *testing.T, name string, start units.Seconds, sleep string) Group {
	shape := madeup.Small()
	shape.Settings.Sleep.After = sleep
	l := &madeup.Log{Meta: shape.Log().Meta}
	id, end, before := scheduler.AttemptID{Task: 1, Try: 1}, start+3600, units.Watts(100)
	if sleep != "" {
		before = 10
	}
	l.Add(
		scheduler.Record{Kind: scheduler.KindSubmit, AttemptID: scheduler.AttemptID{Task: 1}, Spec: &workload.Task{Name: "a", Inst: 1, CPU: 1}},
		scheduler.Record{Kind: scheduler.KindNode, Node: "n", Info: &scheduler.NodeInfo{Name: "n", Sleep: &scheduler.SleepProfile{Watts: 10, Boot: 1}}},
		scheduler.Record{Kind: scheduler.KindMeter, Node: "n", Meter: &scheduler.Meter{Source: scheduler.SourceSim, Idle: 100, Max: 300}},
		scheduler.Record{At: start, Kind: scheduler.KindLaunch, AttemptID: id, Node: "n"},
		scheduler.Record{At: start, Kind: scheduler.KindState, AttemptID: id, Node: "n", State: scheduler.Running},
		scheduler.Record{At: end, Kind: scheduler.KindState, AttemptID: id, Node: "n", State: scheduler.Finished},
	)
	l.Power = map[string][]logs.Row{"n": {{End: start, Watts: before, Source: scheduler.SourceSim}, {Start: start, End: end, Watts: 200, Source: scheduler.SourceSim}}}
	if start == 0 {
		l.Power["n"] = l.Power["n"][1:]
	}
	run := l.Run(t)
	run.Grid, run.Summary.CO2 = mains.Signals{mains.Carbon: {Spans: []mains.Span{{To: 1e6, Value: 1000}}}}, new(200.0)
	return Group{Name: name, Results: []*Result{ResultOf(run)}}
}

func TestSavingsAreCountedOverOneSpan(t *testing.T) {
	const late = 9 * 3600
	c := Compare([]Group{oneJob(t, "usual", 0, ""), oneJob(t, "late", late, ""), oneJob(t, "sleep", 0, "1h"), oneJob(t, "both", late, "1h")})
	for i, wattHours := range []float64{200 + 9*100, 200 + 9*100, 200 + 100 + 8*10, 200 + 9*10} {
		if r := c.rows[i]; math.Abs(r.mean(energy)-wattHours*3600) > 1e-6 || math.Abs(r.mean(carbon)-wattHours) > 1e-6 {
			t.Errorf("%s used %v J and %v g, want %v Wh and as many grams", r.Name, r.mean(energy), r.mean(carbon), wattHours)
		}
	}
	mustContain(t, tableOf(t, c), "the same 10 h")
	if drawn := periodOf(c.rows); drawn.End != late+3600 {
		t.Errorf("the curves of power end at %v s", drawn.End)
	}
	if usual, held := c.rows[0], c.rows[1]; held.mean(makespan) != usual.mean(makespan)+late || held.mean(ownMakespan) != usual.mean(ownMakespan) {
		t.Errorf("the makespans are %v s and, after a late start, %v s", usual.mean(makespan), held.mean(makespan))
	}

	short := oneJob(t, "usual", 0, "")
	short.Results[0].margins.series[mains.Carbon].Spans[0].To, short.Results[0].settings["grid.carbon"] = 7200, "c.csv"
	if c := Compare([]Group{short, oneJob(t, "late", late, "")}); c.rows[0].Figures[carbon.key] != nil || len(c.Warnings) != 1 {
		t.Errorf("a series that ends early gave %v, and the warnings %q", c.rows[0].Figures[carbon.key], c.Warnings)
	}
}

func sweptGroups(t *testing.T) (groups []Group) {
	for _, capper := range []string{"uniform", "share"} {
		for i, budget := range []string{"none", "900W", "1.2kW", "1500W", "2kW"} {
			for _, policy := range []string{"fcfs", "max-greedymins"} {
				g := groupOf(t, capper+" / "+budget+" / "+policy, units.Joules(900-len(groups)), units.Seconds(100-i), 105)
				g.Settings = []Setting{{"capper", capper}, {"budget", budget}, {"policy", policy}}
				groups = append(groups, g)
			}
		}
	}
	return groups
}

func TestASweepIsCurvesByPolicyInPanels(t *testing.T) {
	c := Compare(sweptGroups(t))
	if s := sweepOf(c.rows); s.unit != "W" || len(s.rows) != 16 || s.at[c.rows[4]] != 1200 {
		t.Errorf("the sweep is %+v", s)
	}
	_, picture := c.draw(".")
	mustContain(t, picture.SVG(), "Energy against budget", "policy fcfs", "policy max-greedymins", "capper uniform", "capper share")
}

func TestALargeComparisonFitsTheScreen(t *testing.T) {
	var text strings.Builder
	if err := Compare(sweptGroups(t)).WriteText(&text); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(text.String(), "\n")
	for _, line := range lines {
		if len([]rune(line)) > screenWidth || len(lines) > 36 {
			t.Fatalf("of %d lines, one is %q", len(lines), line)
		}
	}
	mustContain(t, strings.Join(strings.Fields(text.String()), " "), "The page has the other 4 rows")
}

func TestNamesStayTextInAPapersTable(t *testing.T) {
	c := Compare([]Group{groupOf(t, "a", 100, 10, 12), groupOf(t, `[x]|<b>_\input{y}&5%`, 90, 9, 10)})
	var markdown, latex strings.Builder
	if err := fmt.Sprint(c.WriteMarkdown(&markdown), c.WriteLaTeX(&latex)); err != "<nil> <nil>" {
		t.Fatal(err)
	}
	mustContain(t, markdown.String(), `| \[x\]\|\<b\>\_\\input{y}\&5% | 2 | 90.0 | -10.0 % |`)
	mustContain(t, latex.String(), `{[}x{]}\textbar{}\textless{}b\textgreater{}\_\textbackslash{}input\{y\}\&5\% & 2 & 90.0 & $-$10.0\,\% &`, `$\pm$`)
}

func TestABareNumberIsLabelledWithItsKey(t *testing.T) {
	r := row{Group: Group{Name: "easy / 0.5 / 9kW", Settings: []Setting{{"policy", "easy"}, {"params.weight", "0.5"}, {"budget", "9kW"}}}}
	mustContain(t, r.label(), "easy / params.weight 0.5 / 9kW")
}
