package report

import (
	"encoding/csv"
	"encoding/xml"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/madeup"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// resultOf returns the result of a small run with some changes.
func resultOf(t *testing.T, policy string, seed int64, changes ...func(*madeup.Log)) *Result {
	shape := madeup.Small()
	shape.Settings.Policy, shape.Settings.Seed, shape.Budget = policy, seed, 10_000
	l := shape.Log()
	for _, change := range changes {
		change(l)
	}
	run := l.Run(t)
	run.Dir = "runs/" + policy + "-" + strconv.FormatInt(seed, 10)
	return ResultOf(run)
}

// groupOf returns a group whose repeats have the given makespans, and one energy.
func groupOf(t *testing.T, name string, energy units.Joules, makespans ...units.Seconds) Group {
	g := Group{Name: name}
	for i, makespan := range makespans {
		r := resultOf(t, "first-fit", 1)
		r.Seed, r.Summary.Makespan, r.Summary.Energy = int64(i), &makespan, &energy
		r.margins, r.settings["variation.mode"] = margins{}, "on"
		g.Results = append(g.Results, r)
	}
	return g
}

func tableOf(t *testing.T, c *Comparison) string {
	var text strings.Builder
	if err := c.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

// csvOf saves a comparison, and returns one of its tables by column name.
func csvOf(t *testing.T, c *Comparison, name string) []map[string]string {
	dir := t.TempDir()
	if err := c.Save(dir); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal([]byte(read(t, dir, "comparison.svg")), new(struct{})); err != nil {
		t.Errorf("the picture is not XML: %v", err)
	}
	lines, err := csv.NewReader(strings.NewReader(read(t, dir, name))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var rows []map[string]string
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, cell := range line {
			row[lines[0][i]] = cell
		}
		rows = append(rows, row)
	}
	return rows
}

// figureOf returns a line of comparison.csv.
func figureOf(t *testing.T, c *Comparison, group, metric string) map[string]string {
	rows := csvOf(t, c, "comparison.csv")
	return rows[slices.IndexFunc(rows, func(row map[string]string) bool { return row["group"] == group && row["metric"] == metric })]
}

func TestRunsOfOtherSeedsAreComparedAsWholeSamples(t *testing.T) {
	other := groupOf(t, "new", 1100, 89, 90, 91)
	other.Results[0].Seed = 9
	c := Compare([]Group{groupOf(t, "old", 1000, 99, 100, 101), other})
	// With two degrees of freedom t is 4.303, and with four 2.776.
	mustContain(t, tableOf(t, c), "Simulated", "100.0 ±2.5", "-10.0 ±2.3", "Shortest makespan new: 10.0 ±2.2 % (10 s) less")
	row := figureOf(t, c, "new", "makespan_s")
	for column, want := range map[string]string{"simulated": "true", "mean_low": "87.515862", "change": "-10", "change_high": "-7.733042"} {
		if row[column] != want {
			t.Errorf("%s = %q, want %q", column, row[column], want)
		}
	}
	if len(c.Warnings) > 0 {
		t.Errorf("warnings = %q", c.Warnings)
	}
}

func TestRepeatsOfOneSeedAreComparedInPairs(t *testing.T) {
	// The last repeat of the baseline has no partner. The others differ by 9, 10 and 11.
	c := Compare([]Group{groupOf(t, "old", 1000, 100, 200, 300, 9000), groupOf(t, "new", 1000, 91, 190, 289)})
	if row := figureOf(t, c, "new", "makespan_s"); row["change"] != "-10" || row["change_high"] != "-7.515862" {
		t.Errorf("row = %v", row)
	}
}

func TestIdenticalRepeatsHaveNoInterval(t *testing.T) {
	c := Compare([]Group{groupOf(t, "a", 1000, 100, 100, 100), groupOf(t, "b", 900, 80, 80, 80)})
	mustContain(t, tableOf(t, c), "a 3= 1000", "b 3= -100", "-20.0 %", "identical")
	for _, row := range csvOf(t, c, "comparison.csv") {
		if row["mean_low"]+row["change_low"]+row["change_percent_low"] != "" || row["identical"] != "true" {
			t.Errorf("row = %v", row)
		}
	}
}

func TestAReplayedSeedDoesNotNarrowTheInterval(t *testing.T) {
	two := Compare(Repeats([]*Result{resultOf(t, "a", 1), resultOf(t, "a", 2)}))
	three := Compare(Repeats([]*Result{resultOf(t, "a", 1), resultOf(t, "a", 2), resultOf(t, "a", 2)}))
	if got, want := strings.Replace(tableOf(t, three), "3 runs", "2 runs", 1), tableOf(t, two); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestWarnsOfRunsThatAreNotComparable(t *testing.T) {
	each := func(kind scheduler.Kind, change func(*scheduler.Record)) func(*madeup.Log) {
		return func(l *madeup.Log) {
			for i := range l.Journal {
				if l.Journal[i].Kind == kind {
					change(&l.Journal[i])
				}
			}
		}
	}
	for want, change := range map[string]func(*madeup.Log){
		"the workload is not":  func(l *madeup.Log) { l.Meta.WorkloadHash = "other" },
		"was not recorded":     func(l *madeup.Log) { l.Meta.WorkloadHash = "" },
		"kind of cluster":      func(l *madeup.Log) { l.Meta.Master = "mesos" },
		"the nodes are not":    each(scheduler.KindNode, func(r *scheduler.Record) { r.Info.Total.CPU = 64_000 }),
		"measured domains":     each(scheduler.KindMeter, func(r *scheduler.Record) { r.Meter.Domains = []string{"package"} }),
		"source of power":      func(l *madeup.Log) { l.Power["node-1"][2].Source = scheduler.SourceModel },
		"coverage is under":    func(l *madeup.Log) { l.Power["node-1"] = []logs.Row{} },
		"tasks did not finish": func(l *madeup.Log) { l.End(3, scheduler.Lost, "") },
	} {
		c := Compare(Repeats([]*Result{resultOf(t, "a", 1), resultOf(t, "b", 1, change)}))
		if !slices.ContainsFunc(c.Warnings, func(w string) bool { return strings.Contains(w, want) && strings.HasSuffix(w, "(b-1 (b)).") }) {
			t.Errorf("warnings = %q, want one about %q", c.Warnings, want)
		}
		if c.rows[1].Front {
			t.Errorf("a run is on the front although: %s", want)
		}
	}
}

func TestFront(t *testing.T) {
	cheat := groupOf(t, "over budget", 1, 1)
	cheat.Results[0].Summary.OverBudget = new(units.Seconds(0.5))
	c := Compare([]Group{
		groupOf(t, "fast", 300, 10), groupOf(t, "as fast", 300, 10), groupOf(t, "beaten", 301, 10), groupOf(t, "frugal", 100, 30), cheat,
	})
	mustContain(t, tableOf(t, c), "least energy: fast; as fast; frugal n ", "A single run has no interval")
}

func TestRunsOfTheLastReleaseDifferOnlyInWhatWasSet(t *testing.T) {
	old := resultOf(t, "a", 1, func(l *madeup.Log) {
		l.Meta.Settings = []byte(`{"master": "sim", "policy": "a", "capper": {"hi": "700W", "lo": "400W", "on_expiry": "restore"}}`)
	})
	old.Dir = "runs/old"
	var got []string
	for _, g := range Repeats([]*Result{old, resultOf(t, "a", 1), resultOf(t, "b", 1)}) {
		got = append(got, g.Name)
	}
	if want := []string{"old (a)", "a-1 (a)", "b-1 (b)"}; !slices.Equal(got, want) {
		t.Errorf("groups = %q, want %q", got, want)
	}
}

func TestRepeatsAreFoundByTheirSettings(t *testing.T) {
	results := []*Result{resultOf(t, "a", 1), resultOf(t, "b", 1), resultOf(t, "a", 2), resultOf(t, "c", 1), resultOf(t, "b", 2)}
	var got []string
	for _, g := range Repeats(results) {
		got = append(got, g.Name+" ×"+strconv.Itoa(len(g.Results)))
	}
	if want := []string{"a ×2", "b ×2", "c-1 (c) ×1"}; !slices.Equal(got, want) {
		t.Errorf("groups = %q, want %q", got, want)
	}
	if got := len(Singles(results)); got != len(results) {
		t.Errorf("%d single groups", got)
	}
}

func TestNamesStayTextInTablesAndTerminals(t *testing.T) {
	var groups []Group
	for _, name := range hostile {
		g := groupOf(t, name, 100, 10)
		g.Settings, g.Baseline, g.Results[0].Dir = []Setting{{"@key", name}}, "=1+1", "+dir"
		groups = append(groups, g)
	}
	c := Compare(groups)
	if row := figureOf(t, c, "'=1+1", "makespan_s"); row["'@key"] != "'=1+1" || row["baseline"] != "'=1+1" {
		t.Errorf("row = %v", row)
	}
	if row := csvOf(t, c, "runs.csv")[1]; row["group"] != "'=1+1" || row["dir"] != "'+dir" {
		t.Errorf("row = %v", row)
	}
	if strings.ContainsAny(tableOf(t, c), "\x00\x1b") {
		t.Error("the table has control characters")
	}
}

func TestABaselineWithNoResult(t *testing.T) {
	c := Compare([]Group{{Name: "failed"}, groupOf(t, "b", 100, 10, 11), groupOf(t, "c", 100, 10, 12)})
	mustContain(t, tableOf(t, c), "the baseline has no result (b; c)")
	if row := csvOf(t, c, "comparison.csv")[0]; row["change"] != "" {
		t.Errorf("row = %v", row)
	}
}
