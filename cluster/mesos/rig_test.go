package mesos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

var quickTiming = timing{
	tick: 20 * time.Millisecond, maxBackoff: 200 * time.Millisecond,
	start: 100 * time.Millisecond, election: time.Minute,
	remind: 50 * time.Millisecond,
	list:   200 * time.Millisecond, reconcile: time.Second,
	answer: 5 * time.Second,
}

// rig is a driver with a test in the core's place. It keeps every event, holds
// offers until the test spends them, and acknowledges updates unless told not to.
type rig struct {
	*Driver
	*eventtest.Log
	t      testing.TB
	master string
	given  cluster.Run

	mu       sync.Mutex
	offers   []scheduler.Offer
	withhold bool
	lastTask scheduler.TaskID
}

func testSettings() configs.Mesos {
	settings := configs.Default().Mesos
	settings.Role = "energy"
	return settings
}

func newRig(t testing.TB, master string, settings configs.Mesos, options Options) *rig {
	t.Helper()
	driver, err := New(master, settings, options)
	if err != nil {
		t.Fatal(err)
	}
	driver.timing = quickTiming
	began := time.Now().Add(-time.Minute)
	r := &rig{Driver: driver, Log: eventtest.NewLog(t), t: t, master: master}
	r.given = cluster.Run{ID: "test-run", Dir: t.TempDir(), Post: r.post, Now: func() units.Seconds { return units.SecondsOf(time.Since(began)) }}
	t.Cleanup(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = driver.Close(ctx, true)
		if t.Failed() {
			for _, event := range eventtest.All[scheduler.Event](r) {
				t.Logf("%T %+v", event, event)
			}
		}
	})
	return r
}

// join starts a driver with the usual settings.
func join(t testing.TB, master string) *rig {
	t.Helper()
	return newRig(t, master, testSettings(), Options{}).start()
}

func (r *rig) start() *rig {
	r.t.Helper()
	if err := r.Start(r.t.Context(), r.given); err != nil {
		r.t.Fatal(err)
	}
	return r
}

// successor returns the driver, not yet started, of a process that resumes the run.
func (r *rig) successor(adopt ...scheduler.Launch) *rig {
	next := newRig(r.t, r.master, r.settings, r.options)
	next.given, next.lastTask = r.given, r.lastTask
	next.given.Post, next.given.Resumed, next.given.Adopt = next.post, true, adopt
	return next
}

func (r *rig) leaveCluster(detach bool) {
	r.t.Helper()
	if err := r.Close(r.t.Context(), detach); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) post(events ...scheduler.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Post(events...)
	for _, event := range events {
		switch e := event.(type) {
		case scheduler.Offers:
			r.offers = append(r.offers, e...)
		case scheduler.Rescind:
			r.offers = slices.DeleteFunc(r.offers, func(o scheduler.Offer) bool { return o.ID == e.ID })
		case scheduler.NodeDown:
			r.offers = slices.DeleteFunc(r.offers, func(o scheduler.Offer) bool { return o.Node == e.Node })
		case scheduler.Disconnected:
			r.offers = nil
		case scheduler.Update:
			if e.Receipt != 0 && !r.withhold {
				go r.ack(e.Receipt)
			}
		}
	}
}

// read returns something of the driver's, which its goroutines may be changing.
func read[T any](r *rig, get func() T) T {
	r.Driver.mu.Lock()
	defer r.Driver.mu.Unlock()
	return get()
}

func (r *rig) liveAttempts() int { return read(r, func() int { return len(r.live) }) }

func (r *rig) currentSubscription() *subscription {
	return read(r, func() *subscription { return r.sub })
}

func (r *rig) ack(receipt scheduler.Receipt) {
	r.Do(&scheduler.Orders{Acks: []scheduler.Receipt{receipt}})
}

func (r *rig) withholdAcks() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.withhold = true
}

func (r *rig) awaitWarning(part string) string {
	r.t.Helper()
	return eventtest.Await(r, func(w scheduler.Warning) bool { return strings.Contains(w.Message, part) }).Message
}

// expect waits for an attempt to reach a state, and fails if it ends otherwise.
func (r *rig) expect(launch scheduler.Launch, state scheduler.State) scheduler.Update {
	r.t.Helper()
	update := eventtest.Await(r, func(u scheduler.Update) bool {
		return u.Attempt == launch.Attempt && (u.State == state || u.State.Final())
	})
	if update.State != state {
		r.t.Fatalf("%q is %s (%s), want %s", launch.Task.Cmd, update.State, update.Message, state)
	}
	return update
}

// takeOffers waits until a node's offers hold an amount, and takes them all.
func (r *rig) takeOffers(node string, want scheduler.Resources) (taken []scheduler.Offer, sum scheduler.Resources) {
	r.t.Helper()
	testenv.Await(r.t, fmt.Sprintf("offers of %+v on %s", want, node), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		taken, sum = nil, scheduler.Resources{}
		for _, o := range r.offers {
			if o.Node == node {
				taken, sum = append(taken, o), sum.Plus(o.Resources)
			}
		}
		if len(taken) == 0 || !sum.Holds(want) {
			return false
		}
		r.offers = slices.DeleteFunc(r.offers, func(o scheduler.Offer) bool { return o.Node == node })
		return true
	})
	return taken, sum
}

func (r *rig) answer(offers []scheduler.Offer, refuse units.Seconds, launches ...scheduler.Launch) {
	reply := scheduler.Reply{Node: offers[0].Node, Launches: launches, Refuse: refuse}
	for _, o := range offers {
		reply.Offers = append(reply.Offers, o.ID)
	}
	r.Do(&scheduler.Orders{Replies: []scheduler.Reply{reply}})
}

func (r *rig) plan(node, cmd string, take scheduler.Resources) scheduler.Launch {
	r.lastTask++
	return scheduler.Launch{
		Attempt: scheduler.AttemptID{Task: r.lastTask, Try: 1}, Node: node, Take: take, Ends: units.Never,
		Task: &workload.Task{Name: "job", Cmd: cmd},
	}
}

func (r *rig) send(launches ...scheduler.Launch) {
	r.t.Helper()
	var want scheduler.Resources
	for _, l := range launches {
		want = want.Plus(l.Take)
	}
	offers, _ := r.takeOffers(launches[0].Node, want)
	r.answer(offers, 0, launches...)
}

// launch starts a command with one cpu.
func (r *rig) launch(node, cmd string) scheduler.Launch {
	r.t.Helper()
	launch := r.plan(node, cmd, amount(1, 64, 0))
	r.send(launch)
	return launch
}

func (r *rig) kill(launch scheduler.Launch, node string) {
	r.Do(&scheduler.Orders{Kills: []scheduler.Kill{{Attempt: launch.Attempt, Node: node}}})
}

func amount(cpu, ram, watts float64) scheduler.Resources {
	return scheduler.Resources{CPU: units.ToMilli(cpu), RAM: units.ToMilli(ram), Watts: units.ToMilli(watts)}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}
