package influx_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/study/influx"
	"github.com/rheostat-sched/rheostat/internal/testkit/influxtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/runtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

func connect(t *testing.T, settings configs.Influx) *influx.Client {
	t.Helper()
	client, err := influx.New(settings)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func quiet(string) {}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestRealServer(t *testing.T) {
	server := influxtest.Start(t)
	const everything = "SELECT * FROM /.*/ GROUP BY *"
	for _, master := range []string{"mesos", "sim"} {
		story := runtest.Eventful(master)
		story.Power(`odd, "node"=\`, 1, 2.5, 100)
		stream := connect(t, server.Database(master+"-live")).Stream(story.Meta, nil, func(warning string) { t.Error(warning) })
		live := story.Run(t, stream)
		if err := stream.Close(t.Context(), live); err != nil {
			t.Fatal(err)
		}
		want := server.Query(master+"-live", everything)

		run, err := logs.Open(live.Dir)
		if err != nil {
			t.Fatal(err)
		}
		client := connect(t, server.Database(master))
		for range 2 {
			if _, err := client.Export(t.Context(), run, quiet); err != nil {
				t.Fatal(err)
			}
			if got := server.Query(master, everything); !reflect.DeepEqual(got, want) {
				t.Errorf("%s: exported\n%v\nstreamed\n%v", master, got, want)
			}
		}
		for query, want := range map[string]string{
			`SELECT sum(joules) FROM node_power`:                           "[2450]",
			`SELECT sum(joules) FROM task_energy`:                          "[1000]",
			`SELECT count(task_id) FROM task WHERE state = 'launched'`:     "[4]",
			`SELECT message FROM task WHERE state = 'failed'`:              "[exit 1, \"oops\" \uFFFD\\]",
			`SELECT waiting FROM queue`:                                    "[3 1 2 1 1 0 0]",
			`SELECT running FROM queue`:                                    "[0 2 2 3 2 2 0]",
			`SELECT task_name FROM slot WHERE node = 'b' AND slot = '2'`:   "[=1+1 ]",
			`SELECT watts FROM budget`:                                     "[300 220 220]",
			`SELECT watts FROM cap WHERE node = 'a' AND "policy" =~ /fit/`: "[125]",
			`SELECT tasks_finished FROM run WHERE run = 'run-1'`:           "[3]",
		} {
			var got []any
			for _, series := range server.Query(master, query) {
				for _, row := range series.Values {
					got = append(got, row[1])
				}
			}
			if fmt.Sprint(got) != want {
				t.Errorf("%s: %s gave %v, want %s", master, query, got, want)
			}
		}
	}
	if zones := server.Query("mesos", "SELECT mean(watts) FROM zone_power WHERE zone = 'package-0/dram'"); zones[0].Values[0][1] != 10.0 {
		t.Errorf("DRAM draws %v", zones)
	}

	settings := server.Database("ping")
	if err := connect(t, settings).Ping(t.Context()); err != nil || len(server.Query("ping", "SHOW MEASUREMENTS")) > 0 {
		t.Errorf("a ping failed or stored something: %v", err)
	}
	wantError(t, connect(t, configs.Influx{URL: settings.URL, Bucket: "ping"}).Ping(t.Context()), "influx.token_file")
	settings.Bucket = "missing"
	wantError(t, connect(t, settings).Ping(t.Context()), `create the bucket "missing"`)
	settings.Bucket = "ping/missing"
	wantError(t, connect(t, settings).Ping(t.Context()), `create the bucket "ping/missing"`)
	settings.Bucket = "ping"
	for _, path := range []string{"/", "/api/v2", "/api/v2/", "/api/v2/write", "/write"} {
		settings.URL = server.URL + path
		if err := connect(t, settings).Ping(t.Context()); err != nil {
			t.Error(err)
		}
	}
	settings.URL = server.URL + "/query"
	wantError(t, connect(t, settings).Ping(t.Context()), "not the write API")
	settings.URL = strings.Replace(server.URL, "http", "https", 1)
	wantError(t, connect(t, settings).Ping(t.Context()), "begin influx.url with http://")

	t.Run("rejected points", func(t *testing.T) {
		story := runtest.Eventful("mesos")
		run := story.Run(t)
		all, err := connect(t, server.Database("whole")).Export(t.Context(), run, quiet)
		if err != nil {
			t.Fatal(err)
		}
		shared := connect(t, server.Database("shared"))
		server.Write("shared", fmt.Sprintf(`budget watts="many" %d`, story.Meta.Start.UnixNano()))
		stored, err := shared.Export(t.Context(), run, quiet)
		wantError(t, err, "3 points were rejected (3 of budget)")
		wantError(t, err, "a bucket of Rheostat's own")
		const rest = "SELECT * FROM /^[^b]/ GROUP BY *"
		if stored != all-3 || !reflect.DeepEqual(server.Query("shared", rest), server.Query("whole", rest)) {
			t.Errorf("stored %d of %d points", stored, all)
		}

		brief := connect(t, server.Database("brief"))
		server.Query("", "ALTER RETENTION POLICY autogen ON brief DURATION 1h SHARD DURATION 1h")
		stored, err = brief.Export(t.Context(), run, quiet)
		wantError(t, err, fmt.Sprint(all, " points were rejected"))
		if wantError(t, err, "lengthen the bucket's retention"); stored != 0 {
			t.Errorf("stored %d points that are too old", stored)
		}
	})
}

func serve(t *testing.T, handle http.HandlerFunc) *influx.Client {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return connect(t, configs.Influx{URL: server.URL, Bucket: "power", Token: "secret"})
}

func TestAnOutageLosesNothing(t *testing.T) {
	var up atomic.Bool
	var received sync.Map
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(r.Body)
		for line := range strings.Lines(string(body)) {
			measurement, _, _ := strings.Cut(line, ",")
			received.Store(measurement, true)
		}
		w.WriteHeader(http.StatusNoContent)
	})
	story, warnings := runtest.Eventful("mesos"), make(chan string, 10)
	stream := client.Stream(story.Meta, nil, func(warning string) { warnings <- warning })
	run := story.Run(t, stream)
	if warning := <-warnings; !strings.Contains(warning, "503") {
		t.Errorf("warned %q", warning)
	}
	up.Store(true)
	if warning := <-warnings; !strings.Contains(warning, "again") {
		t.Errorf("warned %q", warning)
	}
	if _, got := received.Load("node_power"); !got {
		t.Error("the points of the outage never came")
	}
	if err := stream.Close(t.Context(), run); err != nil {
		t.Error(err)
	}
}

func TestASilentDatabaseStallsNothing(t *testing.T) {
	asked := make(chan bool, 10)
	client := serve(t, func(http.ResponseWriter, *http.Request) {
		asked <- true
		<-t.Context().Done()
	})
	stream := client.Stream(runtest.New("sim").Meta, nil, func(string) {})
	<-asked
	for range 400_000 {
		stream.Power("node-1", logs.Row{End: 1, Watts: 100, Source: scheduler.SourceSim})
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, stream.Close(ctx, nil), "400001 points did not reach")
}

func TestTroubleIsExplained(t *testing.T) {
	story := runtest.Eventful("mesos")
	redirecting := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			t.Error("the token followed a redirect")
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	wantError(t, redirecting.Ping(t.Context()), "redirects are not followed")

	_, err := connect(t, configs.Influx{URL: "http://" + testenv.FreeAddress(t)}).Export(t.Context(), story.Run(t), quiet)
	wantError(t, err, "cannot reach InfluxDB")
	_, err = influx.New(configs.Influx{URL: "head:8086"})
	wantError(t, err, "such as http://")
	_, err = influx.New(configs.Influx{URL: "http://me:secret@head:8086"})
	wantError(t, err, "must not hold a password")
	_, err = influx.New(configs.Influx{URL: "http://head:8086/api/v2/write?bucket=lab"})
	wantError(t, err, "influx.bucket")
	if connect(t, configs.Influx{URL: "http://head:8086", Token: "x"}).Warning() == "" || redirecting.Warning() != "" {
		t.Error("only a token that leaves the machine in the clear deserves a warning")
	}
}
