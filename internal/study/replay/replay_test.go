package replay_test

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/study/replay"
	"github.com/rheostat-sched/rheostat/internal/testkit/runtest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

func inputsOf(t *testing.T, story *runtest.Story) replay.Inputs {
	t.Helper()
	in, err := replay.Of(story.Run(t))
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func wantRefusal(t *testing.T, story *runtest.Story, part string) {
	t.Helper()
	if _, err := replay.Of(story.Run(t)); err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func near[T ~float64](t *testing.T, what string, got, want T) {
	t.Helper()
	if math.Abs(float64(got-want)) > 2e-3 {
		t.Errorf("%s is %v, want %v", what, float64(got), float64(want))
	}
}

func TestARunWhoseCapNeverBound(t *testing.T) {
	in := inputsOf(t, runtest.Eventful("mesos"))
	want := []workload.Truth{
		{Duration: 6, Sensitivity: 1, Phases: []workload.Phase{{Duration: 6, Draw: 440.0 / 6}}},
		{Duration: 10, Sensitivity: 1, Phases: []workload.Phase{{Duration: 4, Draw: 50}, {Duration: 6, Draw: 40}}},
		{Duration: 6, Sensitivity: 1, Phases: []workload.Phase{{Duration: 6, Draw: 20}}},
	}
	w := in.Workload
	if !reflect.DeepEqual(w.Truths, want) || w.Tasks[2].Submit != 3 || w.Tasks[1].Inst != 1 || w.Tasks[1].Watts != 40 {
		t.Errorf("got %+v", w)
	}
	if notes := strings.Join(w.Notes, "\n"); !strings.Contains(notes, "left out") || strings.Contains(notes, "cap") {
		t.Errorf("the notes are %q", notes)
	}
	if len(in.Nodes) != 2 || in.Nodes[0].Meter.Idle != 50 || in.Nodes[0].Meter.Max != 250 {
		t.Errorf("got nodes %+v", in.Nodes)
	}
	wantRefusal(t, runtest.New("local"), "nothing to replay")
}

func TestTheRunsEnergyIsKept(t *testing.T) {
	story := runtest.New("local")
	story.Node("a", "r1")
	story.Node("b", "r2")
	story.Submit("t", 1, 0)
	story.Launch(0, runtest.ID(1, 1), "a")
	story.End(4, runtest.ID(1, 1), scheduler.Finished)
	story.Power("a", 0, 2, 400, 300)
	story.Power("b", 0, 2, 60, 80)
	in := inputsOf(t, story)
	near(t, "the draw of a task with no joules", in.Workload.Truths[0].Phases[0].Draw, 300)
	near(t, "the maximum of its node", in.Nodes[0].Meter.Max, 350)
	near(t, "the base of a node with foreign load", in.Nodes[1].Meter.Idle, 70)
}

// instance is a task that runs alone on a node that idles at 50 W.
type instance struct {
	seconds   units.Seconds
	draw, cap units.Watts
	// flagged has the agent say that a package is held down.
	flagged, failed bool
}

// inTurn runs instances of one task, one after another.
func inTurn(master string, instances ...instance) *runtest.Story {
	story := runtest.New(master)
	story.Node("a", "r1")
	story.Submit("t", len(instances), 0)
	var now units.Seconds
	for i, in := range instances {
		story.Add(scheduler.Record{At: now, Kind: scheduler.KindCap, Node: "a", Watts: in.cap})
		story.Launch(now, runtest.ID(i+1, 1), "a")
		story.Power("a", now, in.seconds, 50+in.draw)
		if story.Samples[i].Cap = in.cap; in.flagged {
			story.Samples[i].Metrics = []scheduler.Metric{{Name: "throttled", Value: 1}}
		}
		now += in.seconds
		end := story.End(now, runtest.ID(i+1, 1), scheduler.Finished)
		if end.Joules = new(in.draw.Over(in.seconds)); in.failed {
			end.State = scheduler.Failed
		}
	}
	return story
}

// An eighth of its watts doubles the time of a fully sensitive task, and adds half to this one's.
var (
	uncapped = instance{seconds: 100, draw: 160}
	capped   = instance{seconds: 150, draw: 20, cap: 70}
)

func TestUncappedInstancesShowWhatCapsDid(t *testing.T) {
	onePackage, failed := capped, capped
	onePackage.cap, onePackage.flagged = 100, true
	failed.seconds, failed.failed = 30, true
	for master, slowed := range map[string]instance{"sim": capped, "local": capped, "mesos": onePackage} {
		w := inputsOf(t, inTurn(master, slowed, uncapped, failed)).Workload
		for i, want := range []units.Seconds{100, 100, 20} {
			near(t, master+": a duration", w.Truths[i].Duration, want)
			near(t, master+": a draw", w.Truths[i].Phases[0].Draw, 160)
			near(t, master+": a sensitivity", w.Truths[i].Sensitivity, 0.5)
		}
		if !strings.Contains(w.Notes[0], "a cap slowed") {
			t.Errorf("the notes are %q", w.Notes)
		}
	}
}

func TestWhatCapsHideIsRefused(t *testing.T) {
	wantRefusal(t, inTurn("mesos", capped, capped), "caps slowed 2 attempts, such as t-1 on a")
	wantRefusal(t, inTurn("sim", capped), "own workload")
	// These instances do not do the same work.
	wantRefusal(t, inTurn("mesos", capped, uncapped, instance{seconds: 50, draw: 160}), "--capper none")
	wantRefusal(t, inTurn("mesos", capped, instance{seconds: 400, draw: 160}), "--capper none")
}

// twoJobs runs two instances of a job on nodes a and b. In the second, b has a cap.
func twoJobs(limit units.Watts, secondTakes units.Seconds) *runtest.Story {
	story := runtest.New("mesos")
	story.Node("a", "r1")
	story.Node("b", "r1")
	spec := &workload.Task{Name: "mpi", Cmd: "true", Inst: 2, Nodes: 2, CPU: 1, RAM: 64}
	story.Add(scheduler.Record{Kind: scheduler.KindSubmit, AttemptID: runtest.ID(1, 0), Spec: spec})
	for job, takes := range []units.Seconds{100, secondTakes} {
		at, first := units.Seconds(100*job), 2*job+1
		story.Launch(at, runtest.ID(first, 1), "a")
		story.Launch(at, runtest.ID(first+1, 1), "b")
		story.End(at+takes/2, runtest.ID(first, 1), scheduler.Finished).Joules = new(units.Watts(40).Over(takes))
		story.End(at+takes, runtest.ID(first+1, 1), scheduler.Finished).Joules = new(units.Watts(80).Over(takes))
		story.Power("a", at, takes, 90)
		story.Power("b", at, takes, 130)
	}
	story.Samples[3].Cap = limit
	return story
}

func TestAJobOnSeveralNodesIsReplayedWhole(t *testing.T) {
	for name, c := range map[string]struct {
		story  *runtest.Story
		second units.Seconds
	}{"uncapped": {twoJobs(0, 150), 150}, "with one node capped": {twoJobs(130, 150), 100}} {
		w := inputsOf(t, c.story).Workload
		if len(w.Tasks) != 2 || w.Tasks[1].Tasks() != 2 {
			t.Fatalf("%s: got %+v", name, w)
		}
		near(t, name+": the first duration", w.Truths[0].Duration, 100)
		near(t, name+": the second duration", w.Truths[1].Duration, c.second)
		near(t, name+": each node's draw", w.Truths[1].Phases[0].Draw, 60)
	}
}
