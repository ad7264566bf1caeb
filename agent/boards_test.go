package agent_test

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakegpu"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/units"
)

// gpuRig has two boards, the second of which an operator has limited to 600 W.
type gpuRig struct {
	*rig
	gpus *fakegpu.Driver
}

var foundLimits = []units.Watts{700, 600}

func newGPURig(t *testing.T, tree string) gpuRig {
	r := gpuRig{newRig(t, tree), fakegpu.New(t, 2).OnPath()}
	r.settings.Interval = 0.1
	r.gpus.SetLimit(1, 600)
	return r
}

func (r gpuRig) await(what string, holds func(limits []units.Watts) bool) {
	r.t.Helper()
	testenv.Await(r.t, what, func() bool { return holds(r.gpus.Limits()) })
}

func (r gpuRig) wantRestored() {
	r.t.Helper()
	if got := r.gpus.Limits(); !slices.Equal(got, foundLimits) {
		r.t.Errorf("the boards are left at %v", got)
	}
}

func TestACapFollowsDemandOverPackagesAndBoards(t *testing.T) {
	r := newGPURig(t, fakesys.Xeon)
	r.machine.SetWall(48 + 140 + 100)
	n := r.start().node()
	if n.Scope() != "the whole node" || !slices.Contains(n.Domains, "gpu") || n.Idle < 280 || n.Idle > 288 || n.Max < 218+1300+100 || n.GPUWatts != 1160 || n.GPUFloor != 260 || n.MinCap != 580 {
		t.Fatalf("the node is %+v", n)
	}
	r.Close()

	r.settings.Exclude = []string{"acpi"}
	const limit = 900
	r.gpus.SetDemand(0, 700)
	r.start().setCap(agent.CapRequest{Watts: limit})
	first := len(r.gpus.Writes())
	held := map[string]units.Watts{fakegpu.UUID(0): r.gpus.Limits()[0], fakegpu.UUID(1): r.gpus.Limits()[1]}
	r.await("the busy board to get the spare watts", func(l []units.Watts) bool { return l[0] >= 600 && l[1] == fakegpu.Min })
	r.gpus.SetDemand(0, fakegpu.Idle)
	r.gpus.SetDemand(1, 700)
	r.await("the other to get them, up to its own limit", func(l []units.Watts) bool { return l[1] == 600 })
	for _, write := range r.gpus.Writes()[first:] {
		var id string
		var watts float64
		_, _ = fmt.Sscan(write, &id, &watts)
		if held[id] = units.Watts(watts); held[fakegpu.UUID(0)]+held[fakegpu.UUID(1)] > limit-48 {
			t.Errorf("a board was raised before the other was lowered: %v", r.gpus.Writes())
		}
	}
	if drawn := r.gpus.Watts() + r.machine.Watts(); drawn > limit {
		t.Errorf("the node draws %v", drawn)
	}

	before := len(r.gpus.Writes())
	for i := range 10 {
		r.gpus.SetDemand(0, units.Watts(70+i%3*20))
		time.Sleep(100 * time.Millisecond)
	}
	if writes := r.gpus.Writes()[before:]; len(writes) > 1 {
		t.Errorf("noise made the agent write %v", writes)
	}

	// A reload of the driver drops the limits, and numbers the boards anew.
	capped := r.gpus.Limits()
	r.gpus.Renumber(1, 0)
	r.gpus.SetLimit(0, fakegpu.Max)
	r.gpus.SetLimit(1, fakegpu.Max)
	r.await("the cap to be put back", func(l []units.Watts) bool { return l[0]+l[1] <= capped[0]+capped[1]+50 })
	if err := r.Release(t.Context(), agent.Claim{}); err != nil {
		t.Fatal(err)
	}
	r.wantRestored()
	r.wantCapped(false, "after the release")
}

func TestBoardsAreCappedWhereProcessorsCannotBe(t *testing.T) {
	r := newGPURig(t, fakesys.Epyc)
	r.gpus.SetDemand(0, 700)
	r.gpus.SetDemand(1, 700)
	if n := r.start().node(); !n.CanCap || n.PartlyCapped == "" || n.MaxFrom != agent.FromEstimate || n.Watts < 1160 {
		t.Fatalf("the node is %+v", n)
	}
	if got := r.setCap(agent.CapRequest{Watts: 1000}); got.Watts != 1000 || r.gpus.Watts()+r.machine.Watts() > 1000 {
		t.Errorf("%+v leaves the boards at %v", got, r.gpus.Watts())
	}
	r.machine.SetDemand(400, 0)
	r.await("the boards to make room", func(l []units.Watts) bool { return l[0]+l[1] <= 600 })
	r.Close()
	r.wantRestored()
}

