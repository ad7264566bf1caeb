package provider

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/mesos/mesos-go/api/v1/lib/recordio"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// recording returns what a real Mesos agent and a provider said to each other.
func recording(t *testing.T, variant string) []mesostest.Line {
	return slices.DeleteFunc(mesostest.Recording(t, "07-watts-resource-provider"+variant), func(line mesostest.Line) bool {
		return line.API == "scheduler" || line.API == "operator"
	})
}

// replay plays a recorded provider against the stand-in.
type replay struct {
	*standIn
	t *testing.T
	// renames pairs the recording's stream and provider ids with the stand-in's.
	renames []string
	streams map[string]*http.Response
	last    *http.Response
	// owed is the provider id of a SUBSCRIBED that the recording has yet to show.
	owed string
	// unrecordedCloses is set once each subscription follows the closing of the last.
	unrecordedCloses bool
}

func (r *replay) rename(text string) string { return strings.NewReplacer(r.renames...).Replace(text) }

func (r *replay) call(line mesostest.Line) {
	if r.owed != "" {
		r.t.Fatalf("before %v s: the real agent did not confirm the subscription", line.T)
	}
	if r.unrecordedCloses && strings.Contains(line.Text(), "SUBSCRIBE") && r.streams[line.Who] != nil {
		r.hangUp(line.Who)
	}
	request, _ := http.NewRequestWithContext(r.t.Context(), http.MethodPost, r.URL+line.Path, strings.NewReader(r.rename(line.Text())))
	request.Header.Set("Mesos-Stream-Id", r.rename(line.Headers["Mesos-Stream-Id"]))
	request.Header.Set("Authorization", line.Headers["Authorization"])
	request.Close = true
	var err error
	if r.last, err = r.Client().Do(request); err != nil { //nolint:bodyclose // the test's context closes it
		r.t.Fatal(err)
	}
}

func (r *replay) response(line mesostest.Line) {
	if r.last.StatusCode != line.Status {
		r.t.Fatalf("at %v s: status %d, recorded %d", line.T, r.last.StatusCode, line.Status)
	}
	if stream := line.Headers["Mesos-Stream-Id"]; stream != "" {
		r.renames = append(r.renames, stream, cmp.Or(r.last.Header.Get("Mesos-Stream-Id"), "none"))
		r.streams[line.Who] = r.last
		var e event
		record, _ := recordio.NewReader(r.last.Body).ReadFrame()
		_ = json.Unmarshal(record, &e)
		r.owed = e.Subscribed.ProviderID.Value
	} else if line.API == "agent" {
		const entry = "resource_provider_info"
		if body, _ := io.ReadAll(r.last.Body); strings.Count(string(body), entry) != strings.Count(line.Text(), entry) {
			r.t.Fatalf("at %v s: listed %s, recorded %s", line.T, body, line.Text())
		}
	}
}

func (r *replay) play(line mesostest.Line) {
	var e event
	switch text := line.Text(); {
	case line.Dir == "call":
		r.call(line)
	case line.Dir == "response":
		r.response(line)
	case line.Dir == "event" && json.Unmarshal(line.Body, &e) == nil && e.Type == "SUBSCRIBED":
		if r.owed == "" {
			r.t.Fatalf("at %v s: the real agent confirmed the subscription", line.T)
		}
		r.renames, r.owed = append(r.renames, e.Subscribed.ProviderID.Value, r.owed), ""
	case e.Type == "TEARDOWN":
		if record, err := recordio.NewReader(r.streams[line.Who].Body).ReadFrame(); string(record) != text {
			r.t.Fatalf("at %v s: sent %s (%v), recorded %s", line.T, record, err, text)
		}
	case line.Dir == "note":
		r.note(line.Who, text)
	}
}

func (r *replay) note(who, text string) {
	switch {
	case text == "client closes the stream":
		r.hangUp(who)
	case text == "send SIGTERM to node-1":
		r.restart()
	case text == "agent that has not registered yet":
		r.with(func() { r.unregistered, r.secret = true, "example" })
	case strings.HasPrefix(text, "start master"):
		r.with(func() { r.unregistered = false })
	case strings.HasPrefix(text, "close and resubscribe at once"):
		r.unrecordedCloses = true
	case text == "stream ended by the server with a final chunk":
		if rest, err := io.ReadAll(r.streams[who].Body); len(rest) > 0 || err != nil {
			r.t.Fatalf("the stream of %s ended with %q, %v", who, rest, err)
		}
	}
}

func (r *replay) hangUp(who string) {
	r.streams[who].Body.Close()
	testenv.Await(r.t, "the stream to close", func() (closed bool) {
		r.with(func() { closed = len(r.standIn.streams) == 0 })
		return closed
	})
}

func TestStandInAgreesWithTheRecordings(t *testing.T) {
	for _, name := range []string{"", "-extras", "-races", "-version"} {
		t.Run("provider"+name, func(t *testing.T) {
			r := &replay{standIn: newStandIn(t), t: t, streams: map[string]*http.Response{}}
			crashed, died := false, false
			r.crash = func() { crashed = true }
			for _, line := range recording(t, name) {
				r.play(line)
				died = died || strings.Contains(line.Text(), "DIED")
				if line.Text() == "node-1 is still running" {
					r.with(func() { died = crashed })
					if died {
						t.Fatalf("at %v s: the stand-in has crashed", line.T)
					}
				}
			}
			r.with(func() {
				if crashed != died {
					t.Errorf("crashed: %v, and the real agent: %v", crashed, died)
				}
			})
		})
	}
}
