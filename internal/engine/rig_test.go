package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// rig is a kind of platform that the engine has never heard of: one node with two
// cores, on which every task takes ten seconds that pass at once. It outlives the
// sessions that use it, as a cluster does.
type rig struct {
	t        *testing.T
	settings configs.Run
	// onLaunch is called after each launch.
	onLaunch func(scheduler.Launch)
	// calls are the launches, kills and departures so far.
	calls []string
	// cutOff loses every kill, and all news of tasks' ends.
	cutOff bool

	run     platform.Run
	now     units.Seconds
	posted  []scheduler.Event
	ends    map[scheduler.AttemptID]units.Seconds
	offered scheduler.OfferID
	joined  bool
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, settings: configs.Default(), ends: map[scheduler.AttemptID]units.Seconds{}, onLaunch: func(scheduler.Launch) {}}
	r.settings.Out, r.settings.Policy = filepath.Join(t.TempDir(), "run"), "bin-packing"
	return r
}

// session makes a run of three tasks, or resumes it if its directory exists.
func (r *rig) session(ctx context.Context, options Options) (*logs.Run, error) {
	settings := r.settings
	if _, err := os.Stat(settings.Out); err == nil {
		settings.Resume = settings.Out
	}
	options.Workload = cmp.Or(options.Workload, &workload.Workload{Tasks: []workload.Task{coretest.Task("a", 1, 10, 3)}})
	options.Notice = func(message string) { r.t.Log(message) }
	kind := platform.Kind{Name: "rig", Traits: platform.Traits{Pinned: []string{"serve.listen"}}, Open: func(run platform.Run) (platform.Platform, error) {
		if r.run, r.posted = run, nil; run.Resumed != nil {
			r.now = max(r.now, run.Resumed.Elapsed)
		}
		return r, nil
	}}
	return (&session{settings: settings, options: options, kind: kind}).run(ctx)
}

func (r *rig) path(name string) string { return filepath.Join(r.settings.Out, name) }

func (r *rig) read(name string) string {
	text, _ := os.ReadFile(r.path(name)) // what is missing reads as empty
	return string(text)
}

func (r *rig) wantCalls(want string) {
	r.t.Helper()
	if got := strings.Join(r.calls, ", "); got != want {
		r.t.Errorf("the platform was told: %s\nwant: %s", got, want)
	}
	r.calls = nil
}

var rigNode = scheduler.NodeInfo{Name: "n", Host: "n", Class: "a", Total: coretest.Node("n", 2, 100).Total}

func (r *rig) Outlook() platform.Outlook                  { return platform.Outlook{} }
func (r *rig) Now() units.Seconds                         { return r.now }
func (r *rig) Activity() platform.Activity                { return platform.Active }
func (r *rig) EnergyDue(scheduler.AttemptID, string) bool { return false }
func (r *rig) Notify()                                    {}
func (r *rig) Abort()                                     {}

func (r *rig) Survey(context.Context) ([]scheduler.Event, error) {
	sample := scheduler.Sample{Node: "n", Start: r.now, End: r.now + 1, Watts: 50, Source: scheduler.SourceRAPL}
	r.now++
	r.run.Power(sample)
	meter := scheduler.Meter{Source: scheduler.SourceRAPL, Idle: 50, Max: 150, Watts: 100}
	return []scheduler.Event{scheduler.NodeUp{NodeInfo: rigNode}, scheduler.Metered{Node: "n", Meter: meter}, sample}, nil
}

func (r *rig) Start(context.Context, string, []scheduler.Launch) error {
	r.joined, r.posted = true, []scheduler.Event{scheduler.NodeUp{NodeInfo: rigNode}, scheduler.Connected{}}
	return nil
}

func (r *rig) Wait(units.Seconds) []scheduler.Event {
	events := r.posted
	if r.posted = nil; len(events) > 0 || !r.joined {
		return events
	}
	r.now++
	for id, end := range r.ends {
		if end <= r.now && !r.cutOff {
			events = append(events, scheduler.Update{Attempt: id, State: scheduler.Finished})
			delete(r.ends, id)
		}
	}
	if len(r.ends) == 0 {
		r.offered++
		events = append(events, scheduler.Offers{{ID: r.offered, Node: "n", Resources: rigNode.Total}})
	}
	return events
}

func (r *rig) Do(orders *scheduler.Orders) {
	for _, reply := range orders.Replies {
		for _, l := range reply.Launches {
			id := l.Attempt
			if !strings.Contains(r.read("events.jsonl"), fmt.Sprintf(`"launch","task":%d,"attempt":%d`, id.Task, id.Try)) {
				r.t.Errorf("%v is launched before it is in the journal", id)
			}
			if err := os.MkdirAll(r.path(fmt.Sprintf("tasks/%d.%d", id.Task, id.Try)), 0o755); err != nil {
				r.t.Error(err)
			}
			r.ends[id], r.calls = r.now+10, append(r.calls, fmt.Sprintf("launch %d.%d", id.Task, id.Try))
			r.posted = append(r.posted, scheduler.Update{Attempt: id, State: scheduler.Running})
			r.onLaunch(l)
		}
	}
	for _, kill := range orders.Kills {
		if id := kill.Attempt; r.ends[id] > 0 && !r.cutOff {
			delete(r.ends, id)
			r.calls = append(r.calls, fmt.Sprintf("kill %d.%d", id.Task, id.Try))
			r.posted = append(r.posted, scheduler.Update{Attempt: id, State: scheduler.Killed})
		}
	}
}

func (r *rig) Leave(_ context.Context, detach, releaseCaps bool) error {
	switch joined := r.joined; {
	case joined && detach:
		r.calls = append(r.calls, "detach")
	case joined && releaseCaps:
		r.calls = append(r.calls, "give back")
	}
	r.joined = false
	return nil
}