func TestBoardsThatRefuseLimitsCountAtTheirMost(t *testing.T) {
	r := newGPURig(t, fakesys.Xeon)
	r.gpus.Break(fakegpu.Denied)
	if n := r.start().node(); !n.CanCap || n.MinCap != 1375 || !strings.Contains(n.PartlyCapped, "as root") {
		t.Errorf("the node is %+v", n)
	}
	if got := r.setCap(agent.CapRequest{Watts: 500}); got.Watts < 1300 {
		t.Errorf("a cap that nothing keeps is confirmed as %v", got.Watts)
	}
	r.Close()
	r.settings.Exclude = []string{"rapl"}
	if n := r.start().node(); n.CanCap || n.Source != "nvidia" || !strings.Contains(n.CannotCap, "as root") {
		t.Errorf("with only the boards, the node is %+v", n)
	}
}

func TestBoardsAreRestoredByWhoeverComesNext(t *testing.T) {
	for name, next := range map[string]func(gpuRig){
		"restore": func(r gpuRig) {
			if _, err := agent.RestoreLimits(t.Context(), r.settings, true); err != nil {
				t.Error(err)
			}
		},
		"an agent that leaves them out": func(r gpuRig) {
			r.settings.Exclude = []string{"nvidia"}
			r.start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newGPURig(t, fakesys.Xeon)
			r.settings.Exclude = []string{"rapl"}
			r.start().setCap(agent.CapRequest{Watts: 500, OnExpiry: agent.Hold})
			r.Close()
			state, _ := os.ReadFile(filepath.Join(r.settings.StateDir, "limits.json"))
			if r.gpus.Limits()[1] > 250 || !strings.Contains(string(state), fakegpu.UUID(1)) {
				t.Fatalf("the limits are %v, and saved as %s", r.gpus.Limits(), state)
			}
			r.gpus.Renumber(1, 0)
			r.settings.Sysfs = t.TempDir()
			next(r)
			r.wantRestored()
		})
	}
}

func TestTasksGetTheJoulesOfTheirBoards(t *testing.T) {
	r := newGPURig(t, fakesys.Xeon)
	r.settings.IdleWatts = 48 + 2*fakegpu.Idle
	r.start()
	var pids []int
	for i, gpus := range [][]string{{"0"}, nil, nil} {
		task := exec.CommandContext(t.Context(), "sleep", "600")
		if err := task.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = task.Wait() })
		r.TaskStarted(fmt.Sprintf("run%d.1.1", i), task.Process.Pid, gpus)
		pids = append(pids, task.Process.Pid)
	}
	r.gpus.SetDemand(0, fakegpu.Idle+500)
	r.gpus.SetDemand(1, fakegpu.Idle+400)
	r.gpus.SetUsers(fakegpu.User{Board: 1, PID: pids[1], Use: "60"}, fakegpu.User{Board: 1, PID: pids[2], Use: "20"}, fakegpu.User{Board: 1, PID: os.Getppid(), Use: "20"})
	testenv.Await(t, "500 W for the holder, and 240 and 80 W of the shared board", func() bool {
		page, _ := r.Samples(t.Context(), r.node().Seq, true)
		return slices.ContainsFunc(page.Samples, func(s agent.Sample) bool {
			var watts []float64
			sum := s.Idle + s.Other
			for _, run := range s.Runs {
				watts, sum = append(watts, math.Round(float64(run.Joules.Per(s.End-s.Start)))), sum+run.Joules
			}
			if !near(sum, s.Joules) {
				t.Fatalf("%+v does not balance", s)
			}
			return slices.Equal(watts, []float64{500, 240, 80})
		})
	})

	r.gpus.SetReading(0, "[N/A]")
	testenv.Await(t, "a gap", func() bool { return r.node().Gap != "" })
	r.TaskExited("run0.1.1", 0)
	testenv.Await(t, "the holder's joules to be blank", func() bool {
		page, _ := r.Samples(t.Context(), 0, true)
		return slices.ContainsFunc(page.Samples, func(s agent.Sample) bool { return len(s.Ended) == 1 && s.Ended[0].Unknown != "" })
	})
}

func TestACalibrationOfTheProcessorsIsAddedToTheBoards(t *testing.T) {
	r := newGPURig(t, fakesys.Epyc)
	if err := os.WriteFile(filepath.Join(r.settings.StateDir, "calibration.json"), []byte(`{"format": 1, "idle_watts": 40, "max_watts": 400}`), 0o644); err != nil {
		t.Fatal(err)
	}
	if n := r.start().node(); n.Idle != 180 || n.Max != 1700 || n.Warnings != nil {
		t.Errorf("the node is %+v", n)
	}
	r.settings.MaxWatts = 400
	if err := r.Reload(r.settings); err != nil || len(r.node().Warnings) != 1 {
		t.Errorf("a maximum that leaves out the boards gives %v and %q", err, r.node().Warnings)
	}
}
