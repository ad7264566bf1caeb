// Package influxtest runs a real InfluxDB for tests.
package influxtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// Server is an InfluxDB on loopback that demands a password.
type Server struct {
	URL string
	t   testing.TB
}

const (
	user, password = "tester", "open-sesame"
	configuration  = `reporting-disabled = true
bind-address = %q
[meta]
dir = "%[3]s/meta"
[data]
dir = "%[3]s/data"
wal-dir = "%[3]s/wal"
[monitor]
store-enabled = false
[http]
bind-address = %[2]q
auth-enabled = true
log-enabled = false
`
)

// Start starts a server that lasts as long as the test.
func Start(t testing.TB) *Server {
	t.Helper()
	program, dir, address := testenv.Tool(t, "influxd/influxd"), t.TempDir(), testenv.FreeAddress(t)
	file := filepath.Join(dir, "influxdb.conf")
	if err := os.WriteFile(file, fmt.Appendf(nil, configuration, testenv.FreeAddress(t), address, dir), 0o600); err != nil {
		t.Fatal(err)
	}
	s := &Server{"http://" + address, t}
	testenv.Serve(t, s.URL+"/ping", program, "run", "-config", file)
	s.Query("", fmt.Sprintf("CREATE USER %s WITH PASSWORD '%s' WITH ALL PRIVILEGES", user, password))
	return s
}

// Database creates a database and returns the settings that write to it.
func (s *Server) Database(name string) configs.Influx {
	s.Query("", fmt.Sprintf("CREATE DATABASE %q", name))
	return configs.Influx{URL: s.URL, Bucket: name, Token: user + ":" + password}
}

// Write stores a line of line protocol, as some other program might.
func (s *Server) Write(database, line string) {
	s.t.Helper()
	response, err := http.Post(s.URL+"/write?u="+user+"&p="+password+"&db="+database, "text/plain", strings.NewReader(line))
	if err != nil {
		s.t.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusNoContent {
		s.t.Fatalf("writing %s: %s", line, response.Status)
	}
}

// Series is part of an answer. A value is a float64, a string or nil, and the
// first of each row is the time in microseconds.
type Series struct {
	Name    string
	Tags    map[string]string
	Columns []string
	Values  [][]any
}

// Query runs InfluxQL, and fails the test on any error.
func (s *Server) Query(database, query string) []Series {
	s.t.Helper()
	response, err := http.PostForm(s.URL+"/query?u="+user+"&p="+password, url.Values{"db": {database}, "q": {query}, "epoch": {"u"}})
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	var answer struct {
		Error   string
		Results []struct {
			Error  string
			Series []Series
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || len(answer.Results) != 1 || answer.Results[0].Error != "" {
		s.t.Fatalf("%s\nanswered %+v (%v)", query, answer, err)
	}
	return answer.Results[0].Series
}
