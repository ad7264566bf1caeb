package trials

import (
	"encoding/csv"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/logs"
)

// row is a line of a CSV file, by column. The files are read as a user's script
// would read them, and not by the code that wrote them.
type row map[string]string

// number is NaN for a blank, so that no comparison holds.
func (r row) number(column string) float64 {
	value, err := strconv.ParseFloat(r[column], 64)
	if err != nil {
		return math.NaN()
	}
	return value
}

func (d *desk) table(name string) (rows []row) {
	d.t.Helper()
	lines, err := csv.NewReader(strings.NewReader(d.read(name))).ReadAll()
	if err != nil || len(lines) == 0 {
		d.t.Fatalf("%s is missing or broken: %v", name, err)
	}
	for _, line := range lines[1:] {
		r := row{}
		for i, column := range lines[0] {
			r[column] = line[i]
		}
		rows = append(rows, r)
	}
	return rows
}

func (d *desk) summary(dir string) (summary logs.Summary) {
	d.t.Helper()
	must(d.t, json.Unmarshal([]byte(d.read(dir+"/summary.json")), &summary))
	return summary
}

// count returns how often a phrase is in a run's journal.
func (d *desk) count(dir, phrase string) int {
	return strings.Count(d.read(dir+"/events.jsonl"), phrase)
}

// running returns the condition that so many attempts have begun to run.
func (d *desk) running(dir string, attempts int) func() bool {
	return func() bool { return d.count(dir, `"state":"running"`) >= attempts }
}

// wantAttempts compares a whole run directory with its attempts, each written as
// "TASK_ID.ATTEMPT STATE".
func (d *desk) wantAttempts(dir string, want ...string) {
	d.t.Helper()
	d.wantWhole(dir)
	var got []string
	for _, r := range d.table(dir + "/tasks.csv") {
		got = append(got, r["task_id"]+"."+r["attempt"]+" "+r["state"])
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		d.t.Errorf("the attempts are %q, want %q", got, want)
	}
}

func (d *desk) wantWhole(dir string) {
	d.t.Helper()
	for _, name := range []string{"run.json", "events.jsonl", "power.csv", "metrics.csv", "tasks.csv", "summary.json", "report.html"} {
		if d.read(dir+"/"+name) == "" {
			d.t.Errorf("%s has no %s", dir, name)
		}
	}
	for line := range strings.Lines(d.read(dir + "/events.jsonl")) {
		if !json.Valid([]byte(line)) {
			d.t.Errorf("the journal has a broken line: %s", line)
		}
	}
}

// wantNoGap checks that each node's power is logged without a break, from before
// the first launch until after the last end.
func (d *desk) wantNoGap(dir string, nodes int) {
	d.t.Helper()
	first, last := math.Inf(1), 0.0
	for _, r := range d.table(dir + "/tasks.csv") {
		if r["state"] != "unscheduled" {
			first, last = min(first, r.number("launch_s")), max(last, r.number("end_s"))
		}
	}
	reached := map[string]float64{}
	for _, r := range d.table(dir + "/power.csv") {
		from, seen := reached[r["node"]]
		if start := r.number("start_s"); !seen && !(start <= first) || seen && math.Abs(start-from) > 1e-5 {
			d.t.Errorf("the power of %s goes on at %v s after %v s; the first launch is at %v s", r["node"], start, from, first)
		}
		reached[r["node"]] = r.number("end_s")
	}
	for node, end := range reached {
		if !(end >= last) {
			d.t.Errorf("the power of %s ends at %v s, before the last task at %v s", node, end, last)
		}
	}
	if len(reached) != nodes {
		d.t.Errorf("power.csv has %d nodes, want %d", len(reached), nodes)
	}
}
