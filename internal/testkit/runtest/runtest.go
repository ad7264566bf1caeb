// Package runtest spells journals and run directories for tests.
package runtest

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Story is what a run logs.
type Story struct {
	Meta    logs.Meta
	Records []scheduler.Record
	Samples []scheduler.Sample
	tasks   int
}

// New starts a story on a kind of master, at a whole second.
func New(master string) *Story {
	start := time.Date(2025, time.March, 4, 5, 6, 7, 0, time.UTC)
	return &Story{Meta: logs.Meta{ID: "run-1", Start: start, Master: master, Policy: "first-fit", Settings: []byte(`{"seed": 1}`)}}
}

// Add adds any record.
func (s *Story) Add(r scheduler.Record) { s.Records = append(s.Records, r) }

// Node adds a node in a rack, which idles at 50 W and draws 250 W at most.
func (s *Story) Node(name, rack string) {
	info := scheduler.NodeInfo{Name: name, Host: name, Attributes: map[string]string{"rack": rack}, Total: scheduler.Resources{CPU: 8000, RAM: 8_192_000}}
	s.Add(scheduler.Record{Kind: scheduler.KindNode, Node: name, Info: &info})
	s.Add(scheduler.Record{Kind: scheduler.KindMeter, Node: name, Meter: &scheduler.Meter{Source: s.source(), Idle: 50, Max: 250, Watts: 200}})
}

func (s *Story) source() scheduler.Source {
	if s.Meta.Simulated() {
		return scheduler.SourceSim
	}
	return scheduler.SourceRAPL
}

// Submit adds tasks of one core that arrive at a time.
func (s *Story) Submit(name string, inst int, arrives units.Seconds) {
	spec := &workload.Task{Name: name, Cmd: "true", Inst: inst, CPU: 1, RAM: 64, Watts: 40, Submit: arrives}
	s.Add(scheduler.Record{Kind: scheduler.KindSubmit, AttemptID: ID(s.tasks+1, 0), Spec: spec})
	s.tasks += inst
}

// ID names an attempt.
func ID(task, try int) scheduler.AttemptID {
	return scheduler.AttemptID{Task: scheduler.TaskID(task), Try: try}
}

// Launch adds an attempt that runs from the moment of its launch.
func (s *Story) Launch(at units.Seconds, id scheduler.AttemptID, node string) {
	s.Add(scheduler.Record{At: at, Kind: scheduler.KindLaunch, AttemptID: id, Node: node, Watts: 40, Predicted: 38.5})
	s.Add(scheduler.Record{At: at, Kind: scheduler.KindState, AttemptID: id, Node: node, State: scheduler.Running})
}

// End ends an attempt, and returns the record so that more can be said.
func (s *Story) End(at units.Seconds, id scheduler.AttemptID, state scheduler.State) *scheduler.Record {
	s.Add(scheduler.Record{At: at, Kind: scheduler.KindState, AttemptID: id, State: state})
	return &s.Records[len(s.Records)-1]
}

// Power adds a node's samples of equal length.
func (s *Story) Power(node string, from, length units.Seconds, watts ...units.Watts) {
	for i, w := range watts {
		start := from + length*units.Seconds(i)
		s.Samples = append(s.Samples, scheduler.Sample{Node: node, Start: start, End: start + length, Watts: w, Source: s.source()})
	}
}

// Create starts a run directory with none of the story in it yet.
func (s *Story) Create(t testing.TB) (*logs.Writer, string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "run")
	w, err := logs.Create(dir, s.Meta, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Close() })
	return w, dir
}

// Tell logs the story.
func (s *Story) Tell(t testing.TB, w *logs.Writer) {
	t.Helper()
	for _, sample := range s.Samples {
		w.Sample(sample)
	}
	if err := w.Append(s.Records); err != nil {
		t.Fatal(err)
	}
	if err := w.Sync(); err != nil {
		t.Fatal(err)
	}
}

// Run logs the story into a new directory, with followers, and finishes it.
func (s *Story) Run(t testing.TB, followers ...logs.Follower) *logs.Run {
	t.Helper()
	w, _ := s.Create(t)
	for _, f := range followers {
		w.Follow(f)
	}
	s.Tell(t, w)
	run, err := w.Finish()
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// Eventful is ten seconds on two nodes, with a retry, a late arrival, a task
// that is never placed, a cap, a budget cut, a policy switch and awkward text.
// The cluster draws 240 W from 1 to 5 s, 200 W until 7 s and 160 W until 11 s.
func Eventful(master string) *Story {
	s := New(master)
	s.Node("a", "r1")
	s.Node("b", "r2")
	s.Submit("dgemm", 2, 0)
	s.Submit("=1+1", 1, 3)
	s.Submit("huge", 1, 0)
	s.Add(scheduler.Record{Kind: scheduler.KindPolicy, Name: "first-fit", Count: 2})
	s.Add(scheduler.Record{Kind: scheduler.KindBudget, Watts: 300})
	s.Launch(1, ID(1, 1), "a")
	s.Launch(1, ID(2, 1), "a")
	s.Add(scheduler.Record{At: 4, Kind: scheduler.KindBudget, Watts: 220, Reason: "schedule"})
	failed := s.End(5, ID(2, 1), scheduler.Failed)
	failed.Again, failed.Reason, failed.Joules = true, "exit 1, \"oops\"\n\xff\\", new(units.Joules(200))
	s.Add(scheduler.Record{At: 5, Kind: scheduler.KindPolicy, Name: "max-min", Count: 2})
	s.Add(scheduler.Record{At: 5, Kind: scheduler.KindCapOrder, Node: "a", Seq: 1, Percent: 50})
	s.Add(scheduler.Record{At: 5, Kind: scheduler.KindCap, Node: "a", Seq: 1, Watts: 125})
	s.Launch(5, ID(2, 2), "b")
	s.Launch(5, ID(3, 1), "b")
	s.End(7, ID(1, 1), scheduler.Finished)
	s.Add(scheduler.Record{At: 8, Kind: scheduler.KindEnergy, AttemptID: ID(1, 1), Joules: new(units.Joules(440))})
	s.End(9, ID(4, 1), scheduler.Unscheduled).Reason = "no node has the cpu"
	s.End(11, ID(2, 2), scheduler.Finished).Joules = new(units.Joules(240))
	s.End(11, ID(3, 1), scheduler.Finished).Joules = new(units.Joules(120))
	s.Power("a", 0, 1, 50, 190, 190, 190, 190, 90, 90, 50, 50, 50, 50, 50)
	s.Power("b", 0, 1, 50, 50, 50, 50, 50, 110, 110, 110, 110, 110, 110, 50)
	for i := range s.Samples {
		sample := &s.Samples[i]
		if sample.Node == "a" && sample.Start >= 5 {
			sample.Cap = 125
		}
		if !s.Meta.Simulated() {
			sample.Metrics = []scheduler.Metric{
				{Name: "zone_watts", Instance: "package-0", Value: float64(sample.Watts) - 10},
				{Name: "zone_watts", Instance: "package-0/dram", Value: 10},
				{Name: "kernel.all.load", Instance: "5 minute", Value: 1.5},
			}
		}
	}
	return s
}
