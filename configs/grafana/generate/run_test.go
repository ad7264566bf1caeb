package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/study/influx"
	"github.com/rheostat-sched/rheostat/internal/testkit/influxtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/runtest"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

func TestRunQueries(t *testing.T) {
	t.Parallel()
	server := influxtest.Start(t)
	client, err := influx.New(server.Database("power"))
	check(t, err)
	// Each run is newer than the one before, and all are in one database.
	for i, master := range []string{"mesos", "sim"} {
		story := runtest.Eventful(master)
		story.Meta.ID, story.Meta.Start = master+"-story", story.Meta.Start.Add(time.Duration(i)*time.Second)
		story.Add(scheduler.Record{At: 11, Kind: scheduler.KindCap, Node: "a", Seq: 2})
		story.Add(scheduler.Record{At: 3, Kind: scheduler.KindSleep, Node: "b", Name: string(scheduler.Booting)})
		story.Add(scheduler.Record{At: 4, Kind: scheduler.KindSleep, Node: "b"})
		run := story.Run(t)
		_, err = client.Export(t.Context(), run, func(string) {})
		check(t, err)
		checkQueries(t, server, run)
	}

	t.Run("a week old", func(t *testing.T) { checkLateWindow(t, server, client) })

	t.Run("stale", func(t *testing.T) {
		// The live run is dated ahead, so that no delay in this test can age it.
		for id, age := range map[string]time.Duration{"live": -time.Hour, "stale": time.Minute} {
			story := runtest.Eventful("mesos")
			story.Meta.ID, story.Meta.Start = id, time.Now().Add(-age)
			w, dir := story.Create(t)
			story.Tell(t, w)
			run, err := logs.Open(dir)
			check(t, err)
			_, err = client.Export(t.Context(), run, func(string) {})
			check(t, err)
			queries, expand := queriesOf(t, "run"), viewOf(run).expand
			live, ended := server.Query("power", expand(queries["Data A"])), server.Query("power", expand(queries["Data B"]))
			if got, want := fmt.Sprint(numbers(live, 1), numbers(ended, 1)), map[string]string{"live": "[1] []", "stale": "[] []"}[id]; got != want {
				t.Errorf("the %s run shows %s, want %s", id, got, want)
			}
		}
	})
}

// checkLateWindow looks at four seconds of a run whose levels were set a week before.
func checkLateWindow(t *testing.T, server *influxtest.Server, client *influx.Client) {
	const week = 7 * 24 * 3600
	story := runtest.New("sim")
	story.Meta.ID = "old"
	story.Node("a", "r1")
	story.Node("b", "r1")
	story.Submit("early", 1, 0)
	story.Submit("long", 1, 0)
	story.Add(scheduler.Record{Kind: scheduler.KindBudget, Watts: 300})
	story.Launch(0, runtest.ID(1, 1), "a")
	story.End(10, runtest.ID(1, 1), scheduler.Finished)
	story.Launch(10, runtest.ID(2, 1), "a")
	story.Add(scheduler.Record{At: 20, Kind: scheduler.KindCap, Node: "a", Watts: 125})
	story.Add(scheduler.Record{At: 20, Kind: scheduler.KindCap, Node: "b", Watts: 100})
	story.Add(scheduler.Record{At: week + 0.5, Kind: scheduler.KindBudget, Watts: 250})
	story.Add(scheduler.Record{At: week + 2, Kind: scheduler.KindCap, Node: "b"})
	story.End(week+2, runtest.ID(2, 1), scheduler.Finished)
	story.Power("a", 0, week+2, 90)
	run := story.Run(t)
	_, err := client.Export(t.Context(), run, func(string) {})
	check(t, err)
	wants := map[string]string{
		"Cluster power and budget C": "[90 90]",
		"Cluster power and budget D": "[250 250 250 250]",
		"Nodes and their caps B":     "[90 90 <nil> <nil>]",
		"Nodes and their caps C":     "[125 125 125 125 100 100 <nil> <nil>]",
		"Queue A":                    "[1 1 0 0]",
		"Tasks A":                    "[long ]",
	}
	for name, query := range queriesOf(t, "run") {
		var got []any
		for _, series := range server.Query("power", viewOf(run).expandIn(query, week+0.25, week+3.25)) {
			if len(series.Values) > 4 && name != "$run" {
				t.Errorf("%s has %d points for a window of four intervals", name, len(series.Values))
			}
			for _, row := range series.Values {
				got = append(got, row[len(row)-1])
			}
		}
		if want, checked := wants[name]; checked && fmt.Sprint(got) != want {
			t.Errorf("%s gave %.500s, want %s", name, fmt.Sprint(got), want)
		}
	}
}

// checkQueries runs every query of the two InfluxDB dashboards on the newest run.
func checkQueries(t *testing.T, server *influxtest.Server, run *logs.Run) {
	t.Helper()
	v := viewOf(run)
	for dashboard, wants := range map[string]map[string]expectation{"run": v.runPanels(), "compare": v.comparePanels()} {
		for name, query := range queriesOf(t, dashboard) {
			expect, checked := wants[name]
			if !checked {
				t.Errorf("nothing checks %q of %s", name, dashboard)
				continue
			}
			answer := server.Query("power", v.expand(query))
			if problem := expect(answer); problem != "" {
				t.Errorf("%s, %q of %s: %s\n%s\n%.1500s", run.Meta.ID, name, dashboard, problem, v.expand(query), fmt.Sprint(answer))
			}
		}
	}
}
