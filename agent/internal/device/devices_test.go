package device

import (
	"context"
	"encoding/csv"
	"errors"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/gpu"
	"github.com/rheostat-sched/rheostat/internal/plumbing/bmc"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakegpu"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

func open(t *testing.T, c Config) *Set {
	t.Helper()
	c.Period, c.Patience = 100*time.Millisecond, time.Minute
	c.Boards = gpu.Open(gpu.Config{Sysfs: c.Sysfs, Period: c.Period, Patience: c.Patience})
	set, err := Open(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.Boards.Close()
		set.Close()
	})
	return set
}

// next returns the watts of the time that follows, or 0 for a gap.
func next(t *testing.T, set *Set, d time.Duration) float64 {
	time.Sleep(d)
	r, _ := set.Read(t.Context())
	return math.Round(watts(r)*1000) / 1000
}

func TestNVIDIACaptures(t *testing.T) {
	for capture, want := range map[string][2]float64{
		"h100": {69.85, 631.95}, "h100-mig": {71.15, 433.78}, "h200": {77.71, 627.4}, "l40s": {144.97, 110.23}, "rtx2080super": {39.17, 98.14},
	} {
		for i, state := range []string{"idle", "load"} {
			t.Run(capture+"/"+state, func(t *testing.T) {
				fakegpu.Replay(t, capture, state).OnPath()
				set := open(t, Config{Sysfs: rapl.Dir(t.TempDir())})
				if got := next(t, set, 10*time.Millisecond); got != want[i] || set.Source() != "nvidia" || !set.boards.List()[0].Adjustable() {
					t.Errorf("%s reads %g W, want %g, of %+v", set.Source(), got, want[i], set.boards.List())
				}
			})
		}
	}
}

func TestAMDCaptures(t *testing.T) {
	file, err := os.Open(testenv.Shared(t, "data/gpu/amdgpu-hwmon.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, _ := csv.NewReader(file).ReadAll()
	for _, row := range rows[1:] {
		synctest.Test(t, func(t *testing.T) {
			machine, attributes := fakesys.New(t, fakesys.Epyc), map[string]string{"name": "amdgpu"}
			for i, value := range row[1:] {
				if value != "absent" {
					attributes[rows[0][i+1]] = value
				}
			}
			model, card, _ := strings.Cut(row[0], "/")
			machine.Put("class/drm/"+card+"/device/hwmon/hwmon4", attributes)
			microwatts, _ := strconv.ParseFloat(row[2], 64)
			want := float64(machine.Watts())
			if apu := model == "phoenix" || model == "strixpoint" || model == "vangogh"; !apu {
				want += microwatts / 1e6
			}
			set := open(t, Config{Sysfs: machine})
			if got := next(t, set, time.Second); math.Abs(got-want) > 0.001 || (microwatts == 0) != (len(set.Warnings()) == 1) {
				t.Errorf("with %s the node reads %g W, want %g; %v", model, got, want, set.Warnings())
			}
		})
	}
}

func TestTheWholeNodeContainsItsParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := fakesys.New(t, fakesys.Laptop)
		machine.Put("class/drm/card0/device/hwmon/hwmon1", map[string]string{"name": "amdgpu", "power1_input": "300000000"})
		machine.SetWall(500)
		set := open(t, Config{Sysfs: machine})
		time.Sleep(time.Second)
		r, _ := set.Read(t.Context())
		var parts units.Joules
		for _, e := range r.Domains {
			if e.Counted() {
				parts += e.Joules
			}
		}
		if math.Abs(watts(r)-500) > 1e-6 || math.Abs(float64(parts.Per(r.Length()))-500) > 1e-6 || set.Source() != "rapl+amd+acpi" {
			t.Errorf("%s reads %+v", set.Source(), r)
		}
		if _, ok := set.Counters(); ok {
			t.Error("a resume would make up what the board and the rest drew meanwhile")
		}
		for _, none := range []units.Watts{0, 65535} {
			machine.SetWall(none)
			if got := next(t, set, time.Second); got != 0 {
				t.Errorf("with a reading of %s, the node reads %g W", none, got)
			}
		}
		machine.SetWall(450)
		if got := next(t, set, time.Second); got != 450 {
			t.Errorf("once it is back, the node reads %g W", got)
		}
	})
}

func TestAShortBurstLeavesTheRestAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := fakesys.New(t, fakesys.Xeon)
		machine.SetWall(500)
		set := open(t, Config{Sysfs: machine})
		set.Read(t.Context())
		machine.SetDemand(200, 8)
		next(t, set, 100*time.Millisecond)
		machine.SetDemand(40, 8)
		if got := next(t, set, 2*time.Second); got != 500 {
			t.Errorf("after the burst, the node reads %g W", got)
		}
	})
}

func TestAMeterIsLeftOutOnlyUntilItReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := fakesys.New(t, fakesys.Xeon)
		machine.SetWall(0)
		set := open(t, Config{Sysfs: machine})
		if got := next(t, set, time.Second); got != 48 || len(set.Warnings()) != 1 || set.Source() != "rapl" {
			t.Errorf("%s reads %g W, with the warnings %q", set.Source(), got, set.Warnings())
		}
		machine.SetWall(500)
		if got := next(t, set, 2*time.Second); got != 500 || len(set.Warnings()) != 0 {
			t.Errorf("2 s after its first reading, %s reads %g W", set.Source(), got)
		}
	})
}

func TestADriverThatIsLateIsSoonRead(t *testing.T) {
	mend := fakegpu.New(t, 2).OnPath().Break(fakegpu.Unloaded)
	set := open(t, Config{Sysfs: rapl.Dir(t.TempDir()), Model: func(float64) units.Watts { return 30 }})
	if !set.Estimated() || len(set.Warnings()) != 1 {
		t.Fatalf("with no driver, the source is %s, with the warnings %q", set.Source(), set.Warnings())
	}
	mend()
	testenv.Await(t, "the boards' watts", func() bool { return next(t, set, 100*time.Millisecond) == 2*fakegpu.Idle })
}

// lateBMC takes 3 s to say what the machine drew before that, plus 100 W.
type lateBMC struct {
	bmc.Client
	machine *fakesys.Machine
	failure chan error
}

func (b lateBMC) Watts(ctx context.Context) (units.Watts, error) {
	watts := b.machine.Watts() + 100
	select {
	case <-time.After(3 * time.Second):
	case <-ctx.Done():
	}
	if len(b.failure) > 0 {
		return 0, <-b.failure
	}
	return watts, nil
}

func TestASlowBMCNeitherDelaysNorEchoesAStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		controller := lateBMC{machine: fakesys.New(t, fakesys.Xeon), failure: make(chan error, 10)}
		set := open(t, Config{Sysfs: controller.machine, BMC: controller, Protocol: "redfish"})
		set.Read(t.Context())
		for second := range 100 {
			controller.machine.SetDemand(units.Watts(40+second/7%2*150), 8)
			start := time.Now()
			if got, want := next(t, set, time.Second), float64(controller.machine.Watts()+100); got != want || time.Since(start) != time.Second {
				t.Fatalf("second %d reads %g W, want %g, after %v", second, got, want, time.Since(start))
			}
		}
		gaps := func(failures ...error) (n int) {
			for _, err := range failures {
				controller.failure <- err
			}
			for range 80 {
				if next(t, set, time.Second) == 0 {
					n++
				}
			}
			return n
		}
		// A reply that comes at the instant of a sample may fall on either side of it.
		timeout := errors.New("timeout")
		if one, null, outage := gaps(timeout), gaps(bmc.ErrNoReading), gaps(timeout, timeout, timeout, timeout, timeout); one != 0 || null < 7 || null > 9 || outage < 16 {
			t.Errorf("the gaps are %d s for one lost reply, %d s for a null reading and %d s for an outage", one, null, outage)
		}
	})
}
