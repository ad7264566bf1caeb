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
		run := story.Run(t)
		_, err = client.Export(t.Context(), run, func(string) {})
		check(t, err)
		checkQueries(t, server, run)
	}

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
