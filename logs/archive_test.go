package logs

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// governed is a governor of one node that draws 100 W, and runs a job every ten seconds.
type governed struct {
	t    *testing.T
	dir  string
	w    *Writer
	core *scheduler.Core
	now  units.Seconds
}

func newGoverned(t *testing.T) *governed {
	g := &governed{t: t, dir: t.TempDir(), core: scheduler.New(scheduler.Config{})}
	g.core.Handle(0, scheduler.NodeUp{NodeInfo: scheduler.NodeInfo{Name: "n"}})
	g.core.SetBudget(0, "", 90, "")
	var err error
	g.w, err = Create(g.dir, Meta{ID: "a", Master: "slurm", Start: time.Now(), Settings: []byte(`{"a":1}`), LongLived: true, Governs: true}, g.core.Records())
	g.check(err)
	t.Cleanup(func() { g.w.Close() })
	return g
}

func (g *governed) check(err error) {
	if g.t.Helper(); err != nil {
		g.t.Fatal(err)
	}
}

// pass goes on for 100 seconds, with a job running at their end.
func (g *governed) pass() {
	for range 10 {
		g.core.Handle(g.now+4, scheduler.ForeignEnded{Job: "1", State: scheduler.Finished})
		g.core.Handle(g.now+5, scheduler.Foreign{Task: workload.Task{Name: "a", Job: "1"}, Nodes: []string{"n"}})
		g.w.Sample(scheduler.Sample{Node: "n", Start: g.now, End: g.now + 10, Watts: 100, Source: scheduler.SourceRAPL, Metrics: []scheduler.Metric{{Name: "x"}}})
		g.now += 10
	}
	g.check(g.w.Append(g.core.Records()))
	g.check(g.w.Checkpoint(g.core.Snapshot()))
}

func (g *governed) seal(keep int64) { g.check(g.w.Seal(g.core.Snapshot(), g.now, keep)) }

func (g *governed) resume() {
	g.w.release()
	w, resumed, err := Resume(g.dir)
	g.check(err)
	g.w = w
	g.core, err = scheduler.Restore(scheduler.Config{}, func(yield func(scheduler.Record) bool) {
		for _, r := range resumed.Records {
			yield(r)
		}
	})
	if g.check(err); len(g.core.Foreign()) != 1 || resumed.LastPower["n"] != g.now {
		g.t.Errorf("it resumes with the jobs %v, and power up to %v", g.core.Foreign(), resumed.LastPower)
	}
}

func (g *governed) want(window Window, jobs int, energy units.Joules) {
	g.t.Helper()
	run, err := OpenWindow(g.dir, window)
	g.check(err)
	if s := run.Summary; s.Jobs != jobs || *s.Energy != energy || *s.OverBudget != units.Seconds(energy/100) {
		g.t.Errorf("%v has %d jobs, %v and %v over the budget; want %d and %v", window, s.Jobs, *s.Energy, *s.OverBudget, jobs, energy)
	}
}

func TestAnySpanCanBeReadFromSegments(t *testing.T) {
	g := newGoverned(t)
	for range 4 {
		g.pass()
		g.seal(30_000)
	}
	if journal, _ := os.ReadFile(filepath.Join(g.dir, journalFile)); len(segments(g.dir)) != 4 || len(journal) > 0 {
		t.Fatalf("the segments are %v, and the journal has %d bytes", segments(g.dir), len(journal))
	}
	if _, _, err := Resume(g.dir); err == nil {
		t.Fatal("the directory is no longer held")
	}
	g.resume()
	g.pass()
	g.want(Window{0, units.Never}, 50, 50_000)
	g.want(Window{152, 321}, 18, 16_900)

	g.seal(12_000)
	if left := segments(g.dir); len(left) > 3 || filepath.Base(left[len(left)-1]) != "00000005" {
		t.Errorf("trimming left %v", left)
	}
	g.pass()
	g.want(Window{500, 600}, 11, 10_000)
}

func TestSealingSurvivesAFailureHalfWay(t *testing.T) {
	for _, blocked := range []string{journalFile, powerFile, metricsFile} {
		for _, crash := range []bool{true, false} {
			g := newGoverned(t)
			g.pass()
			obstacle := filepath.Join(g.dir, blocked+".new")
			g.check(os.Mkdir(obstacle, 0o700))
			if g.w.Seal(g.core.Snapshot(), g.now, 30_000) == nil {
				t.Fatal("the sealing did not fail")
			}
			if g.check(os.Remove(obstacle)); crash {
				g.resume()
			}
			g.pass()
			g.resume()
			g.want(Window{0, units.Never}, 20, 20_000)
		}
	}
}
