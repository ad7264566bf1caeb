package influx_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/testkit/runtest"
)

// standIn answers writes as the source of an InfluxDB that Go alone cannot build says.
type standIn struct {
	// version is 2 or 3.
	version int
	// conflicting is a measurement whose points have the wrong type.
	conflicting string
	// maxBytes limits a request, unless it is 0.
	maxBytes int
	stored   map[string]bool
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fail := func(status int, message string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"code": "invalid", "message": %q}`, message)
	}
	body, _ := io.ReadAll(r.Body)
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(body))), func(line string) bool { return line[0] == '#' })
	good := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.HasPrefix(line, s.conflicting+",") })
	switch {
	case r.URL.Path != "/api/v2/write":
		fmt.Fprint(w, `{"write": "/api/v2/write"}`)
	case s.maxBytes > 0 && len(body) > s.maxBytes:
		fail(http.StatusRequestEntityTooLarge, "unable to read data: points batch is too large")
	case s.version == 3 && len(lines) == 0:
		fail(http.StatusBadRequest, "write buffer error: incoming write was empty")
	case s.version == 3 && len(good) < len(lines):
		fail(http.StatusBadRequest, "write buffer error: line protocol parse failed: invalid column type for column 'watts'")
	default:
		for _, line := range good {
			s.stored[line] = true
		}
		if dropped := len(lines) - len(good); dropped > 0 {
			fail(http.StatusUnprocessableEntity, fmt.Sprint("failure writing points to database: partial write: field type conflict dropped=", dropped))
		} else {
			w.WriteHeader(http.StatusNoContent)
		}
	}
}

func TestAllThatCanBeStoredIs(t *testing.T) {
	story := runtest.Eventful("mesos")
	run, whole := story.Run(t), &standIn{version: 2, stored: map[string]bool{}}
	all, err := serve(t, whole.ServeHTTP).Export(t.Context(), run, quiet)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		standIn
		rejected int
	}{
		{standIn{version: 3}, 0},
		{standIn{version: 2, maxBytes: 1000}, 0},
		{standIn{version: 2, conflicting: "budget"}, 3},
		{standIn{version: 3, conflicting: "budget", maxBytes: 1000}, 3},
	} {
		for _, live := range []bool{false, true} {
			c.stored = map[string]bool{}
			client, stored := serve(t, c.ServeHTTP), all-c.rejected
			if live {
				stream := client.Stream(story.Meta, nil, quiet)
				err = stream.Close(t.Context(), story.Run(t, stream))
			} else {
				stored, err = client.Export(t.Context(), run, quiet)
			}
			if stored != all-c.rejected || len(c.stored) != len(whole.stored)-c.rejected || (err != nil) != (c.rejected > 0) {
				t.Errorf("InfluxDB %d, live %v: counted %d of %d points and stored %d of %d, with %v", c.version, live, stored, all, len(c.stored), len(whole.stored), err)
			} else if err != nil {
				wantError(t, err, "3 points were rejected (3 of budget)")
				wantError(t, err, "a bucket of Rheostat's own")
			}
		}
	}
}

func TestRetryAfterIsKept(t *testing.T) {
	for status, header := range map[int]func() string{
		http.StatusTooManyRequests:    func() string { return "2" },
		http.StatusServiceUnavailable: func() string { return time.Now().Add(3 * time.Second).UTC().Format(http.TimeFormat) },
	} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				if requests.Add(1) == 2 {
					w.Header().Set("Retry-After", header())
					w.WriteHeader(status)
				} else {
					w.WriteHeader(http.StatusNoContent)
				}
			})
			run, warning, began := runtest.Eventful("sim").Run(t), "", time.Now()
			_, err := client.Export(t.Context(), run, func(message string) { warning = message })
			if took := time.Since(began); err != nil || took < 2*time.Second || requests.Load() != 3 || !strings.Contains(warning, "pause") {
				t.Errorf("%d requests took %v, and ended with %v and the warning %q", requests.Load(), took, err, warning)
			}
		})
	}
}

func TestEachReplyHasItsRemedy(t *testing.T) {
	story := runtest.Eventful("sim")
	run := story.Run(t)
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, `{"write": "/api/v2/write"}`, "not the write API"},
		{400, `{"code": "invalid", "message": "Please provide either orgID or org"}`, "set influx.org"},
		{400, `{"code": "invalid", "message": "invalid database name"}`, "correct influx.bucket"},
		{400, "Client sent an HTTP request to an HTTPS server.", "with https://"},
		{401, `{"code": "unauthorized", "message": "unauthorized access"}`, "influx.token_file"},
		{404, `{"code": "not found", "message": "organization name \"lab\" not found"}`, "set influx.org"},
		{404, `{"code": "not found", "message": "bucket \"power\" not found"}`, `create the bucket "power"`},
		{404, "404 page not found", "1.8 or later"},
		{429, "", "a pause of 24h"},
	} {
		client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "86400")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		_, err := client.Export(t.Context(), run, quiet)
		wantError(t, err, c.want)
		// Live, the points wait for the setting to be mended, and none counts as rejected.
		err = client.Stream(story.Meta, story.Records, quiet).Close(t.Context(), nil)
		wantError(t, err, c.want)
		wantError(t, err, "did not reach")
	}

	secure := httptest.NewUnstartedServer(nil)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	wantError(t, connect(t, configs.Influx{URL: secure.URL}).Ping(t.Context()), "SSL_CERT_FILE")
}
