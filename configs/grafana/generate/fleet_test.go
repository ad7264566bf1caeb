package main

import (
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// startFleet starts an agent on a machine that draws 130 W under a cap of 200 W,
// and a Prometheus with the shipped settings, and returns their addresses.
func startFleet(t *testing.T) (agent, prometheus string) {
	program, dir := testenv.Tool(t, "prometheus/prometheus"), t.TempDir()
	agent, prometheus = testenv.FreeAddress(t), testenv.FreeAddress(t)
	settings, err := os.ReadFile("../prometheus/prometheus.yml")
	check(t, err)
	for name, text := range map[string]string{
		"prometheus.yml": strings.NewReplacer("5s", "500ms", "# authorization", "authorization").Replace(string(settings)),
		"agents.yaml":    "- targets: [" + strconv.Quote(agent) + "]",
		"agent.token":    "a-token-for-this-test-only",
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	machine := fakesys.New(t, fakesys.Xeon)
	machine.SetDemand(120, 10)
	testenv.Serve(t, "http://"+agent+"/healthz", testenv.Program(t), "agent", "--listen", agent, "--sysfs", machine.Animate().Dir(),
		"--state-dir", t.TempDir(), "--token-file", filepath.Join(dir, "agent.token"))
	request, err := http.NewRequest(http.MethodPut, "http://"+agent+"/v1/cap", strings.NewReader(`{"watts": 200, "lease_s": 600}`))
	check(t, err)
	request.Header.Set("Authorization", "Bearer a-token-for-this-test-only")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		t.Fatalf("capping the node: %s", response.Status)
	}
	testenv.Serve(t, "http://"+prometheus+"/-/ready", program, "--web.listen-address", prometheus,
		"--config.file", filepath.Join(dir, "prometheus.yml"), "--storage.tsdb.path", t.TempDir())
	return agent, prometheus
}

// evaluate returns the sum of a query's series, or NaN if it has none.
func evaluate(t *testing.T, prometheus, query string) float64 {
	response, err := http.PostForm("http://"+prometheus+"/api/v1/query", url.Values{"query": {query}})
	check(t, err)
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Value [2]json.Number }
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error != "" {
		t.Fatalf("%s: %s (%v)", query, answer.Error, err)
	}
	if len(answer.Data.Result) == 0 {
		return math.NaN()
	}
	var sum float64
	for _, series := range answer.Data.Result {
		value, err := series.Value[1].Float64()
		check(t, err)
		sum += value
	}
	return sum
}

func TestFleetQueries(t *testing.T) {
	t.Parallel()
	agent, prometheus := startFleet(t)
	// Each query's least and greatest value.
	power := [2]float64{115, 145}
	wants := map[string][2]float64{
		"$instance": {1, 1}, "Power A": power, "Of which modelled A": {0, 0}, "Energy in this window A": {5 * power[0], 5 * power[1]},
		"Nodes measured A": {1, 1}, "Nodes silent A": {0, 0}, "Nodes capped A": {1, 1},
		"Fleet power A": power, "Fleet power B": {1, 130}, "Fleet power C": {200, 1000}, "Where the power goes A": power,
		"Nodes and their caps A": power, "Nodes and their caps B": {195, 200}, "Zones A": {power[0], 2 * power[1]},
		"Watts advertised to tasks A": {70, 1000}, "Share of time not measured A": {0, 0}, "Time left on cap leases A": {1, 600},
	}
	expand := strings.NewReplacer("$instance", agent, "$__range", "5s", "$__rate_interval", "5s",
		"label_values(rheostat_node_measured, instance)", "count(count by (instance) (rheostat_node_measured))")
	for name, query := range queriesOf(t, "fleet") {
		want, checked := wants[name]
		if !checked {
			t.Fatalf("nothing checks %q", name)
		}
		var got float64
		defer func() {
			if t.Failed() {
				t.Logf("%s gave %v, want %v", name, got, want)
			}
		}()
		testenv.Await(t, name, func() bool {
			got = evaluate(t, prometheus, expand.Replace(query))
			return want[0] <= got && got <= want[1]
		})
	}
}
