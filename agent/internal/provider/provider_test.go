package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/mesosagent"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/units"
)

// running is a provider that runs until it is stopped or the test ends.
type running struct {
	*Provider
	t      *testing.T
	status atomic.Pointer[Status]
	stop   func()
}

func start(t *testing.T, mesos mesosagent.Config, dir string) *running {
	t.Helper()
	client, err := mesosagent.New(mesos)
	if err != nil {
		t.Fatal(err)
	}
	r := &running{t: t}
	r.status.Store(&Status{})
	if r.Provider, err = New(Config{Mesos: client, StateDir: dir, Report: func(s Status) { r.status.Store(&s) }}); err != nil {
		t.Fatal(err)
	}
	r.timing = timing{5 * time.Millisecond, 100 * time.Millisecond, 20 * time.Millisecond, 300 * time.Millisecond}
	ctx, cancel := context.WithCancel(t.Context())
	var done sync.WaitGroup
	done.Go(func() { r.Run(ctx) })
	r.stop = func() { cancel(); done.Wait() }
	t.Cleanup(r.stop)
	return r
}

func (r *running) last() Status { return *r.status.Load() }

func (r *running) await(want Status) {
	r.t.Helper()
	testenv.Await(r.t, fmt.Sprintf("the status %+v", want), func() bool { return r.last() == want })
}

func (r *running) awaitProblem(want string) {
	r.t.Helper()
	testenv.Await(r.t, "a problem with "+want, func() bool { return strings.Contains(r.last().Problem, want) })
}

func (a *standIn) provide(t *testing.T, dir string, watts units.Watts) *running {
	p := start(t, mesosagent.Config{Address: a.Listener.Addr().String()}, dir)
	p.Set(watts)
	return p
}

// await waits until the watts are as described, such as "energy:30 :170", and
// returns the stream that they came by.
func (a *standIn) await(t *testing.T, want string) (found openStream) {
	t.Helper()
	testenv.Await(t, "the watts "+want, func() (ok bool) {
		a.with(func() {
			for _, s := range a.streams {
				if s.state != nil && describe(s.state.Resources) == want {
					found, ok = *s, true
				}
			}
		})
		return ok
	})
	return found
}

func describe(resources []resource) string {
	var parts []string
	for _, r := range resources {
		var roles []string
		for _, reservation := range r.Reservations {
			roles = append(roles, reservation.Role)
		}
		parts = append(parts, strings.Join(roles, ">")+":"+r.Scalar.Value.String())
	}
	return strings.Join(parts, " ")
}

// awaitCalls waits for some number of calls that contain a text, and returns the last.
func (a *standIn) awaitCalls(t *testing.T, n int, text string) (last string) {
	t.Helper()
	testenv.Await(t, fmt.Sprint(n, " calls with ", text), func() bool {
		count := 0
		a.with(func() {
			for _, c := range a.calls {
				if strings.Contains(string(c), text) {
					count, last = count+1, string(c)
				}
			}
		})
		return count >= n
	})
	return last
}

// operate sends an operation on watts that are reserved for the role "energy".
func (s openStream) operate(kind string, watts float64, version id) id {
	uuid := newUUID()
	s.events <- fmt.Sprintf(`{"type":"APPLY_OPERATION","apply_operation":{"operation_uuid":{"value":%q},
		"resource_version_uuid":{"value":%q},"info":{"type":%q,%q:{"resources":[{"name":"watts","type":"SCALAR",
		"scalar":{"value":%v},"provider_id":{"value":%q},"reservations":[{"type":"DYNAMIC","role":"energy"}]}]}}}}`,
		uuid.Value, version.Value, kind, strings.ToLower(kind), watts, s.info.ID.Value)
	return uuid
}

func TestWattsFollowSet(t *testing.T) {
	agent := newStandIn(t)
	p := agent.provide(t, t.TempDir(), 200)
	first := agent.await(t, ":200")
	p.await(Status{Watts: 200})
	p.Set(200.0001)
	p.Set(150.25)
	if agent.await(t, ":150.25").state.Version == first.state.Version {
		t.Error("a launch could cross the change, since the version was kept")
	}
	agent.with(func() {
		if len(agent.calls) != 2 {
			t.Errorf("two figures took %d updates, each of which rescinds offers", len(agent.calls))
		}
	})
	for _, nothing := range []float64{0, -5, math.NaN()} {
		p.Set(units.Watts(nothing))
		agent.await(t, "")
		p.Set(1)
		agent.await(t, ":1")
	}
}

func TestWattsThatFollowCapsAreMarked(t *testing.T) {
	agent := newStandIn(t)
	client, _ := mesosagent.New(mesosagent.Config{Address: agent.Listener.Addr().String()})
	for followsCaps, want := range map[bool][]mesosagent.Attribute{false: nil, true: {mesosagent.TextAttribute("follows_caps", "true")}} {
		s, err := subscribe(t.Context(), Config{Mesos: client, FollowsCaps: followsCaps}, "")
		if err != nil {
			t.Fatal(err)
		}
		agent.with(func() {
			if got := agent.streams[s.providerID].info.Attributes; !reflect.DeepEqual(got, want) {
				t.Errorf("subscribed with %v, want %v", got, want)
			}
		})
		s.close()
	}
}

