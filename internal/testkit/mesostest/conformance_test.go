package mesostest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/units"
)

// TestRecordings sends the test master every recorded call at its recorded time,
// and expects the recorded answers and events, and no others.
//
// It does not compare ids, disk and ports, the text of updates, heartbeats, the order of
// events, or calls to agents. Rounds are run where the recording has them, so their
// timing rests on the allocator's own tests. Whether an agent accepts new flags, and how
// a resource provider answers a launch, are taken from the recording. A recording is cut
// short where it comes to static reservations, a parent role's reservation, or a
// provider doing what ours never does.
func TestRecordings(t *testing.T) {
	for _, c := range []struct {
		name string
		// until is text in the line at which to stop, and complaints the number of requests
		// in the recording that the test master holds against a scheduler.
		until      string
		complaints int
	}{
		{name: "01-lifecycle"},
		{name: "02-errors-http"},
		{name: "02-errors-tasks", complaints: 3},
		{name: "03-filters", complaints: 3},
		{name: "03-offer-timeout-min-allocatable", complaints: 1},
		{name: "03-resubscribe-and-id-reuse", complaints: 1},
		{name: "04-agent-loss"},
		{name: "04-master-restart"},
		{name: "04-scheduler-failover", complaints: 2},
		// Mesos offers a role its own reservations and its parent's in one offer.
		{name: "05-reservations-auth", until: `"role":"energy/batch","principal"`},
		{name: "06-maintenance"},
		// The test master's agents have no static reservations.
		{name: "07-watts-agent-restart", until: "resources.json"},
		{name: "07-watts-fair-sharing"},
		{name: "07-watts-operator-reserve"},
		{name: "07-watts-quota"},
		// These three stop at what our provider never does.
		{name: "07-watts-resource-provider", until: "provider returns WITHOUT its id"},
		{name: "07-watts-resource-provider-extras", until: "an update that omits the reservation"},
		{name: "07-watts-resource-provider-races", until: "resource without provider_id"},
		{name: "07-watts-resource-provider-version"},
		{name: "07-watts-zero-reservation", complaints: 4},
		{name: "08-operator-agent-api"},
	} {
		lines := Recording(t, c.name)
		if c.until != "" {
			lines = lines[:slices.IndexFunc(lines, func(l Line) bool { return strings.Contains(l.Text(), c.until) })]
		}
		for _, encoding := range []string{jsonType, protobufType} {
			t.Run(c.name+" "+strings.TrimPrefix(encoding, "application/"), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					r := &replay{t: t, encoding: encoding, began: time.Now(), names: map[string]string{}, answers: map[int]reply{}, hangUp: map[string]func(){}}
					r.run(lines)
					if len(r.complaints) != c.complaints {
						t.Errorf("complaints: got %q, want %d", r.complaints, c.complaints)
					}
				})
			})
		}
	}
}

// replay plays one recording in virtual time. Allocation rounds fall where the
// recording has offers, and each second in its silences.
type replay struct {
	t        *testing.T
	encoding string
	began    time.Time
	line     Line

	master *Master
	nodes  map[string]*TestNode
	// early has the notes on agents that were started before the master.
	early []string
	// stateless is set when the next agent to start has lost its state.
	stateless bool
	// provided is the last state that the resource provider sent.
	provided string
	// names maps recorded ids to the test master's.
	names      map[string]string
	answers    map[int]reply
	hangUp     map[string]func()
	complaints []string

	mu sync.Mutex
	// heard has what streams have said that no recorded line has matched yet.
	heard []hearing
}

type hearing struct {
	who string
	at  float64
	fact
}

type reply struct {
	*http.Response
	path string
	body []byte
}

func (r *replay) now() float64 { return time.Since(r.began).Seconds() }

func (r *replay) fatalf(format string, args ...any) {
	r.t.Fatalf("at %.3f s: %s\nunmatched: %+v", r.line.T, fmt.Sprintf(format, args...), r.unmatched())
}

func (r *replay) run(lines []Line) {
	for i, line := range lines {
		if strings.Contains(line.Text(), `"HEARTBEAT"`) || line.API == "agent" || line.Who == "watcher" {
			continue
		}
		for r.line = line; line.T-r.now() > 1.5; r.round() {
			time.Sleep(time.Second)
		}
		time.Sleep(units.Seconds(line.T - r.now()).Duration())
		synctest.Wait()
		switch {
		case line.API == "resource_provider":
			r.provider()
		case line.Dir == "note":
			r.note(line.Text(), lines[i+1:])
		case line.Dir == "call":
			r.call()
		case line.Dir == "response":
			r.response()
		case line.Dir == "event":
			r.event()
		}
		synctest.Wait()
	}
	if len(r.unmatched()) > 0 {
		r.fatalf("the test master said more than Mesos")
	}
}

// round serves the agents of some offers first. Mesos shuffles agents, which decides
// where a quota runs out, and lists the offers last made first.
func (r *replay) round(first ...mesos.Offer) {
	if r.master == nil {
		return
	}
	r.master.do(func() {
		if r.master.term == nil {
			return
		}
		for _, o := range slices.Backward(first) {
			r.master.term.allocator.SetWhitelist([]string{o.Hostname})
			r.master.allocate()
		}
		r.master.term.allocator.SetWhitelist(nil)
		r.master.allocate()
	})
	synctest.Wait()
}

var quoted = regexp.MustCompile(`"[^"]*"`)

// text returns the line's body with the test master's ids in it.
func (r *replay) text() []byte {
	return []byte(quoted.ReplaceAllStringFunc(r.line.Text(), func(s string) string {
		return `"` + cmp.Or(r.names[s[1:len(s)-1]], s[1:len(s)-1]) + `"`
	}))
}

