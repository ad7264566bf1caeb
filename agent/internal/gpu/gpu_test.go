package gpu

import (
	"errors"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakegpu"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

func open(t *testing.T, fsys rapl.FS, patience time.Duration) *Boards {
	s := Open(Config{Sysfs: fsys, Period: 100 * time.Millisecond, Patience: patience})
	t.Cleanup(s.Close)
	return s
}

// await waits for the boards to read some watts, or with 0 for a gap.
func await(t *testing.T, s *Boards, want units.Watts) {
	t.Helper()
	testenv.Await(t, "a reading of "+want.String(), func() bool {
		draws, gap := s.Take()
		var total units.Watts
		for _, d := range draws {
			if total += d.Watts; d.Watts < 1 {
				t.Fatalf("%s reads %v", d.Name, d.Watts)
			}
		}
		return math.Abs(float64(total-want)) < 1e-6 && (gap != nil) == (want == 0)
	})
}

func TestAMissingReadingIsAGap(t *testing.T) {
	driver := fakegpu.New(t, 2).OnPath()
	s := open(t, rapl.Dir(t.TempDir()), time.Minute)
	for _, reading := range []string{"[N/A]", "[Unknown Error]", "[GPU is lost]", "0", "lost"} {
		driver.SetDemand(1, 300)
		await(t, s, 370)
		driver.SetReading(1, reading)
		await(t, s, 0)
	}
}

func TestBoardsWithNoSensor(t *testing.T) {
	driver := fakegpu.New(t, 2).OnPath()
	driver.SetReading(0, "[N/A]")
	if _, gap := open(t, rapl.Dir(t.TempDir()), time.Minute).Take(); gap == nil {
		t.Error("one of two like boards has no reading, and that is no gap")
	}
	driver.SetReading(1, "[Not Supported]")
	if s := open(t, rapl.Dir(t.TempDir()), time.Minute); s.Expected() || len(s.Warnings()) != 2 {
		t.Errorf("boards that never read are not left out: %q", s.Warnings())
	}
}

func TestANodeWithNoDriver(t *testing.T) {
	fakegpu.New(t, 1).OnPath().Break(fakegpu.Unloaded)
	s := open(t, rapl.Dir(t.TempDir()), time.Minute)
	if draws, gap := s.Take(); draws != nil || gap != nil || s.Expected() || !strings.Contains(s.Warnings()[0], "couldn't communicate") {
		t.Errorf("got %v, %v and %q", draws, gap, s.Warnings())
	}
}

func TestAHungDriverIsAGapAndHoldsNothingUp(t *testing.T) {
	driver := fakegpu.New(t, 1).OnPath()
	mend := driver.Break(fakegpu.Hung)
	s := open(t, rapl.Dir(t.TempDir()), 100*time.Millisecond)
	await(t, s, 0)
	mend()
	await(t, s, fakegpu.Idle)
	defer driver.Break(fakegpu.Hung)()
	for range 2 {
		if err := s.SetLimits(map[string]units.Watts{fakegpu.UUID(0): 300}); !errors.Is(err, ErrUnavailable) {
			t.Errorf("a write gave %v", err)
		}
	}
	await(t, s, 0)
}

func TestAMDLimitsAndSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := fakesys.New(t, fakesys.Epyc)
		const hwmon = "class/drm/card1/device/hwmon/hwmon2"
		machine.Put(hwmon, map[string]string{"name": "amdgpu", "power1_average": "55000000", "power1_cap": "120000000", "power1_cap_max": "340000000"})
		machine.Put("class/drm/card0/device/hwmon/hwmon1", map[string]string{"name": "i915", "power1_input": "9000000"})
		s := open(t, rapl.Dir(machine.Dir()), time.Second)
		id := s.List()[0].ID
		err := errors.Join(s.CheckWritable(id), s.SetLimits(map[string]units.Watts{id: 95}))
		if written, _ := machine.Read(hwmon + "/power1_cap"); err != nil || written != "95000000" || len(s.List()) != 1 {
			t.Errorf("%s was written to %+v: %v", written, s.List(), err)
		}
		machine.Put("class/drm/card1/device", map[string]string{"power/runtime_status": "suspended", "hwmon/hwmon2/power1_average": "!"})
		time.Sleep(time.Second)
		if _, gap := s.Take(); gap != nil || s.List()[0].Limit != 95 {
			t.Errorf("asleep, it is %+v: %v", s.List(), gap)
		}
	})
}

func TestUsersInTheCaptures(t *testing.T) {
	for capture, want := range map[string]float64{"h100": 99, "h100-mig": 0} {
		text, err := os.ReadFile(testenv.Shared(t, "data/gpu/nvidia-smi/"+capture+".txt"))
		if err != nil {
			t.Fatal(err)
		}
		_, section, _ := strings.Cut(string(text), "load :: pmon")
		section, _, _ = strings.Cut(section, "\n\n")
		uses, most := map[user]float64{}, 0.0
		for line := range strings.Lines(section) {
			if who, use, ok := parseUser(line); ok && who.board == "0" {
				uses[who], most = use, max(most, use)
			}
		}
		if len(uses) != 3 || most != want {
			t.Errorf("%s has the users %v", capture, uses)
		}
	}
}

// Run this while the GPUs are under a steady load. It only reads.
func TestARealGPUAgreesWithNvidiaSMI(t *testing.T) {
	testenv.RealGPU(t)
	s := open(t, rapl.Dir(t.TempDir()), time.Minute)
	const polls = 20
	var theirs, ours float64
	for range polls {
		time.Sleep(250 * time.Millisecond)
		output, _ := exec.Command("nvidia-smi", "--query-gpu=power.draw", asCSV).Output()
		for _, cell := range strings.Fields(string(output)) {
			watts, _ := strconv.ParseFloat(cell, 64)
			theirs += watts / polls
		}
	}
	draws, gap := s.Take()
	for _, d := range draws {
		ours += float64(d.Watts)
	}
	if t.Logf("we read %.1f W, and nvidia-smi %.1f W", ours, theirs); gap != nil || math.Abs(ours-theirs) > 0.05*theirs+5 {
		t.Errorf("they disagree (%v)", gap)
	}
}
