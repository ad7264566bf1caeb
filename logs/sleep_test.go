package logs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/runtest"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func TestStatesAreLoggedAndBootsCounted(t *testing.T) {
	const halfDay = 12 * 3600
	story := runtest.New("mesos")
	story.Meta.Sleeps = true
	story.Node("a", "r1")
	story.Node("b", "r1")
	story.Submit("long", 1, 0)
	story.Launch(0, runtest.ID(1, 1), "a")
	enter := func(at units.Seconds, states ...scheduler.NodeState) {
		for _, state := range states {
			story.Add(scheduler.Record{At: at, Kind: scheduler.KindSleep, Node: "b", Name: string(state)})
		}
	}
	// A resume repeats a boot, and the end of the run causes one.
	enter(10, scheduler.Asleep, scheduler.Booting, scheduler.Booting, scheduler.Awake, scheduler.Asleep)
	story.End(halfDay, runtest.ID(1, 1), scheduler.Finished)
	enter(halfDay, scheduler.Booting)
	story.Samples = append(story.Samples, scheduler.Sample{Node: "b", End: halfDay, Source: scheduler.SourceDeclared, State: scheduler.Asleep})

	run, err := logs.Open(story.Run(t).Dir)
	if err != nil {
		t.Fatal(err)
	}
	if s := run.Summary; s.Boots != 1 || s.BootRate != 1 || *s.Coverage != 0.5 || run.Power["b"][0].State != scheduler.Asleep {
		t.Errorf("got %+v and %+v", s, run.Power)
	}
	if text, _ := os.ReadFile(filepath.Join(run.Dir, "power.csv")); !strings.HasSuffix(string(text), "source,state\n0,43200,b,0,,declared,asleep\n") {
		t.Errorf("power.csv is %q", text)
	}
}