// unserved are the recorded operator calls that the test master lacks.
var unserved = regexp.MustCompile(`GET_ROLES|GET_QUOTA|GET_WEIGHTS|GET_MAINTENANCE_STATUS|^/roles`)

func (r *replay) request(ctx context.Context) *http.Request {
	body, encoding := r.text(), jsonType
	var call message = new(api.Call)
	if r.line.API == "operator" {
		call = new(master.Call)
	}
	if r.encoding == protobufType && unmarshalJSON(body, call) == nil {
		body, encoding = encode(protobufType, call), protobufType
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(r.line.Method, http.MethodPost), "http://"+r.master.Addr()+r.line.Path, bytes.NewReader(body))
	must(r.t, err)
	request.Header.Set("Content-Type", encoding)
	request.Header.Set("Accept", r.encoding)
	for name, value := range r.line.Headers {
		request.Header.Set(name, cmp.Or(r.names[value], value))
	}
	return request
}

func (r *replay) call() {
	if unserved.MatchString(r.line.Path + r.line.Text()) {
		return
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	r.t.Cleanup(cancel)
	response, err := r.master.http.Transport.RoundTrip(r.request(ctx))
	if err != nil {
		r.answers[r.line.N] = reply{Response: &http.Response{}, path: r.line.Path}
		return
	}
	answer := reply{Response: response, path: r.line.Path}
	if response.Header.Get(streamHeader) != "" {
		r.hangUp[r.line.Who] = cancel
		go r.listen(ctx, r.line.Who, response.Body)
	} else {
		answer.body, _ = io.ReadAll(response.Body)
		response.Body.Close()
	}
	r.answers[r.line.N] = answer
}

var versionField = regexp.MustCompile(`"version":"[^"]*"`)

func (r *replay) response() {
	got, asked := r.answers[r.line.N]
	if !asked {
		return
	}
	header := http.Header{}
	for name, value := range r.line.Headers {
		header.Set(name, value)
	}
	have, want := answerDigest(got.StatusCode, got.Header), answerDigest(r.line.Status, header)
	switch id := header.Get(streamHeader); {
	case id != "":
		r.names[id] = got.Header.Get(streamHeader)
	case r.line.API == "scheduler" && !strings.HasPrefix(r.line.Text(), "The stream ID"):
		have, want = have+gist(string(got.body)), want+gist(r.line.Text())
	case got.path == "/version":
		have, want = have+versionField.FindString(string(got.body)), want+versionField.FindString(r.line.Text())
	case r.line.Status == http.StatusOK && len(r.line.Body) > 2 && have == want:
		var ours, theirs master.Response
		must(r.t, errors.Join(readMessage(r.encoding, got.body, &ours), readMessage(jsonType, r.text(), &theirs)))
		have, want = stateDigest(&ours), stateDigest(&theirs)
	}
	if have != want {
		r.fatalf("got the answer\n%s %s\nwant\n%s", have, got.body, want)
	}
}

func readMessage(encoding string, data []byte, m message) error {
	if encoding == jsonType {
		return unmarshalJSON(data, m)
	}
	return m.Unmarshal(data)
}

// readEvent reads one record of a stream.
func readEvent(in *bufio.Reader, encoding string) (*api.Event, error) {
	if _, err := in.Peek(1); err != nil {
		return nil, err
	}
	var size int
	if _, err := fmt.Fscanf(in, "%d\n", &size); err != nil {
		return nil, err
	}
	record, event := make([]byte, size), new(api.Event)
	if _, err := io.ReadFull(in, record); err != nil {
		return nil, err
	}
	return event, readMessage(encoding, record, event)
}

func (r *replay) listen(ctx context.Context, who string, body io.Reader) {
	hear := func(f fact) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.heard = append(r.heard, hearing{who, r.now(), f})
	}
	for in := bufio.NewReader(body); ; {
		event, err := readEvent(in, r.encoding)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, io.EOF):
			hear(fact{digest: "stream ended by the server with a final chunk"})
			return
		case err != nil:
			hear(fact{digest: "stream broke without a final chunk"})
			return
		}
		for _, f := range facts(event) {
			hear(f)
		}
	}
}

func (r *replay) event() {
	var event api.Event
	must(r.t, unmarshalJSON(r.text(), &event))
	for _, f := range facts(&event) {
		// An agent that was away returns when the recording first shows it back.
		for _, n := range r.nodes {
			if n.Host() == f.host || strings.Contains(f.digest, "REREGISTERED") {
				r.master.do(func() {
					if !n.linked() {
						n.connect()
					}
				})
			}
		}
		if event.Type == api.Event_OFFERS || event.Type == api.Event_INVERSE_OFFERS || r.master.options.OfferTimeout > 0 && event.Type == api.Event_RESCIND {
			time.Sleep(20 * time.Millisecond)
			r.round(event.GetOffers().GetOffers()...)
		}
		r.expect(f)
	}
}

// expect matches a recorded fact, which the test master must state within a
// second of when Mesos did.
func (r *replay) expect(want fact) {
	for synctest.Wait(); !r.match(want); synctest.Wait() {
		if r.now() > r.line.T+1 {
			r.fatalf("%s never heard %s", r.line.Who, want.digest)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (r *replay) match(want fact) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.heard, func(h hearing) bool { return h.who == r.line.Who && h.digest == want.digest && h.at > r.line.T-1.2 })
	if i < 0 {
		return false
	}
	for j, name := range want.names {
		r.names[name] = r.heard[i].names[j]
	}
	r.heard = slices.Delete(r.heard, i, i+1)
	return true
}

func (r *replay) unmatched() []hearing {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.heard)
}