func TestTheIDSurvivesEitherRestart(t *testing.T) {
	agent, dir := newStandIn(t), t.TempDir()
	p := agent.provide(t, dir, 200)
	want := agent.await(t, ":200").info.ID
	for watts := range units.Milli(20) {
		if watts%2 == 0 {
			agent.restart()
			p.Set(units.Watts(watts + 1))
		} else {
			p.stop()
			p = agent.provide(t, dir, units.Watts(watts+1))
		}
		if got := agent.await(t, fmt.Sprintf(":%d", watts+1)).info.ID; got != want {
			t.Fatalf("came back as %v, not %v", got, want)
		}
	}
}

func TestAnIDThatIsGoneIsReplaced(t *testing.T) {
	agent := newStandIn(t)
	p := agent.provide(t, t.TempDir(), 200)
	s := agent.await(t, ":200")
	s.operate("RESERVE", 30, s.state.Version)
	agent.awaitCalls(t, 1, "OPERATION_FINISHED")
	agent.with(func() { clear(agent.known) })
	agent.restart()
	second := agent.await(t, ":200")

	second.events <- `{"type":"SOMETHING_NEW"}`
	second.events <- `{"type":"TEARDOWN"}`
	testenv.Await(t, "a third id", func() bool { return agent.await(t, ":200").info.ID != second.info.ID })
	if p.await(Status{Watts: 200}); second.info.ID == s.info.ID {
		t.Error("the unknown id was kept")
	}
}

func TestAStaleStreamIsNeverFollowedByAnUpdate(t *testing.T) {
	for _, when := range []string{"before the start", "between the check and the subscription"} {
		t.Run(when, func(t *testing.T) {
			agent, dir := newStandIn(t), t.TempDir()
			if err := (&state{path: filepath.Join(dir, stateFile), ID: "ours"}).save(); err != nil {
				t.Fatal(err)
			}
			agent.known["ours"] = true
			stale := func() { agent.open(mesosagent.Provider{ID: id{Value: "ours"}, Type: providerType}) }
			if when == "before the start" {
				stale()
			} else {
				agent.beforeSubscribe = stale
			}
			agent.provide(t, dir, 200)
			if got := agent.await(t, ":200").info.ID.Value; got != "ours" {
				t.Errorf("subscribed as %s", got)
			}
		})
	}
}

func TestWhatStandsInTheWayIsReported(t *testing.T) {
	agent := newStandIn(t)
	agent.unregistered, agent.secret, agent.static = true, "example", 180
	p := agent.provide(t, t.TempDir(), 200)
	p.awaitProblem("principal and secret")
	agent.with(func() { agent.secret = "" })
	p.await(Status{Watts: 180, Static: true})
	agent.with(func() { agent.static = 0 })
	p.awaitProblem("not registered with a master")
	agent.with(func() {
		if agent.unregistered = false; agent.issued > 0 {
			t.Error("it subscribed too soon")
		}
	})
	p.await(Status{Watts: 200})

	agent.provide(t, t.TempDir(), 200).awaitProblem("another power agent")
}

func TestNothingIsAdvertisedUnderAnUnsavedID(t *testing.T) {
	agent, dir := newStandIn(t), t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "."+stateFile+".new"), 0o755); err != nil {
		t.Fatal(err)
	}
	agent.provide(t, dir, 200).awaitProblem("state directory")
	agent.with(func() {
		if len(agent.calls) > 0 {
			t.Errorf("it sent %s", agent.calls[0])
		}
	})
}

