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

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// TestRecordings sends the test master every recorded call at its recorded time,
// and expects the recorded answers and events, and no others.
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
		{name: "07-watts-fair-sharing"},
		{name: "07-watts-operator-reserve"},
		{name: "07-watts-zero-reservation", complaints: 4},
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
	body []byte
}

func (r *replay) now() float64 { return time.Since(r.began).Seconds() }

func (r *replay) fatalf(format string, args ...any) {
	r.t.Fatalf("at %.3f s: %s\nunmatched: %+v", r.line.T, fmt.Sprintf(format, args...), r.unmatched())
}

func (r *replay) run(lines []Line) {
	for i, line := range lines {
		if strings.Contains(line.Text(), `"HEARTBEAT"`) || line.API == "agent" {
			continue
		}
		for r.line = line; line.T-r.now() > 1.5; r.round() {
			time.Sleep(time.Second)
		}
		time.Sleep(units.Seconds(line.T - r.now()).Duration())
		synctest.Wait()
		switch line.Dir {
		case "note":
			r.note(line.Text(), lines[i+1:])
		case "call":
			r.call()
		case "response":
			r.response()
		case "event":
			r.event()
		}
		synctest.Wait()
	}
	if len(r.unmatched()) > 0 {
		r.fatalf("the test master said more than Mesos")
	}
}

func (r *replay) round() {
	r.master.do(func() {
		if r.master.term != nil {
			r.master.allocate()
		}
	})
	synctest.Wait()
}

var (
	startAgent = regexp.MustCompile(`^start agent (\S+) .*?(watts:200|' --)`)
	sendSignal = regexp.MustCompile(`^send (SIG\w+) to (\S+)`)
)

func (r *replay) note(text string, later []Line) {
	agent, signal := startAgent.FindStringSubmatch(text), sendSignal.FindStringSubmatch(text)
	switch {
	case strings.HasPrefix(text, "start master") && startAgent.MatchString(later[0].Text()):
		r.startCluster(text)
	case strings.HasPrefix(text, "start master"):
		r.master.StartMaster()
	case agent != nil && r.nodes[agent[1]] != nil:
		r.nodes[agent[1]].Restart()
	case agent != nil:
		spec := Agent{Host: agent[1], Attributes: map[string]string{"class": "A", "rack": "r1"}}
		if agent[2] == "watts:200" {
			spec.Watts = 200
		}
		r.nodes[spec.Host] = r.master.AddAgent(spec).(*TestNode)
	case signal != nil && signal[2] == "master":
		r.master.KillMaster()
	case signal != nil:
		n := r.nodes[signal[2]]
		map[string]func(){"SIGKILL": n.Kill, "SIGTERM": n.Kill, "SIGSTOP": n.Partition, "SIGCONT": n.Heal, "SIGUSR1": n.ShutDown}[signal[1]]()
	case text == "client closes the stream":
		r.hangUp[r.line.Who]()
	case strings.HasPrefix(text, "stream "):
		r.expect(fact{digest: text})
	}
}

func (r *replay) startCluster(flags string) {
	o := Options{
		Interval: time.Second, UpdateRetry: 10 * time.Second, AgentTimeout: 75 * time.Second, Behave: behaveAsRecorded,
		Complain: func(text string) { r.complaints = append(r.complaints, text) },
	}
	for flag, apply := range map[string]func(){
		"--agent_ping_timeout=2secs": func() { o.AgentTimeout = 5 * time.Second },
		"--offer_timeout=3secs":      func() { o.OfferTimeout = 3 * time.Second },
		"--credentials":              func() { o.Credentials = map[string]string{"sched": "example", "ops": "example"} },
		"resource_names=watts":       func() { o.FairnessExcludes = []string{"watts"} },
		"cpus:0.01;mem:32;watts:10":  func() { o.MinAllocatable = []scheduler.Resources{{CPU: 10, RAM: 32_000, Watts: 10_000}} },
	} {
		if strings.Contains(flags, flag) {
			apply()
		}
	}
	r.master, r.nodes = newMaster(r.t, o, memoryNetwork{r.t, map[string]*port{}}), map[string]*TestNode{}
	r.master.do(func() { r.master.replaying = true })
}

func behaveAsRecorded(info *mesos.TaskInfo) Behaviour {
	b := Interpret(info)
	b.Delay = 100 * time.Millisecond
	if command := info.Command.GetValue(); command == "/no/such/program" || command == "kill -9 $$" {
		b.State = mesos.TASK_FAILED
	}
	if info.Container != nil {
		b = Behaviour{Refused: true, State: mesos.TASK_FAILED, Reason: mesos.REASON_EXECUTOR_TERMINATED}
	}
	return b
}

var quoted = regexp.MustCompile(`"[^"]*"`)

// text returns the line's body with the test master's ids in it.
func (r *replay) text() []byte {
	return []byte(quoted.ReplaceAllStringFunc(r.line.Text(), func(s string) string {
		return `"` + cmp.Or(r.names[s[1:len(s)-1]], s[1:len(s)-1]) + `"`
	}))
}

// unserved are the recorded operator calls that the test master lacks.
var unserved = regexp.MustCompile(`GET_ROLES|GET_MAINTENANCE_STATUS`)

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
	if unserved.MatchString(r.line.Text()) {
		return
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	r.t.Cleanup(cancel)
	response, err := r.master.http.Do(r.request(ctx))
	if err != nil {
		r.answers[r.line.N] = reply{Response: &http.Response{}}
		return
	}
	answer := reply{Response: response}
	if response.Header.Get(streamHeader) != "" {
		r.hangUp[r.line.Who] = cancel
		go r.listen(ctx, r.line.Who, response.Body)
	} else {
		answer.body, _ = io.ReadAll(response.Body)
		response.Body.Close()
	}
	r.answers[r.line.N] = answer
}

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
	if id := header.Get(streamHeader); id != "" {
		r.names[id] = got.Header.Get(streamHeader)
	} else if r.line.API == "scheduler" && !strings.HasPrefix(r.line.Text(), "The stream ID") {
		have, want = have+gist(string(got.body)), want+gist(r.line.Text())
	} else if r.line.Status == http.StatusOK && len(r.line.Body) > 2 && have == want {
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
			r.round()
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
