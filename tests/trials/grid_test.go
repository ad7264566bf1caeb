package trials

import (
	"fmt"
	"math"
	"testing"

	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
)

// followed simulates Emmy's jobs, and returns the share of the possible saving above
// idle that following a series reaches, and the share of tasks that start late.
func followed(t *testing.T, signal grid.Signal, series, flags string) (saving, late float64) {
	const day, step = 24 * 3600, 300
	d, shared := newDesk(t), func(name string) string { return testenv.Shared(t, name) }
	d.start(fmt.Sprintf("run --master sim --cluster %s --workload %s --grid-%s %s --grid-follow %[3]s --out run %[5]s",
		shared("workloads/emmy-nodes.yaml"), shared("workloads/emmy-light.csv"), signal, shared(series), flags)).exits(0)
	run, err := logs.Open(d.path("run"))
	must(t, err)
	var atOnce, best, got float64
	for _, a := range run.Attempts {
		from := func(start units.Seconds) float64 { return *run.Grid[signal].Of(a.Joules, start, start+a.End-a.Start) }
		least := math.Inf(1)
		for delay := units.Seconds(0); delay <= day; delay += step {
			least = min(least, from(a.Spec.Submit+delay))
		}
		atOnce, best, got = atOnce+from(a.Spec.Submit), best+least, got+from(a.Start)
		if a.Start > a.Spec.Submit+day {
			late++
		}
	}
	saving, late = (atOnce-got)/(atOnce-best), late/float64(len(run.Attempts))
	t.Logf("%.0f if started at once, %.0f at best; %.1f %% of the saving, %.1f %% late", atOnce, best, 100*saving, 100*late)
	return saving, late
}

func TestFollowingTheGrid(t *testing.T) {
	for name, c := range map[string]struct {
		signal        grid.Signal
		series, flags string
		least         float64
	}{
		"Germany, June 2020":       {grid.Carbon, "workloads/de-june.csv", "", 0.82},
		"Germany, May 2024":        {grid.Carbon, "data/grid/de-2024.csv", "", 0.7},
		"California, June 2024":    {grid.Carbon, "data/grid/california-2024.csv", "--grid-start 2024-05-31T00:00Z", 0.7},
		"Texas, May 2024":          {grid.Carbon, "data/grid/texas-2024.csv", "", 0.7},
		"German prices, June 2024": {grid.Price, "data/grid/de-2024.csv", "--grid-start 2024-05-31T00:00Z", 0.7},
	} {
		t.Run(name, func(t *testing.T) {
			if saving, late := followed(t, c.signal, c.series, c.flags); saving < c.least || late > 0.01 {
				t.Errorf("want %v of the saving, and at most 1 %% late", c.least)
			}
		})
	}
}

func TestAForecastIsFollowedAndTheTruthCounted(t *testing.T) {
	d := newDesk(t)
	d.write("run.yaml", "{master: sim, cluster: nodes.yaml, workload: tasks.yaml, grid: {carbon: truth.csv, price: short.csv, forecast: forecast.csv, follow: carbon}}")
	d.write("nodes.yaml", "nodes: [{name: a, cpu: 1, ram: 64, idle_watts: 100, max_watts: 1000}]")
	d.write("tasks.yaml", "[{name: x, cpu: 1, ram: 1, estimate: 1h, duration: 1h, draw: 900}]")
	d.write("forecast.csv", "elapsed,gco2_per_kwh\n0,500\n5h,100\n6h,500\n")
	d.write("truth.csv", "elapsed,gco2_per_kwh\n0,50\n5h,700\n8h,50\n")
	d.write("short.csv", "elapsed,eur_per_kwh\n0,1\n165m,1\n")
	contains(t, d.start("run run.yaml --out run").exits(0).stdout(), "700 g", "prices covers only")
	if s := d.summary("run"); math.Abs(*s.CO2-700) > 1 || s.Cost != nil || math.Abs(*s.CostCoverage-0.5) > 0.01 {
		t.Errorf("the summary is %s", d.read("run/summary.json"))
	}
	contains(t, d.read("run/jobs.csv"), "co2_g,cost\n", ",630,\n")
	d.start("run run.yaml --grid-forecast= --grid-carbon=").exits(2, "--grid-carbon")
}

func TestAHeldTaskOutlivesACrashAndFollowsItsFile(t *testing.T) {
	d := newLocal(t, "[{name: late, cmd: sleep 0.3, cpu: 1, ram: 16, estimate: 1s}]")
	d.write("grid.csv", "elapsed,gco2_per_kwh\n0,500\n1h,100\n")
	p := d.start("run run.yaml --out run --grid-carbon grid.csv --grid-follow carbon")
	p.says("late waits: it is held until 20")
	p.kill()
	p = d.start("run --resume run")
	p.says("late waits: it is held until 20")
	d.write("grid.csv", "elapsed,gco2_per_kwh\n0,lots\n")
	p.says("the series stays as it was")
	d.write("grid.csv", "elapsed,gco2_per_kwh\n0,36\n1h,100\n")
	p.exits(0)
	if s := d.summary("run"); s.Finished != 1 || math.Abs(*s.CO2*1e5-float64(*s.Energy)) > 0.01 {
		t.Errorf("the summary is %s", d.read("run/summary.json"))
	}
}