func TestBadStateFiles(t *testing.T) {
	for text, want := range map[string]string{`{"format":2,"id":{}}`: "newer Rheostat", `{"form`: "damaged", `{}`: "damaged"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, stateFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := New(Config{StateDir: dir}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

// The recorded provider's answers are ones that a real agent took.
func TestRecordedEventsGetTheRecordedAnswers(t *testing.T) {
	uuid := regexp.MustCompile(`"uuid":\{"value":"[^"]+"\},("agent_id":\{"value":"S0"\},)?"resource_provider_id"`)
	decode := func(text string) (c call) {
		if err := json.Unmarshal([]byte(uuid.ReplaceAllString(text, `"resource_provider_id"`)), &c); err != nil {
			t.Fatal(err)
		}
		return c
	}
	for name, answer := range map[string]string{"": "UPDATE_PUBLISH_RESOURCES_STATUS", "-extras": "UPDATE_OPERATION_STATUS"} {
		agent := newStandIn(t)
		agent.provide(t, t.TempDir(), 200)
		s := agent.await(t, ":200")
		var sent, want string
		for _, line := range recording(t, name) {
			if line.Dir == "event" {
				sent = line.Text()
			} else if want = line.Text(); strings.Contains(want, answer) {
				break
			}
		}
		var e event
		_ = json.Unmarshal([]byte(sent), &e)
		ours := strings.NewReplacer(decode(want).ProviderID.Value, s.info.ID.Value, `"`+e.Apply.Version.Value+`"`, `"`+s.state.Version.Value+`"`)
		s.events <- ours.Replace(sent)
		if got := agent.awaitCalls(t, 1, answer); !reflect.DeepEqual(decode(got), decode(ours.Replace(want))) {
			t.Errorf("answered %s, want %s", got, want)
		}
	}
}

func TestReservationsOutliveUpdatesAndRestarts(t *testing.T) {
	agent, dir := newStandIn(t), t.TempDir()
	p := agent.provide(t, dir, 200)
	s := agent.await(t, ":200")
	s.operate("RESERVE", 30, s.state.Version)
	s.operate("RESERVE", 90.5, s.state.Version)
	agent.awaitCalls(t, 2, "OPERATION_FINISHED")
	p.Set(250)
	agent.await(t, "energy:120.5 :129.5")

	p.stop()
	p = agent.provide(t, dir, 100)
	s = agent.await(t, "energy:120.5")
	p.await(Status{Watts: 120.5})
	if len(s.state.Operations) != 2 {
		t.Errorf("%d unacknowledged operations came back, want 2", len(s.state.Operations))
	}
	s.operate("UNRESERVE", 100, s.state.Version)
	agent.await(t, "energy:20.5 :79.5")
}

func TestOperationsThatCannotBeDone(t *testing.T) {
	agent := newStandIn(t)
	agent.provide(t, t.TempDir(), 200)
	for _, test := range []struct {
		kind  string
		watts float64
		stale bool
		want  string
	}{
		{"RESERVE", 30, true, "OPERATION_DROPPED"},
		{"RESERVE", 200.001, false, "OPERATION_FAILED"},
		{"UNRESERVE", 1, false, "OPERATION_FAILED"},
		{"CREATE", 1, false, "OPERATION_FAILED"},
	} {
		s := agent.await(t, ":200")
		version := s.state.Version
		if test.stale {
			version = newUUID()
		}
		uuid := s.operate(test.kind, test.watts, version)
		if got := agent.awaitCalls(t, 1, `"operation_uuid":{"value":"`+uuid.Value); !strings.Contains(got, test.want) {
			t.Errorf("%+v gave %s", test, got)
		}
		testenv.Await(t, "the state to be sent again", func() bool { return agent.await(t, ":200").state.Version != s.state.Version })
	}
}

func TestAStatusIsRepeatedUntilAcknowledged(t *testing.T) {
	agent, dir := newStandIn(t), t.TempDir()
	agent.provide(t, dir, 200)
	s := agent.await(t, ":200")
	uuid := s.operate("RESERVE", 30, s.state.Version)
	agent.awaitCalls(t, 3, "OPERATION_FINISHED")
	s.events <- fmt.Sprintf(`{"type":"ACKNOWLEDGE_OPERATION_STATUS","acknowledge_operation_status":{"operation_uuid":{"value":%q}}}`, uuid.Value)
	s.events <- fmt.Sprintf(`{"type":"RECONCILE_OPERATIONS","reconcile_operations":{"operation_uuids":[{"value":%q}]}}`, newUUID().Value)
	agent.awaitCalls(t, 1, "OPERATION_DROPPED")
	if saved, err := load(filepath.Join(dir, stateFile)); err != nil || len(saved.Operations) != 0 || saved.Reserved.sum() != 30_000 {
		t.Errorf("saved %+v, %v", saved, err)
	}
}

func TestRefinedAndLabelledReservations(t *testing.T) {
	const (
		ab    = `{"type":"DYNAMIC","role":"lab","labels":{"labels":[{"key":"a","value":"1"},{"key":"b"}]}}`
		ba    = `{"type":"DYNAMIC","role":"lab","labels":{"labels":[{"key":"b"},{"key":"a","value":"1"}]}}`
		plain = `{"type":"DYNAMIC","role":"lab"}`
		child = `{"type":"DYNAMIC","role":"lab/x"}`
	)
	watts := func(amount int, stack string) string {
		return fmt.Sprintf(`[{"scalar":{"value":%d},"reservations":[%s]}]`, amount, stack)
	}
	h := wattsSet{}.within(100_000)
	for _, step := range [][2]string{
		{`"RESERVE","reserve":{"resources":` + watts(50, ab), ":50 lab:50"},
		{`"RESERVE","reserve":{"resources":` + watts(50, plain), "lab:50 lab:50"},
		{`"RESERVE","reserve":{"resources":` + watts(20, ba+","+child), "lab:30 lab:50 lab>lab/x:20"},
		{`"RESERVE","reserve":{"source":` + watts(50, plain) + `,"resources":` + watts(50, ba), "lab:80 lab>lab/x:20"},
		{`"UNRESERVE","unreserve":{"resources":` + watts(20, ab+","+child), "lab:100"},
	} {
		var r request
		err := json.Unmarshal([]byte(`{"type":`+step[0]+"}}"), &r)
		if err == nil {
			h, _, err = h.apply(r)
		}
		if got := describe(h.resources("")); err != nil || got != step[1] {
			t.Fatalf("%s gave %s, %v; want %s", step[0], got, err, step[1])
		}
	}
}
